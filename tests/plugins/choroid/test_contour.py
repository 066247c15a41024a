import attrs
import numpy as np
import pytest

from octframe import Boundaries, Scan, Transform, load_dataset, read_scan
from octframe.synthetic import Anatomy, generate_eye
from octframe_choroid.contour import ActiveContour
from octframe_choroid.preparation import EnhanceContrast, FlattenChoroid, Rescale


def error(scan, truth):
    return np.nanmean(np.abs(ActiveContour().preprocess(scan, {}).landmarks["BM"] - truth["BM"]))


@pytest.mark.parametrize("tilt", [0, 0.15])
def test_bm_of_a_generated_eye_at_full_and_half_scale(tilt):
    eye = generate_eye(1, anatomy=Anatomy(tilt=(tilt, 0)))
    half = Transform(Rescale().preprocess(eye.scan, {}).geometry, eye.scan.shape)
    assert error(eye.scan, eye.truth) < 1
    assert error(half.apply(eye.scan), half.forward(eye.truth)) < 1


def test_a_white_wedge_does_not_draw_the_contour():
    eye = generate_eye(2, anatomy=Anatomy())
    rows, columns = np.indices(eye.scan.shape[1:])
    wedged = np.where((rows < 60 - columns / 10) | (rows > 480 - columns / 10), 1, eye.scan.image)
    assert error(attrs.evolve(eye.scan, image=wedged), eye.truth) < 1


def test_a_blank_scan_has_no_bm():
    assert np.isnan(ActiveContour().preprocess(Scan(np.zeros((64, 64))), {}).landmarks["BM"]).all()


def test_bm_is_within_2_px_of_tians_labels(data):
    errors = [error(example.scan, example.labels) for example in load_dataset(data / "tian/dataset.csv")]
    print(f"tian: {np.mean(errors):.2f} px")
    assert np.mean(errors) < 2


def test_bm_is_within_2_px_of_the_devices(data):
    errors = [error(scan, scan.device_layers) for scan in map(read_scan, data.glob("vol/line*.vol"))]
    print(f"vol: {np.mean(errors):.2f} px")
    assert max(errors) < 2


def test_flattening_moves_whole_pixels_and_bridges_gaps():
    image = np.random.default_rng(0).random((40, 3), np.float32)
    scan = Scan(image, landmarks=Boundaries({"BM": [4.3, np.nan, 12.5]}))
    flat = Transform(FlattenChoroid(above=2, below=10).preprocess(scan, {}).geometry, scan.shape).apply(scan)
    assert pytest.approx(np.array([image[3:15, 0], image[7:19, 1], image[11:23, 2]])) == flat.image[0].T


def test_contrast_evens_out_a_dim_side():
    profile = np.linspace(0, 1, 101)[:, None]
    scan = Scan(0.1 + profile * np.linspace(0.3, 0.8, 200))
    enhanced = EnhanceContrast(low=0, high=100, along=1).preprocess(scan, {}).image[0]
    assert np.abs(enhanced - profile).max() < 0.01
