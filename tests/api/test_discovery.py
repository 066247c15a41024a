"""Plugins as pip leaves them: a module and a dist-info folder on the path."""

import os
import subprocess
import sys

import pytest

from octframe.synthetic import write_dataset
from running import octframe

PLUGIN = '''
import attrs
from octframe import hookimpl

@attrs.frozen
class Stage:
    """Doubles the intensity."""

    name = "{name}"

    def extract(self, scan, learned):
        return {{"double": 2 * scan.image[{index}]}}

@hookimpl
def octframe_contract():
    return {contract}

@hookimpl
def octframe_stages():
    return [Stage]
'''


def plugin(name, contract=1, index="..."):
    return PLUGIN.format(name=name, contract=contract, index=index)


def install(folder, **modules):
    """Give the environment in which these modules are installed, each as its own distribution."""
    for name, source in modules.items():
        (folder / f"{name}.py").write_text(source)
        info = folder / f"{name}-1.5.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.5\n")
        (info / "entry_points.txt").write_text(f"[octframe]\nplugin = {name}\n")
    return os.environ | {"PYTHONPATH": str(folder)}


def pipeline_file(folder, name):
    text = f"octframe: 1\nfeatures: [{name}]\nclassifier: random-forest\nrefine: [smoothing-spline]\n"
    (folder / "p.yaml").write_text(text)
    return folder / "p.yaml"


def test_broken_plugins_are_reported_and_the_others_load(tmp_path):
    environment = install(
        tmp_path,
        sound=plugin("double"),
        lacking="import not_installed",
        garbled="def (",
        quitting="raise SystemExit(3)",
        future=plugin("later", contract=2),
        silent="",
        misspelt=plugin("typo").replace("octframe_stages", "octframe_stage"),
        halfway=plugin("half").replace("[Stage]", "[Stage, int]"),
    )
    text = octframe("stages", env=environment)
    assert "double  [sound 1.5]" in text
    assert "random-forest  [octframe " in text
    assert "half  [" not in text
    for package, cause in {
        "lacking": "No module named 'not_installed'",
        "garbled": "SyntaxError",
        "quitting": "SystemExit",
        "future": "written for plugin contract 2, and this octframe has contract 1",
        "silent": "no octframe_contract hook",
        "misspelt": "octframe_stage",
        "halfway": "not an attrs class",
    }.items():
        (line,) = (line for line in text.splitlines() if f"of {package} 1.5 was not loaded" in line)
        assert cause in line


def test_a_broken_plugin_is_mentioned_once_by_any_command(tmp_path):
    environment = install(tmp_path, lacking="import not_installed")
    assert octframe("check", "lang2013", env=environment).count("not_installed") == 1
    text = octframe("check", pipeline_file(tmp_path, "theirs"), env=environment, status=2)
    assert "unknown stage 'theirs'" in text
    assert text.count("not_installed") == 1


def test_a_name_that_two_packages_claim_is_an_error_that_names_both(tmp_path):
    environment = install(tmp_path, one=plugin("double"), two=plugin("double"))
    clash = "'double' is claimed by one 1.5 and two 1.5"
    listing = octframe("stages", env=environment, status=2)
    assert listing.count(clash) == 1
    assert "random-forest" in listing
    assert clash in octframe("check", pipeline_file(tmp_path, "double"), env=environment, status=2)
    assert clash in octframe("check", "lang2013", env=environment)


def test_a_faulty_stage_is_named_with_its_package(tmp_path):
    environment = install(tmp_path, theirs=plugin("double", index="0"))
    dataset = write_dataset(tmp_path, 1, depth=256, ascans=32)
    arguments = "train", pipeline_file(tmp_path, "double"), dataset, "-o", tmp_path / "m"
    text = octframe(*arguments, env=environment, status=2)
    assert "stage 'double' of theirs 1.5 returned the feature 'double' of shape (256, 32)" in text
    assert not (tmp_path / "m").exists()


@pytest.mark.parametrize(
    ("arguments", "also"), [(["--help"], {"numpy"}), (["stages"], set()), (["check", "lang2013"], set())]
)
def test_commands_that_only_describe_import_nothing_slow(arguments, also):
    command = [sys.executable, "-X", "importtime", "-m", "octframe", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip().split(".")[0] for line in log.splitlines()}
    slow = {"sklearn", "matplotlib", "numba", "torch", "scipy", "skimage", "onnxruntime", "pandas", "pydicom"}
    assert "click" in imported
    assert not imported & (slow | also)
