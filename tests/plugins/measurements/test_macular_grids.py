import numpy as np
import pytest

from measure.maculae import AXIAL, line, raster, row_of, star, traced
from octframe import Boundaries, PipelineError, load_analysis, measure_scan
from octframe.synthetic import Anatomy

EYES = pytest.mark.parametrize(
    "anatomy", [Anatomy.random(1, "OD"), Anatomy.random(2, "OS")], ids=["OD", "OS"]
)
RIGHT = Anatomy.random(1)
NASAL, SUPERIOR = np.meshgrid(np.arange(-3990, 4000, 20.0), np.arange(-3990, 4000, 20.0))
RADIUS, ANGLE = np.hypot(NASAL, SUPERIOR), np.degrees(np.arctan2(SUPERIOR, -NASAL)) % 360


def true_depths(anatomy, nasal=NASAL, superior=SUPERIOR):
    return anatomy.depths_um(anatomy.fovea_um[0] + anatomy.nasal * nasal, anatomy.fovea_um[1] - superior)


@EYES
@pytest.mark.parametrize("ends", [raster(49), star(24)], ids=["raster", "star"])
def test_rings_and_the_ellipse_match_the_closed_form(anatomy, ends):
    measured, depths = measure_scan(*traced(anatomy, ends)), true_depths(anatomy)
    ellipse = (np.hypot(NASAL / 2400, SUPERIOR / 2000) < 1) & (np.hypot(NASAL / 600, SUPERIOR / 500) > 1)
    masks = {"ring-1-6mm": (RADIUS > 500) & (RADIUS < 3000), "disc-5mm": RADIUS < 2500, "ellipse": ellipse}
    sides = [f"superior{side}" for side in ("-temporal", "", "-nasal")]
    sides += [f"inferior{side}" for side in ("-nasal", "", "-temporal")]
    masks |= {f"ellipse-{side}": ellipse & (index == ANGLE // 60) for index, side in enumerate(sides)}
    for layer, lower in (("RNFL", "RNFL-GCL"), ("GCC", "IPL-INL"), ("retina", "BM")):
        for region, mask in masks.items():
            assert measured.value(layer, region) == pytest.approx(
                (depths[lower] - depths["ILM"])[mask].mean(), abs=0.4
            )
    volume = (depths["OS-RPE"] - depths["ILM"])[masks["disc-5mm"]].sum() * 400 / 1e9
    assert measured.value("neurosensory", "disc-5mm", "volume") == pytest.approx(volume, rel=0.002)


@EYES
@pytest.mark.parametrize("tilt", [0, 7, "disc"])
def test_the_posterior_pole_matches_the_closed_form(anatomy, tilt):
    ends = raster(73, centre=(900 * anatomy.nasal, 0)) * (1.6, 1.3)
    measured = measure_scan(
        *traced(anatomy, ends), settings={"measurements": {"use": "posterior-pole", "tilt_deg": tilt}}
    )
    turn = np.arctan2(400, 4500) if tilt == "disc" else np.radians(tilt)
    u, v = np.meshgrid(*[np.arange(-3430, 3440, 20.0)] * 2)
    depths = true_depths(anatomy, u * np.cos(turn) - v * np.sin(turn), u * np.sin(turn) + v * np.cos(turn))
    true = (depths["BM"] - depths["ILM"]).reshape(8, 43, 8, 43).mean(axis=(1, 3))
    ours = [
        [measured.value("retina", f"pole-{row}-{column}") for column in range(1, 9)] for row in range(1, 9)
    ]
    np.testing.assert_allclose(ours, true, atol=0.5)


def test_a_scan_of_6_mm_has_the_posterior_pole_only_on_request():
    scan = traced(RIGHT, raster(25) * 3000 / 3300)
    assert np.isnan(measure_scan(*scan).value("retina", "pole-4-4"))
    wanted = measure_scan(*scan, settings={"measurements": {"use": "posterior-pole", "min_scanned": 0}})
    assert wanted.value("retina", "pole-4-4") > 250
    assert row_of(wanted, "retina", "pole-1-1").coverage < 0.5


@EYES
def test_a_user_declares_rings_sectors_and_sums(anatomy, tmp_path):
    (tmp_path / "settings.yaml").write_text("""
octframe: 1
layers:
  inner: rnfl + GCIPL + INL
  nuclear: [ONL, INL]
measurements:
  - {use: ring, region: parafovea, diameters_mm: [0.6, 2.5], sectors: 4}
  - {use: ring, region: wedge, diameters_mm: [1, 5], angles_deg: [330, 50], layers: [Inner]}
""")
    measured, depths = (
        measure_scan(*traced(anatomy, raster(49)), settings=tmp_path / "settings.yaml"),
        true_depths(anatomy),
    )
    inner = depths["INL-OPL"] - depths["ILM"]
    nuclear = depths["ELM"] - depths["OPL-ONL"] + depths["INL-OPL"] - depths["IPL-INL"]
    nasal = (RADIUS > 300) & (RADIUS < 1250) & (abs(ANGLE - 180) < 45)
    wedge = (RADIUS > 500) & (RADIUS < 2500) & ((ANGLE > 330) | (ANGLE < 50))
    assert measured.value("nuclear", "parafovea-nasal") == pytest.approx(nuclear[nasal].mean(), abs=0.3)
    assert measured.value("inner", "wedge") == pytest.approx(inner[wedge].mean(), abs=0.3)
    assert measured.value("inner", "central") == pytest.approx(inner[RADIUS < 500].mean(), abs=0.5)
    assert {row.layer for row in measured.rows if row.region == "wedge"} == {"inner"}


def test_a_sum_needs_no_boundary_inside_it():
    scan, truth = traced(RIGHT, line(RIGHT))
    settings = {"layers": {"outer": ["IS", "ONL"]}}
    measured = measure_scan(scan, truth.only(["OPL-ONL", "IS-OS"]), settings=settings)
    assert measured.value("outer") == measured.value("ONL+IS") > 50


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"layers": {"inner": ["RNFL", "GCL"]}}, "unknown layer 'GCL'"),
        ({"layers": {"inner": ["GCC", "RNFL"]}}, "counts RNFL twice"),
        ({"layers": {"Retina": ["RNFL"]}}, "another name"),
        ({"layers": ["RNFL", "GCIPL"]}, "gives each sum a name"),
        ({"measurements": {"use": "ring", "diameters_mm": [3, 1]}}, "inner diameter first"),
        ({"measurements": {"use": "ring", "diameters_mm": [1000, 3000]}}, "at most 25"),
        ({"measurements": {"use": "ring", "layers": ["GCIP"]}}, "unknown layer 'GCIP'"),
    ],
)
def test_wrong_settings_are_named(settings, message):
    with pytest.raises(PipelineError, match=message):
        load_analysis(settings)


def test_a_ring_may_not_take_the_name_of_another_region():
    with pytest.raises(PipelineError, match="region 'central'"):
        measure_scan(
            *traced(RIGHT, raster(25)), settings={"measurements": {"use": "ring", "region": "central"}}
        )


@pytest.mark.parametrize("ends", [raster(97), star(12), line(Anatomy())], ids=["raster", "star", "line"])
def test_the_pit_matches_the_closed_form(ends):
    scan, _ = traced(Anatomy(), ends)
    radius = np.linalg.norm(np.linspace(ends[:, 0], ends[:, 1], 384, axis=1), axis=-1)
    retina = 280 - 60 * np.cos(np.pi * np.minimum(radius, 1500) / 1100)
    tilted = 100 + np.linspace(0, 80, 384) + 0 * radius
    measured = measure_scan(scan, Boundaries({"ILM": tilted - retina / AXIAL, "BM": tilted}))
    depth, width, slope = (
        measured.value("retina", "subfoveal", f"pit-{x}") for x in ("depth", "width", "slope")
    )
    assert depth == pytest.approx(120, abs=0.5)
    assert width == pytest.approx(2200, abs=20)
    assert slope == pytest.approx(np.degrees(np.arctan(60 * np.pi / 1100)), abs=0.1)


def test_a_swollen_fovea_has_no_pit():
    scan, _ = traced(RIGHT, line(RIGHT))
    dome = 400 + 200 * np.exp(-(np.linspace(-3, 3, 384) ** 2))
    measured = measure_scan(scan, Boundaries({"ILM": 300 - dome / AXIAL, "BM": 300 + 0 * dome}), (0, 191.5))
    assert np.isnan(row_of(measured, "retina", "subfoveal", "pit-depth").value)


def test_rows_say_that_they_are_corrected_for_axial_length():
    plain, corrected = (measure_scan(*traced(RIGHT, line(RIGHT), axial_length_mm=mm)) for mm in (None, 26.5))
    assert all(row.settings.endswith("corrected for an axial length of 26.5 mm") for row in corrected.rows)
    assert not any("axial length" in row.settings for row in plain.rows)
