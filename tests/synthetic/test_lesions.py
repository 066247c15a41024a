from typing import get_args

import numpy as np
import pytest

from octframe.synthetic import Anatomy, Disease, Lesion, generate_eye, random_lesions, write_dataset

SMALL = {"depth": 400, "ascans": 192, "anatomy": Anatomy(bm_um=1200)}
ROWS = np.arange(400)[:, None]


@pytest.mark.parametrize("kind", ["PED", "SRF"])
def test_a_detachment_has_its_closed_form_volume_and_lifts_the_retina_by_its_height(kind):
    lesion, options = Lesion(kind, (200, -100), 900, 150, power=1.5), {**SMALL, "bscans": 13, "bscan_um": 160}
    eye, healthy = generate_eye(1, lesions=[lesion], **options), generate_eye(1, **options)
    volume = eye.regions[kind].sum() * eye.scan.axial_um * eye.scan.lateral_um * eye.scan.bscan_um
    assert eye.regions.present == (kind,)
    assert volume == pytest.approx(np.pi * 900**2 * 150 / 2.5, rel=0.02)
    np.testing.assert_allclose(healthy.truth["ILM"] - eye.truth["ILM"], eye.regions[kind].sum(axis=1), atol=1)
    np.testing.assert_array_equal(eye.truth["BM"], healthy.truth["BM"])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("disease", get_args(Disease))
def test_boundaries_stay_in_order_and_each_region_between_its_own(disease, seed):
    eye = generate_eye(seed, lesions=disease, **SMALL)
    assert (np.diff(eye.truth.stack(), axis=0) > -1e-3).all()
    for name, upper, lower in (("IRF", "ILM", "IS-OS"), ("SRF", "IS-OS", "OS-RPE"), ("PED", "OS-RPE", "BM")):
        assert not eye.regions[name][0][(eye.truth[upper] - 1 > ROWS) | (eye.truth[lower] + 1 < ROWS)].any()


def test_fluid_is_dark():
    eye = generate_eye(2, lesions=[Lesion("IRF", radius_um=1500, height_um=250), Lesion("SRF")], **SMALL)
    retina = (eye.truth["ILM"] < ROWS) & (eye.truth["BM"] > ROWS)
    for name in ("IRF", "SRF"):
        assert eye.scan.image[eye.regions[name]].mean() < 0.6 * eye.scan.image[0][retina].mean()


def test_a_hole_has_no_retina_above_the_rpe():
    eye = generate_eye(3, lesions=[Lesion("hole", radius_um=300)], **SMALL)
    inside = np.abs(np.arange(192) - 95.5) * eye.scan.lateral_um < 300
    np.testing.assert_array_equal(np.isclose(eye.truth["ILM"], eye.truth["OS-RPE"])[0], inside)
    assert eye.scan.image[0, : int(eye.truth["OS-RPE"][0, 96]) - 4, 92:100].mean() < 0.12
    assert not eye.regions["SRF"][..., inside].any()


def test_a_data_set_holds_the_regions(tmp_path):
    assert "regions/eye0.npz" in write_dataset(tmp_path, subjects=1, lesions="csr", **SMALL).read_text()
    with np.load(tmp_path / "regions/eye0.npz") as masks:
        np.testing.assert_array_equal(masks["SRF"], generate_eye(0, lesions="csr", **SMALL).regions["SRF"])


def test_an_unknown_disease_is_named():
    with pytest.raises(ValueError, match="one of drusen"):
        random_lesions("cataract")
