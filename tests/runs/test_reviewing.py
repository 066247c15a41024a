import numpy as np
import pytest
from PIL import Image

from octframe import InputError, load_dataset, make_dataset, open_results, segment_cohort
from octframe.synthetic import generate_eye
from reviewing import table, write_cohort
from running import octframe


def test_accepted_and_corrected_scans_become_a_data_set_that_keeps_the_drawn_apart(tmp_path):
    eye, out, folder = write_cohort(tmp_path), tmp_path / "out", tmp_path / "labelled"
    with pytest.raises(InputError, match="accept or correct some"):
        make_dataset(out, folder)
    results, ascans = open_results(out), np.arange(40, 80)
    results.edit("faulty", lambda edits: edits.with_points("BM", 4, ascans, eye.truth["BM"][4, ascans]))
    results.edit("faulty", lambda edits: edits.with_pixels("IRF", 2, [[99], [100]], [7, 8], True))
    results.decide("sound", "accepted", grader="AB")
    assert "Scans: 2" in octframe("dataset", out, "-o", folder)
    cells = [(row["subject"], row["group"], row["labelled_by"]) for row in table(folder / "dataset.csv")]
    assert cells == [("s1", "control", "the device's and accepted"), ("s2", "MS", "drawn")]
    (drawn,) = load_dataset(folder / "drawn.csv")
    assert drawn.labels.names == ("BM",)
    assert np.argwhere(np.isfinite(drawn.labels["BM"])).tolist() == [[4, x] for x in ascans]
    assert drawn.regions["IRF"].sum() == 4
    assert np.argwhere(drawn.regions.known_at("IRF")).tolist() == [[2, 7], [2, 8]]

    results.decide("faulty", "accepted", grader="AB")
    results.decide("sound", "rejected", grader="AB")
    made = make_dataset(out, folder)
    (whole,) = load_dataset(made.table)
    assert np.array_equal(whole.labels["ILM"], eye.truth["ILM"])
    assert np.array_equal(whole.labels["BM"][4], eye.truth["BM"][4])
    assert table(made.table)[0]["labelled_by"] == "drawn; the device's and accepted"
    assert np.isfinite(load_dataset(made.drawn_table)[0].labels["BM"]).sum() == 40
    assert not (folder / "accepted/sound").exists()


def test_a_picture_keeps_its_stated_facts_and_no_subject_is_guessed(tmp_path):
    image = generate_eye(3, depth=256, ascans=256).scan.image[0]
    Image.fromarray((255 * image).astype(np.uint8)).save(tmp_path / "line.png")
    segment_cohort(tmp_path / "line.png", tmp_path / "out", axial_um=3.87, eye="OS", report=False)
    results = open_results(tmp_path / "out")
    results.edit("line", lambda edits: edits.with_fovea((0, 100)))
    results.decide("line", "accepted")
    with pytest.raises(InputError, match="'line' has no subject"):
        make_dataset(tmp_path / "out", tmp_path / "labelled")
    made = make_dataset(tmp_path / "out", tmp_path / "labelled", subject_per_scan=True)
    dataset = load_dataset(made.table)
    assert (dataset[0].scan.axial_um, dataset[0].scan.eye, dataset.sources[0].fovea) == (3.87, "OS", (0, 100))
    assert (table(made.table)[0]["labelled_by"], made.drawn_table) == ("model-labelled and accepted", None)
