import io

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

from octframe import Scan, read_scan
from octframe.synthetic import generate_eye
from octframe_formats.heidelberg_export import HeidelbergExport, Invert


def crop(picture):
    geometry = HeidelbergExport().preprocess(Scan(picture), {}).geometry
    return geometry and (geometry.rows, geometry.columns)


def inverts(picture):
    return Invert().preprocess(Scan(picture), {}).image is not None


def resized(picture, width, height=496):
    return np.array(Image.fromarray(picture).resize((width, height), Image.Resampling.NEAREST))


def jpeg(picture):
    Image.fromarray(picture).save(buffer := io.BytesIO(), "JPEG", quality=60)
    return np.array(Image.open(buffer))


@pytest.fixture(scope="module")
def bscan():
    return np.uint8(generate_eye(0, ascans=512).scan.image[0] * 255)


def export(bscan, side, strip):
    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    mottle = gaussian_filter(np.random.default_rng(0).normal(size=(side, side)), 4)
    picture = np.zeros((side + strip, side + bscan.shape[1]), np.uint8)
    picture[:side, :side] = np.clip(0.6 - 0.15 * (x**2 + y**2) + mottle, 0, 1) * 255
    picture[:side, side:] = resized(bscan, bscan.shape[1], side)
    picture[side + 60 : side + 75, 10:300:3] = 255
    return picture


@pytest.mark.parametrize(
    ("side", "strip", "width"),
    [(496, 100, 512), (496, 100, 768), (496, 0, 1024), (496, 100, 1536), (768, 100, 1024)],
)
def test_each_layout_is_cropped_in_either_polarity_and_as_jpeg(bscan, side, strip, width):
    black, white = (export(resized(picture, width), side, strip) for picture in (bscan, 255 - bscan))
    for picture in (black, white, 255 - black, jpeg(black), jpeg(white), np.stack([black] * 3)):
        assert crop(picture) == ((0, side), (side, side + width))


def test_a_bscan_of_an_exports_size_is_left_alone(bscan):
    for width, height in ((1264, 596), (1520, 496), (1024, 496)):
        assert not crop(resized(bscan, width, height)) and not crop(255 - resized(bscan, width, height))
    for level in (0, 128, 255):
        assert not crop(np.full((596, 1264), level, np.uint8))


def test_only_black_on_white_is_inverted(bscan):
    assert Invert().preprocess(Scan(255 - bscan), {}).image[0] == pytest.approx(bscan / 255, abs=1e-6)
    rows, columns = np.indices(bscan.shape)
    wedged = np.where((rows < 140 - columns // 8) | (rows > 330 - columns // 8), np.uint8(255), bscan)
    assert (wedged == 255).mean() > 0.5
    assert not inverts(bscan) and not inverts(wedged) and not inverts(jpeg(wedged))


def test_the_real_export(data):
    picture = np.array(Image.open(data / "formats/heyex_export.png").convert("L"))
    white = picture.copy()
    white[:496, 496:] = 255 - white[:496, 496:]
    for variant in (picture, jpeg(picture), white, picture[:496]):
        assert crop(variant) == ((0, 496), (496, 1264))
        assert inverts(variant[:496, 496:]) == (variant is white)


def test_no_real_scan_is_cropped_or_inverted(data):
    paths = [*data.glob("*/scans/*.png"), *data.glob("hard/*.png"), *data.glob("vol/*.vol")]
    assert paths
    for path in paths:
        picture = (
            np.array(Image.open(path)) if path.suffix == ".png" else np.uint8(read_scan(path).image[0] * 255)
        )
        assert not crop(picture) and not crop(resized(picture, 1024)), path
        assert not inverts(picture) and inverts(255 - picture), path
