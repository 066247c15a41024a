import attrs
import numpy as np
import pytest

import octframe
from octframe.synthetic import generate_eye
from octframe_forest import FindRetina, FlattenRetina


def errors(stage, scan, truth):
    found = stage.preprocess(scan, {}).landmarks
    return np.abs(found.stack(("ILM", "BM")) - truth.stack(("ILM", "BM")))


def tilted(eye, rows):
    shift = np.linspace(0, rows, eye.scan.shape[2])[None]
    geometry = octframe.Geometry(shift=shift, rows=(0, eye.scan.shape[1] + rows))
    transform = octframe.Transform(geometry, eye.scan.shape)
    return transform.apply(eye.scan), transform.forward(eye.truth)


@pytest.mark.parametrize("stage", [FlattenRetina(), FindRetina(), FindRetina(resample_um=(5, 40))])
def test_bm_comes_out_level_and_the_retina_whole(stage):
    eye = generate_eye(1, depth=320, ascans=384)
    prepared = stage.preprocess(eye.scan, {})
    transform = octframe.Transform(prepared.geometry, eye.scan.shape)
    truth = transform.forward(eye.truth)
    assert np.ptp(transform.forward(prepared.landmarks)["BM"]) < 1e-3
    assert truth["BM"].std() < eye.truth["BM"].std() / 2
    assert truth["ILM"].min() > 0
    assert truth["BM"].max() < transform.apply(eye.scan).shape[1]


@pytest.mark.parametrize("seed", range(4))
def test_find_retina_withstands_tilt_shadows_wedges_and_a_scale_bar(seed):
    scan, truth = tilted(generate_eye(seed, depth=320, ascans=256), 250)
    image = scan.image.copy()
    image[0][np.arange(image.shape[1])[:, None] < truth["ILM"].min() / 2 + np.arange(256) / 2] = seed % 2
    image[0, -30:-27, 10:40] = image[0, -70:-27, 10:12] = 1
    image[0, :, 60:68] *= np.where(np.arange(image.shape[1]) > truth["IPL-INL"][0, 64], 0.3, 1)[:, None]
    off = errors(FindRetina(), attrs.evolve(scan, image=image), truth)
    assert off.mean() < 2.5
    assert off.max() < 12


@pytest.mark.parametrize("axial_um", [2.0, 7.0])
def test_find_retina_at_other_spacings_and_without_any(axial_um):
    eye = generate_eye(2, depth=round(1200 / axial_um), ascans=200, axial_um=axial_um)
    assert errors(FindRetina(), eye.scan, eye.truth).mean() * axial_um < 8
    assert (
        errors(FindRetina(thickest_um=330), octframe.Scan(eye.scan.image), eye.truth).mean() * axial_um < 16
    )


def test_lang_repairs_a_narrow_bright_artefact():
    eye = generate_eye(1, depth=400, ascans=384)
    image = eye.scan.image.copy()
    image[0, 360:, 100:112] = 3
    off = errors(FlattenRetina(sigma=4), attrs.evolve(eye.scan, image=image), eye.truth)
    assert off[..., 90:120].max() < 12


@pytest.mark.parametrize(("bscan_um", "shared"), [(120.0, True), (500.0, False), (None, False)])
def test_lang_shares_between_bscans_only_if_they_are_known_to_be_close(bscan_um, shared):
    eye = generate_eye(1, bscans=3, depth=256, ascans=128, bscan_um=120.0)
    scan = attrs.evolve(eye.scan, bscan_um=bscan_um)
    together, alone = (FlattenRetina().preprocess(s, {}).landmarks["BM"][0] for s in (scan, scan.take([0])))
    assert np.allclose(together, alone, atol=1e-3) != shared


def test_lang_keeps_the_motion_between_close_bscans():
    image = generate_eye(1, depth=320, ascans=256).scan.image[0]
    moves = np.array([0, 0, 25, 0, 0])
    scan = octframe.Scan([np.roll(image, move, axis=0) for move in moves], bscan_um=60.0)
    bm = FlattenRetina().preprocess(scan, {}).landmarks["BM"]
    assert np.abs(bm - bm[0] - moves[:, None]).max() < 1


@pytest.mark.parametrize("stage", [FlattenRetina(), FindRetina()])
@pytest.mark.parametrize("shape", [(1, 1), (2, 40), (40, 2), (64, 64)])
@pytest.mark.parametrize("level", [0.0, 0.5, 1.0])
def test_blank_and_tiny_pictures_still_give_a_geometry(stage, shape, level):
    scan = octframe.Scan(np.full(shape, level))
    prepared = stage.preprocess(scan, {})
    assert np.isfinite(octframe.Transform(prepared.geometry, scan.shape).apply(scan).image).all()


@pytest.mark.parametrize("name", ["tian", "duke-dme", "mgu-choroid", "nr206"])
def test_find_retina_on_real_scans(data, name):
    dataset = octframe.load_dataset(data / name / "dataset.csv")
    for example in (dataset[index] for index in np.linspace(0, len(dataset) - 1, 3).astype(int)):
        assert np.nanmedian(errors(FindRetina(), example.scan, example.labels)[1]) < 3
