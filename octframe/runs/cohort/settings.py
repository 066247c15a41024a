"""What a run does to every scan."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from octframe import __version__
from octframe.api.parameters import unstructure
from octframe.api.registry import registry
from octframe.base.errors import InputError, ModelError
from octframe.base.files import PathLike
from octframe.base.sourcecode import class_digest, package_digest
from octframe.data.segmented import Source
from octframe.measure import Vascularity
from octframe.measure.texture import Descriptor, texture_steps
from octframe.pipeline.model import Model
from octframe.pipeline.modelfile import all_stages, model_path
from octframe.pipeline.step import Step
from octframe.runs.cohort.checksums import checksum
from octframe.tasks.segmentation import DEFAULT_MODEL, boundary_model

DEVICE, LABELS = GIVEN = ("device", "labels")
"""These stand in a model's place for the layers in the scan's own file, and for the data set's labels."""


@attrs.frozen(eq=False)
class Settings:
    """The models and options of a run.

    Attributes:
        name: The models as the summary names them.
        given: Those of `GIVEN` that are wanted. Their boundaries replace the models'.
        segmenting, measuring: Plain values that change whenever the results would.
    """

    name: str
    models: tuple[Model | PathLike, ...]
    given: tuple[str, ...]
    texture: tuple[Step, ...]
    vascularity: Vascularity
    report: bool
    segmenting: Mapping[str, Any]
    measuring: Mapping[str, Any]

    def sources(self) -> dict[str, Source]:
        """For each boundary, what the model that gives it expects of it."""
        models = sorted(map(boundary_model, self.models), key=lambda m: len(m.boundaries), reverse=True)
        return {
            name: Source("model", *attrs.astuple(m.pipeline.review))
            for m in reversed(models)
            for name in m.boundaries
        }

    def loaded(self) -> "Settings":
        """The same with its models in memory, if this process has just what the run began with."""
        loaded = attrs.evolve(self, models=tuple(map(boundary_model, self.models)))
        files = [
            (_model_checksum(model), expected["sha256"])
            for model, expected in zip(self.models, self.segmenting["models"], strict=True)
            if not isinstance(model, Model)
        ]
        if self.segmenting["octframe"] != __version__ or any(found != sum for found, sum in files):
            raise ModelError(
                f"{self.name}: a worker has another model file or octframe than this run began with; "
                "make them the same, and run it again"
            )
        return loaded


def make_settings(
    models: Sequence[Model | PathLike], texture: Sequence[Descriptor], vascularity: Vascularity, report: bool
) -> Settings:
    """Check the models and options, before any work."""
    wanted = models or (DEFAULT_MODEL,)
    given = tuple(dict.fromkeys(str(model) for model in wanted if model in GIVEN))
    sources = tuple(_portable(model) for model in wanted if model not in GIVEN)
    loaded, steps = [boundary_model(source) for source in sources], texture_steps(texture)
    if steps and not given and not {"BM", "CSI"} <= {name for model in loaded for name in model.boundaries}:
        raise InputError("texture is measured in the choroid, which no model finds; add --model choroid")
    segmenting = {
        "octframe": __version__,
        "source": package_digest("octframe"),
        "models": [
            {"sha256": _model_checksum(source), "stages": _code(all_stages(model.pipeline))}
            for source, model in zip(sources, loaded, strict=True)
        ],
        "given": given,
    }
    measuring = {
        "vascularity": unstructure(vascularity),
        "texture": [
            [step.label, unstructure(step.stage), _code([step.stage]), step.state and _hash(step.state)]
            for step in steps
        ],
    }
    return Settings(
        "+".join("unsaved" if isinstance(model, Model) else Path(model).name for model in wanted),
        sources,
        given,
        tuple(attrs.evolve(step) for step in steps),
        vascularity,
        report,
        *json.loads(json.dumps([segmenting, measuring])),
    )


def _portable(model: Model | PathLike) -> Model | PathLike:
    """What a worker in another folder, or on another machine, finds the model by."""
    if isinstance(model, Model):
        return model
    path = model_path(model)
    return path.absolute() if path == Path(model) else model


def _model_checksum(model: Model | PathLike) -> str:
    if isinstance(model, Model):
        return _hash([model.pipeline.to_dict(), model.states, model.features, model.boundaries])
    return checksum([model_path(model)])


def _hash(value: object) -> str:
    import joblib

    return joblib.hash(value)


def _code(stages: Iterable[Any]) -> dict[str, str]:
    """What each stage's code is, also where a plugin or a script is edited without a new version."""
    return {
        cls.name: f"{getattr(cls, 'version', 1)} {registry().package_of(cls)} {class_digest(cls)}"
        for cls in dict.fromkeys(stage.__class__ for stage in stages)
    }
