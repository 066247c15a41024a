"""NIfTI, MetaImage and NRRD, with nibabel and pynrrd as the writers."""

import zlib
from itertools import permutations, product

import nibabel
import nrrd
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from octframe import InputError, find_scans, read_regions, read_scan

EXPORT = np.diag([-0.01, -0.004, 0.1, 1])
ELSEWHERE = np.array([[0.01, 0, 0, 5], [0, 0, -0.1, 7], [0, 0.004, 0, -3], [0, 0, 0, 1]])


def nifti(values, affine):
    image = nibabel.Nifti1Image(values.T, affine)
    image.header.set_xyzt_units("mm")
    return image


@pytest.fixture
def mask(tmp_path, volume):
    (tmp_path / "legend.csv").write_text("value,layer\n1,IRF\n")
    return volume % 2


@pytest.mark.parametrize(
    ("affine", "scan_name"), [(EXPORT, "s.nii"), (ELSEWHERE, "s.nii"), (EXPORT, "s.vol")]
)
def test_a_mask_in_any_orientation_lies_on_its_scan(tmp_path, volume, mask, affine, scan_name):
    nifti(volume, affine).to_filename(tmp_path / "s.nii")
    for axes, signs in product(permutations(range(3)), product((1, -1), repeat=3)):
        nifti(mask, affine).as_reoriented(np.column_stack([axes, signs])).to_filename(tmp_path / "m.nii")
        found = read_regions(tmp_path / "m.nii", volume.shape, scan=tmp_path / scan_name)
        assert_array_equal(found["IRF"], mask)


def test_a_mask_without_a_place_keeps_its_order_and_one_in_another_place_is_refused(tmp_path, volume, mask):
    nifti(volume, EXPORT).to_filename(tmp_path / "s.nii")
    nifti(mask, np.eye(4)).to_filename(tmp_path / "m.nii")
    assert_array_equal(read_regions(tmp_path / "m.nii", volume.shape, scan=tmp_path / "s.nii")["IRF"], mask)
    nifti(mask, EXPORT * [-1, 1, 1, 1]).to_filename(tmp_path / "m.nii")
    with pytest.raises(InputError, match="does not lie on its scan"):
        read_regions(tmp_path / "m.nii", volume.shape, scan=tmp_path / "s.nii")


def test_an_nrrd_mask_lies_on_a_nifti_scan(tmp_path, volume, mask):
    nifti(volume, EXPORT).to_filename(tmp_path / "s.nii")
    place = {"space directions": np.diag([-0.01, 0.004, 0.1]), "space origin": [0.15, 0, 0]}
    nrrd.write(str(tmp_path / "m.seg.nrrd"), mask.T[::-1], {"space": "left-posterior-superior", **place})
    [source] = find_scans(tmp_path)
    assert_array_equal(read_regions(tmp_path / "m.seg.nrrd", volume.shape, scan=source.path)["IRF"], mask)


@pytest.mark.parametrize(
    ("name", "dtype", "header"),
    [
        ("v.nrrd", "u1", {"encoding": "raw", "spacings": [0.01, 0.004, 0.1]}),
        ("v.nrrd", ">u2", {"spacings": [10, 4, 100], "units": ["um"] * 3}),
        ("v.nhdr", "f4", {"space": "RAS", "space directions": EXPORT[:3, :3] * [1, 1, -1]}),
    ],
)
def test_nrrd_scans(tmp_path, volume, name, dtype, header):
    nrrd.write(str(tmp_path / name), volume.T.astype(dtype), header)
    [source] = find_scans(tmp_path)
    scan = source.read()
    assert set(source.files()) == set(tmp_path.iterdir())
    assert_allclose(scan.image, volume / 255, atol=1e-6)
    assert (scan.axial_um, scan.lateral_um, scan.bscan_um) == (4, 10, 100)
    assert scan.positions[-1, 1].tolist() == [150, 400] if "space" in header else scan.positions is None


def test_a_packed_metaimage_of_big_endian_values(tmp_path, volume):
    header = (
        "NDims = 3\r\nDimSize = 16 24 5\r\nElementSpacing = 1 1 1\r\nElementType = MET_USHORT\r\n"
        "BinaryDataByteOrderMSB = True\r\nCompressedData = True\r\nElementDataFile = LOCAL\r\n"
    )
    (tmp_path / "v.mha").write_bytes(header.encode() + zlib.compress(volume.astype(">u2").tobytes()))
    scan = read_scan(tmp_path / "v.mha")
    assert_allclose(scan.image, volume / 255, atol=1e-6)
    assert (scan.axial_um, scan.lateral_um, scan.bscan_um) == (None, None, None)


def test_a_header_reads_no_file_outside_its_folder(tmp_path, volume):
    volume.tofile(tmp_path / "v.raw")
    (tmp_path / "in").mkdir()
    (tmp_path / "in/v.mhd").write_text(
        "DimSize = 16 24 5\nElementType = MET_UCHAR\nElementDataFile = ../v.raw\n"
    )
    with pytest.raises(InputError, match=r"in.v\.raw: No such file"):
        read_scan(tmp_path / "in/v.mhd")


@pytest.mark.parametrize("step", [0.004, -0.004])
def test_a_scan_whose_depth_was_reversed_says_so(tmp_path, volume, step):
    image = nibabel.Nifti1Image(volume.T, np.diag([0.01, step, 0.1, 1]))
    image.header.set_xyzt_units("mm")
    nibabel.as_closest_canonical(image).to_filename(tmp_path / "v.nii")
    assert ("reorienting it to RAS" in "".join(read_scan(tmp_path / "v.nii").warnings)) == (step < 0)
