"""Turning off the usage reports of dependencies, so that nothing leaves the machine."""

import os
import sys
from importlib import import_module
from types import ModuleType


def stop_telemetry() -> None:
    """Turn off onnxruntime's reports, here and in every process that this one starts.

    onnxruntime reads the variable as it starts. Its own switch covers Windows' event tracing, and a script
    that imported it first.
    """
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    if switch := getattr(sys.modules.get("onnxruntime"), "disable_telemetry_events", None):
        switch()


def import_onnxruntime() -> ModuleType:
    """The module `onnxruntime`, with its usage reports off. Stages import it this way.

    Example:
        >>> options = import_onnxruntime().SessionOptions()
    """
    stop_telemetry()
    runtime = import_module("onnxruntime")
    stop_telemetry()
    return runtime
