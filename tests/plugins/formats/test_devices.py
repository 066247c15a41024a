"""DICOM, Cirrus and Heyex files, built here from their published layouts."""

import shutil
import struct

import eyepy
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from pydicom import Dataset, FileMetaDataset, uid

from octframe import InputError, find_scans, read_scan

PATIENT = "Private^Patient"


def item(**attributes):
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset


def dicom(path, volume, frames=None, measures=None, shared=None, compress=False, **attributes):
    data = item(SOPClassUID=uid.OphthalmicTomographyImageStorage, Modality="OPT", PatientName=PATIENT)
    data.file_meta = FileMetaDataset()
    data.set_pixel_data(volume, "MONOCHROME2", 8)
    measures = {"PixelSpacing": [0.004, 0.01]} if measures is None else measures
    data.SharedFunctionalGroupsSequence = [item(PixelMeasuresSequence=[item(**measures)], **(shared or {}))]
    if frames:
        data.PerFrameFunctionalGroupsSequence = frames
    data.update(item(**attributes))
    if compress:
        data.compress(uid.RLELossless)
    data.save_as(path, enforce_file_format=True)
    return path


def on_fundus(*tracks):
    """Frames from (row, column) points on the fundus picture."""
    return [
        item(
            OphthalmicFrameLocationSequence=[
                item(ReferenceCoordinates=np.ravel(track).astype(float).tolist())
            ]
        )
        for track in tracks
    ]


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("upward", [1, -1])
def test_dicom_patient_coordinates_give_order_and_distance(tmp_path, volume, upward, compress):
    heights = upward * np.array([0, 0.1, 0.2, 0.35, 0.4])
    frames = [item(PlanePositionSequence=[item(ImagePositionPatient=[0, 0, z])]) for z in heights.tolist()]
    shared = {"PlaneOrientationSequence": [item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])]}
    measures = {"PixelSpacing": [0.004, 0.01], "SliceThickness": 0.02}
    scan = read_scan(
        dicom(tmp_path / "v.dcm", volume, frames, measures, shared, compress, ImageLaterality="L")
    )
    assert_allclose(scan.image, volume / 255, atol=1e-6)
    assert (scan.axial_um, scan.lateral_um, scan.bscan_um, scan.eye) == (4, 10, pytest.approx(100), "OS")
    assert_allclose(scan.positions, [[[0, -1000 * z], [150, -1000 * z]] for z in heights], atol=1e-6)


@pytest.mark.parametrize(("measures", "step"), [({}, 100), ({"SpacingBetweenSlices": 0.11}, 110)])
def test_dicom_fundus_coordinates_give_a_vertical_raster(tmp_path, volume, measures, step):
    frames = on_fundus(*([[40, 10 + 20 * b], [8, 10 + 20 * b]] for b in range(5)))
    shared = {"FrameAnatomySequence": [item(FrameLaterality="R")]}
    scan = read_scan(
        dicom(tmp_path / "v.dcm", volume, frames, {"PixelSpacing": [0.004, 0.01], **measures}, shared)
    )
    assert (scan.pattern, scan.eye, scan.bscan_um) == ("raster", "OD", pytest.approx(step))
    assert_allclose(scan.positions[-1] - scan.positions[0, 0], [[4 * step, 0], [4 * step, -150]], atol=1e-6)


def test_dicom_stars_and_circles_are_no_rasters(tmp_path, volume):
    ring = 20 * np.column_stack([np.sin(turn := np.arange(16) * np.pi / 8), np.cos(turn)])
    star = on_fundus(*([50 - point, 50 + point] for point in ring[:5]))
    assert read_scan(dicom(tmp_path / "star.dcm", volume, star)).pattern == "radial"
    circle = read_scan(dicom(tmp_path / "circle.dcm", volume[0], on_fundus(50 + ring)))
    assert (circle.pattern, circle.positions) == ("circle", None)


def test_dicom_without_spacing_gets_none_and_a_slice_thickness_is_nominal(tmp_path, volume):
    scan = read_scan(dicom(tmp_path / "v.dcm", volume, measures={}, ImageLaterality="B"))
    assert (scan.axial_um, scan.lateral_um, scan.bscan_um, scan.eye) == (None,) * 4
    path = dicom(tmp_path / "v.dcm", volume, measures={"SliceThickness": 0.05})
    assert (read_scan(path).bscan_um, read_scan(path, bscan_um=120).bscan_um) == (50, 120)


def test_a_search_takes_tomography_and_damaged_dicom_but_no_photograph(tmp_path, volume):
    dicom(tmp_path / "1.2.840.7", volume)
    dicom(
        tmp_path / "photo.dcm",
        volume[0],
        SOPClassUID=uid.OphthalmicPhotography8BitImageStorage,
        Modality="OP",
    )
    whole = (tmp_path / "1.2.840.7").read_bytes()
    for length in (100, 200, 500, len(whole) - 24 * 16):
        (tmp_path / f"cut{length}.dcm").write_bytes(whole[:length])
    good, *damaged = find_scans(tmp_path)
    assert (good.id, good.read().shape, len(damaged)) == ("1.2.840.7", volume.shape, 4)
    for source in damaged:
        with pytest.raises(InputError, match="damaged or truncated") as error:
            source.read()
        assert "Private" not in str(error.value)


def cirrus(folder, name, shape=(4, 1024, 20)):
    stored = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    stored.tofile(folder / name)
    return folder / name, stored


def test_cirrus_takes_size_eye_and_spacing_from_its_name(tmp_path):
    path, stored = cirrus(tmp_path, "OD_WOOD_Macular Cube 20x4_1-2-2020_9-30-0_OS_sn1_cube_z.img")
    scan = read_scan(path)
    assert_allclose(scan.image, np.rot90(stored, 2, axes=(1, 2)) / 255, atol=1e-6)
    assert (scan.eye, scan.axial_um, scan.lateral_um, scan.bscan_um) == ("OS", 2000 / 1023, 6000 / 19, 2000)
    assert scan.origins["axial_um"] == "file name (nominal)"
    assert_allclose(scan.positions[:, 1], [[6000, 2000 * b] for b in range(4)])


def test_a_stated_spacing_replaces_a_nominal_one_and_positions_follow(tmp_path):
    scan = read_scan(cirrus(tmp_path, "P_OpticDiscCube20x4_OD_cube_raw.img")[0], lateral_um=150, bscan_um=500)
    assert_allclose(scan.positions[-1, 1] - scan.positions[0, 0], [19 * 150, 3 * 500])
    assert scan.origins["lateral_um"] == "option"


def test_an_eye_inside_a_word_is_no_eye(tmp_path):
    assert read_scan(cirrus(tmp_path, "WOOD_Macular Cube 20x4_GOOD_POST_cube_z.img")[0]).eye is None


def test_cirrus_lines_have_no_lateral_spacing(tmp_path):
    scan = read_scan(
        cirrus(tmp_path, "P_HD 5 Line Raster_1-2-2020_OD_sn1_lineEnhanced.img", (5, 1024, 1024))[0]
    )
    assert (scan.pattern, scan.shape, scan.lateral_um, scan.eye) == ("line", (5, 1024, 1024), None, "OD")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("P_Macular Cube 20x8_OD_cube_z.img", "needs 163840 bytes, and it has 81920"),
        ("P.img", "no Cirrus scan"),
    ],
)
def test_cirrus_length_is_checked_against_the_name(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        read_scan(cirrus(tmp_path, name)[0])


def heyex_xml(folder, volume, address="file:///C:\\export\\{}"):
    """A right eye's three B-scans from the top down, and a left eye's two from the bottom up."""
    series = ""
    for side, bscans, step in (("R", (0, 1, 2), 0.1), ("L", (3, 4), -0.2)):
        series += f"<Series><Type>Volume</Type><Laterality>{side}</Laterality>"
        for b in bscans:
            Image.fromarray(volume[b]).save(folder / f"{9 - b}.tif")
            y = f"<Y>{3 + step * b}</Y></Coord>"
            series += f"""<Image><ImageType><Type>OCT</Type></ImageType><OphthalmicAcquisitionContext>
                <Width>16</Width><Height>24</Height><ScaleX>0.01</ScaleX><ScaleY>0.004</ScaleY>
                <Start><Coord><X>1</X>{y}</Start><End><Coord><X>1.16</X>{y}</End>
                </OphthalmicAcquisitionContext>
                <ImageData><ExamURL>{address.format(f"{9 - b}.tif")}</ExamURL></ImageData>
                <Segmentation><SegLine><Name>ILM</Name><Array>3e+038 {f"{b + 1} " * 15}</Array></SegLine>
                </Segmentation></Image>"""
        series += "</Series>"
    content = (
        f"<HEDX><BODY><Patient><LastName>{PATIENT}</LastName><Study>{series}</Study></Patient></BODY></HEDX>"
    )
    (folder / "export.xml").write_text(content)
    return folder / "export.xml"


def test_each_xml_series_is_a_scan_with_its_own_eye(tmp_path, volume):
    path = heyex_xml(tmp_path, volume)
    sources = find_scans(tmp_path, stack=True)
    right, left = (source.read() for source in sources)
    assert [source.id for source in sources] == ["export_1", "export_2"]
    assert set(sources[0].files()) == set(tmp_path.iterdir())
    assert (right.eye, left.eye) == ("OD", "OS")
    assert (right.bscan_um, left.bscan_um) == pytest.approx((100, 200))
    assert_allclose(np.concatenate([right.image, left.image]), volume / 255, atol=1e-6)
    assert_allclose(left.positions, [[[1005, 2400], [1155, 2400]], [[1005, 2200], [1155, 2200]]])
    assert_array_equal(left.device_layers["ILM"][:, :2], [[np.nan, 4], [np.nan, 5]])
    with pytest.raises(InputError, match="holds 2 scans; give one of the series 1, 2"):
        read_scan(path)


def test_the_sample_xml_export_agrees_with_eyepy(data):
    path = data / "formats/heyex_xml/test_dummy.xml"
    scan, oracle = read_scan(path), eyepy.import_heyex_xml(path)
    assert_allclose(scan.image, oracle.data / 255, atol=1e-6)
    assert (scan.lateral_um, scan.axial_um) == (oracle.scale_x * 1000, oracle.scale_y * 1000)
    assert scan.bscan_um == pytest.approx(oracle.scale_z * 1000, rel=0.05)
    for ours, theirs in (("ILM", "ILM"), ("IPL-INL", "IPL"), ("IS-OS", "PR1"), ("BM", "BM")):
        assert_array_equal(scan.device_layers[ours], oracle.layers[theirs].data)


@pytest.mark.parametrize("address", ["../{}", "..\\{}", "{folder}/{}"])
def test_a_path_in_an_xml_never_leaves_its_folder(tmp_path, volume, address):
    (tmp_path / "inner").mkdir()
    path = shutil.move(
        heyex_xml(tmp_path, volume, address.replace("{folder}", str(tmp_path))), tmp_path / "inner"
    )
    with pytest.raises(InputError, match="picture of B-scan 0 is not beside it"):
        read_scan(path, "1")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-30], "damaged or cut short"),
        (lambda text: '<!DOCTYPE HEDX [<!ENTITY a "aaaa">]>' + text, "DOCTYPE"),
        (lambda text: text.replace("<BODY>", "<BODY>" + "<a>" * 100_000), "nests deeper"),
    ],
)
def test_a_damaged_xml_is_one_failed_scan(tmp_path, volume, damage, message):
    path = heyex_xml(tmp_path, volume)
    path.write_text(damage(path.read_text()))
    [source] = find_scans(tmp_path)
    with pytest.raises(InputError, match=message):
        source.read()


def e2e(path, stored, claimed=3):
    """As `heyex_xml`, with a block of records per series, and the slices written last to first."""
    blocks = []
    for series, side, bscans, step in ((7, b"R", (0, 1, 2), 1), (8, b"L", (3, 4), -2)):
        records = [(series, -1, 11, bytes(14) + side + bytes(12))]
        for index, b in reversed(list(enumerate(bscans))):
            count = claimed if series == 7 else 2
            facts = struct.pack(
                "<3I4f8xf20x4I", 0, 24, 16, -8, step * b, 8, step * b, 0.004, 16, count, index, 3
            )
            image = struct.pack("<5I", 768, 35652097, 384, 24, 16) + stored[b].astype("<u2").tobytes()
            layer = struct.pack("<4I20x16f", 0, 1, 0, 16, 3.4e38, *[b + 1] * 15)
            for kind, content in ((10004, facts.ljust(428, b"\0")), (2**30, image), (10019, layer)):
                records.append((series, 2 * index, kind, content))
        blocks.append(records)
    body, last = b"", 0
    for records in blocks:
        previous, last = last, 88 + len(body)
        start, entries, contents = last + 52 + 44 * len(records), b"", b""
        for series, part, kind, content in records:
            place = struct.pack(
                "<4I4i2H2I", 0, start + len(contents), len(content), 0, 1, 1, series, part, 1, 0, kind, 0
            )
            entries += place
            contents += b"MDbData".ljust(16, b"\0") + place + content
        body += struct.pack("<12s24x4I", b"MDbDir", len(records), last, previous, 0) + entries + contents
    path.write_bytes(b"CMDb".ljust(36, b"\0") + struct.pack("<12s24x4I", b"MDbMDir", 512, last, 0, 0) + body)
    return path


@pytest.fixture
def stored(volume):
    return volume.astype(np.uint16) * 31 + 55 * 1024


def test_each_e2e_series_is_a_scan_with_its_own_eye_and_no_invented_spacing(tmp_path, stored):
    stored[0, 0, 0] = 0xFFFF
    right, left = (source.read() for source in find_scans(e2e(tmp_path / "v.E2E", stored)))
    raw = np.where(stored == 0xFFFF, 0, (1 + stored % 1024 / 1024) * 2.0 ** (stored // 1024 - 63.0))
    assert_allclose(np.concatenate([right.image, left.image]), raw**0.25, atol=1e-6)
    assert (right.eye, left.eye, right.axial_um) == ("OD", "OS", pytest.approx(4))
    assert (right.lateral_um, right.bscan_um, right.positions) == (None, None, None)
    assert_array_equal(left.device_layers["BM"][:, :2], [[np.nan, 4], [np.nan, 5]])


@pytest.mark.parametrize(("bscan_um", "rise"), [(None, 20), (90, 90)])
def test_e2e_angles_become_positions_once_the_spacing_is_stated(tmp_path, stored, bscan_um, rise):
    scan = read_scan(e2e(tmp_path / "v.e2e", stored), "2", lateral_um=10, bscan_um=bscan_um)
    assert_allclose(scan.positions[1, 1] - scan.positions[0, 0], [150, -rise])


def test_an_e2e_never_loses_a_bscan_or_series_silently(tmp_path, stored):
    path = e2e(tmp_path / "v.e2e", stored, claimed=4)
    with pytest.raises(InputError, match="only 3 of its 4 B-scans"):
        read_scan(path, "1")
    whole = e2e(path, stored).read_bytes()
    for length in (50, 600, whole.rindex(b"MDbDir"), len(whole) - 10):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"truncated|damaged"):
            find_scans(path)[-1].read()
