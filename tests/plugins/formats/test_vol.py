import struct

import attrs
import numpy as np
import pytest
from eyepy.io import HeVolReader
from numpy.testing import assert_allclose, assert_array_equal

from octframe import Boundaries, InputError, find_scans, limit_threads, read_scan
from octframe.synthetic import write_vol


def patch(path, offset, form, *values):
    content = bytearray(path.read_bytes())
    struct.pack_into(form, content, offset, *values)
    path.write_bytes(content)


def assert_as_eyepy_reads_it(path):
    scan, oracle = read_scan(path), HeVolReader(path)
    file = oracle.parsed_file
    raw = np.stack([bscan.data for bscan in file.bscans])
    assert_allclose(scan.image, np.where(raw < 1e38, raw, 0).clip(0, 1) ** 0.25, atol=1e-6)
    assert (scan.axial_um, scan.lateral_um) == (file.scale_y * 1000, file.scale_x * 1000)
    assert scan.eye == file.scan_position
    assert scan.quality == pytest.approx(file.bscans[0].quality)
    assert_array_equal(scan.device_layers.stack(["ILM", "BM"]), oracle.layers[:2])
    if scan.pattern != "circle":
        ends = 1000 * np.array([[bscan["start_pos"], bscan["end_pos"]] for bscan in oracle.bscan_meta])
        assert_allclose(scan.positions, ends + np.array([[0.5, 0], [-0.5, 0]]) * scan.lateral_um, atol=0.01)
    return scan


def test_real_files_agree_with_eyepy(data):
    scans = [assert_as_eyepy_reads_it(path) for path in sorted((data / "vol").glob("*.vol"))]
    assert [scan.pattern for scan in scans] == ["circle"] + ["line"] * 6
    assert scans[0].positions is None
    assert scans[0].device_layers.names == ("ILM", "RNFL-GCL", "BM")


@pytest.mark.parametrize("threads", [1, 3])
def test_a_raster_keeps_its_order_and_positions(vol, volume, threads):
    with limit_threads(threads):
        scan = assert_as_eyepy_reads_it(vol)
    assert_allclose(scan.image, volume / 255, atol=1e-6)
    assert_allclose(scan.positions[:, 0, 1], [0, 100, 200, 300, 400])
    assert (scan.pattern, scan.bscan_um) == ("raster", 100)
    assert scan.origins == dict.fromkeys(("axial_um", "lateral_um", "bscan_um", "eye"), "file")


def test_a_radial_scan_is_no_raster(vol):
    angles = np.arange(5) * np.pi / 5
    half = 75 * np.column_stack([np.cos(angles), np.sin(angles)])
    star = attrs.evolve(read_scan(vol), pattern="radial", positions=np.stack([-half, half], axis=1))
    write_vol(vol, star)
    scan = read_scan(vol, bscan_um=50)
    assert scan.pattern == "radial"
    assert_allclose(scan.positions, star.positions, atol=1e-6)


def test_invalid_pixels_are_black_and_bright_ones_white(vol):
    patch(vol, -24, "<6f", np.finfo(np.float32).max, np.nan, np.inf, -1, 1.5, 0.0625)
    assert read_scan(vol).image[-1, -1, -6:].tolist() == [0, 0, 0, 0, 1, 0.5]


def test_zeros_stand_for_no_layer_only_when_a_whole_bscan_has_them(vol):
    ilm = np.full((5, 16), 3.0)
    ilm[0], ilm[1, 0], ilm[2, 0] = 0, 0, np.nan
    write_vol(vol, read_scan(vol), Boundaries({"ILM": ilm, "BM": np.zeros((5, 16))}))
    layers = read_scan(vol).device_layers
    ilm[0] = np.nan
    assert layers.names == ("ILM",)
    assert_array_equal(layers["ILM"], ilm)


def test_a_header_without_spacing_or_eye_gives_none(vol):
    patch(vol, 24, "<3d", 0, 0, 0)
    patch(vol, 84, "4s", b"")
    scan = read_scan(vol)
    assert (scan.axial_um, scan.lateral_um, scan.bscan_um, scan.eye, scan.positions) == (None,) * 5
    assert_allclose(
        read_scan(vol, lateral_um=20).positions[-1, :, 1] - read_scan(vol, lateral_um=20).positions[0, :, 1],
        800,
    )


@pytest.mark.parametrize(("length", "message"), [(0, "empty"), (100, "truncated"), (-1, "truncated")])
def test_a_short_file_is_refused(vol, length, message):
    vol.write_bytes(vol.read_bytes()[:length])
    with pytest.raises(InputError, match=f"eye.vol: .*{message}"):
        read_scan(vol)


@pytest.mark.parametrize(
    ("offset", "form", "value", "message"),
    [
        (0, "4s", b"\x89PNG", "does not start as"),
        (16, "<I", 2**31, "need .* bytes"),
        (16, "<i", -1, "need .* bytes"),
        (16, "<I", 0, "limits"),
        (20, "<I", 23, "header of B-scan . is damaged"),
        (40, "<d", 3.87, "axial_um of 3870, from the file, is implausible"),
    ],
)
def test_a_wrong_header_is_refused(vol, offset, form, value, message):
    patch(vol, offset, form, value)
    with pytest.raises(InputError, match=message):
        read_scan(vol)


def test_any_damage_to_a_header_gives_a_scan_or_a_clear_error(vol):
    whole, random, refused = vol.read_bytes(), np.random.default_rng(0), 0
    for offset in (*range(12, 108, 4), *range(2048 + 64 * 64, 2048 + 64 * 64 + 60, 4)):
        for _ in range(3):
            vol.write_bytes(whole[:offset] + random.bytes(4) + whole[offset + 4 :])
            try:
                image = read_scan(vol).image
            except InputError:
                refused += 1
            else:
                assert image.shape == (5, 24, 16)
    assert refused > 20


def test_an_option_may_not_contradict_the_file(vol):
    assert read_scan(vol, axial_um=4.05, eye="right").axial_um == 4
    with pytest.raises(InputError, match=r"its lateral_um is 10, and the option says 11"):
        read_scan(vol, lateral_um=11)
    with pytest.raises(InputError, match="its eye is OD, and the option says OS"):
        read_scan(vol, eye="OS")


def test_the_real_circle_starts_temporal_and_spans_twelve_degrees(data):
    scan = read_scan(data / "vol/circle01.vol")
    [circle] = scan.circles
    assert (circle.start_deg, circle.clockwise, circle.fovea_deg) == (270, True, None)
    assert circle.diameter_um == pytest.approx(scan.lateral_um * 768 / np.pi)
    assert scan.lateral_deg * 768 / np.pi == pytest.approx(12)


def test_the_fundus_picture_gives_the_angles(vol):
    patch(vol, 56, "<2di", 0.125, 0.25, 32)
    patch(vol, 2048 + 64 + 2, "B", 255)
    scan = read_scan(vol)
    assert (scan.lateral_deg, scan.bscan_deg) == pytest.approx((0.04, 0.4))
    assert (scan.fundus.pixel_um, np.argwhere(scan.fundus.image == 1).tolist()) == ((125, 250), [[1, 2]])


@pytest.mark.parametrize(("eye", "side", "start"), [(b"OD", -1, 263), (b"OS", 1, 97)])
def test_a_star_with_circles_is_one_radial_scan_and_three_circles(vol, volume, eye, side, start):
    patch(vol, 84, "<4s8xi", eye, 6)
    towards_fovea = np.array([side * np.cos(np.radians(7)), np.sin(np.radians(7))])
    ends = [
        [3.92, 4, 4.08, 4],
        [4, 3.92, 4, 4.08],
        *([*4 + r * towards_fovea, 4, 4] for r in (0.1, 0.2, 0.3)),
    ]
    first, block = 2048 + 64 * 64, (vol.stat().st_size - 2048 - 64 * 64) // 5
    for b, row in enumerate(ends):
        patch(vol, first + b * block + 16, "<4d", *row)
    star, *rings = (source.read() for source in find_scans(vol))
    assert (star.pattern, star.shape[0], star.lateral_um) == ("radial", 2, 10)
    assert_allclose(np.concatenate([scan.image for scan in rings]), volume[2:] / 255, atol=1e-6)
    for scan, diameter in zip(rings, (200, 400, 600), strict=True):
        assert attrs.astuple(scan.circles[0])[:4] == pytest.approx((diameter, start, eye == b"OD", start))
        assert scan.lateral_um == pytest.approx(np.pi * diameter / 16)
