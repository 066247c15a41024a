import struct

import attrs
import numpy as np
import pytest
from eyepy.io import HeVolReader
from numpy.testing import assert_allclose, assert_array_equal

from octframe import Boundaries, InputError, limit_threads, read_scan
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
