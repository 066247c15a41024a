from pathlib import Path
from typing import ClassVar

import attrs
import numpy as np
import pytest

from octframe import (
    Boundaries,
    ModelError,
    Pipeline,
    PipelineError,
    load_model,
    load_pipeline,
    save_model,
    segment,
    train,
)
from toys import Count, Grey, Nearest, pipeline, registered, stage, stripes


@attrs.frozen
class Threshold:
    """Finds the first row that is brighter than the level in a file."""

    name: ClassVar[str] = "toy-threshold"
    subjects: ClassVar[tuple[str, ...]] = ("elsewhere",)
    file: Path

    def pack(self):
        return {"level": self.file.read_bytes()}

    def refine(self, maps, found, scan, learned):
        return Boundaries({"ILM": (scan.image > float(learned["level"])).argmax(axis=1) - 0.5})


@pytest.fixture
def recipe(tmp_path):
    (tmp_path / "level.txt").write_text("0.25")
    (tmp_path / "p.yaml").write_text(
        "octframe: 1\nboundaries: [ILM]\nrefine: {use: toy-threshold, file: level.txt}"
    )
    with registered(Threshold):
        yield tmp_path / "p.yaml"


def test_a_pipeline_that_learns_nothing_is_a_model(recipe):
    np.testing.assert_array_equal(segment(stripes().scan, recipe).boundaries["ILM"], stripes().labels["ILM"])


def test_its_files_and_subjects_go_into_the_model_and_its_paths_do_not(recipe, tmp_path):
    save_model(load_model(recipe), tmp_path / "m")
    (tmp_path / "level.txt").unlink()
    model = load_model(tmp_path / "m")
    assert (model.subjects, model.pipeline.refine[0].file) == (("elsewhere",), Path("level.txt"))
    np.testing.assert_array_equal(segment(stripes().scan, model).boundaries["ILM"], stripes().labels["ILM"])


def test_a_model_and_a_pipeline_are_told_apart(model, tmp_path):
    save_model(model, tmp_path / "m")
    for source in ("retina", tmp_path / "m"):
        with pytest.raises(PipelineError, match="a trained model, not a pipeline"):
            load_pipeline(source)
    with pytest.raises(ModelError, match="a pipeline that needs training, not a model"):
        load_model("forest")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"features": [], "classifier": None}, "needs 'layer maps', .* a stage under 'features'"),
        ({"classifier": None}, "list what it finds under 'boundaries'"),
        ({"classifier": None, "select": "toy-first"}, "needs a stage under 'classifier'"),
        ({"boundaries": ["ILM"], "regions": ["ILM"]}, "a boundary and a region"),
    ],
)
def test_an_empty_slot_must_not_be_needed(changes, message):
    with pytest.raises(PipelineError, match=message):
        load_pipeline(pipeline(**changes))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"refine": []}, "needs a stage under 'refine'"),
        ({"refine": [Count()]}, "needs 'layer maps'"),
        ({"features": [Nearest()]}, "this slot takes a FeatureExtractor"),
        ({"features": [Grey]}, "which is no stage"),
        ({"features": [Grey(reach=1.5)]}, "must be a whole number"),
        ({"features": [stage("unknown", extract=print)()]}, r"call octframe\.register"),
        ({"given": ["BM"]}, "does not belong"),
    ],
)
def test_a_pipeline_built_in_python_is_checked_as_a_file_is(changes, message):
    built = Pipeline(**{"features": [Grey()], "classifier": Nearest(), "refine": [Count()]} | changes)
    with pytest.raises(PipelineError, match=message):
        train(built, [stripes()])
