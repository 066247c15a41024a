import nibabel
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose
from PIL import Image

from octframe import InputError, read_scan


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "P"])
@pytest.mark.parametrize("suffix", [".png", ".TIF"])
def test_every_kind_of_picture_is_grey_without_spacing(tmp_path, volume, mode, suffix):
    Image.fromarray(volume[0]).convert(mode).save(tmp_path / f"b_OD{suffix}", dpi=(6560, 2200))
    scan = read_scan(tmp_path / f"b_OD{suffix}")
    assert_allclose(scan.image, volume[:1] / 255, atol=1e-6)
    assert (scan.axial_um, scan.lateral_um, scan.eye, scan.pattern) == (None, None, None, "line")


@pytest.mark.parametrize(("name", "tolerance"), [("b.bmp", 1e-6), ("b.jpg", 0.02)])
def test_colour_becomes_luminance(tmp_path, name, tolerance):
    Image.new("RGB", (16, 24), (200, 100, 50)).save(tmp_path / name)
    assert_allclose(read_scan(tmp_path / name).image, 124 / 255, atol=tolerance)


@pytest.mark.parametrize("bits", [8, 10, 12, 16])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_sixteen_bit_pictures_fill_the_range_with_the_bits_they_use(tmp_path, volume, bits, suffix):
    Image.fromarray(volume[0].astype(np.uint16) << (bits - 8)).save(tmp_path / f"b{suffix}")
    assert_allclose(read_scan(tmp_path / f"b{suffix}").image[0], volume[0] / 255, atol=0.004)


@pytest.mark.parametrize(("scale", "offset"), [(1 / 255, 0), (1, 0), (1e-7, 0), (0.3, -50), (1e5, 0.5)])
def test_floats_of_any_range_are_usable(tmp_path, volume, scale, offset):
    values = volume * float(scale) + offset
    values[volume == 0] = np.nan
    np.save(tmp_path / "v.npy", values)
    tifffile.imwrite(tmp_path / "v.tif", values)
    for name in ("v.npy", "v.tif"):
        assert_allclose(read_scan(tmp_path / name).image, volume / 255, atol=0.005)


def pillow_pages(path, volume, **options):
    first, *others = map(Image.fromarray, volume)
    first.save(path, save_all=True, append_images=others, **options)


def appended_pages(path, volume):
    for page in volume:
        tifffile.imwrite(path, page, append=True)


@pytest.mark.parametrize(
    "write",
    [
        pillow_pages,
        appended_pages,
        lambda path, volume: pillow_pages(path, volume, compression="tiff_lzw"),
        lambda path, volume: tifffile.imwrite(path, volume, imagej=True),
        lambda path, volume: tifffile.imwrite(path, volume, photometric="rgb", planarconfig="separate"),
        lambda path, volume: tifffile.imwrite(path, np.stack([volume] * 3, axis=-1), photometric="rgb"),
    ],
)
def test_no_page_of_a_tiff_is_dropped(tmp_path, volume, write):
    write(tmp_path / "v.tif", volume[:3])
    assert_allclose(read_scan(tmp_path / "v.tif").image, volume[:3] / 255, atol=1e-6)


@pytest.mark.parametrize("write", [pillow_pages, tifffile.imwrite])
def test_a_truncated_tiff_is_never_a_shorter_volume(tmp_path, volume, write):
    path = tmp_path / "v.tif"
    write(path, volume)
    whole = path.read_bytes()
    for length in range(1, len(whole) - 200, 97):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"v\.tif: "):
            read_scan(path)


def save_stack(folder, volume, names):
    for page, name in zip(volume, names, strict=False):
        Image.fromarray(page).save(folder / name)


def test_a_stack_is_in_natural_order_with_one_scale(tmp_path, volume):
    deep = volume.astype(np.uint16) * 16
    deep[1] //= 16
    save_stack(tmp_path, deep, ["b8.png", "B9.png", "b10.tif", "b11.png", "b12.png"])
    (tmp_path / "._b1.png").write_text("a resource fork")
    (tmp_path / "notes.txt").write_text("no picture")
    scan = read_scan(tmp_path, bscan_um=120)
    assert_allclose(scan.image, deep / 4095, atol=1e-6)
    assert (scan.pattern, scan.positions, scan.origins) == ("raster", None, {"bscan_um": "option"})


def test_a_bad_picture_in_a_stack_is_named_and_not_dropped(tmp_path, volume):
    save_stack(tmp_path, [volume[0], volume[1, :20]], ["b1.png", "b2.png"])
    with pytest.raises(InputError, match=r"b2\.png: it has 16 x 20 pixels"):
        read_scan(tmp_path)
    (tmp_path / "b2.png").write_bytes((tmp_path / "b1.png").read_bytes()[:200])
    with pytest.raises(InputError, match=r"b2\.png: .*damaged"):
        read_scan(tmp_path)


@pytest.mark.parametrize("values", [np.array([print]), np.zeros((24, 16, 3)), np.zeros((24, 16), complex)])
def test_arrays_that_are_no_scan_are_refused(tmp_path, values):
    np.save(tmp_path / "v.npy", values)
    with pytest.raises(InputError, match=r"v\.npy: "):
        read_scan(tmp_path / "v.npy")


@pytest.mark.parametrize("stated", [{"axial_um": 0.00387}, {"bscan_um": 0.12}, {"lateral_um": np.nan}])
def test_implausible_spacing_is_refused(tmp_path, volume, stated):
    np.save(tmp_path / "v.npy", volume)
    with pytest.raises(InputError, match="implausible; give it in micrometres"):
        read_scan(tmp_path / "v.npy", **stated)


def test_swapped_lateral_and_bscan_spacing_is_refused(tmp_path):
    np.save(tmp_path / "v.npy", np.zeros((2, 8, 512), np.uint8))
    with pytest.raises(InputError, match=r"would span 61\.4 mm"):
        read_scan(tmp_path / "v.npy", lateral_um=120, bscan_um=11.5)


def nifti(path, voxels, sizes, unit="mm"):
    image = nibabel.Nifti1Image(voxels, np.diag([*sizes, 1.0]))
    image.header.set_xyzt_units(unit)
    image.to_filename(path)
    return read_scan(path)


@pytest.mark.parametrize("axes", [(2, 1, 0), (0, 1, 2), (1, 2, 0), (2, 0, 1)])
@pytest.mark.parametrize(("unit", "factor"), [("mm", 1e-3), ("micron", 1)])
def test_nifti_spacing_stays_with_its_axis(tmp_path, volume, axes, unit, factor):
    sizes = np.array([120, 3.87, 11.5])[list(axes)] * factor
    scan = nifti(tmp_path / "v.nii.gz", volume.transpose(axes), sizes, unit)
    assert_allclose(scan.image, volume / 255, atol=1e-6)
    assert (scan.bscan_um, scan.axial_um, scan.lateral_um) == pytest.approx((120, 3.87, 11.5))
    assert (scan.eye, scan.positions) == (None, None)


@pytest.mark.parametrize(("sizes", "unit"), [((1, 1, 1), "mm"), ((0.011, 0.004, 0.12), "unknown")])
def test_nifti_defaults_are_no_spacing(tmp_path, volume, sizes, unit):
    scan = nifti(tmp_path / "v.nii", volume.T, sizes, unit)
    assert (scan.shape, scan.axial_um, scan.lateral_um, scan.bscan_um) == (volume.shape, None, None, None)


def test_nifti_slices_that_run_downward_have_positions(tmp_path, volume):
    scan = nifti(tmp_path / "v.nii", volume.T, (-0.01, -0.004, -0.1))
    assert_allclose(scan.positions[[0, -1]], [[[0, 0], [150, 0]], [[0, 400], [150, 400]]], atol=1e-3)
