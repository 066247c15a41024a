import numpy as np
import pytest

from measure.maculae import AXIAL, fovea_error, row_of
from octframe import Boundaries, Regions, Scan, layers_between, measure_scan
from octframe.synthetic import Anatomy, Lesion, generate_eye

ANATOMY = Anatomy(bm_um=900, fovea_um=(60, -90))
SRF = Lesion("SRF", (60 + 1000, -90), 450, 120)  # inner-nasal
PED = Lesion("PED", (60, -90 + 1500), 700, 150)  # across the edge of the two inferior sectors
UNCHECKED = {"without": ["vascularity"]}


def scanned(lesions, bscans=49):
    eye = generate_eye(bscans=bscans, depth=256, ascans=192, anatomy=ANATOMY, lesions=lesions)
    return eye, measure_scan(eye.scan, eye.truth, regions=eye.regions, settings=UNCHECKED)


@pytest.fixture(scope="module")
def detached():
    return scanned([SRF, PED])


def test_volumes_and_heights_match_the_closed_form(detached):
    _, measured = detached
    assert measured.findings == ("SRF", "PED")
    for lesion in (SRF, PED):
        row = row_of(measured, lesion.kind, "all", "volume")
        true = np.pi * lesion.radius_um**2 * lesion.height_um / 2 / 1e6
        assert (row.value, row.unit) == (pytest.approx(true, rel=0.01), "nL")
        assert measured.value(lesion.kind, "etdrs", "volume") == pytest.approx(row.value, rel=1e-4)
        assert measured.value(lesion.kind, "all", "greatest-height") == pytest.approx(
            lesion.height_um, abs=AXIAL
        )
    assert measured.value("SRF", "inner-nasal", "volume") == pytest.approx(
        measured.value("SRF", "all", "volume"), rel=0.01
    )
    x, y = np.meshgrid(np.arange(-1000, 1000, 5.0), np.arange(500, 2500, 5.0))
    inner = PED.heights_um(x + 60, y - 90)[np.hypot(x, y) < 1500].sum() * 25 / 1e6
    assert measured.value("PED", "inner-inferior", "volume") == pytest.approx(inner, rel=0.02)
    assert (
        measured.value("IRF", "central", "volume") == measured.value("PED", "outer-superior", "volume") == 0
    )


def test_each_bscan_has_its_area(detached):
    eye, measured = detached
    figures = {figure.name: figure for figure in measured.figures}
    assert set(figures) == {"SRF height", "PED height", "lesion-area"}
    true = eye.regions["PED"].sum(axis=(1, 2)) * AXIAL * eye.scan.lateral_um / 1e6
    np.testing.assert_allclose(figures["lesion-area"].columns["PED"], true, rtol=1e-5)


def test_detachments_count_into_the_whole_retina_alone(detached):
    eye, measured = detached
    healthy = ANATOMY.depths_um(
        *np.moveaxis(np.linspace(*eye.scan.positions.swapaxes(0, 1), 192, axis=1), -1, 0)
    )
    for layer, (upper, lower) in {**layers_between(healthy), "neurosensory": ("ILM", "OS-RPE")}.items():
        if layer != "retina":
            errors = measured.thickness[layer] - (healthy[lower] - healthy[upper])
            assert np.abs(errors).max() <= AXIAL + 0.01
            assert abs(errors[(eye.regions["SRF"] | eye.regions["PED"]).any(axis=1)].mean()) < 0.3
    np.testing.assert_allclose(measured.thickness["retina"], eye.truth.thickness("retina") * AXIAL)


def test_fluid_is_taken_from_whichever_layer_holds_it():
    lines = Boundaries(
        {name: np.full(20, row) for name, row in (("OPL-ONL", 10.5), ("ELM", 40.5), ("IS-OS", 50.5))}
    )
    mask = np.zeros((60, 20), bool)
    mask[35:43, :10] = True
    measured = measure_scan(Scan(np.zeros((60, 20))), lines, regions=Regions({"SRF": mask, "IRF": ~mask}))
    assert (measured.value("ONL"), measured.value("IS")) == (30 - 6 / 2, 10 - 2 / 2)
    row = row_of(measured, "SRF", "all", "area")
    assert (row.value, row.unit) == (80, "px2")


def test_a_region_that_was_not_looked_for_has_no_value():
    mask = np.zeros((2, 60, 20), bool)
    mask[0, 5:9, 3:8] = True
    regions = Regions(
        {"scar": mask, "PED": mask},
        {"scar": np.arange(40).reshape(2, 20) < 20, "PED": ~np.ones((2, 20), bool)},
    )
    measured = measure_scan(Scan(np.zeros(mask.shape), 4, 10), Boundaries(), regions=regions)
    row = row_of(measured, "scar", "all", "area")
    assert (row.value, row.coverage) == (20 * 40 / 1e6, 0.5)
    assert np.isnan(measured.value("PED", "all", "area"))
    assert {row.layer for row in measured.rows} == {"scar", "PED"}


@pytest.mark.parametrize("radius", [100, 450])
@pytest.mark.parametrize("bscans", [1, 25])
def test_a_hole_is_a_finding_without_thickness_and_the_fovea(radius, bscans):
    lesions = [Lesion("hole", ANATOMY.fovea_um, radius, 100), Lesion("IRF", ANATOMY.fovea_um, 1200, 130, 2)]
    eye, measured = scanned(lesions, bscans)
    assert "hole" in measured.findings
    assert abs(measured.fovea.ascan - 95.5 - 60 / eye.scan.lateral_um) < 2
    assert bscans == 1 or fovea_error(measured, ANATOMY) < 110
    assert measured.thickness["neurosensory"][round(measured.fovea.bscan), round(measured.fovea.ascan)] == 0


@pytest.mark.parametrize("disease", ["drusen", "amd", "csr", "oedema", "atrophy"])
def test_other_diseases_are_no_hole_and_keep_their_fovea(disease):
    _, measured = scanned(disease, 25)
    assert "hole" not in measured.findings
    assert measured.fovea.origin != "centre"
    assert fovea_error(measured, ANATOMY) < 100
