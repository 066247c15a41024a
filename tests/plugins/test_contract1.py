"""A plugin of contract 1 goes on working. contract1.zip is the example of release 0.1.0: never change it."""

import os
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

USE = """
import octframe, octframe_example
from octframe.api.registry import registry
from octframe.synthetic import generate_eye
from octframe.testing import check_stage

assert not hasattr(octframe_example, "octframe_checks") and not registry().broken, registry().broken
for stage in octframe_example.octframe_stages():
    assert registry().stages[stage.name] is stage
check_stage(octframe_example.LocalBinaryPatterns)
assert "best-path" in octframe.load_study("example-layers-study").outline()
small = octframe.load_pipeline("example-layers").to_dict() | {"boundaries": ["ILM", "BM"]}
first, second, other = (generate_eye(seed, depth=320, ascans=128) for seed in (1, 2, 3))
octframe.save_model(octframe.train(small, [first.example(), second.example()]), "model")
error = abs(octframe.segment(other.scan, "model").boundaries["BM"] - other.truth["BM"]).mean()
assert error < 2, error
"""


def test_the_released_example_loads_trains_and_segments(tmp_path):
    with ZipFile(Path(__file__).with_name("contract1.zip")) as archive:
        archive.extractall(tmp_path)
    (installed := tmp_path / "octframe_example-0.1.0.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: octframe-example\nVersion: 0.1.0\n")
    (installed / "entry_points.txt").write_text("[octframe]\nexample = octframe_example\n")
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", USE], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
