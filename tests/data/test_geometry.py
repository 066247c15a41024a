import numpy as np
import pytest
from scipy import ndimage

from octframe import Boundaries, Geometry, Scan, Transform
from octframe.pipeline.preprocessing import Working

SHAPE = (2, 40, 30)


def noise(seed=0):
    return Scan(np.random.default_rng(seed).random(SHAPE), axial_um=4, lateral_um=10)


def applied(geometry, scan):
    return Transform(geometry, scan.shape).apply(scan)


def random_geometry(random, shape):
    _, depth, width = shape
    shift = random.uniform(-3, 3, (shape[0], 1)) + random.uniform(-0.2, 0.2) * (np.arange(width) - width / 2)
    return Geometry(
        shift if random.random() < 0.7 else None,
        (int(random.integers(-5, 4)), depth + int(random.integers(-3, 6))),
        (int(random.integers(0, 3)), width - int(random.integers(0, 3))),
        tuple(random.choice([1, 0.5, 0.7, 1.6, 2], 2)),
        bool(random.integers(2)),
    )


def test_shift_is_scipys_linear_interpolation():
    scan, shift = noise(), np.random.default_rng(1).uniform(-45, 45, SHAPE[::2])
    b, y, x = np.meshgrid(np.arange(2), np.arange(-6, 50), np.arange(30), indexing="ij")
    expected = ndimage.map_coordinates(scan.image, [b, y - shift[:, None], x], order=1, mode="grid-constant")
    np.testing.assert_allclose(applied(Geometry(shift, rows=(-6, 50)), scan).image, expected, atol=2e-5)


def test_crop_and_mirror_are_slices():
    scan = noise()
    result = applied(Geometry(rows=(3, 20), columns=(4, 29), mirror=True), scan)
    np.testing.assert_array_equal(result.image, scan.image[:, 3:20, 4:29][..., ::-1])


def test_shrinking_takes_block_means_and_widens_the_spacing():
    scan = noise()
    result = applied(Geometry(scale=(0.5, 1 / 3)), scan)
    np.testing.assert_allclose(result.image, scan.image.reshape(2, 20, 2, 10, 3).mean(axis=(2, 4)), atol=1e-5)
    assert (result.axial_um, result.lateral_um) == (8, 30)


def test_enlarging_is_scipys_zoom():
    scan = noise()
    expected = ndimage.zoom(scan.image, (1, 2, 1.5), order=1, grid_mode=True, mode="nearest")
    result = applied(Geometry(scale=(2, 1.5)), scan).image
    np.testing.assert_allclose(result[:, 1:-1], expected[:, 1:-1], atol=1e-5)  # outer rows meet the black


def test_unknown_spacing_stays_unknown():
    result = applied(Geometry(scale=(0.5, 0.5)), Scan(noise().image))
    assert (result.axial_um, result.lateral_um) == (None, None)


@pytest.mark.parametrize("seed", range(25))
def test_labels_follow_the_picture_and_come_back(seed):
    random = np.random.default_rng(seed)
    line = 40 + random.uniform(-0.2, 0.2, (2, 1)) * np.arange(60)
    ridge = np.exp(-((np.arange(90)[:, None] - line[:, None]) ** 2) / 18)
    working = Working(Scan(ridge))
    for _ in range(2):
        transform = Transform(random_geometry(random, working.scan.shape), working.scan.shape)
        working = Working(transform.apply(working.scan), (*working.transforms, transform))

    moved, image = working.forward(Boundaries({"BM": line})), working.scan.image
    centroid = (image * np.arange(image.shape[1])[:, None]).sum(axis=1) / image.sum(axis=1)
    np.testing.assert_allclose(moved["BM"][:, 2:-2], centroid[:, 2:-2], atol=0.15)
    np.testing.assert_allclose(working.back(moved)["BM"][:, 10:-10], line[:, 10:-10], atol=1e-3)

    columns = np.arange(3, image.shape[2] - 3)
    row, column = working.points_back(np.zeros_like(columns), moved["BM"][0, columns], columns)
    np.testing.assert_allclose(row, np.interp(column, np.arange(60), line[0]), atol=0.35)


def test_cropped_ascans_come_back_unknown_and_gaps_stay_gaps():
    transform = Transform(Geometry(columns=(5, 25)), SHAPE)
    depth = np.full((2, 20), 7.0)
    depth[:, 10] = np.nan
    back = transform.back(Boundaries({"BM": depth}, {"BM": np.ones((2, 20))}))
    assert np.flatnonzero(np.isnan(back["BM"][0])).tolist() == [*range(5), 15, *range(25, 30)]
    assert back.confidence["BM"][0].tolist() == [0] * 5 + [1] * 20 + [0] * 5


def test_positions_follow_crop_and_mirror():
    scan = Scan(noise().image, positions=[[(0, y), (290, y)] for y in (0, 50)])
    result = applied(Geometry(columns=(2, 12), mirror=True), scan)
    np.testing.assert_allclose(result.positions[1], [(110, 50), (20, 50)])


@pytest.mark.parametrize(
    ("geometry", "cause"),
    [
        (Geometry(shift=np.zeros((2, 29))), "shift"),
        (Geometry(shift=np.full((2, 30), np.nan)), "finite"),
        (Geometry(rows=(9, 9)), "rising"),
        (Geometry(rows=(0.5, 9)), "integers"),
        (Geometry(columns=(0, 31)), "outside"),
        (Geometry(scale=(0, 1)), "positive"),
        (Geometry(scale=(900, 900)), "limit"),
    ],
)
def test_impossible_geometry_is_refused_before_compiled_code_sees_it(geometry, cause):
    with pytest.raises(ValueError, match=cause):
        Transform(geometry, SHAPE)
