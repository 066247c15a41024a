"""Regions as labels, and masks as networks predict them."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import octframe
from octframe import InputError, find_scans, read_labels

SHAPE = (1, 120, 100)
LAYERS = "value,layer\n1,RNFL\n2,RNFL-GCL to OS-RPE\n3,RPE\n"


def retina():
    mask = np.zeros(SHAPE[1:], np.uint8)
    mask[30:36], mask[36:80], mask[80:86] = 1, 2, 3
    return mask


def saved(folder, mask, legend):
    Image.fromarray(mask).save(folder / "m.png")
    (folder / "legend.csv").write_text(legend)
    return folder / "m.png"


def test_an_npz_holds_regions_beside_boundaries(tmp_path):
    cyst, known = np.zeros(SHAPE, bool), np.arange(100)[None] < 50
    cyst[0, 40:44, 7:9] = True
    arrays = {"irf": cyst, "PED": cyst[0] * np.uint8(255), "PED.known": known, "SRF": cyst & False}
    np.savez_compressed(tmp_path / "r.npz", ILM=np.full((1, 100), 9.0), **arrays)
    regions = octframe.read_regions(tmp_path / "r.npz", SHAPE)
    assert (regions.names, regions.present) == (("IRF", "SRF", "PED"), ("IRF", "PED"))
    assert_array_equal([regions["IRF"], regions["PED"]], [cyst, cyst])
    assert_array_equal(regions.known_at("PED"), known)
    assert read_labels(tmp_path / "r.npz", SHAPE).names == ("ILM",)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.zeros((1, 119, 100), bool), "120 rows and 100 A-scans"),
        (np.arange(12000).reshape(SHAPE) % 3, "several values"),
        (np.zeros((1, 100)), "has no region"),
    ],
)
def test_regions_that_do_not_fit_are_refused(tmp_path, values, message):
    np.savez(tmp_path / "r.npz", IRF=values)
    with pytest.raises(InputError, match=message):
        octframe.read_regions(tmp_path / "r.npz", SHAPE)


@pytest.mark.parametrize(
    "legend",
    [
        "value,layer\n1,irf\n2,SHRM\n3,PED\n",
        "Value;Region\n1;IRF\n2;SHRM\n3;ped\n",
        "value,layer,region\n0,background\n1,IRF\n2,,SHRM\n3,,PED\n",
    ],
)
def test_a_legend_names_regions(tmp_path, legend):
    mask = retina() % 3
    regions = octframe.read_regions(saved(tmp_path, mask, legend), SHAPE)
    assert (regions.names, regions.present) == (("IRF", "PED", "SHRM"), ("IRF", "SHRM"))
    assert_array_equal(regions["SHRM"][0], mask == 2)


def test_layers_keep_their_boundaries_around_regions(tmp_path):
    mask = retina()
    mask[32:70, 10:20] = 4  # a cyst across RNFL-GCL
    mask[60:80, 40:50] = 5  # fluid on the RPE
    mask[65:71, 70:80], mask[71:86, 70:80] = 3, 6  # a lifted RPE
    path = saved(tmp_path, mask, LAYERS + "4,IRF\n5,SRF\n6,PED\n")
    expected = np.tile([[29.5], [35.5], [79.5], [85.5]], 100)
    expected[2, 70:80] = 64.5
    assert_allclose(read_labels(path, SHAPE).stack()[:, 0], expected)
    assert_array_equal(octframe.read_regions(path, SHAPE)["PED"][0], mask == 6)


def test_a_predicted_mask_gives_clean_boundaries(tmp_path):
    mask = retina()
    mask[30:35, 45:55], mask[35, 47:53] = 0, 0  # the pit, with no RNFL
    expected = read_labels(saved(tmp_path, mask, LAYERS), SHAPE).stack()
    assert_array_equal(expected[0, 0, [0, 45, 50]], [29.5, 34.5, 35.5])
    mask[8:18, 46:52] = 1  # the vitreous face, thicker than the RNFL under it
    mask[100:112, 5:11], mask[92:100, 80:88] = 3, 2  # islands in the choroid
    mask[50:60, 20:25], mask[40:48, 60:64] = 1, 3  # patches of the wrong layer
    mask[40:76, 90:96] = 0  # a cyst, taken for background
    assert_array_equal(read_labels(saved(tmp_path, mask, LAYERS), SHAPE).stack(), expected)


@pytest.mark.parametrize("version", [1, 2])
def test_the_dataset_json_of_nnunet_is_a_legend(tmp_path, version):
    names = enumerate(("background", "RNFL", "RNFL-GCL to OS-RPE", "RPE"))
    labels = dict(pair if version == 1 else pair[::-1] for pair in names)
    (tmp_path / "dataset.json").write_text(json.dumps({"labels": labels}))
    Image.fromarray(retina()).save(tmp_path / "m.png")
    assert_array_equal(read_labels(tmp_path / "m.png", SHAPE).stack()[:, 0, 0], [29.5, 35.5, 79.5, 85.5])


def test_a_folder_of_retouch_is_one_scan_with_its_regions(tmp_path, volume):
    for name, values in (("oct", volume), ("reference", volume % 4)):
        values.tofile(tmp_path / f"{name}.raw")
        (tmp_path / f"{name}.mhd").write_text(
            "ObjectType = Image\nNDims = 3\nBinaryData = True\nTransformMatrix = 1 0 0 0 1 0 0 0 1\n"
            "Offset = 0 0 0\nElementSpacing = 0.011742 0.001955 0.047244\nDimSize = 16 24 5\n"
            f"ElementType = MET_UCHAR\nElementDataFile = {name}.raw\n"
        )
    [source] = find_scans(tmp_path)
    scan = source.read()
    assert (scan.axial_um, scan.lateral_um, scan.bscan_um, scan.positions) == (1.955, 11.742, 47.244, None)
    assert_allclose(scan.image, volume / 255, atol=1e-6)
    regions = octframe.read_regions(tmp_path / "reference.mhd", scan.shape)
    assert_array_equal(
        [regions[name] for name in ("IRF", "SRF", "PED")], [volume % 4 == k for k in (1, 2, 3)]
    )
