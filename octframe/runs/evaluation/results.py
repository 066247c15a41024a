"""What `evaluate` gives for one method of each task."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs

from octframe.runs.evaluation.examples import Failure
from octframe.runs.evaluation.pooling import Pool
from octframe.runs.evaluation.scoring import ScanScore
from octframe.runs.evaluation.summary import Summary, confidence_bins, summarise
from octframe.runs.evaluation.texture import ScanWindows, TextureSummary, summarise_windows


@attrs.frozen(eq=False, repr=False)
class BoundaryEvaluation:
    """A method's boundaries and regions against the labels of a data set.

    Attributes:
        pool: The score of each scan, the failed ones included.
        graders: The scans that have several graders, compared pair by pair, under "A against B".
        not_labelled, not_in_model: The boundaries and regions that only the method, or only the labels, have.
        missing: The ids of the scans for which it has no prediction.
        trained_subjects: The subjects here that the model was trained on.
    """

    pool: Pool
    graders: Mapping[str, Pool]
    not_labelled: tuple[str, ...]
    not_in_model: tuple[str, ...]
    failed: tuple[Failure, ...]
    missing: tuple[str, ...]
    trained_subjects: tuple[str, ...] = ()

    def __repr__(self) -> str:
        shown = {name: self.pool.value(name) for name in ("mae_px", "dice", "answered", "region_dice")}
        return f"BoundaryEvaluation({', '.join(f'{k}={v}' for k, v in shown.items() if v is not None)})"

    def nothing_scored(self, method: str) -> str:
        """Why nothing could be scored, or "" if something was."""
        if self.pool.boundaries or self.pool.regions:
            return ""
        return (
            f"{method} finds {', '.join(self.not_labelled) or 'nothing'}, and the labels have "
            f"{', '.join(self.not_in_model) or 'nothing'}; use labels with the method's names"
        )

    @cached_property
    def overall(self) -> Summary:
        return summarise(self.pool)

    @cached_property
    def subjects(self) -> dict[str, Summary]:
        return {name: summarise(pool) for name, pool in self.pool.subjects.items()}

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """The content of `metrics.json`."""
        return {
            **attrs.asdict(self.overall),
            "not_labelled": list(self.not_labelled),
            "not_in_model": list(self.not_in_model),
            "failed": [attrs.asdict(failure) for failure in self.failed],
            "missing": list(self.missing),
            "trained_subjects": list(self.trained_subjects),
            "confidence": [attrs.asdict(level) for level in confidence_bins(self.pool)],
            "graders": {pair: attrs.asdict(summarise(pool)) for pair, pool in self.graders.items()},
            "subjects": {name: attrs.asdict(subject) for name, subject in self.subjects.items()},
        }


@attrs.frozen(eq=False, repr=False)
class TextureEvaluation:
    """A model's classes against those of a data set's windows. `scans` has no failed scan."""

    scans: Sequence[ScanWindows]
    classes: tuple[str, ...]
    failed: tuple[Failure, ...]
    trained_subjects: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"TextureEvaluation(accuracy={self.overall.accuracy}, windows={self.overall.windows})"

    @cached_property
    def pool(self) -> Pool:
        """A failed scan's windows are unknown, so it is charged with those of an average scan."""
        usual = max(round(sum(len(scan.windows.labels) for scan in self.scans) / len(self.scans)), 1)
        missed = (
            ScanScore.of(failure.id, failure.subject, {"accuracy": (0, usual)}) for failure in self.failed
        )
        return Pool([*(scan.score() for scan in self.scans), *missed])

    @cached_property
    def overall(self) -> TextureSummary:
        return summarise_windows(self.pool, self.scans, self.classes)

    @cached_property
    def subjects(self) -> dict[str, TextureSummary]:
        scans = {scan.id: scan for scan in self.scans}
        return {
            name: summarise_windows(
                pool, [scans[one.id] for one in pool.scans if one.id in scans], self.classes
            )
            for name, pool in self.pool.subjects.items()
        }

    @property
    def without_windows(self) -> dict[str, str]:
        """Why no window fits, for each scan that has none."""
        return {scan.id: scan.windows.reason for scan in self.scans if scan.windows.reason}

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """The content of `metrics.json`."""
        return {
            **attrs.asdict(self.overall),
            "scans": len(self.pool.scans),
            "without_windows": self.without_windows,
            "failed": [attrs.asdict(failure) for failure in self.failed],
            "trained_subjects": list(self.trained_subjects),
            "subjects": {name: attrs.asdict(subject) for name, subject in self.subjects.items()},
        }


Evaluation = BoundaryEvaluation | TextureEvaluation
