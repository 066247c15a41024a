"""One job of a study: training a variant on one fold and testing it, or finding that done on disk."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import overload

import attrs
import numpy as np

from octframe.base.files import write_atomically
from octframe.data.scan import Example
from octframe.pipeline.definition import Pipeline
from octframe.pipeline.modelfile import load_model
from octframe.runs.evaluation.comparison import Comparison, pool
from octframe.runs.evaluation.figures import grouped
from octframe.runs.evaluation.results import BoundaryEvaluation
from octframe.runs.evaluation.run import score
from octframe.runs.study.folds import Fold, WindowTrainer
from octframe.runs.study.sharing import Account
from octframe.tasks import texture_task
from octframe.tasks.learning import Memo
from octframe.tasks.training import train

Sums = Mapping[str, tuple[float, int]]
"""For each metric, a total and a count. The metric of several subjects is the ratio of their sums.

A job gives the metrics of each boundary and layer, such as `mae_px:ILM`; `results.comparable` pools them.
"""


@attrs.frozen
class FoldResult:
    """What one variant achieved on one fold.

    Attributes:
        features: Those that the classifier took.
        seconds: What training and testing would have taken alone, with `threads` threads.
        failed, without_windows: The reason for each test scan that failed, or that had no window.
        unscored: The boundaries that only the model or only the labels have.
    """

    subjects: Mapping[str, Sums]
    features: Sequence[str]
    seconds: float
    threads: int
    failed: Mapping[str, str] = attrs.field(factory=dict)
    without_windows: Mapping[str, str] = attrs.field(factory=dict)
    unscored: Sequence[str] = ()

    def save(self, path: Path) -> None:
        write_atomically(path, json.dumps(attrs.asdict(self), allow_nan=False))


def load_finished(path: Path) -> FoldResult | None:
    """A saved result, unless there is none or it is damaged."""
    try:
        return FoldResult(**json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


@attrs.frozen(eq=False)
class Examples(Sequence[Example]):
    """Some of a data set's examples, read through a memo. Each has an id of its own, as the memo needs."""

    dataset: Sequence[Example]
    ids: Sequence[str]
    indices: Sequence[int]
    memo: Memo

    def __len__(self) -> int:
        return len(self.indices)

    @overload
    def __getitem__(self, index: int) -> Example: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Example]: ...
    def __getitem__(self, index: int | slice) -> Example | Sequence[Example]:
        if isinstance(index, slice):
            return attrs.evolve(self, indices=self.indices[index])
        at = self.indices[index]
        return self.memo(("example", at), lambda: attrs.evolve(self.dataset[at], id=self.ids[at]))


def run_fold(
    pipeline: Pipeline,
    fold: Fold,
    training: Sequence[Example],
    testing: Sequence[Example],
    account: Account,
) -> FoldResult:
    """Train and test."""
    if fold.split == "windows":
        start = load_model(pipeline.start) if pipeline.start else None
        trainer = WindowTrainer(pipeline, training, start, account.check, account, fold=fold)
        model = texture_task.train(trainer)
        return FoldResult(_accuracy(*trainer.held), model.features, account.seconds, account.threads)
    model = train(pipeline, training, progress=account.check, memo=account)
    result = score(model, testing, memo=account, progress=account.check)
    failed = {failure.id: failure.reason for failure in result.failed}
    done = FoldResult({}, model.features, account.seconds, account.threads, failed)
    if isinstance(result, BoundaryEvaluation):
        subjects = {
            name: dict(_errors(scans)) for name, scans in grouped(result.scans, lambda s: s.subject).items()
        }
        return attrs.evolve(done, subjects=subjects, unscored=(*result.not_labelled, *result.not_in_model))
    subjects = {
        name: {"accuracy": (round(one.accuracy * one.windows), one.windows)}
        for name, one in result.subjects.items()
        if one.accuracy is not None
    }
    return attrs.evolve(done, subjects=subjects, without_windows=result.without_windows)


def _accuracy(owners: np.ndarray, labels: np.ndarray, predicted: np.ndarray) -> dict[str, Sums]:
    names, which, counts = np.unique(owners, return_inverse=True, return_counts=True)
    right = np.bincount(which, labels == predicted, len(names))
    return {
        str(name): {"accuracy": (int(r), int(n))} for name, r, n in zip(names, right, counts, strict=True)
    }


def _errors(scans: Sequence[Comparison]) -> Iterator[tuple[str, tuple[float, int]]]:
    for name in dict.fromkeys(name for scan in scans for name in scan.errors):
        parts = [(scan.errors[name], scan.axial_um) for scan in scans if name in scan.errors]
        px, um = pool(part for part, _ in parts), pool(part.scaled(um) for part, um in parts if um)
        yield f"capped_mae_px:{name}", (px.capped, px.labelled)
        yield f"mae_px:{name}", (px.absolute, px.answered)
        yield f"mae_um:{name}", (um.absolute, um.answered)
        yield f"answered:{name}", (px.answered, px.labelled)
    for name in dict.fromkeys(name for scan in scans for name in scan.layers):
        dice = [value for scan in scans if name in scan.layers for value in scan.layers[name].dice]
        yield f"dice:{name}", (sum(dice), len(dice))
