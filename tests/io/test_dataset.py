import pickle
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from octframe import InputError, find_scans, load_dataset, load_pipeline, save_model, train
from octframe.synthetic import write_dataset
from running import octframe


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def ids(*arguments, **options):
    return [source.id for source in find_scans(*arguments, **options)]


def test_a_search_is_in_natural_order_and_skips_what_is_no_input(tmp_path):
    touch(tmp_path, "b10.vol", "b2.PNG", "p10/c.nii.gz", "p2/d.npy", "notes.txt", "table.csv")
    touch(tmp_path, ".hidden.vol", ".git/e.vol", "out/f.png", "old/.octframe", "old/g.png")
    (tmp_path / "p2/loop").symlink_to(tmp_path)
    assert ids([tmp_path, tmp_path / "b10.vol"], exclude=tmp_path / "out") == ["b2", "b10", "d", "c"]
    assert ids(tmp_path / "out", exclude=tmp_path / "out") == ["f"]


def test_a_damaged_file_is_listed_and_fails_when_read(tmp_path):
    touch(
        tmp_path,
        *(f"a.{suffix}" for suffix in ("vol", "e2e", "dcm", "mat", "xml", "img", "nii", "npy", "tif")),
    )
    for path in list(tmp_path.iterdir()):
        path.with_stem("junk").write_bytes(b"<HEDX>" + bytes(range(256)))
    (tmp_path / "gone.vol").symlink_to(tmp_path / "nowhere")
    sources = find_scans(tmp_path)
    assert len(sources) == 19
    for source in sources:
        with pytest.raises(InputError, match=f"{source.path.name}: .*; "):
            source.read()


def test_ids_are_stems_made_unique_and_safe(tmp_path):
    touch(
        tmp_path,
        "a/scan.vol",
        "b/Scan.vol",
        "a/x.png",
        "a/x.vol",
        "=1.vol",
        "summary.csv.png",
        "two\nlines.vol",
    )
    assert ids(tmp_path) == ["=1", "summary_csv", "two_lines", "scan_a", "x_a_png", "x_a_vol", "Scan_b"]


def test_an_id_never_passes_to_another_scan_when_files_are_added(tmp_path):
    owners = {}
    names = ["b/s.vol", "a/s.vol", "a/s.png", "a/S.png", "a_b/s.vol", "a/b/s.vol", "é" * 99 + "1.vol"]
    for count, name in enumerate([*names, "é" * 99 + "2.vol"], 1):
        touch(tmp_path, name)
        sources = find_scans(tmp_path)
        assert len({source.id.casefold() for source in sources}) == count
        assert all(owners.setdefault(source.id, source.path) == source.path for source in sources)


def test_with_stack_each_folder_of_pictures_is_a_volume(tmp_path, vol, volume):
    for folder in ("p1.left", "p2"):
        (tmp_path / folder).mkdir()
        for b, page in enumerate(volume):
            Image.fromarray(page).save(tmp_path / folder / f"{b}.png")
    sources = find_scans(tmp_path, stack=True, axial_um=4, eye="od")
    assert [source.id for source in sources] == ["eye", "p1.left", "p2"]
    source = pickle.loads(pickle.dumps(sources[1]))
    assert (source, len(source.files()), source.read().shape) == (sources[1], 5, volume.shape)
    assert source.read().origins == {"axial_um": "option", "eye": "option"}


@pytest.mark.parametrize(("name", "message"), [("missing.vol", "no such file"), ("", "no scans in it")])
def test_an_input_without_scans_is_an_error(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        find_scans(tmp_path / name)


def listing(tmp_path, text):
    (tmp_path / "d.csv").write_text(text)
    return tmp_path / "d.csv"


def test_a_data_set_gathers_graders_and_carries_columns(tmp_path, vol):
    (tmp_path / "labels").mkdir()
    np.savez(tmp_path / "labels/b.npz", ILM=np.full((5, 16), 6.5))
    shutil.copy(vol, tmp_path / "other.vol")
    rows = (
        "Scan;Labels;Subject;Grader;Eye;Fovea B-scan;Fovea A-scan;Visit",
        "eye.vol;Device;007;a;right;2;7,5;1",
        f"{tmp_path / 'other.vol'};device;008",
        "./eye.vol;labels\\b.npz;007;b;;;;1",
    )
    dataset = load_dataset(listing(tmp_path, "\n".join(rows)))
    assert (dataset.subjects, dataset[1:].subjects, dataset.take([0]).subjects) == (
        ("007", "008"),
        ("008",),
        ("007",),
    )
    assert (dataset[0].id, list(dataset[0].gradings), dataset[0].labels["ILM"][0, 0]) == (
        "eye",
        ["a", "b"],
        5.5,
    )
    assert (dataset.sources[0].fovea, dataset.sources[0].columns) == (
        (2, 7.5),
        {"Subject": "007", "Visit": "1"},
    )
    assert find_scans(tmp_path / "d.csv") == list(dataset.sources)


def test_own_numbers_get_decimal_points_and_own_text_stays(tmp_path):
    touch(tmp_path, "a.vol", "b.vol")
    (tmp_path / "set.csv").write_text("scan;refraction;note\na.vol;-1,25;1,2\nb.vol;;so, so\n")
    assert [source.columns for source in find_scans(tmp_path / "set.csv")] == [
        {"refraction": "-1.25", "note": "1,2"},
        {"refraction": "", "note": "so, so"},
    ]


def test_one_scan_cannot_be_two_visits(tmp_path):
    touch(tmp_path, "a.vol")
    (tmp_path / "set.csv").write_text("scan,visit\na.vol,1\na.vol,2\n")
    with pytest.raises(InputError, match=r"set\.csv:3: .* another visit"):
        find_scans(tmp_path / "set.csv")


def test_a_data_set_corrects_a_spacing_and_positions_follow(tmp_path, vol):
    [source] = find_scans(listing(tmp_path, "scan,lateral_um,bscan_um\neye.vol,11,120"), lateral_um=12)
    scan = source.read()
    assert (scan.lateral_um, scan.origins["lateral_um"]) == (11, "data set (the file has 10)")
    assert_allclose(scan.positions[-1, 1] - scan.positions[0, 0], [15 * 11, 4 * 120])


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("lateral_um", "5", "its lateral_um is 10, and the data set says 5"),
        ("eye", "L", "its eye is OD, and the data set says OS"),
        ("series", "2", "no series '2'"),
        ("fovea_bscan,fovea_ascan", "5,3", "outside its 5 B-scans"),
    ],
)
def test_a_data_set_may_not_contradict_its_scan(tmp_path, vol, column, cell, message):
    [source] = find_scans(listing(tmp_path, f"scan,{column}\neye.vol,{cell}"))
    with pytest.raises(InputError, match=message):
        source.read()


def test_all_problems_of_a_data_set_come_at_once(tmp_path, vol):
    rows = {
        "eye.vol,device,s1": None,
        "gone.vol,device,s2": "no file",
        "eye.vol,gone.csv,s1": "no file",
        "eye.vol,device,": "'subject' is empty",
        "eye.vol,device,s1,": "same scan and grader",
        "eye.vol,device,s3,b": "subject is s3, and s1 in an earlier row",
        "eye.vol,device,S1,c": "spell each one way",
        "eye.vol,device,s1,d,both": "write OD",
        "eye.vol,device,s1,e,,0.00387": "implausible",
        "eye.vol,device,s1,f,,,2": "both fovea_bscan and fovea_ascan",
    }
    with pytest.raises(InputError) as error:
        load_dataset(
            listing(tmp_path, "\n".join(["scan,labels,subject,grader,eye,axial_um,fovea_bscan", *rows]))
        )
    problems = zip(str(error.value).splitlines(), list(rows.values())[1:], strict=True)
    for line, (problem, cause) in enumerate(problems, 3):
        assert f"d.csv:{line}: " in problem
        assert cause in problem


def test_device_labels_need_device_layers(tmp_path, volume):
    np.save(tmp_path / "v.npy", volume)
    with pytest.raises(InputError, match="no layers of the device"):
        load_dataset(listing(tmp_path, "scan,labels,subject\nv.npy,device,1"))[0]


@pytest.mark.parametrize(
    ("name", "scans", "subjects"), [("tian", 70, 7), ("duke-dme", 55, 5), ("mgu-choroid", 166, 47)]
)
def test_real_data_sets(data, name, scans, subjects):
    dataset = load_dataset(data / name / "dataset.csv")
    assert (len(dataset), len(set(dataset.subjects))) == (scans, subjects)
    table = np.genfromtxt(dataset.sources[-1].labels[0].path, delimiter=",", skip_header=1)
    assert_allclose(dataset[-1].labels.stack()[:, 0], table[:, 2:].T, atol=1e-4)


def test_inspect_lists_scans_failures_and_other_files_without_the_patient(tmp_path, vol):
    content = bytearray(vol.read_bytes())
    content[140:150] = b"PRIVATE-ID"
    vol.write_bytes(content)
    (tmp_path / "cut.vol").write_bytes(content[:5000])
    touch(tmp_path, "scan.xyz")
    dataset = write_dataset(tmp_path / ".eyes", subjects=2, depth=256, ascans=64)
    shown = octframe("inspect", tmp_path, dataset, status=1)
    for expected in (
        "raster, 5 B-scans of 24 rows and 16 A-scans",
        "bscan_um   100, from the file",
        "cut.vol: it is truncated",
        "labels     ILM RNFL-GCL",
        "4 scans of 2 subjects, 1 failed",
        "scan.xyz",
    ):
        assert expected in shown
    assert "PRIVATE" not in shown


def test_inspect_shows_a_model(tmp_path):
    (tmp_path / "p.yaml").write_text(
        "octframe: 1\ntask: boundaries\ncredit: generated eyes\nboundaries: [ILM, BM]\n"
        "features: [{use: x-position}]\nclassifier: {use: random-forest, trees: 1}\n"
        "refine: [{use: smoothing-spline}]\n"
    )
    dataset = load_dataset(write_dataset(tmp_path, subjects=2, depth=256, ascans=64))
    save_model(train(load_pipeline(tmp_path / "p.yaml"), dataset), tmp_path / "m.model")
    shown = octframe("inspect", tmp_path / "m.model")
    for expected in ("boundaries: ILM, BM", "random-forest", "learned on 2 subjects", "generated eyes"):
        assert expected in shown


def test_ids_are_names_that_windows_allows(tmp_path):
    touch(tmp_path, 'a:b?"c.vol', "CON.vol", "com1.x.vol", "console.vol", "results.xlsx.vol")
    assert ids(tmp_path) == ["a_b__c", "com1_.x", "CON_", "console", "results_xlsx"]


def test_a_link_to_itself_fails_alone(tmp_path, vol):
    (tmp_path / "loop.vol").symlink_to("loop.vol")
    (tmp_path / "there").symlink_to("back")
    (tmp_path / "back").symlink_to("there")
    shown = octframe("segment", tmp_path, "-o", tmp_path / "out", "--model", "device", "-j", 1, status=1)
    assert "failed: loop: " in shown
    assert (tmp_path / "out/eye/boundaries.npz").exists()


def test_a_row_has_labels_or_regions_or_both(tmp_path, vol, volume):
    np.savez(tmp_path / "a.npz", irf=volume > 200)
    np.savez(tmp_path / "b.npz", IRF=volume > 100, ped=volume < 0)
    rows = "scan,labels,regions,subject,grader,dataset\neye.vol,device,a.npz,s,a,mine\neye.vol,,b.npz,s,b,"
    dataset = load_dataset(listing(tmp_path, rows))
    example = dataset[0]
    assert (list(example.gradings), list(example.region_gradings), example.dataset) == (
        ["a"],
        ["a", "b"],
        "mine",
    )
    assert (example.regions.names, example.regions.present) == (("IRF", "PED"), ("IRF",))
    assert dataset.sources[0].label_files() == [tmp_path / "a.npz", tmp_path / "b.npz"]
