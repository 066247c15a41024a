"""Every reader that comes with octframe keeps its protocol."""

import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy.io import savemat

from octframe import Scan
from octframe.api.registry import registry
from octframe.synthetic import write_vol
from octframe.testing import check_label_reader, check_scan_reader
from plugins.formats.test_devices import cirrus, dicom, e2e, heyex_xml

VOLUME = np.random.default_rng(0).integers(0, 256, (5, 24, 16), np.uint8)
SCANS, LABELS = registry().scan_readers, registry().label_readers


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("files")
    write_vol(
        root / "a.vol", Scan(VOLUME, 4, 10, 100, positions=[[(0, y), (150, y)] for y in range(0, 500, 100)])
    )
    cirrus(root, "P_Macular Cube 20x4_OD_cube_z.img")
    dicom(root / "a.dcm", VOLUME)
    e2e(root / "a.e2e", VOLUME.astype(np.uint16) + 55 * 1024)
    heyex_xml(root, VOLUME)
    header = "DimSize = 16 24 5\nElementType = MET_UCHAR\nElementDataFile = LOCAL\n"
    (root / "a.mha").write_bytes(header.encode() + VOLUME.tobytes())
    (root / "a.nrrd").write_bytes(
        b"NRRD0004\ntype: uchar\nsizes: 16 24 5\nencoding: raw\n\n" + VOLUME.tobytes()
    )
    np.save(root / "a.npy", VOLUME)
    tifffile.imwrite(root / "pages.tiff", VOLUME)
    Image.fromarray(VOLUME[0]).save(root / "a.jpg")
    nibabel.save(nibabel.Nifti1Image(VOLUME.T, np.eye(4)), root / "a.nii.gz")
    savemat(root / "a.mat", {"images": np.moveaxis(VOLUME, 0, -1), "manualLayers1": np.full((8, 16, 5), 9.0)})
    np.savez(root / "a.npz", BM=np.full((5, 16), 9.0))
    (root / "a.csv").write_text("bscan,ascan,BM\n" + "".join(f"0,{x},9\n" for x in range(16)))
    tifffile.imwrite(root / "mask.tif", np.pad(np.ones((5, 8, 16), np.uint8), ((0, 0), (8, 8), (0, 0))))
    (root / "legend.txt").write_text("value,layer\n1,retina\n")
    surface = "<surface><label>150</label>" + f"<bscan>{'<y>9</y>' * 16}</bscan>" * 5 + "</surface>"
    maker = "<scan_characteristics><manufacturer>Heidelberg</manufacturer></scan_characteristics>"
    (root / "iowa.xml").write_text(f"<surfaces>{maker}{surface}</surfaces>")
    return root


def built_in(readers):
    return [name for name in readers if readers.package(name).name == "octframe"]


@pytest.mark.parametrize("name", built_in(SCANS))
def test_a_built_in_scan_reader_conforms(name, folder):
    files = [path for path in folder.iterdir() if path.name != "legend.txt" and SCANS[name].accepts(path)]
    assert files, "add a file of this format to the fixture"
    for path in files:
        check_scan_reader(SCANS[name], path)


@pytest.mark.parametrize("name", built_in(LABELS))
def test_a_built_in_label_reader_conforms(name, folder):
    file = {"mask": "mask.tif", "iowa-xml": "iowa.xml"}.get(name, f"a.{name}")
    check_label_reader(
        LABELS[name], folder / file, VOLUME.shape, folder / "legend.txt" if name == "mask" else None
    )
