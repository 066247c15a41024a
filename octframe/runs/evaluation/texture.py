"""The figures of classified windows. Their fields are the keys of `metrics.json`."""

from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from octframe.tasks.texture_task import ClassifiedWindows


@attrs.frozen(eq=False)
class ScanWindows:
    """The classified windows of one scan."""

    id: str
    subject: str
    windows: ClassifiedWindows


@attrs.frozen
class TextureFigures:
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


def texture_figures(scans: Sequence[ScanWindows], classes: Sequence[str], missed: int = 0) -> TextureFigures:
    """Pool the windows of some scans."""
    counts = np.zeros((len(classes), len(classes)), int)
    for scan in scans:
        np.add.at(counts, (scan.windows.labels, scan.windows.predicted), 1)
    rows = counts.tolist()
    total = int(counts.sum()) + missed
    return TextureFigures(
        int(counts.trace()) / total if total else None,
        total,
        missed,
        {name: rows[k][k] / sum(rows[k]) if sum(rows[k]) else None for k, name in enumerate(classes)},
        {name: dict(zip(classes, row, strict=True)) for name, row in zip(classes, rows, strict=True)},
    )
