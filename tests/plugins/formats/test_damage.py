"""Every built-in reader keeps its protocol, and meets any damage with a result or a clear error."""

import os
import shutil
import time

import nibabel
import nrrd
import numpy as np
import pytest
import tifffile
from PIL import Image
from pydicom import uid
from scipy.io import savemat

from octframe import InputError, Scan, find_scans, read_labels, read_regions
from octframe.api.registry import registry
from octframe.synthetic import write_vol
from octframe.testing import check_label_reader, check_scan_reader
from plugins.formats import building

VOLUME = np.random.default_rng(0).integers(0, 256, (5, 24, 16), np.uint8)
SCANS, LABELS = registry().scan_readers, registry().label_readers
TRIALS = int(os.environ.get("OCTFRAME_DAMAGE_TRIALS", "24"))

SCAN_FILES = {
    "heidelberg-vol": ["a.vol"],
    "heyex-xml": ["export.xml"],
    "heyex-e2e": ["a.e2e"],
    "dicom": ["a.dcm", "deflated.dcm", "jpeg2000.dcm"],
    "cirrus-img": ["P_Macular Cube 20x4_OD_cube_z.img"],
    "topcon": ["a.fda", "a.fds"],
    "optovue": ["optovue.oct"],
    "bioptigen": ["bioptigen.oct"],
    "picture": ["pages.tiff", "a.jpg", "a.png"],
    "npy": ["a.npy"],
    "nifti": ["a.nii", "a.nii.gz"],
    "metaimage": ["a.mha"],
    "nrrd": ["a.nrrd"],
    "duke-mat": ["a.mat", "packed.mat"],
}
LABEL_FILES = {
    "csv": ["a.csv"],
    "npz": ["a.npz"],
    "mask": ["mask.tif", "mask.nii"],
    "mat": ["a.mat", "points.mat"],
    "iowa-xml": ["iowa.xml"],
    "dicom": ["heights.dcm"],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("files")
    positions = [[(0, y), (150, y)] for y in range(0, 500, 100)]
    write_vol(root / "a.vol", Scan(VOLUME, 4, 10, 100, positions=positions))
    building.cirrus(root, "P_Macular Cube 20x4_OD_cube_z.img")
    frames = building.on_fundus(*([[b, 0], [b, 16]] for b in range(4)), building.ring(9))
    building.dicom(root / "a.dcm", VOLUME, frames)
    building.dicom(root / "deflated.dcm", VOLUME, compress=uid.DeflatedExplicitVRLittleEndian)
    coded = uid.JPEG2000Lossless, list(map(building.coded, VOLUME))
    building.dicom(root / "jpeg2000.dcm", VOLUME, compress=coded)
    building.height_map(root / "heights.dcm", {"128300": np.full((5, 16), 9)})
    building.e2e(root / "a.e2e", building.e2e_series(VOLUME.astype(np.uint16) + 55 * 1024, circle_from=4))
    building.heyex_xml(root, VOLUME)
    for name in ("a.fda", "a.fds"):
        building.topcon(root / name, VOLUME, contours={"RETINA_1": np.ones((5, 16))})
    building.optovue(root / "optovue.oct", VOLUME)
    building.bioptigen(root / "bioptigen.oct", VOLUME)
    header = "DimSize = 16 24 5\nElementSpacing = 0.01 0.004 0.1\nElementType = MET_UCHAR\n"
    (root / "a.mha").write_bytes(f"{header}ElementDataFile = LOCAL\n".encode() + VOLUME.tobytes())
    nrrd.write(
        str(root / "a.nrrd"), VOLUME.T, {"space": "RAS", "space directions": np.diag([-0.01, -0.004, 0.1])}
    )
    np.save(root / "a.npy", VOLUME)
    tifffile.imwrite(root / "pages.tiff", VOLUME)
    for name in ("a.jpg", "a.png"):
        Image.fromarray(VOLUME[0]).save(root / name)
    mask = np.pad(np.ones((5, 8, 16), np.uint8), ((0, 0), (8, 8), (0, 0)))
    mask[:, 10, 3] = 2
    for name, values in (("a.nii", VOLUME), ("a.nii.gz", VOLUME), ("mask.nii", mask)):
        nibabel.save(nibabel.Nifti1Image(values.T, np.eye(4)), root / name)
    variables = {"images": np.moveaxis(VOLUME, 0, -1), "manualLayers1": np.full((8, 16, 5), 9.0)}
    savemat(root / "a.mat", variables)
    savemat(root / "packed.mat", variables, do_compression=True)
    cells = np.empty((5, 11), object)
    cells.fill(np.array([[1.0, 9], [16, 9]]))
    savemat(root / "points.mat", {"control_pts": cells})
    np.savez_compressed(root / "a.npz", BM=np.full((5, 16), 9.0), IRF=mask == 2)
    (root / "a.csv").write_text("bscan,ascan,BM\n" + "".join(f"0,{x},9\n" for x in range(16)))
    tifffile.imwrite(root / "mask.tif", mask)
    (root / "legend.csv").write_text("value,layer\n1,retina\n2,IRF\n")
    surface = "<surface><label>150</label>" + f"<bscan>{'<y>9</y>' * 16}</bscan>" * 5 + "</surface>"
    (root / "iowa.xml").write_text(f"<surfaces>{surface}</surfaces>")
    return root


def pairs(files):
    return [(reader, name) for reader, names in files.items() for name in names]


@pytest.mark.parametrize(("readers", "files"), [(SCANS, SCAN_FILES), (LABELS, LABEL_FILES)])
def test_each_built_in_reader_has_a_file_here(readers, files):
    assert {name for name in readers if readers.package(name).name == "octframe"} == set(files)


@pytest.mark.parametrize(("reader", "name"), pairs(SCAN_FILES))
def test_a_scan_reader_conforms(folder, reader, name):
    check_scan_reader(SCANS[reader], folder / name)


@pytest.mark.parametrize(("reader", "name"), pairs(LABEL_FILES))
def test_a_label_reader_conforms(folder, reader, name):
    check_label_reader(LABELS[reader], folder / name, VOLUME.shape, folder / "legend.csv")


def damaged(content):
    """Cuts, and bytes that are overwritten: mostly near the start, where headers are."""
    random = np.random.default_rng(len(content))
    for trial in range(TRIALS):
        at = int(len(content) * random.random() ** (3 if trial % 2 else 1))
        junk = (None, random.bytes(4), b"\xff\xff\xff\x7f", bytes(4), b"9", random.bytes(1))[trial // 2 % 6]
        yield content[:at] if junk is None else content[:at] + junk + content[at + len(junk) :]


def survives(path, read):
    """Tries each damage, and gives how many were refused."""
    refused = 0
    for content in damaged(path.read_bytes()):
        path.write_bytes(content)
        start = time.process_time()
        try:
            read()
        except InputError as error:
            refused += 1
            assert str(path.parent) in str(error)
            assert "Private" not in str(error)
        assert time.process_time() - start < 5
    return refused


@pytest.mark.parametrize("name", [name for _, name in pairs(SCAN_FILES)] + ["optovue.txt"])
def test_a_damaged_scan_gives_a_scan_or_a_clear_error(folder, tmp_path, name):
    scan_name = name.replace(".txt", ".oct")
    for file in find_scans(folder / scan_name)[0].files():
        shutil.copy(file, tmp_path)

    def read():
        for source in find_scans(tmp_path / scan_name):
            scan = source.read()
            assert 0 <= scan.image.min() <= scan.image.max() <= 1
            assert scan.positions is None or np.isfinite(scan.positions).all()

    assert survives(tmp_path / name, read)


@pytest.mark.parametrize("name", [name for _, name in pairs(LABEL_FILES)])
def test_damaged_labels_give_labels_or_a_clear_error(folder, tmp_path, name):
    def read():
        assert not np.isinf(read_labels(tmp_path / name, VOLUME.shape).stack()).any()
        if name.startswith(("mask", "a.npz")):
            assert read_regions(tmp_path / name, VOLUME.shape).shape == VOLUME.shape

    for file in (name, "legend.csv"):
        shutil.copy(folder / file, tmp_path)
    read()
    assert survives(tmp_path / name, read)
