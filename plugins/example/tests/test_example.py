"""These need the package to be installed, since pipelines find its stages through its entry point."""

import attrs
import numpy as np
import pytest
from octframe_example import (
    BandReflectivity,
    BoundarySteps,
    GradientBoosting,
    LocalBinaryPatterns,
    MutualInformation,
    octframe_stages,
)
from skimage.feature import local_binary_pattern

import octframe
from octframe.synthetic import generate_eye, write_dataset
from octframe.testing import parametrize_with_checks


@parametrize_with_checks([*octframe_stages(), BandReflectivity, BoundarySteps])
def test_conforms(stage, check):
    check(stage)


@pytest.fixture(scope="module")
def eyes(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("eyes"), depth=320, ascans=256)


@pytest.fixture
def crossed():
    """The class is whether the first two of five features differ in sign."""
    values = np.random.default_rng(0).normal(size=(2000, 5)).astype(np.float32)
    labels = (values[:, 0] * values[:, 1] < 0).astype(np.intp)
    return octframe.Table(values, labels, labels * 0, tuple("abcde"), ("same", "different"))


def test_patterns_are_those_of_each_window_alone():
    windows = np.random.default_rng(0).integers(0, 65536, (3, 12, 12)).astype(np.uint16)
    features = LocalBinaryPatterns(radii=(2,)).describe(windows / 65535, None, {})
    codes = local_binary_pattern(windows[1], 8, 2, "uniform")[2:-2, 2:-2].astype(int)
    assert [values[1] * 64 for values in features.values()] == np.bincount(
        codes.ravel(), minlength=10
    ).tolist()


def test_selection_finds_a_feature_that_no_mean_would_show(crossed):
    table = attrs.evolve(crossed, labels=(np.abs(crossed.values[:, 3]) > 1).astype(np.intp))
    assert MutualInformation(keep=1).select(table, octframe.Training()) == [3]


def test_boosting_learns_what_no_line_can_split_and_refuses_a_damaged_state(crossed):
    stage = GradientBoosting()
    state = stage.fit(crossed, octframe.Training())
    fresh = np.random.default_rng(1).normal(size=(1000, 5)).astype(np.float32)
    predicted = stage.predict(fresh, stage.load(state)).argmax(axis=1)
    assert (predicted == (fresh[:, 0] * fresh[:, 1] < 0)).mean() > 0.95
    with pytest.raises(ValueError, match="30 trees"):
        stage.load(state | {"columns": state["columns"][:, :-1]})


def test_reflectivity_is_the_ratio_of_the_two_bands():
    image = np.zeros((40, 16))
    image[10:14], image[26:30] = 0.6, 0.8
    lines = octframe.Boundaries({"IS-OS": np.full(16, 9.5), "BM": np.full(16, 29.5)})
    settings = {"measurements": ["band-reflectivity"]}
    measured = octframe.measure_scan(octframe.Scan(image), lines, settings=settings)
    assert measured.value("under IS-OS", "all", "reflectivity") == 0.75


def test_a_step_marks_only_the_layers_beside_its_boundary():
    eye = generate_eye(depth=320, ascans=256)
    lines = octframe.Boundaries(eye.truth.depths | {"ILM": eye.truth["ILM"] - 12 * (np.arange(256) >= 40)})
    analysis = attrs.evolve(octframe.load_analysis(), checks=[BoundarySteps()])
    measured = octframe.measure_scan(eye.scan, lines, settings=analysis)
    status = {
        row.layer: row.status for row in measured.rows if (row.region, row.measure) == ("all", "thickness")
    }
    assert (status["RNFL"], status["retina"], status["INL"]) == ("review", "review", "ok")
    assert [(reason.bscan, reason.ascan) for reason in measured.reasons] == [(0, 40)]


def test_the_study_of_boundaries(eyes, tmp_path):
    result = octframe.run_study("example-layers-study", eyes, tmp_path)
    errors = {variant.name: variant.figure for step in result.steps for variant in step.variants}
    assert (result.failures, len(errors)) == ([], 4)
    assert max(errors.values()) < 1.5


def test_the_study_of_texture(eyes, tmp_path):
    result = octframe.run_study("example-texture-study", eyes, tmp_path)
    accuracies = [variant.figure for variant in result.steps[0].variants]
    assert (result.failures, len(accuracies)) == ([], 4)
    assert min(accuracies) > 0.7
