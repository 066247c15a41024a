import os
import runpy
import subprocess
import sys
import tomllib
from importlib import import_module

import pytest

import octframe as library
from octframe.api.registry import kinds_of
from octframe.api.stages import KINDS
from octframe.authoring.scaffold import new_plugin
from octframe.testing import check_stage
from running import octframe
from toys import registered


@pytest.fixture
def imported(monkeypatch):
    """Imports the package in a scaffolded folder, by the entry point that it declares."""
    before = set(sys.modules)

    def load(folder):
        monkeypatch.syspath_prepend(folder)
        project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        return import_module(*project["entry-points"]["octframe"].values())

    yield load
    for name in set(sys.modules) - before:
        if name.startswith("octframe_") and "pytest" in str(getattr(sys.modules[name], "__file__", "")):
            del sys.modules[name]


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_conforms_and_has_a_study_against_the_built_in(kind, tmp_path, imported):
    new_plugin(tmp_path / "mine", kind.__name__)
    package = imported(tmp_path / "mine")
    (stage,) = package.octframe_stages()
    assert (stage.name, kinds_of(stage)) == ("mine", (kind,))
    check_stage(stage)
    with registered(stage):
        built_in, own = library.load_study(package.STUDY).pipelines
    assert ["mine" in [label for _, label, _ in each.stages()] for each in (built_in, own)] == [False, True]


@pytest.mark.parametrize(
    ("kind", "part", "hook"),
    [
        ("measurement", "measurement", "measurements"),
        ("quality-check", "check", "checks"),
        ("Metric", "metric", "metrics"),
    ],
)
def test_the_other_kinds_conform_and_pass_their_own_tests(kind, part, hook, tmp_path, imported):
    new_plugin(tmp_path / "mine", kind)
    (cls,) = getattr(imported(tmp_path / "mine"), f"octframe_{hook}")()
    check_stage(cls)
    tests = runpy.run_path(tmp_path / "mine" / "tests" / f"test_{part}.py")
    (own,) = (test for name, test in tests.items() if name.startswith("test_") and name != "test_conforms")
    own()
    with registered(cls):
        assert part == "metric" or cls() in getattr(
            library.load_analysis(tmp_path / "mine" / "settings.yaml"), hook
        )


@pytest.mark.parametrize(
    "name", ["MyFilter", "3d_edges", "no", "null", "class", "v1.2", "numpy", "octframe-lbp", "octframe"]
)
def test_an_odd_name_gives_a_working_package(name, tmp_path, imported):
    new_plugin(tmp_path / name)
    package = imported(tmp_path / name)
    with registered(*package.octframe_stages()):
        assert library.load_pipeline(package.PIPELINE).features[-1].name == name.lower()
        assert name.lower() in library.load_study(package.STUDY).outline()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        *(
            (name, "cannot name a plugin")
            for name in ("my stage", "é", "a$(b)", "-a", "a.", "1e3", "7", "a" * 51)
        ),
        ("random-forest", "stage name 'random-forest' belongs to octframe"),
        ("lang2013", "pipeline name 'lang2013' belongs to octframe"),
        ("formats", "octframe_formats is installed already"),
    ],
)
def test_a_name_that_cannot_work_is_refused_and_nothing_is_written(name, message, tmp_path):
    with pytest.raises(library.PluginError, match=message):
        new_plugin(tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_an_unknown_kind_lists_them_all(tmp_path):
    with pytest.raises(
        library.PluginError, match=r"preprocessor, feature-extractor, .*measurement, quality-check"
    ):
        new_plugin(tmp_path / "mine", "segmenter")


def test_the_command_writes_tests_that_pass_and_never_overwrites(tmp_path):
    assert "pip install" in octframe("new-plugin", "mine", cwd=tmp_path)
    environment = {key: value for key, value in os.environ.items() if not key.startswith("PYTEST_")}
    command = [sys.executable, "-m", "pytest", "-q"]
    done = subprocess.run(command, cwd=tmp_path / "mine", env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout

    (tmp_path / "mine" / "README.md").write_text("My work.")
    assert "exists already" in octframe("new-plugin", "mine", "--kind", "selector", cwd=tmp_path, status=2)
    assert (tmp_path / "mine" / "README.md").read_text() == "My work."
