from typing import ClassVar

import attrs
import numpy as np
import pytest

from octframe import (
    Boundaries,
    Example,
    Maps,
    Scan,
    Training,
    load_model,
    load_pipeline,
    save_model,
    segment,
    train,
)
from octframe.pipeline.step import Step
from octframe.synthetic import generate_eye
from octframe.testing import check_stage
from octframe_choroid.brightness import MeanBrightness
from octframe_choroid.layer_path import LayerPath
from octframe_choroid.texture_map import TextureMap
from octframe_choroid.wavelet import Wavelet


@attrs.frozen
class Likeness:
    """A window's distance from the mean brightness of the choroid's training windows."""

    name: ClassVar[str] = "likeness"

    def fit(self, data, training):
        return {"means": np.array([data.values[data.labels == label].mean() for label in (0, 1)])}

    def load(self, state):
        return float(state["means"][0])

    def describe(self, windows, wanted, learned):
        return {"distance": np.abs(windows.mean(axis=(1, 2)) - learned)}


def test_a_map_holds_the_descriptors_value_at_each_grid_point():
    image = np.random.default_rng(0).random((2, 40, 50), np.float32)
    maps = TextureMap(Wavelet(), size=9, stride=(4, 6)).extract(Scan(image), {})
    for name, value in Wavelet().describe(image[1:, 8:17, 14:23], None, {}).items():
        assert maps[name][1, 12, 18] == pytest.approx(value.item(), rel=1e-5)


def test_between_grid_points_a_ramp_stays_a_ramp():
    ramp = np.add.outer(np.arange(41), 2 * np.arange(50)) / 200
    spread = TextureMap(MeanBrightness(), size=1, stride=(7, 9)).extract(Scan(ramp), {})["mean"]
    assert spread[0] == pytest.approx(ramp, abs=1e-6)


def test_a_descriptor_that_learns_is_taught_choroid_against_sclera():
    scan = Scan(np.repeat([0.9, 0.6, 0.2], 20)[:, None] * np.ones(30))
    example = Example(scan, Boundaries({"BM": np.full(30, 19.5), "CSI": np.full(30, 39.5)}), "a")
    stage = TextureMap(Likeness(), size=1)
    step = Step(stage).fit([example], Training(boundaries=("BM", "CSI")))
    assert step.state["means"] == pytest.approx([0.6, 0.2])
    assert step.extract(scan)["texture-map/distance"][0, [8, 28, 48], 5] == pytest.approx(
        [0.3, 0, 0.4], abs=1e-6
    )
    assert not Step(TextureMap()).learns
    check_stage(stage)


def traced(layers):
    maps = Maps(np.float32(layers)[:, None], ("BM", "CSI"), "layers")
    return LayerPath().refine(maps, Boundaries(), Scan(np.zeros(maps.values.shape[2:])), {})


def test_the_path_follows_noisy_maps_across_a_hole():
    x, rows = np.arange(200), np.arange(100)[:, None]
    bm, csi = 15 + 0.05 * x, 60 + 8 * np.sin(x / 40)
    classes = (rows > bm).astype(int) + (rows > csi)
    random = np.random.default_rng(0)
    classes = np.where(random.random(classes.shape) < 0.15, random.integers(3, size=classes.shape), classes)
    layers = np.eye(3)[classes].transpose(2, 0, 1)
    layers[:, 35:, 60:80] = [[[0]], [[0.5]], [[0.5]]]
    found = traced(layers)
    assert np.abs(found["BM"] - bm).mean() < 0.4 and np.abs(found["CSI"] - csi).mean() < 0.7
    assert found.confidence["CSI"][0, 70] < 0.1 < 0.7 < found.confidence["CSI"][0, 150]


def test_without_sclera_the_csi_is_unknown():
    found = traced(np.eye(3)[np.repeat([0, 1], 30)].T[:, :, None] * np.ones(40))
    assert found["BM"] == pytest.approx(29.5)
    assert np.isnan(found["CSI"]).all() and not found.confidence["CSI"].any()


def test_the_bundled_pipeline_finds_the_choroid_of_a_new_eye(tmp_path):
    *known, fresh = (generate_eye(seed, ascans=128) for seed in range(6))
    pipeline = load_pipeline("choroid-texture-map")
    quick = attrs.evolve(pipeline, classifier=attrs.evolve(pipeline.classifier, search_samples=200))
    save_model(train(quick, [eye.example() for eye in known]), tmp_path / "choroid.model")
    found = segment(fresh.scan, load_model(tmp_path / "choroid.model")).boundaries
    assert np.abs(found["BM"] - fresh.truth["BM"]).mean() < 1.5
    assert np.abs(found["CSI"] - fresh.truth["CSI"]).mean() < 6
