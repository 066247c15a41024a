import nibabel
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.io import loadmat, savemat

from octframe import BOUNDARIES, InputError, load_dataset, read_labels, read_scan

NAN = np.nan
LEGEND = "value,layer\n1,RNFL\n#ff0000,rnfl\n2,GCIPL\n#00FF00,GCIPL\n3,IPL-INL to BM\n#0000ff,IPL-INL to BM\n"
PALETTE = np.array([[0, 0, 0], [255, 0, 0], [0, 255, 0], [0, 0, 255]], np.uint8)


def from_csv(tmp_path, text, shape=(2, 20, 3)):
    (tmp_path / "l.csv").write_text(text)
    return read_labels(tmp_path / "l.csv", shape)


def test_a_label_table_has_gaps_zeros_any_order_and_own_names(tmp_path):
    labels = from_csv(tmp_path, "A-scan;B-scan;bm;Drusen;note;ilm\n2;1;9,5;7;checked;0\n0;1;;6;;1\n")
    assert labels.names == ("ILM", "Drusen", "BM")
    assert_array_equal(labels.stack()[:, 1], [[1, NAN, 0], [6, NAN, 7], [NAN, NAN, 9.5]])
    assert np.isnan(labels.stack()[:, 0]).all()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0,0,1\n0,1,1\n", "labels are 2 A-scans wide, and the scan is 3"),
        ("0,1,1\n0,2,1\n0,3,1\n", r"l\.csv:4: the A-scan is '3'.*count from 0"),
        ("2,2,1\n", "the B-scan is '2'"),
        ("0,1.5,1\n", "the A-scan is '1.5'"),
        ("0,2,1\n0,0,1\n0,2,2\n", r"l\.csv:4: .*has an earlier row"),
        ("0,2,77\n", "give depths in pixels"),
    ],
)
def test_labels_that_do_not_fit_are_refused(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        from_csv(tmp_path, "bscan,ascan,ILM\n" + rows)


def test_npz_labels(tmp_path):
    path, depths = tmp_path / "boundaries.npz", np.array([[1.5, NAN, 0]])
    np.savez_compressed(path, BM=depths + 5, ILM=depths[0])
    assert_array_equal(read_labels(path, (1, 20, 3)).stack(), [depths, depths + 5])
    with pytest.raises(InputError, match="1 B-scans of 4 A-scans"):
        read_labels(path, (1, 20, 4))
    np.savez(path, ILM=np.array([[print] * 3]))
    with pytest.raises(InputError, match="holds object values"):
        read_labels(path, (1, 20, 3))


def paint(lines, depth=24):
    """Index masks from `(boundary, bscan, ascan)` depths."""
    return ((np.arange(depth)[:, None] > lines[:, :, None]).sum(axis=0) % len(lines)).astype(np.uint8)


def with_palette(mask, palette):
    picture = Image.fromarray(mask)
    picture.putpalette(palette.tobytes())
    return picture


@pytest.fixture
def lines(tmp_path):
    """Random boundaries, whose middle layer is at times of no thickness."""
    (tmp_path / "legend.csv").write_text(LEGEND)
    thickness = np.random.default_rng(0).integers(1, 6, (4, 11, 16))
    thickness[2] -= 1
    return thickness.cumsum(axis=0) - 0.5


@pytest.mark.parametrize(
    "picture",
    [
        Image.fromarray,
        lambda mask: Image.fromarray(mask.astype(np.uint16)),
        lambda mask: Image.fromarray(mask).convert("RGB"),
        lambda mask: Image.fromarray(PALETTE[mask]).convert("RGBA"),
        lambda mask: with_palette(mask, PALETTE // 2),
        lambda mask: with_palette(mask, PALETTE * 0),
        lambda mask: with_palette(3 - mask, PALETTE[::-1]),
    ],
)
def test_a_folder_of_masks_gives_its_boundaries(tmp_path, lines, picture):
    (tmp_path / "masks").mkdir()
    for b, mask in enumerate(paint(lines)):
        picture(mask).save(tmp_path / "masks" / f"b{b}.png")
    labels = read_labels(tmp_path / "masks", (11, 24, 16))
    assert labels.names == ("ILM", "RNFL-GCL", "IPL-INL", "BM")
    assert_array_equal(labels.stack(), lines)
    with pytest.raises(InputError, match="11 masks for 12 B-scans"):
        read_labels(tmp_path / "masks", (12, 24, 16))


def test_a_nifti_mask_gives_its_boundaries(tmp_path, lines):
    nibabel.Nifti1Image(paint(lines).T.astype(np.float32), np.eye(4)).to_filename(tmp_path / "m.nii.gz")
    assert_array_equal(read_labels(tmp_path / "m.nii.gz", (11, 24, 16)).stack(), lines)


def from_mask(tmp_path, mask, legend=LEGEND):
    Image.fromarray(mask).save(tmp_path / "m.png")
    (tmp_path / "key.csv").write_text(legend)
    return read_labels(tmp_path / "m.png", (1, *mask.shape), tmp_path / "key.csv").stack()[:, 0]


@pytest.fixture
def flat():
    return paint(np.tile(np.array([19.5, 24.5, 29.5, 39.5])[:, None, None], 5), 50)[0]


def test_specks_holes_gaps_and_the_edge_of_a_mask(tmp_path, flat):
    flat[2, 0], flat[33:36, 0] = 1, 0
    flat[:, 1] = 0
    flat[20:30, 2] = 0
    flat[:20, 3], flat[40:, 3] = 1, 3
    expected = [[19.5, 24.5, 29.5, 39.5], [NAN] * 4, [NAN, NAN, 29.5, 39.5], [NAN, 24.5, 29.5, NAN]]
    assert_array_equal(from_mask(tmp_path, flat).T[:4], expected)


def test_a_layer_that_thins_out_keeps_its_outer_boundary(tmp_path, flat):
    flat[20:24, 1:4], flat[24, 2] = 0, 0
    assert from_mask(tmp_path, flat)[0].tolist() == [19.5, 23.5, 24.5, 23.5, 19.5]


@pytest.mark.parametrize(
    ("legend", "message"),
    [
        ("1,RNFL\n2,GCIPL", "the value 3 at row 30, column 0 is not in"),
        ("3,RNFL\n2,GCIPL\n1,INL", "lies below"),
        ("1,RNFL\n1,INL", r"key\.csv:3: the value 1 has another layer"),
        ("1,RNLF", "'RNLF' is no layer"),
        ("1,fluid", "names no layer"),
        ("red,RNFL", "the value is 'red'"),
        ("1,BM to ILM", "would lie above itself"),
    ],
)
def test_a_legend_that_does_not_fit_is_refused(tmp_path, flat, legend, message):
    with pytest.raises(InputError, match=message):
        from_mask(tmp_path, flat, "value,layer\n" + legend)


def test_a_mask_needs_a_legend_and_the_size_of_its_scan(tmp_path, flat):
    (tmp_path / "masks").mkdir()
    from_mask(tmp_path / "masks", flat)
    with pytest.raises(InputError, match="needs a legend"):
        read_labels(tmp_path / "masks/m.png", (1, 50, 5))
    with pytest.raises(InputError, match="the mask is 5 x 50 pixels, and a B-scan is 5 x 49"):
        read_labels(tmp_path / "masks/m.png", (1, 49, 5), tmp_path / "masks/key.csv")


def test_the_nr206_masks_give_its_labels(data, tmp_path):
    colours = ("ff0000", "808000", "ffff00", "008000", "00ff00", "00ffff", "0000ff", "ff00ff")
    rows = (f"#{colour},{BOUNDARIES[k]} to {BOUNDARIES[k + 1]}" for k, colour in enumerate(colours))
    (tmp_path / "legend.csv").write_text("\n".join(["value,layer", *rows]))
    for example in load_dataset(data / "nr206/dataset.csv"):
        path = data / f"nr206/masks/{example.id}.png"
        found, given = (
            read_labels(path, example.scan.shape, tmp_path / "legend.csv").stack(),
            example.labels.stack(),
        )
        # The given labels add up thicknesses, so they are a row too high below a stray black pixel.
        painted = np.asarray(Image.open(path).convert("RGB")).any(axis=2)
        whole = np.abs(np.diff(painted.astype(int), axis=0)).sum(axis=0) == 2
        assert whole.mean() > 0.99
        assert_array_equal(found[..., whole], given[..., whole])
        assert_allclose(found, given, atol=1)


def test_duke_dme_files_are_scan_and_labels_of_two_graders(tmp_path, volume):
    layers = np.full((8, 16, 5), NAN)
    layers[:, 2:, 1] = np.arange(1, 9)[:, None]
    layers[:, 2, 1] = 0
    images = np.moveaxis(volume, 0, -1).astype(float)
    savemat(tmp_path / "s.mat", {"images": images, "manualLayers1": layers, "manualLayers2": layers * 2})
    (tmp_path / "d.csv").write_text("scan,labels,subject\ns.mat,s.mat,1\n")
    [example] = load_dataset(tmp_path / "d.csv")
    assert_allclose(example.scan.image, volume / 255, atol=1e-6)
    assert (example.scan.axial_um, example.scan.eye) == (None, None)
    assert_array_equal(example.gradings["1"].stack()[:, 1, 3], np.arange(8))
    assert (example.gradings["2"]["IS-OS"][1, 3], np.isfinite(example.labels["BM"]).sum()) == (11, 13)
    (tmp_path / "d.csv").write_text("scan,labels,subject,grader\ns.mat,s.mat,1,2\n")
    assert load_dataset(tmp_path / "d.csv")[0].labels["IS-OS"][1, 3] == 11


def test_duke_amd_files_are_scan_and_labels(tmp_path, volume):
    layers = np.random.default_rng(0).uniform(1, 24, (5, 16, 3))
    savemat(tmp_path / "s.mat", {"images": np.moveaxis(volume, 0, -1), "layerMaps": layers, "Age": 70})
    labels = read_labels(tmp_path / "s.mat", read_scan(tmp_path / "s.mat").shape)
    assert labels.names == ("ILM", "OS-RPE", "BM")
    assert_allclose(labels["OS-RPE"], layers[..., 1] - 1, atol=1e-5)


def test_control_points_count_from_one_in_any_order(tmp_path):
    cells = np.empty((2, 11), object)
    for (b, k), _ in np.ndenumerate(cells):
        x = np.array([2.0, 16, 9])
        cells[b, k] = np.zeros((0, 0)) if k in (2, 10) or b else np.column_stack([x, k + x / 2])
    savemat(tmp_path / "c.mat", {"control_pts": cells})
    labels = read_labels(tmp_path / "c.mat", (2, 24, 16))
    assert labels.names == BOUNDARIES[:9]
    assert_allclose(labels["IPL-INL"], [[NAN, *(2 + np.arange(2, 17) / 2)], [NAN] * 16])
    with pytest.raises(InputError, match="16 A-scans wide, and the scan is 32"):
        read_labels(tmp_path / "c.mat", (2, 24, 32))


def test_real_control_points_lie_on_their_curves(data):
    path = data / "formats/jhu_control_points.mat"
    labels, cells = read_labels(path, (49, 496, 1024)), loadmat(path)["control_pts"]
    for name, column in (("ILM", 0), ("ELM", 6), ("BM", 9)):
        for b in (0, 24):
            x, y = cells[b, column].T
            assert_allclose(labels[name][b, x.astype(int) - 1], y - 1, atol=1e-3)
    assert np.isfinite(labels.stack()).mean() > 0.999


@pytest.mark.parametrize(("maker", "order"), [("Heidelberg Engineering", -1), ("Carl Zeiss Meditec", 1)])
def test_iowa_surfaces_follow_the_order_of_their_scan(tmp_path, maker, order):
    (tmp_path / "s.xml").write_text(
        f"<surfaces><scan_characteristics><manufacturer>{maker}</manufacturer></scan_characteristics>"
        "<surface><label>150</label><bscan><y>0</y><y>2</y></bscan><bscan><y>3</y><y>4</y></bscan></surface>"
        "<undefined_region><ascan><x>1</x><z>0</z></ascan></undefined_region></surfaces>"
    )
    assert_array_equal(read_labels(tmp_path / "s.xml", (2, 9, 2))["BM"], [[0, NAN], [3, 4]][::order])


def test_real_iowa_surfaces(data):
    labels = read_labels(data / "formats/iowa_surfaces.xml", (19, 496, 512))
    assert len(labels) == 8
    assert labels["ILM"][-1, 0] == 173
    assert np.isnan(labels["BM"]).sum() == 84
    assert not (np.diff(labels.stack(), axis=0) < 0).any()


@pytest.mark.parametrize("name", ["", "<name>Outer boundary of RPE (OB_RPE)</name>"])
def test_iowa_version_3_has_other_axes_and_labels(tmp_path, name):
    (tmp_path / "s.xml").write_text(
        "<surfaces><version>3.0</version><scan_characteristics><size><x>2</x><y>2</y><z>9</z></size>"
        f"</scan_characteristics><surface><label>15</label>{name}<bscan><z>1</z><z>2</z></bscan><bscan><z>3</z>"
        "<z>4</z></bscan></surface><undefined_region><ascan><x>1</x><y>0</y></ascan></undefined_region></surfaces>"
    )
    assert_array_equal(read_labels(tmp_path / "s.xml", (2, 9, 2))["BM"], [[1, NAN], [3, 4]])
