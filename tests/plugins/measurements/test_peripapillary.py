import attrs
import numpy as np
import pytest

from measure.maculae import AXIAL, raster, row_of, star, traced
from octframe import Boundaries, Circle, Scan, measure_scan, read_scan
from octframe.synthetic import Anatomy, generate_eye

SPANS = {
    "all": (0, 360),
    "temporal": (-45, 45),
    "temporal-superior": (45, 90),
    "nasal-superior": (90, 135),
    "nasal": (135, 225),
    "nasal-inferior": (225, 270),
    "temporal-inferior": (270, 315),
    "superior": (45, 135),
    "inferior": (225, 315),
    "papillomacular": (-22, 8),
    "clock-12": (75, 105),
    "clock-2": (135, 165),
    "clock-7": (285, 315),
    "clock-9": (-15, 15),
}
EYES = pytest.mark.parametrize(
    "anatomy", [Anatomy.random(1, "OD"), Anatomy.random(2, "OS")], ids=["OD", "OS"]
)


def fibres(degrees):
    """An RNFL with no symmetry, by the angle from temporal through superior."""
    angle = np.radians(degrees)
    return 100 - 40 * np.cos(2 * angle) - 12 * np.sin(angle) + 9 * np.cos(angle) + 15 * np.sin(3 * angle + 1)


def circle_scan(eye, circles, ascans=768):
    lines = []
    for circle in circles:
        clock = circle.start_deg + (1 if circle.clockwise else -1) * np.arange(ascans) * 360 / ascans
        lines.append(fibres(90 - clock if eye == "OS" else 90 + clock) * 3500 / circle.diameter_um / AXIAL)
    scan = Scan(np.zeros((len(circles), 2, ascans)), AXIAL, eye=eye, pattern="circle", circles=circles)
    return scan, Boundaries({"ILM": 0 * np.array(lines), "RNFL-GCL": lines})


def mean_of(curve, start, end):
    return curve(np.arange(start, end, 0.1) + 0.05).mean()


@pytest.mark.parametrize("eye", ["OD", "OS"])
@pytest.mark.parametrize("clockwise", [True, False])
@pytest.mark.parametrize("start", [270, 90, 0, 133.3])
def test_a_circle_of_any_start_and_direction_matches_the_closed_form(eye, clockwise, start):
    measured = measure_scan(*circle_scan(eye, [Circle(3500, start, clockwise)]))
    for region, span in SPANS.items():
        assert measured.value("RNFL", region) == pytest.approx(mean_of(fibres, *span), abs=0.02)
    ratio = mean_of(fibres, 135, 225) / mean_of(fibres, -45, 45)
    assert measured.value("RNFL", "all", "nasal-temporal-ratio") == pytest.approx(ratio, abs=0.001)
    assert all("3.50 mm diameter" in row.settings for row in measured.rows)
    (profile,) = measured.figures
    np.testing.assert_allclose(profile.columns["RNFL"], fibres(profile.columns["angle_deg"]), atol=0.05)


@pytest.mark.parametrize(("eye", "fovea_deg"), [("OD", 263), ("OS", 97)])
def test_sectors_follow_a_fovea_that_lies_below_the_disc(eye, fovea_deg):
    scan = circle_scan(eye, [Circle(3500, 0, True, fovea_deg)])
    measured = measure_scan(*scan)
    assert measured.value("RNFL", "temporal-superior") == pytest.approx(mean_of(fibres, 38, 83), abs=0.02)
    assert "fovea axis at -7.0 deg" in row_of(measured, "RNFL", "nasal").settings
    settings = {"measurements": {"use": "peripapillary", "axis": "horizontal", "sectors": "garway-heath"}}
    level = measure_scan(*scan, settings=settings)
    assert level.value("RNFL", "nasal") == pytest.approx(mean_of(fibres, 125, 235), abs=0.02)
    assert level.value("RNFL", "temporal-inferior") == pytest.approx(mean_of(fibres, 275, 315), abs=0.02)


def test_circles_of_other_diameters_are_not_pooled():
    measured = measure_scan(*circle_scan("OD", [Circle(um, 270, True) for um in (4100, 3500, 4700)]))
    assert measured.value("RNFL") == pytest.approx(100, abs=0.01)
    assert measured.value("RNFL", "all-4.7mm") == pytest.approx(100 * 35 / 47, abs=0.01)


def test_no_side_is_named_without_the_eye():
    measured = measure_scan(*circle_scan(None, [Circle(3500, 270, True)]))
    assert measured.value("RNFL", "left-superior") == pytest.approx(mean_of(fibres, 45, 90), abs=0.02)
    assert not any(
        word in f"{row}" for row in measured.rows for word in ("nasal", "temporal", "clock", "papillo")
    )


def test_a_real_circle_has_the_known_sectors(data):
    scan = read_scan(data / "vol/circle01.vol")
    measured = measure_scan(scan, scan.device_layers)
    ours = [measured.value("RNFL", region) for region in list(SPANS)[:7]]
    np.testing.assert_allclose(ours, [110.9, 85.6, 158.1, 120.1, 75.9, 117.8, 168.6], atol=1)


def around_disc(anatomy, degrees):
    x, y = -anatomy.nasal * 1730 * np.cos(np.radians(degrees)), -1730 * np.sin(np.radians(degrees))
    depths = anatomy.depths_um(anatomy.disc_um[0] + x, anatomy.disc_um[1] + y)
    return depths["RNFL-GCL"] - depths["ILM"]


@EYES
@pytest.mark.parametrize("ends", [raster(49), raster(25, turn=0.3), star(24)], ids=["49", "25", "star"])
def test_a_volume_around_the_disc_gets_a_circle(anatomy, ends):
    measured = measure_scan(*traced(anatomy, ends * 0.8 + np.add(anatomy.disc_um, (230, -170))))
    assert measured.fovea is None
    assert np.hypot(*np.subtract(measured.disc.place, anatomy.disc_um)) < 10
    for region, span in SPANS.items():
        true = mean_of(lambda degrees: around_disc(anatomy, degrees), *span)
        assert measured.value("RNFL", region) == pytest.approx(true, abs=0.6)
    assert all("3.46 mm diameter" in row.settings for row in measured.rows if row.layer == "RNFL")


@EYES
def test_a_wide_scan_has_both_grids_and_the_fovea_axis(anatomy):
    measured = measure_scan(*traced(anatomy, raster(49, centre=(1200 * anatomy.nasal, 0)) * (1.7, 1), 512))
    turn = -np.degrees(np.arctan2(400, 4500))
    true = mean_of(lambda degrees: around_disc(anatomy, degrees + turn), 45, 90)
    assert measured.value("RNFL", "temporal-superior") == pytest.approx(true, abs=0.6)
    assert measured.value("RNFL", "central") < measured.value("RNFL") < measured.value("RNFL", "circle")


def test_the_image_shows_a_disc_through_which_lines_were_drawn():
    anatomy = attrs.evolve(Anatomy.random(3), tilt=(0, 0), bm_um=700)
    ends = raster(25) * 0.7 + np.add(anatomy.disc_um, (-200, 300))
    scan = generate_eye(positions=ends, ascans=128, depth=256, anatomy=anatomy).scan
    depths = anatomy.depths_um(*np.moveaxis(np.linspace(ends[:, 0], ends[:, 1], 128, axis=1), -1, 0))
    measured = measure_scan(scan, Boundaries({name: um / AXIAL for name, um in depths.items()}))
    assert np.hypot(*np.subtract(measured.disc.place, anatomy.disc_um)) < 40


def test_a_round_gap_in_the_macula_is_no_disc():
    anatomy = Anatomy.random(1)
    scan, truth = traced(anatomy, raster(49))
    gap = np.linalg.norm(np.linspace(raster(49)[:, 0], raster(49)[:, 1], 384, axis=1), axis=-1) < 850
    measured = measure_scan(scan, Boundaries({name: np.where(gap, np.nan, truth[name]) for name in truth}))
    assert measured.disc is None
