import attrs
import numpy as np
import pytest

from octframe import Boundaries, Example, Geometry, Scan, Transform
from octframe.pipeline.preprocessing import Working
from octframe.pipeline.recipes import WindowSampling
from octframe.tasks.windows import sample_windows

X = np.arange(120)
SAMPLING = WindowSampling(size=11, stride=3, sclera=20)


def lines(bm=20.0, csi=60.0):
    return Boundaries({"BM": bm + 0.0 * X, "CSI": csi + 0.0 * X})


def sample(gradings, sampling=SAMPLING, geometry=None, landmarks=None, seed=0):
    """Windows of a scan whose pixels hold their own row, from 1, so that a window tells where it is from."""
    scan = Scan(np.tile(np.arange(1.0, 151)[:, None], len(X)) / 256, landmarks=landmarks or Boundaries())
    transform = Transform(geometry or Geometry(), scan.shape)
    return sample_windows(
        Working(transform.apply(scan), (transform,)), Example(scan, gradings, "a"), sampling, seed
    )


def rows_of(found, label):
    return found.values[found.labels == label] * 256 - 1


@pytest.mark.parametrize("seed", range(8))
def test_windows_are_balanced_and_wholly_in_their_layer(seed):
    random = np.random.default_rng(seed)
    bm = 25 + random.uniform(-0.15, 0.15) * X
    csi = bm + random.uniform(25, 60) + 6 * np.sin(X / 15 + seed)
    csi[random.integers(120)] = np.nan
    found = sample(lines(bm, csi), geometry=Geometry(shift=-np.round(bm)[None], mirror=bool(seed % 2)))
    assert len(found.labels) > 20 and found.labels.mean() == 0.5
    for rows, label, row, column in zip(
        found.values * 256 - 1, found.labels, found.row, found.column, strict=True
    ):
        at = int(column) + np.arange(-5, 6) * (-1 if seed % 2 else 1)
        assert rows[5, 5] == row
        if label == 0:
            assert (rows > bm[at]).all() and (rows < csi[at]).all()
        else:
            assert (rows > csi[at]).all() and rows[0, 5] - csi[at[5]] <= 20


def test_only_where_two_graders_agree():
    found = sample(
        {"a": lines(20, 55), "b": lines(26, np.where(X < 90, 70, np.nan)), "c": lines(np.nan, np.nan)}
    )
    assert rows_of(found, 0).min() > 26 and rows_of(found, 0).max() < 55 and rows_of(found, 1).min() > 70
    assert found.column.max() + 5 < 90


def test_a_landmark_bounds_the_choroid_and_stands_in_for_a_label():
    contour = lines(bm=33).only(["BM"])
    for labels in (lines(), lines().only(["CSI"])):
        assert rows_of(sample(labels, landmarks=contour), 0).min() == 36


def test_no_window_takes_in_padding():
    found = sample(lines(90, 135), geometry=Geometry(rows=(0, 300)))
    assert len(found.labels) and found.values.min() > 0


def test_places_are_in_the_files_pixels():
    found = sample(lines(), geometry=Geometry(rows=(10, 150), columns=(40, 120), scale=(0.5, 0.5)))
    assert found.row == pytest.approx(found.values[:, 5, 5] * 256 - 1)
    assert found.column.min() == 50.5


def test_the_limit_and_the_seed_decide_the_draw():
    first, again, other = (sample(lines(), attrs.evolve(SAMPLING, limit=7), seed=seed) for seed in (0, 0, 1))
    assert len(first.labels) == 14
    assert np.array_equal(first.column, again.column) and not np.array_equal(first.column, other.column)


@pytest.mark.parametrize(
    ("labels", "size", "reason"),
    [
        (lines(20, 29), 11, "fits in the choroid, which after preprocessing is typically 9 px thick"),
        (lines(70, 60), 11, "lies under the labelled CSI"),
        (lines(20, 145), 11, "fits in the sclera"),
        (lines(), 125, "the scan is only 120 A-scans wide"),
        (lines().only(["BM"]), 11, "CSI is not labelled"),
        (lines().only(["CSI"]), 11, "BM is neither labelled nor found"),
    ],
)
def test_without_windows_it_says_why(labels, size, reason):
    found = sample(labels, WindowSampling(size=size))
    assert reason in found.reason and found.values.shape == (0, size, size)
