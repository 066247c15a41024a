import os
import subprocess
import sys

WATCHED = """
import os, sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        print("connects", arguments[-1])

class Watcher:
    def find_spec(self, name, *_):
        if name == "onnxruntime":
            print("imports with", os.environ.get("ORT_DISABLE_TELEMETRY"))

sys.addaudithook(watch)
sys.meta_path.insert(0, Watcher())
import octframe
from octframe.synthetic import generate_eye

octframe.segment(generate_eye(depth=320, ascans=128).scan).status
"""


def test_reports_are_off_before_onnxruntime_loads_and_nothing_connects(tmp_path):
    environment = {**os.environ, "ORT_DISABLE_TELEMETRY": "0", "HOME": str(tmp_path)}
    environment.pop("XDG_CACHE_HOME", None)
    done = subprocess.run([sys.executable, "-c", WATCHED], env=environment, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["imports with 1"], done.stderr
    assert not [path for path in tmp_path.rglob("*") if "onnx" in path.name.lower()]  # its device identifier
