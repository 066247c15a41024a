import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose

from octframe import Circle, Fundus, InputError, Scan, find_scans
from octframe.io.metadata import apply_metadata

POSITIONS = [[[1000, 2000 + 100 * bscan], [1150, 2000 + 100 * bscan]] for bscan in range(5)]
RASTER = Scan(np.zeros((5, 24, 16)), 4, 10, 100, "OD", positions=POSITIONS, lateral_deg=0.035, bscan_deg=0.35)


def stated(scan, **metadata):
    return apply_metadata(scan, metadata, dict.fromkeys(metadata, "data set"))


@pytest.mark.parametrize("own", [{}, {"lateral_um": None, "bscan_um": None}])
def test_an_axial_length_replaces_the_files_scale(own):
    scan = stated(attrs.evolve(RASTER, **own), axial_length_mm=27.0)
    degree = 1000 * 0.01306 * (27.0 - 1.82)
    assert_allclose([scan.lateral_um, scan.bscan_um], [0.035 * degree, 0.35 * degree])
    assert_allclose(scan.positions[-1, 1] - scan.positions[0, 0], [15 * 0.035 * degree, 4 * 0.35 * degree])
    assert (scan.axial_length_mm, scan.axial_um, scan.origins["bscan_um"]) == (27, 4, "axial length")


def test_without_angles_an_axial_length_corrects_nothing_and_says_so():
    scan = stated(Scan(np.zeros((24, 16)), 4, 10), axial_length_mm=27.0)
    assert (scan.lateral_um, scan.axial_length_mm) == (10, None)


def test_a_length_and_a_spacing_must_agree():
    with pytest.raises(InputError, match="empty one of the two cells"):
        stated(RASTER, axial_length_mm=27.0, lateral_um=10.2)


@pytest.mark.parametrize("angles", [{}, {"lateral_deg": None, "bscan_deg": None}])
def test_correcting_the_lateral_spacing_corrects_the_distance_between_bscans(angles):
    fundus = Fundus(np.zeros((8, 8)), (10, 10), (1000, 2000))
    scan = stated(attrs.evolve(RASTER, **angles, fundus=fundus), lateral_um=11)
    assert scan.bscan_um == pytest.approx(110)
    assert_allclose(scan.positions[-1, 1] - scan.positions[0, 0], [165, 440])
    assert_allclose([scan.fundus.origin, scan.fundus.pixel_um], [scan.positions[0, 0], (11, 11)])


def test_a_circle_grows_with_the_eye():
    ring = Scan(
        np.zeros((24, 768)), 4, 14, pattern="circle", circles=[Circle(3422.5)], lateral_deg=np.pi / 64
    )
    assert stated(ring, axial_length_mm=26.0).circles[0].diameter_um == pytest.approx(
        12 * 13.06 * 24.18, 1e-3
    )


@pytest.mark.parametrize(
    ("cells", "start", "clockwise"),
    [
        ("OD,", 270, True),
        ("OS,", 90, False),
        ("OD,nitsn", 90, True),
        ("OS,STINS", 0, True),
        (",", None, None),
    ],
)
def test_a_picture_is_declared_a_circle(tmp_path, cells, start, clockwise):
    np.save(tmp_path / "ring.npy", np.zeros((24, 768)))
    (tmp_path / "d.csv").write_text(
        f"scan,pattern,diameter_um,eye,circle_order\nring.npy,Circle,3460,{cells}"
    )
    scan = find_scans(tmp_path / "d.csv")[0].read()
    assert (scan.pattern, scan.circles) == ("circle", (Circle(pytest.approx(3460), start, clockwise),))
    assert scan.lateral_um == pytest.approx(np.pi * 3460 / 768)
