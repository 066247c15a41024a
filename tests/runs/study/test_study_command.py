import os
import signal
import subprocess
import sys
import time

from octframe.synthetic import write_dataset
from running import octframe

PLUGIN = """
import os, time, attrs
from octframe import hookimpl

@attrs.frozen
class Slow:
    name = "slow"
    waits: bool = False

    def describe(self, windows, wanted, learned):
        if self.waits and "HANG" in os.environ:
            time.sleep(600)
        return {"mean": windows.mean(axis=(1, 2))}

@hookimpl
def octframe_contract():
    return 1

@hookimpl
def octframe_stages():
    return [Slow]
"""

STUDY = """
octframe: 1
folds: 2
pipeline:
  task: texture
  given: [BM]
  sampling: {size: 7, limit: 10}
  features: [slow]
  classifier: {use: svm, c: [1], gamma: [1]}
grid:
  features.slow.waits: [false, true]
"""


def test_an_interrupted_study_resumes_unless_a_plugin_was_edited(tmp_path):
    (tmp_path / "slow.py").write_text(PLUGIN)
    (info := tmp_path / "slow-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: slow\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[octframe]\nslow = slow\n")
    (tmp_path / "s.yaml").write_text(STUDY)
    dataset = write_dataset(tmp_path / "eyes", 2, depth=256, ascans=128)
    arguments = ["study", tmp_path / "s.yaml", dataset, "-o", tmp_path / "out"]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, (str(tmp_path), os.getenv("PYTHONPATH"))))}

    with subprocess.Popen(
        [sys.executable, "-m", "octframe", *arguments],
        env=env | {"HANG": "1"},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell ignores it
    ) as process:
        try:
            while process.poll() is None and len(list(tmp_path.glob("out/finished/[!.]*.json"))) < 2:
                time.sleep(0.05)
            process.send_signal(signal.SIGINT)
            printed = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert (process.returncode, "Traceback" in printed) == (130, False), printed

    printed = octframe(*arguments, env=env)
    assert "2 finished folds of an earlier run were reused" in printed
    assert "waits=true" in printed
    (tmp_path / "slow.py").write_text(PLUGIN.replace("windows.mean", "windows.max"))
    assert "reused" not in octframe(*arguments, env=env)


def test_a_wrong_study_stops_before_any_work(tmp_path):
    (tmp_path / "s.yaml").write_text("octframe: 1\npipeline: forest\ngrid: {classifier.tres: [1]}\n")
    printed = octframe("study", tmp_path / "s.yaml", "none.csv", "-o", tmp_path / "out", status=2)
    assert "s.yaml:3: " in printed
    assert not (tmp_path / "out").exists()
