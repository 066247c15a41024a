"""Regions that contradict the layers, the image or each other."""

import attrs
import numpy as np
import pytest

from octframe import Regions, measure_scan, segment
from octframe.synthetic import Anatomy, Lesion, generate_eye


def eye_with(*lesions, **options):
    options = {"bscans": 25, "depth": 320, "ascans": 128, "anatomy": Anatomy(bm_um=900)} | options
    return generate_eye(1, lesions=lesions, **options)


@pytest.fixture(scope="module")
def eye():
    return eye_with(Lesion("SRF", radius_um=900))


def doubted(eye, regions, lines=None):
    """The reasons, and each (layer, region, measure) in doubt."""
    measured = measure_scan(eye.scan, lines or eye.truth, regions=regions)
    return " ".join(measured.doubts), {
        (r.layer, r.region, r.measure) for r in measured.rows if r.status != "ok"
    }


def test_fluid_that_is_partly_unknown_puts_the_layers_around_it_in_doubt(eye):
    known = np.ones((25, 128), bool)
    known[11:14, 50:80] = False
    text, rows = doubted(eye, Regions({"SRF": eye.regions["SRF"] & known[:, None]}, {"SRF": known}))
    assert "SRF is unknown in B-scan 11" in text
    assert {("OS", "central", "thickness"), ("SRF", "all", "volume")} <= rows
    assert not {("retina", "central", "thickness"), ("OS", "outer-nasal", "thickness")} & rows


def test_subretinal_fluid_that_is_only_labelled_fluid_is_no_part_of_a_sound_layer(eye):
    text, rows = doubted(eye, Regions({"fluid": eye.regions["SRF"]}))
    assert "fluid lies under IS-OS" in text and ("neurosensory", "central", "thickness") in rows
    assert ("fluid", "all", "volume") not in rows


def test_a_union_must_agree_with_its_parts(eye):
    assert not doubted(eye, eye.regions.with_unions())[0]
    text, rows = doubted(eye, Regions({**eye.regions.masks, "fluid": eye.regions["IRF"]}))
    assert "fluid differs from IRF and SRF together" in text and ("fluid", "all", "volume") in rows


def test_fluid_in_the_vitreous_is_in_doubt(eye):
    painted = eye.regions["SRF"].copy()
    painted[10:15, 5:45, 50:70] = True
    text, rows = doubted(eye, Regions({**eye.regions.masks, "SRF": painted}))
    assert "SRF lies outside the retina in B-scan 10" in text and ("SRF", "all", "volume") in rows


@pytest.mark.parametrize(("spokes", "sparse"), [(6, True), (48, False)])
def test_a_volume_needs_close_bscans(spokes, sparse):
    eye = eye_with(Lesion("PED", (1900, 0), 450), bscans=spokes, pattern="radial")
    assert (("PED", "all", "volume") in doubted(eye, eye.regions)[1]) == sparse


def test_material_above_the_rpe_is_no_detachment():
    eye = eye_with(Lesion("SHRM", (0, 0), 900, 150), bscans=1, ascans=256)
    rows = np.arange(320)[:, None]
    ped = (
        (rows > eye.truth["IS-OS"][0] + 14)
        & (rows < eye.truth["BM"][0])
        & (np.abs(np.arange(256) - 128) < 20)
    )
    text, marked = doubted(eye, Regions({"PED": ped}))
    assert "a PED seems to lie above the RPE" in text and ("PED", "all", "area") in marked


def test_real_schisis_that_is_taken_for_a_detachment_is_in_doubt(data):
    result = segment(data / "wild/csr/csr102.jpg")
    assert result.status == "review" or not result.regions["PED"][0, :, :120].any()


def test_bm_that_follows_a_lifted_rpe_is_in_doubt():
    eye = eye_with(Lesion("PED", (0, 0), 600, 70), bscans=1, ascans=256)
    lines = eye.truth.only(["BM", "CSI"])
    assert "bump" not in doubted(eye, None, lines)[0]
    lifted = lines["BM"] - eye.regions["PED"].sum(axis=1)
    text, rows = doubted(eye, None, attrs.evolve(lines, depths={**lines.depths, "BM": lifted}))
    assert "BM has a bump" in text and ("choroid", "all", "thickness") in rows


@pytest.mark.parametrize("lesion", [Lesion("SRF", (0, 0), 900, 150), Lesion("hole", (0, 0), 700, 100)])
def test_a_fovea_with_a_lesion_has_no_pit_and_no_negative_thickness(lesion):
    eye = eye_with(lesion)
    measured = measure_scan(eye.scan, eye.truth, regions=eye.regions)
    assert np.isnan(measured.value("retina", "subfoveal", "pit-depth"))
    assert not [row for row in measured.rows if row.measure == "thickness" and row.value < 0]
