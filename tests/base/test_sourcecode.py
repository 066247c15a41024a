"""Edits of a plugin, as studies and cohort runs see them."""

import importlib
import subprocess
import sys

import pytest

from octframe.base.sourcecode import class_digest, package_digest


@pytest.fixture
def package(tmp_path, monkeypatch):
    """The folder of `edited`, a package without an `__init__.py`, whose module `stage` is imported."""
    folder = tmp_path / "edited"
    (folder / "inner").mkdir(parents=True)
    (folder / "stage.py").write_text("class Stage: ...\n")
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("edited.stage")
    yield folder
    del sys.modules["edited"], sys.modules["edited.stage"]


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        *((name, True) for name in ("stage.py", "inner/more.py", "fast.so", "inner/weights.npy")),
        *((name, False) for name in (".stage.py.swp", "__pycache__/stage.nbi")),
    ],
)
def test_the_code_and_data_of_the_package_count(package, name, counts):
    before = package_digest("edited.stage")
    (package / name).parent.mkdir(exist_ok=True)
    (package / name).write_text("edited")
    assert (package_digest("edited.stage") != before) == counts


def test_a_process_that_ran_through_an_edit_shares_its_digest_with_no_other(package):
    def run(between=""):
        script = (
            f"import octframe, edited.stage, pathlib, time; {between}"
            "from octframe.base.sourcecode import package_digest; print(package_digest('edited'))"
        )
        return subprocess.run(
            [sys.executable, "-c", script], cwd=package.parent, capture_output=True, text=True, check=True
        )

    stale = run("time.sleep(0.05); pathlib.Path('edited/stage.py').write_text('size = 2'); ")
    fresh = run()
    assert "restart" in stale.stderr and not fresh.stderr
    assert stale.stdout != fresh.stdout == run().stdout


def test_a_class_without_a_file_is_like_no_other():
    first, second = (type("Stage", (), {"__module__": "a_notebook"}) for _ in range(2))
    assert class_digest(first) == class_digest(first) != class_digest(second)
