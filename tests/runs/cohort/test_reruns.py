import os
import shutil

import attrs
import numpy as np
import pytest
from PIL import Image

from octframe import InputError, OctframeError, Vascularity, load_model, save_model, segment_cohort
from octframe.runs.cohort import jobs
from octframe.runs.output import output_folder
from runs.cohort.making import contents, retina_rows, slab, summary, tables

pytestmark = pytest.mark.usefixtures("no_processes")


def run(inputs, out, **options):
    return segment_cohort(inputs, out, "device", **{"report": False, "jobs": 1, **options})


def test_a_rerun_does_only_what_changed_and_retries_failures(tmp_path, out):
    scans = tmp_path / "scans"
    same, touched, changed, broken, _ = (slab(scans / f"{name}.vol") for name in "abcde")
    (mended := scans / "f.vol").write_bytes(b"")
    run(scans, out)
    first, before = tables(out), (out / "a/boundaries.npz").stat()

    touched.touch()
    times = changed.stat()
    slab(tmp_path / "other.vol", rows=80)
    changed.write_bytes((tmp_path / "other.vol").read_bytes())
    os.utime(changed, ns=(times.st_atime_ns, times.st_mtime_ns))
    broken.write_bytes(b"")
    (out / "e/boundaries.npz").write_bytes((out / "e/boundaries.npz").read_bytes()[:100])
    slab(mended, rows=40)
    assert run(scans, out).unchanged == 2
    assert retina_rows(out) == {"a": 60, "b": 60, "c": 80, "e": 60, "f": 40}
    assert summary(out)["d"]["status"] == "failed" and not (out / "d").exists()
    assert (out / "a/boundaries.npz").stat().st_mtime_ns == before.st_mtime_ns

    for path in (changed, broken):
        shutil.copy(same, path)
    mended.write_bytes(b"")
    run(scans, out)
    assert tables(out) == first


def test_a_changed_model_or_spacing_segments_again_and_other_options_do_not(tmp_path, out, monkeypatch):
    calls, segment = [], jobs.apply_models
    monkeypatch.setattr(jobs, "apply_models", lambda *arguments: calls.append(1) or segment(*arguments))
    model, path, scan = load_model("retina"), tmp_path / "my.model", tmp_path / "a.png"
    Image.fromarray(np.zeros((128, 64), np.uint8)).save(scan)

    def redone(**options):
        """Whether the scan was done again, and whether it was segmented for that."""
        calls.clear()
        return not segment_cohort(scan, out, path, **{"report": False, **options}).unchanged, bool(calls)

    save_model(model, path)
    assert redone() == (True, True)
    first = tables(out)
    save_model(model, path)
    assert redone() == (False, False)
    assert redone(vascularity=Vascularity(k=0.1)) == (True, False)
    assert redone(report=True) == (True, False) and (out / "a/index.html").exists() and tables(out) == first
    assert redone() == (False, False) and not (out / "report.html").exists()
    save_model(attrs.evolve(model, subjects=("another",)), path)
    assert redone() == (True, True) and not (out / "a/index.html").exists()
    assert redone(axial_um=4.0) == (True, True)


def test_each_scan_keeps_its_folder_through_other_runs_and_a_move(tmp_path, out):
    first, second = slab(tmp_path / "s/1/a.vol", rows=50), slab(tmp_path / "s/2/a.vol", rows=70)
    run(first, out)
    kept = contents(out / "a")
    assert run(second, out).others == 1 and retina_rows(out) == {"a_2": 70} and contents(out / "a") == kept
    (tmp_path / "s").rename(tmp_path / "moved")
    cohort = run(tmp_path / "moved", out)
    assert (cohort.unchanged, cohort.others) == (2, 0) and retina_rows(out) == {"a": 50, "a_2": 70}


def test_a_damaged_record_is_redone_in_place(tmp_path, out):
    run(slab(tmp_path / "a.vol"), out, report=True)
    (out / "a/record.json").write_bytes(b"")
    assert not run(tmp_path / "a.vol", out).unchanged and retina_rows(out) == {"a": 60}
    assert not (out / "a/overlay.png").exists()


@pytest.mark.parametrize("place", ["study/out", "study", "."])
def test_results_are_never_inputs_and_hide_none(tmp_path, place):
    slab(tmp_path / "study/a.vol")
    (tmp_path / "study/a").mkdir()
    (tmp_path / "study/a/boundaries.npz").write_text("the user's own")
    before = contents(tmp_path)
    for _ in range(2):
        assert len(run(tmp_path / "study", tmp_path / place, report=True).scans) == 1
    assert before.items() <= contents(tmp_path).items()
    assert list(retina_rows(tmp_path / place)) == ["a_2" if place == "study" else "a"]
    assert len(run(tmp_path, tmp_path / "elsewhere").scans) == 1


def test_a_stack_does_not_get_its_own_folder_for_results(tmp_path):
    (tmp_path / "scans").mkdir()
    for index in range(2):
        Image.fromarray(np.full((128, 64), index, np.uint8)).save(tmp_path / f"scans/b{index}.png")
    before = contents(tmp_path / "scans")
    segment_cohort(tmp_path / "scans", tmp_path, stack=True, report=False)
    assert contents(tmp_path / "scans") == before and summary(tmp_path)["scans_2"]["bscans"] == "2"


def test_files_of_the_users_are_never_replaced(tmp_path, out):
    scan = slab(tmp_path / "a.vol")
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(InputError, match="not from this command"):
        run(scan, tmp_path)
    run(scan, out)
    with pytest.raises(InputError, match="would replace it"):
        (out / "summary.csv").write_text(f"scan\n{scan}\n")
        run(out / "summary.csv", out)
    (out / "a/overlay.png").write_text("mine")
    cohort = run(scan, out, report=True)
    assert cohort.edited[0].read_text() == f"scan\n{scan}\n" and "in the way" in cohort.scans[0].reason
    assert (tmp_path / "summary.csv").read_text() == (out / "a/overlay.png").read_text() == "mine"
    assert not (out / "a/boundaries.npz").exists()


def test_two_runs_cannot_share_a_folder(tmp_path, out):
    with output_folder(out, "study"), pytest.raises(OctframeError, match="another run"):
        run(slab(tmp_path / "a.vol"), out)
    assert run(tmp_path / "a.vol", out).scans[0].status == "ok"
