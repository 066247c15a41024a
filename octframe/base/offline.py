"""Turning off the usage reports of dependencies, so that nothing leaves the machine."""

import os
import sys


def stop_telemetry() -> None:
    """Turn off onnxruntime's reports, here and in every process that this one starts.

    onnxruntime reads the variable when it is imported. If a script imported it first, its own switch is used.
    """
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    if runtime := sys.modules.get("onnxruntime"):
        runtime.disable_telemetry_events()
