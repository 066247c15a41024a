import attrs
import numpy as np
import pytest

from octframe import Boundaries, Maps, Scan
from octframe.synthetic import Anatomy, Optics, generate_eye
from octframe_network.neighbours import AcrossBscans
from octframe_network.regions import MatchRegions
from octframe_network.visibility import SIGNAL_END, FindSignalEnd, VisibleOnly

LEVELS = {"ILM": 10, "OPL-ONL": 30, "IS-OS": 50, "OS-RPE": 56, "BM": 66}
SHAPE = (3, 80, 40)


def lines():
    depths = {name: np.full(SHAPE[::2], level, "f4") for name, level in LEVELS.items()}
    return depths, {name: np.full(SHAPE[::2], 0.95, "f4") for name in LEVELS}


def run(stage, depths, confidence, bscan_um=120, image=0, **patches):
    regions = {name: np.zeros(SHAPE, "f4") for name in ("IRF", "SRF", "PED")}
    for name, (where, chance) in patches.items():
        regions[name][where] = chance
    maps = Maps(np.zeros((0, *SHAPE)), tuple(depths), regions=regions)
    answer = stage.refine(
        maps, Boundaries(depths, confidence), Scan(np.zeros(SHAPE) + image, bscan_um=bscan_um), {}
    )
    return answer.boundaries, {name: chances > 0.5 for name, chances in answer.regions.items()}


def test_boundaries_give_way_to_srf_and_ped_which_lies_on_bm():
    found, masks = run(
        MatchRegions(), *lines(), SRF=(np.s_[1, 40:56, :10], 0.9), PED=(np.s_[1, 52:63, 20:30], 0.9)
    )
    assert (found["IS-OS"][1, 5], found["OS-RPE"][1, 5], found["OS-RPE"][1, 25]) == (39.5, 56, 51.5)
    np.testing.assert_array_equal(np.flatnonzero(masks["PED"][1, :, 25]), np.arange(52, 67))
    assert masks["SRF"].sum() == 160
    assert (np.diff(found.stack(), axis=0) >= 0).all()


@pytest.mark.parametrize(
    "patch",
    [
        (np.s_[1, 20:22, 5:7], 1),
        (np.s_[1, 20:40, 5:30], 0.55),
        (np.s_[1, 70:, 5:30], 1),
        (np.s_[1, :9, 5:30], 1),
    ],
    ids=["speck", "unsure", "in the choroid", "in the vitreous"],
)
def test_what_is_no_cyst_is_dropped(patch):
    assert not run(MatchRegions(), *lines(), IRF=patch)[1]["IRF"].any()


def test_a_faint_cyst_counts_and_as_faint_a_druse_does_not():
    _, masks = run(
        MatchRegions(), *lines(), IRF=(np.s_[1, 20:30, 5:15], 0.65), PED=(np.s_[1, 58:66, 20:30], 0.65)
    )
    assert (masks["IRF"].sum(), masks["PED"].sum()) == (100, 0)


@pytest.mark.parametrize(("grey", "kept"), [(0.2, True), (0.6, False)])
def test_what_is_as_bright_as_the_retina_is_no_fluid(grey, kept):
    image = np.select([np.arange(80) < row for row in (10, 40, 56)], [0.1, 0.5, grey], 0.9)[:, None]
    _, masks = run(MatchRegions(), *lines(), image=image, SRF=(np.s_[1, 40:56, :10], 0.9))
    assert masks["SRF"].any() == kept


def test_fluid_well_above_the_photoreceptors_is_not_subretinal():
    found, masks = run(MatchRegions(), *lines(), SRF=(np.s_[1, 20:35, :10], 0.9))
    assert not masks["SRF"].any() and found["IS-OS"][1, 5] == 50


def test_what_lies_under_a_lifted_rpe_is_ped_even_if_the_map_misses_it():
    depths, confidence = lines()
    for name in ("OPL-ONL", "IS-OS", "OS-RPE"):
        depths[name][1, 10:30] -= 19
    _, masks = run(MatchRegions(), depths, confidence)
    assert masks["PED"][1, 47:67, 10:30].all() and masks["PED"].sum() == 400


def test_a_hole_has_no_thickness():
    depths, confidence = lines()
    for name, depth in (("ILM", 54.2), ("OPL-ONL", 55), ("IS-OS", 55.5)):
        depths[name][:, 15:25] = depth
    assert (run(MatchRegions(), depths, confidence)[0].stack()[:4, :, 15:25] == 56).all()


@pytest.mark.parametrize(("bscan_um", "expected"), [(120, 30), (500, 42), (None, 42)])
def test_close_neighbours_correct_a_doubtful_patch(bscan_um, expected):
    depths, confidence = lines()
    depths["OPL-ONL"][1, 10:20], confidence["OPL-ONL"][1, 10:20] = 42, 0.3
    assert run(AcrossBscans(), depths, confidence, bscan_um)[0]["OPL-ONL"][1, 15] == pytest.approx(
        expected, abs=1
    )


def test_neighbours_fill_a_gap_with_a_lower_confidence():
    depths, confidence = lines()
    depths["ILM"][1, 10:20], confidence["ILM"][1, 10:20] = np.nan, 0
    found = run(AcrossBscans(), depths, confidence)[0]
    assert found["ILM"][1, 15] == 10
    assert 0 < found.confidence["ILM"][1, 15] < 0.5


def test_neighbours_blur_neither_a_pit_nor_a_lesion_in_one_bscan():
    depths, confidence = lines()
    depths["ILM"][1, :10], depths["OPL-ONL"][1, :10], confidence["OPL-ONL"][1, :10] = 25, 26, 0.7
    depths["IS-OS"][1, 20:30], depths["OS-RPE"][1, 20:30], confidence["BM"][1, 20:30] = 42, 48, 0.4
    found, masks = run(AcrossBscans(), depths, confidence, PED=(np.s_[1, 58:66, 20:30], 0.97))
    np.testing.assert_allclose(found.stack(), [*depths.values()], atol=0.1)
    assert masks["PED"].sum() == 80


@pytest.mark.parametrize(("bscans", "kept"), [(slice(1, 2), False), (slice(1, 3), True)])
def test_an_unsure_lesion_needs_a_neighbour(bscans, kept):
    assert run(AcrossBscans(), *lines(), IRF=(np.s_[bscans, 20:28, 5:15], 0.8))[1]["IRF"].any() == kept


@pytest.mark.parametrize("wedge", [False, True])
@pytest.mark.parametrize(("reach_um", "seen"), [(600, True), (110, False)])
def test_a_csi_in_the_noise_is_unknown_however_sure(reach_um, seen, wedge):
    eye = generate_eye(0, ascans=128, anatomy=Anatomy(choroid_um=420), optics=Optics(reach_um=reach_um))
    scan = attrs.evolve(eye.scan, image=np.where(wedge & (np.arange(496)[:, None] > 470), 1, eye.scan.image))
    scan = attrs.evolve(scan, landmarks=FindSignalEnd().preprocess(scan, {}).landmarks)
    found = VisibleOnly().refine(None, eye.truth, scan, {})
    assert (scan.landmarks[SIGNAL_END] > eye.truth["BM"]).all()
    assert (np.isfinite(found["CSI"]) == seen).all()
    np.testing.assert_array_equal(found["BM"], eye.truth["BM"])
