"""Pictures as people save them: in colour, with lines or text on them, turned, linear, or damaged."""

import struct
import tracemalloc
import zlib

import matplotlib
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageDraw, ImageOps

from octframe import InputError, read_scan, segment
from octframe.synthetic import generate_eye


@pytest.fixture(scope="module")
def eye():
    return generate_eye(0)


@pytest.fixture(scope="module")
def bscan(eye):
    return np.uint8(eye.scan.image[0] * 255)


@pytest.fixture
def saved(tmp_path):
    def read(picture, name="b.png", **options):
        picture = Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture
        picture.save(tmp_path / name, **options)
        return read_scan(tmp_path / name, axial_um=3.87)

    return read


def error_px(scan, eye):
    found = segment(scan).boundaries
    return max(np.nanmean(np.abs(found[name] - eye.truth[name])) for name in ("ILM", "IPL-INL", "BM"))


def coloured(bscan, name):
    return matplotlib.colormaps[name](bscan, bytes=True)[..., :3].copy()


@pytest.mark.parametrize("name", ["jet", "turbo", "nipy_spectral"])
def test_a_rainbow_gives_back_the_grey_values(saved, bscan, name):
    scan = saved(coloured(bscan, name))
    assert np.abs(scan.image[0] * 255 - bscan).mean() < 1
    assert not scan.warnings


@pytest.mark.parametrize("name", ["hot", "viridis", "copper", "bone"])
def test_a_scale_that_only_grows_lighter_is_segmented_right(saved, eye, bscan, name):
    scan = saved(coloured(bscan, name))
    assert error_px(scan, eye) < 1 and not scan.warnings


def test_colours_that_cannot_be_undone_exactly_are_a_warning(saved, eye, bscan):
    lossy = saved(coloured(bscan, "jet"), "b.jpg", quality=70)
    assert error_px(lossy, eye) < 1
    for scan in (lossy, saved(coloured(bscan, "hsv"))):
        assert "false colours" in scan.warnings[0]


def test_the_real_false_colour_picture(data):
    result = segment(data / "formats/false_colour.jpg")
    column = result.scan.image[0][:, 290:310].mean(axis=1)
    assert column.argmax() == pytest.approx(336, abs=5)  # the RPE, which is red; in luminance it is dark
    assert result.status == "review"


def with_lines(eye, bscan, colour, width):
    picture = Image.fromarray(bscan).convert("L" if isinstance(colour, int) else "RGB")
    for name in ("ILM", "IPL-INL", "BM"):
        ImageDraw.Draw(picture).line(list(enumerate(eye.truth[name][0].round() - 4)), colour, width)
    return picture


@pytest.mark.parametrize(
    ("colour", "width", "name"),
    [("red", 1, "b.png"), ("cyan", 2, "b.jpg"), (255, 1, "b.png"), (255, 2, "b.tif"), ("white", 1, "b.bmp")],
)
def test_drawn_lines_are_painted_out_and_are_a_warning(saved, eye, bscan, colour, width, name):
    scan = saved(with_lines(eye, bscan, colour, width), name)
    assert error_px(scan, eye) < 1
    assert "lines are drawn on the picture" in scan.warnings[0]


def test_a_marker_of_the_fovea_is_painted_out_without_a_warning(saved, bscan):
    picture = np.stack([bscan] * 3, axis=-1)
    picture[:, 255:257] = (0, 255, 0)
    scan = saved(picture)
    assert np.abs(scan.image[0] * 255 - bscan)[:, 255:257].mean() < 15
    assert not scan.warnings


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["b.png", "b.jpg", "b.tif", "lzw.tif"])
def test_a_picture_is_read_as_its_orientation_shows_it(saved, volume, orientation, name):
    stored = Image.fromarray(volume[0])
    stored.getexif()[0x0112] = orientation
    options = {"compression": "tiff_lzw"} if name == "lzw.tif" else {"quality": 100} if "jpg" in name else {}
    scan = saved(volume[0], name, exif=stored.getexif(), **options)
    assert_allclose(scan.image[0] * 255, np.asarray(ImageOps.exif_transpose(stored)), atol=2)


@pytest.mark.parametrize("linear", [lambda x: x * 1e5, lambda x: np.uint16(x / x.max() * 65535)])
def test_linear_intensities_are_compressed(tmp_path, eye, linear):
    tifffile.imwrite(tmp_path / "b.tif", linear(eye.scan.image[0] ** 4))
    scan = read_scan(tmp_path / "b.tif")
    assert np.corrcoef(scan.image.ravel(), eye.scan.image.ravel())[0, 1] > 0.99
    assert error_px(scan, eye) < 1 and not scan.warnings


def test_linear_intensities_in_eight_bits_are_a_warning(saved, eye):
    assert "linear intensities with only" in saved(np.uint8(eye.scan.image[0] ** 4 * 255)).warnings[0]


def test_real_pictures_are_left_as_they_are(data):
    for path in [*data.glob("volume/*"), *data.glob("wild/mh/*"), *sorted(data.glob("*/scans/*"))[::25]]:
        scan = read_scan(path)
        assert not scan.warnings and not scan.frame, path
        changed = np.abs(scan.image[0] * 255 - np.asarray(Image.open(path).convert("L"))) > 1
        assert changed.mean() < 0.005, path  # some have a coloured icon


def named(picture, row):
    picture = Image.fromarray(picture)
    ImageDraw.Draw(picture).text((10, row), "DOE, JANE  01.02.1960  OD", "white", font_size=16)
    return picture


@pytest.mark.parametrize("suffix", ["png", "jpg"])
@pytest.mark.parametrize("scale", [1, 0.75, 2])
def test_only_the_bscan_of_a_real_export_is_kept(data, saved, scale, suffix):
    picture = named(np.array(Image.open(data / "formats/heyex_export.png").convert("RGB")), 510)
    scan = saved(picture.resize((round(1264 * scale), round(596 * scale))), f"b.{suffix}")
    side = round(496 * scale)
    assert scan.frame == (0, side, side, scan.shape[2])
    assert not scan.image[0, side:].any() and not scan.image[0, :, :side].any() and not scan.warnings


@pytest.mark.parametrize("suffix", ["png", "jpg"])
@pytest.mark.parametrize(
    ("colour", "border"), [("gray", (2, 2, 2, 2)), ("black", (30, 30, 30, 30)), ("white", (5, 40, 9, 20))]
)
def test_a_border_around_an_export_hides_no_name(data, saved, colour, border, suffix):
    picture = named(np.array(Image.open(data / "formats/heyex_export.png").convert("RGB")), 510)
    scan, (left, top, *_) = saved(ImageOps.expand(picture, border, colour), f"b.{suffix}"), border
    assert scan.frame == (top, top + 496, left + 496, left + 1264)
    assert not scan.image[0, top + 496 :].any() and not scan.warnings


@pytest.mark.parametrize("colour", ["black", "white", "#357"])
@pytest.mark.parametrize(("above", "below", "row"), [(50, 0, 10), (0, 50, 610), (31, 20, 5)])
def test_a_name_above_or_under_an_export_is_blanked(data, saved, colour, above, below, row):
    export = Image.open(data / "formats/heyex_export.png").convert("RGB")
    picture = ImageOps.expand(export, (0, above, 0, below), colour)
    ImageDraw.Draw(picture).text(
        (600, row), "DOE, JANE", "black" if colour == "white" else "white", font_size=16
    )
    assert saved(picture).frame == (above, above + 496, 496, 1264)


@pytest.mark.parametrize(("above", "below", "row"), [(0, 100, 520), (0, 40, 505), (60, 0, 20)])
@pytest.mark.parametrize("name", ["b.png", "b.jpg"])
def test_a_strip_of_text_is_blanked_at_any_size(saved, bscan, above, below, row, name):
    scan = saved(named(np.pad(bscan, ((above, below), (0, 0))), row), name)
    assert not scan.image[0, row : row + 20].any()
    assert np.abs(scan.image[0, above : above + 496] * 255 - bscan).mean() < 8


def test_a_stack_is_blanked_throughout(tmp_path, bscan):
    for number in range(3):
        named(np.pad(bscan, ((0, 100), (0, 0))), 520).save(tmp_path / f"b{number}.png")
    assert_array_equal(read_scan(tmp_path).image[:, 496:], 0)


def bomb(path, tags):
    """A small deflated TIFF whose one tile or strip unpacks to 64 MB."""
    packed = zlib.compress(bytes(2**26))
    offset, count = (324, 325) if 322 in tags else (273, 279)
    tags = {256: 64, 257: 64, 258: 8, 259: 8, 262: 1, offset: 8, count: len(packed)} | tags
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, tags[tag]) for tag in sorted(tags))
    directory = struct.pack("<H", len(tags)) + entries + bytes(4)
    path.write_bytes(b"II*\0" + struct.pack("<I", 8 + len(packed)) + packed + directory)


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        ({322: 2**15, 323: 2**16}, "tiles of 32768 x 65536"),
        ({322: 2**15, 323: 2**16, 259: 5}, "tiles of 32768 x 65536"),
        ({278: 64}, "more than its stated size"),
        ({256: 2**14, 257: 2**14}, "limit for a picture"),
    ],
)
def test_a_small_tiff_that_unpacks_to_a_huge_one_is_refused_first(tmp_path, tags, message):
    bomb(tmp_path / "b.tif", tags)
    tracemalloc.start()
    with pytest.raises(InputError, match=message):
        read_scan(tmp_path / "b.tif")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e7


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["b.png", "b.jpg", "b.bmp", "lzw.tif", "tiles.tif", "pages.tif"])
def test_a_cut_or_corrupt_picture_is_a_scan_or_a_clear_error(tmp_path, bscan, name):
    path, small, random = tmp_path / name, bscan[::6, ::12], np.random.default_rng(0)
    if name == "tiles.tif":
        tifffile.imwrite(path, small, tile=(32, 32), compression="zlib")
    elif name == "pages.tif":
        tifffile.imwrite(path, np.stack([small] * 2), imagej=True)
    else:
        Image.fromarray(coloured(small, "jet")).save(path, compression="tiff_lzw")
    whole, refused = np.fromfile(path, np.uint8), 0
    for trial in range(90):
        damaged = whole[: random.integers(1, len(whole))] if trial % 3 == 0 else whole.copy()
        if trial % 3:  # headers lie at either end
            damaged[random.integers(-200, 300, 3)] = random.integers(0, 256, 3)
        damaged.tofile(path)
        try:
            image = read_scan(path).image
        except InputError as error:
            assert str(error).startswith(f"{path}: ")
            refused += 1
        else:
            assert 0 <= image.min() <= image.max() <= 1
    assert refused >= 25
