"""What a run does to every scan."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from octframe import __version__
from octframe.base.errors import InputError, ModelError
from octframe.base.files import PathLike
from octframe.measure.analysis import Analysis
from octframe.pipeline.model import Model
from octframe.pipeline.modelfile import model_path
from octframe.runs.provenance import Provenance, digest, model_checksum
from octframe.tasks.segmentation import DEFAULT_MODEL, boundary_model

DEVICE, LABELS = GIVEN = ("device", "labels")
"""These stand in a model's place for the layers in the scan's own file, and for the data set's labels."""


@attrs.frozen(eq=False)
class Settings:
    """The models and options of a run.

    Attributes:
        name: The models as the summary names them.
        measuring, segmenting: Plain values that change whenever the results would.
        given: Those of `GIVEN` that are wanted. Their boundaries and regions replace the models'.
    """

    name: str
    analysis: Analysis
    report: bool
    measuring: str
    models: tuple[Model | PathLike, ...] = ()
    given: tuple[str, ...] = ()
    segmenting: Mapping[str, Any] = attrs.field(factory=dict)

    def loaded(self) -> "Settings":
        """The same with its models in memory, if this process has just what the run began with."""
        loaded = tuple(map(boundary_model, self.models))
        changed = any(
            not isinstance(source, Model) and model_checksum(source, model) != expected["sha256"]
            for source, model, expected in zip(self.models, loaded, self.segmenting["models"], strict=True)
        )
        if changed or self.segmenting["octframe"] != __version__:
            raise ModelError(
                f"{self.name}: a worker has another model file or octframe than this run began with; "
                "make them the same, and run it again"
            )
        return attrs.evolve(self, models=loaded)

    def described_models(self) -> list[dict[str, str]]:
        """The name, checksum, description and credit of each model."""
        return [
            {
                "name": _name(source),
                "sha256": entry["sha256"],
                "description": p.description,
                "credit": p.credit,
            }
            for source, entry in zip(self.models, self.segmenting["models"], strict=True)
            for p in [boundary_model(source).pipeline]
        ]


def make_settings(
    models: Sequence[Model | PathLike], analysis: Analysis, report: bool, provenance: Provenance
) -> Settings:
    """Check the models and options, before any work."""
    wanted = models or (DEFAULT_MODEL,)
    given = tuple(dict.fromkeys(str(model) for model in wanted if model in GIVEN))
    sources = tuple(_portable(model) for model in wanted if model not in GIVEN)
    loaded = [boundary_model(source) for source in sources]
    texture = any(each.name == "texture" for each in analysis.measurements)
    if texture and not given and not {"BM", "CSI"} <= {name for model in loaded for name in model.boundaries}:
        raise InputError("texture is measured in the choroid, which no model finds; add --model choroid")
    segmenting = {
        "octframe": __version__,
        "code": provenance.core(),
        "models": [
            {"sha256": model_checksum(source, model), "with code": provenance.model(source, model)}
            for source, model in zip(sources, loaded, strict=True)
        ],
        "given": list(given),
    }
    name = "+".join(map(_name, wanted))
    return Settings(name, analysis, report, measuring(analysis, provenance), sources, given, segmenting)


def measuring(analysis: Analysis, provenance: Provenance) -> str:
    """Changes with the settings or the code of any measurement or quality check."""
    plugins = [provenance.plugin(each) for each in (*analysis.measurements, *analysis.checks)]
    return digest(plugins, analysis.layers, provenance.core())


def _name(model: Model | PathLike) -> str:
    return "unsaved" if isinstance(model, Model) else Path(model).name


def _portable(model: Model | PathLike) -> Model | PathLike:
    """What a worker in another folder, or on another machine, finds the model by."""
    if isinstance(model, Model):
        return model
    path = model_path(model)
    return path.absolute() if path == Path(model) else model
