"""Files of format version 1, which every later release must open with the same results.

Release 0.1.0 trained each model from its pipeline on generated eyes, and found the `.npz` boundaries in
another generated eye, `scan.png`. Never make them anew: if this fails, fix the code.
"""

from pathlib import Path

import numpy as np
import pytest

from octframe import load_model, load_pipeline, read_scan, segment

FOLDER = Path(__file__).with_name("format1")


@pytest.mark.parametrize(("pipeline", "model"), [("pipeline", "model"), ("network", "network")])
def test_the_pipeline_file_still_means_what_the_model_recorded(pipeline, model):
    assert load_pipeline(FOLDER / f"{pipeline}.yaml") == load_model(FOLDER / f"{model}.octframe").pipeline


@pytest.mark.parametrize(("model", "boundaries"), [("model", "boundaries"), ("network", "network")])
def test_the_model_still_gives_the_same_boundaries(model, boundaries):
    scan = read_scan(FOLDER / "scan.png", axial_um=3.87, lateral_um=23.4)
    found = segment(scan, FOLDER / f"{model}.octframe").boundaries
    with np.load(FOLDER / f"{boundaries}.npz") as expected:
        assert found.names == tuple(expected)
        np.testing.assert_allclose(found.stack(), list(expected.values()), atol=0.02)
