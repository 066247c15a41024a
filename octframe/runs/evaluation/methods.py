"""Methods that already exist: models, the device's own layers, and folders of predictions."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import attrs

from octframe.api.registry import registry
from octframe.base.errors import InputError, ModelError, suggest
from octframe.base.files import PathLike
from octframe.data.scan import Example
from octframe.data.segmented import Segmented
from octframe.io.dataset import DEVICE
from octframe.pipeline.model import Model
from octframe.pipeline.modelfile import load_model
from octframe.runs.evaluation.examples import Examples
from octframe.runs.evaluation.predictions import find_predictions
from octframe.runs.evaluation.targets import Targets
from octframe.tasks.learning import Memo, no_memo, prepare
from octframe.tasks.segmentation import segment_prepared

Predict = Callable[[Example], Segmented | None]
"""Gives a method's result for a scan, or None if it has none."""


@attrs.frozen(eq=False)
class Predictor:
    """A method that is ready to be scored.

    Attributes:
        targets: What it finds.
        by_scan: What it finds in some scans, by id, where each fold has a model of its own.
    """

    predict: Predict
    targets: Targets
    by_scan: Mapping[str, Targets] = attrs.field(factory=dict)

    def finds(self, id: str) -> Targets:
        return self.by_scan.get(id, self.targets)


@attrs.frozen(eq=False)
class Method:
    """A `model`, a `folder` of predictions, or with neither the device. `source` is how the user gave it."""

    name: str
    source: Model | PathLike
    model: Model | None = None
    folder: Path | None = None
    legend: Path | None = None

    @property
    def task(self) -> str:
        return self.model.pipeline.task if self.model else "boundaries"

    def files(self) -> list[Path]:
        """The inputs that a result must not replace."""
        own = [] if isinstance(self.source, Model) else [Path(self.source)]
        return [*own, *filter(None, [self.legend]), *(self.folder.iterdir() if self.folder else ())]

    def stored(self, examples: Examples) -> Predict:
        """Reads the results that the folder or the device has for these scans."""
        return find_predictions(self.folder, examples, self.legend).read if self.folder else _device_layers

    def why_none(self, examples: Examples) -> str:
        """Why it has no result for any of these scans."""
        if not self.folder:
            return f"no scan of {examples.name} holds layers of the device; leave out '{DEVICE}'"
        first = examples.ids[0]
        return (
            f"no label file in {self.folder} is named after a scan of {examples.name}; name each by its "
            f"scan's stem or id, as in {first}.png or {first}.csv"
        )


def model_predictor(model: Model, memo: Memo = no_memo) -> Predictor:
    """Runs a model. `memo` keeps its preprocessing."""

    def predict(example: Example) -> Segmented:
        return segment_prepared(model, example.scan, prepare(model.steps["preprocess"], example, memo=memo))

    return Predictor(predict, Targets(model.boundaries, model.regions))


def load_method(source: Model | PathLike, legend: PathLike | None = None, base: Path = Path()) -> Method:
    """A method from a model, a bundled name, the word `device`, or a file or folder from `base`.

    Args:
        legend: Explains the masks in a folder, in place of its `legend.csv`.
    """
    if isinstance(source, Model):
        return Method("model", source, source)
    found, path = registry(), base / source
    if isinstance(source, str) and source.lower() == DEVICE:
        return Method(DEVICE, DEVICE)
    names = [*found.models, *found.pipelines]
    if isinstance(source, str) and (source in names or (source.lower() in names and not path.exists())):
        return Method(source.lower(), source.lower(), load_model(source.lower()))
    if path.is_dir():
        if legend is not None and not (base / legend).is_file():
            raise InputError(f"{base / legend}: there is no such file; check the path of the legend")
        return Method(
            path.resolve().name, path, folder=path, legend=None if legend is None else base / legend
        )
    if not path.is_file():
        nearest = suggest(source, [*found.models, DEVICE])
        raise ModelError(f"{source}: there is no such file, folder or bundled model; {nearest}")
    return Method(path.stem, path, load_model(path))


def with_own_names(methods: Sequence[Method], taken: Iterable[str] = ()) -> list[Method]:
    """Methods that share a name get their folder's name before it, or else a number after it."""

    def longer(method: Method) -> str:
        parent = method.source.resolve().parent.name if isinstance(method.source, Path) else ""
        return f"{parent}/{method.name}" if parent else method.name

    stems, longs = Counter([*taken, *(m.name for m in methods)]), Counter(map(longer, methods))
    uses = Counter(taken)
    renamed = []
    for method in methods:
        name = longer(method) if stems[method.name] > 1 and longs[longer(method)] == 1 else method.name
        uses[name] += 1
        renamed.append(attrs.evolve(method, name=name + (f"#{uses[name]}" if uses[name] > 1 else "")))
    return renamed


def _device_layers(example: Example) -> Segmented | None:
    layers = example.scan.device_layers.within(example.scan.shape[1])
    return Segmented(example.scan, layers.only(layers.known_names)) if layers.known_names else None
