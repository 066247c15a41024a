"""A plugin that reads `NAME.act` by doing what the file says. Its retina is as many rows as `ord(NAME)`.

It fails in a process in which onnxruntime would report its use.
"""

import ctypes
import faulthandler
import os
import signal
import sys
import time

import numpy as np

from octframe import Boundaries, Scan, hookimpl


class ScriptedReader:
    name = "scripted"

    def accepts(self, path):
        return path.suffix == ".act"

    def series(self, path):
        return [""]

    def read(self, path, series):
        action, calls = path.read_text(), path.with_name(f".{path.stem}.calls")
        first = not calls.exists()
        with calls.open("a") as file:
            print(os.getpid(), file=file)
        assert os.environ["ORT_DISABLE_TELEMETRY"] == "1" and "onnxruntime" not in sys.modules
        if action == "crash":
            faulthandler.disable()
            ctypes.string_at(0)
        if action == "die" or (action == "die once" and first):
            os.kill(os.getpid(), signal.SIGKILL)
        if action == "hang once" and first:
            time.sleep(600)
        layers = Boundaries({"ILM": np.full(64, 5), "BM": np.full(64, 5 + ord(path.stem))})
        return Scan(np.zeros((192, 64)), axial_um=4.0, device_layers=layers)


@hookimpl
def octframe_contract():
    return 1


@hookimpl
def octframe_readers():
    return [ScriptedReader()]
