"""The metrics of classified windows. The fields of the summary are the keys of `metrics.json`."""

from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from octframe.runs.evaluation.pooling import Pool
from octframe.runs.evaluation.scoring import ScanScore
from octframe.tasks.texture_task import ClassifiedWindows


@attrs.frozen(eq=False)
class ScanWindows:
    """The classified windows of one scan."""

    id: str
    subject: str
    windows: ClassifiedWindows

    def score(self) -> ScanScore:
        right = self.windows.labels == self.windows.predicted
        return ScanScore.of(self.id, self.subject, {"accuracy": (int(right.sum()), len(right))})


@attrs.frozen
class TextureSummary:
    """The share of windows that were classified rightly, in all and for each labelled class.

    Attributes:
        missed: The windows that failed scans are charged with, which count as wrong.
        confusion: How many windows of each labelled class were given each class.
    """

    accuracy: float | None
    windows: int
    missed: int
    recall: Mapping[str, float | None]
    confusion: Mapping[str, Mapping[str, int]]


def summarise_windows(pool: Pool, scans: Sequence[ScanWindows], classes: Sequence[str]) -> TextureSummary:
    """The summary of a pool, and of the windows of those of its scans that did not fail."""
    from sklearn.metrics import confusion_matrix

    labels, predicted = (
        np.concatenate([np.empty(0, int), *(getattr(scan.windows, name) for scan in scans)])
        for name in ("labels", "predicted")
    )
    numbers = range(len(classes))
    empty = [[0] * len(classes)] * len(classes)
    rows = confusion_matrix(labels, predicted, labels=numbers).tolist() if len(labels) else empty
    return TextureSummary(
        pool.value("accuracy"),
        pool.count("accuracy"),
        pool.count("accuracy") - len(labels),
        {name: rows[k][k] / sum(rows[k]) if sum(rows[k]) else None for k, name in enumerate(classes)},
        {name: dict(zip(classes, row, strict=True)) for name, row in zip(classes, rows, strict=True)},
    )
