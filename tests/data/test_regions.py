import numpy as np
import pytest
from scipy import ndimage

from octframe import ABSENT, Boundaries, Example, Geometry, Regions, Scan, Transform, read_scan

SHAPE = (1, 4, 3)


def rows(*marked):
    mask = np.zeros(SHAPE, bool)
    mask[0, list(marked)] = True
    return mask


def test_a_union_tells_only_where_its_parts_are_not():
    inside, outside = Regions({"fluid": rows(1)}).evidence("IRF")
    assert not inside.any()
    assert (outside == rows(0, 2, 3)).all()
    assert Regions({"fluid": rows(1)}).evidence("PED") is None


def test_parts_make_their_union_where_all_are_known():
    regions = Regions({"SRF": rows(2), "IRF": rows(1)}, {"SRF": [True, True, False]})
    inside, outside = regions.evidence("fluid")
    assert regions.names == ("IRF", "SRF")
    assert (inside.sum(), outside.sum(), (inside | outside)[..., 2].any()) == (4, 4, False)
    assert "fluid" not in regions.only(["IRF"]).with_unions()


def test_graders_vote_only_where_they_labelled():
    gradings = {
        "a": Regions({"IRF": rows(0, 1)}),
        "b": Regions({"IRF": rows(1, 2), "PED": rows(3)}, {"PED": [True, False, False]}),
        "c": Regions({"IRF": rows(1)}, {"IRF": [True, True, False]}),
    }
    merged = Example(Scan(np.zeros(SHAPE)), {}, "s", region_gradings=gradings).regions
    assert merged["IRF"][0].T.tolist() == [[0, 1, 0, 0], [0, 1, 0, 0], [1, 1, 1, 0]]
    assert (merged["PED"].sum(), merged.known_at("PED").tolist()) == (1, [[True, False, False]])


def test_absent_is_never_averaged_with_a_depth():
    depths = [[20, ABSENT, ABSENT, np.nan], [ABSENT, ABSENT, ABSENT, ABSENT], [22, 30, np.nan, 24]]
    gradings = {str(grader): Boundaries({"BM": line}) for grader, line in enumerate(depths)}
    assert Example(Scan(np.zeros((64, 4))), gradings, "s").labels["BM"].tolist() == [[21, ABSENT, ABSENT, 24]]


@pytest.mark.parametrize("seed", range(12))
def test_a_map_comes_back_as_scipy_interpolates_it(seed):
    random = np.random.default_rng(seed)
    shift = random.uniform(-9, 9, (2, 1)) + random.uniform(-0.4, 0.4) * np.arange(30)
    scale = tuple(random.choice([1, 0.5, 1.6], 2))
    transform = Transform(Geometry(shift, (-3, 37), (2, 28), scale, bool(seed % 2)), (2, 40, 30))
    height, width = transform.resample(np.zeros((2, 40, 30))).shape[1:]
    values = random.random((height, width), np.float32)
    values[: random.integers(0, 5)] = values[height - random.integers(0, 5) :] = 0
    y, x = np.mgrid[:40, :30]
    row, column = (y + shift[1] + 3.5) * height / 40 - 0.5, (x - 1.5) * width / 26 - 0.5
    expected = ndimage.map_coordinates(
        values[:, ::-1] if seed % 2 else values, [row, column], order=1, mode="nearest"
    )
    expected *= (np.abs(row + 0.5 - height / 2) <= height / 2) & (x >= 2) & (x < 28)
    np.testing.assert_allclose(transform.map_back(values, 1), expected, atol=1e-4)


@pytest.mark.parametrize("kind", ["u1", "u2", "i4", "f4", "f8"])
@pytest.mark.parametrize("gain", [1, 16, 1 / 255, 1 / 2550])
def test_an_array_is_treated_as_its_file_is(tmp_path, kind, gain):
    values = (np.random.default_rng(0).integers(0, 256, (32, 32)) * gain).astype(kind)
    np.save(tmp_path / "scan.npy", before := values.copy())
    image = Scan(values).image
    assert 0 <= image.min() <= image.max() <= 1
    assert (values == before).all()
    np.testing.assert_allclose(image, read_scan(tmp_path / "scan.npy").image, atol=1e-6)
