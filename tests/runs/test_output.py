"""The output folder, also with stand-ins for Windows and network drives."""

import errno
import fcntl
import threading
from pathlib import Path

import pytest

from octframe import InputError, OctframeError
from octframe.base import files
from octframe.runs.output import Busy, output_folder


def write(out, command="evaluate", inputs=(), **contents):
    names = {name.replace("_", "/") + ".txt": text for name, text in contents.items()}
    with output_folder(out, command, names, inputs) as output, output.replacing() as staged:
        for name, text in names.items():
            files.write_atomically(staged / name, text)
    return output.edited


def visible(out):
    found = (path for path in out.rglob("*.txt") if not path.relative_to(out).parts[0].startswith("."))
    return {path.relative_to(out).as_posix(): path.read_text() for path in found}


def test_a_run_replaces_the_earlier_runs_files_and_keeps_the_users(tmp_path):
    write(tmp_path, a="1", b="1", c="1", deep_d="1")
    for name in ("b", "c", "mine"):
        (tmp_path / f"{name}.txt").write_text(f"my {name}")
    b, c = sorted(write(tmp_path, a="2", b="2"))
    assert visible(tmp_path) == {
        "a.txt": "2",
        "b.txt": "2",
        b.name: "my b",
        c.name: "my c",
        "mine.txt": "my mine",
    }
    assert b.name.startswith("b-edited-") and not (tmp_path / "deep").exists()


def test_a_folder_is_refused_before_a_run_would_replace_what_is_not_its_own(tmp_path):
    write(tmp_path, a="1", deep_d="1")
    with pytest.raises(InputError, match="not from this command"):
        write(tmp_path, "study", a="2")
    for path in ("a.txt", "deep"):
        with pytest.raises(InputError, match="would replace it"):
            write(tmp_path, inputs=[tmp_path / path], b="2")
    with pytest.raises(InputError, match="this is a file"):
        write(tmp_path / "a.txt")
    assert visible(tmp_path) == {"a.txt": "1", "deep/d.txt": "1"}


def test_a_run_that_fails_leaves_the_earlier_results(tmp_path):
    write(tmp_path, a="1")
    with pytest.raises(KeyError), output_folder(tmp_path, "evaluate") as output, output.replacing() as staged:
        (staged / "a.txt").write_text("2")
        raise KeyError
    assert visible(tmp_path) == {"a.txt": "1"} and not list(tmp_path.rglob("partial"))


def test_results_of_the_first_release_may_have_been_edited_and_are_kept(tmp_path):
    (tmp_path / ".octframe-evaluate").touch()
    (tmp_path / "a.txt").write_text("old")
    [kept] = write(tmp_path, a="new")
    assert visible(tmp_path) == {"a.txt": "new", kept.name: "old"}


@pytest.mark.parametrize("refusal", [None, errno.ENOLCK, errno.EOPNOTSUPP])
def test_runs_exclude_each_other_also_on_a_drive_without_locks(tmp_path, monkeypatch, refusal):
    def no_locks(*arguments):
        raise OSError(refusal, "No locks available")

    if refusal:
        monkeypatch.setattr(fcntl, "flock", no_locks)
    with output_folder(tmp_path, "study"):
        for wait in (True, False):
            with pytest.raises(Busy, match="another run"), output_folder(tmp_path, "study", wait=wait):
                pass
    write(tmp_path, a="1")
    assert visible(tmp_path) == {"a.txt": "1"}


def test_a_run_waits_for_a_short_job(tmp_path):
    run = threading.Thread(target=write, args=(tmp_path,), kwargs={"a": "1"})
    with output_folder(tmp_path, "segment", wait=False):
        run.start()
        run.join(0.1)
        assert run.is_alive()
    run.join()
    assert visible(tmp_path) == {"a.txt": "1"}


def denying(monkeypatch, denied):
    """Renaming or removing fails, as on Windows, whenever `denied(path)` is true."""
    monkeypatch.setattr(files, "RETRY_SECONDS", (0, 0))
    for name in ("replace", "unlink"):

        def call(path, *arguments, function=getattr(Path, name), **options):  # noqa: B008
            if denied(arguments[0] if arguments else path):
                raise PermissionError(errno.EACCES, "Access is denied")
            return function(path, *arguments, **options)

        monkeypatch.setattr(Path, name, call)


def test_a_passing_denial_of_access_is_waited_out(tmp_path, monkeypatch):
    write(tmp_path, a="1")
    calls = []
    denying(monkeypatch, lambda path: calls.append(path) or len(calls) % 3)
    write(tmp_path, a="2")
    assert visible(tmp_path) == {"a.txt": "2"} and calls


def test_a_table_that_is_open_in_excel_is_named(tmp_path, monkeypatch):
    write(tmp_path, a="1")
    denying(monkeypatch, lambda path: path == tmp_path / "a.txt")
    with pytest.raises(OctframeError, match=r"a\.txt: it is open in another program"):
        write(tmp_path, a="2")
    assert visible(tmp_path) == {"a.txt": "1"}
