"""What `evaluate` gives for each task."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs

from octframe.runs.evaluation.comparison import Comparison
from octframe.runs.evaluation.figures import Figures, confidence_bins, figures, grouped
from octframe.runs.evaluation.texture import ScanWindows, TextureFigures, texture_figures


@attrs.frozen
class Failure:
    """A scan that could not be read or processed."""

    id: str
    subject: str
    reason: str


@attrs.frozen(eq=False, repr=False)
class BoundaryEvaluation:
    """A model's boundaries against the labels of a data set.

    Attributes:
        scans: One comparison for each scan, the failed ones included.
        graders: The scans that have several graders, compared pair by pair, under "A against B".
        not_labelled, not_in_model: The boundaries that only the model, or only the labels, have.
        trained_subjects: The subjects here that the model was trained on.
    """

    scans: Sequence[Comparison]
    graders: Mapping[str, Sequence[Comparison]]
    not_labelled: tuple[str, ...]
    not_in_model: tuple[str, ...]
    failed: tuple[Failure, ...]
    trained_subjects: tuple[str, ...]

    def __repr__(self) -> str:
        overall = self.overall
        return (
            f"BoundaryEvaluation(mae_px={overall.mae_px}, dice={overall.dice}, answered={overall.answered})"
        )

    @cached_property
    def overall(self) -> Figures:
        return figures(self.scans)

    @cached_property
    def subjects(self) -> dict[str, Figures]:
        return {name: figures(scans) for name, scans in grouped(self.scans, lambda s: s.subject).items()}

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """The content of `metrics.json`."""
        return {
            **attrs.asdict(self.overall),
            "not_labelled": list(self.not_labelled),
            "not_in_model": list(self.not_in_model),
            "failed": [attrs.asdict(failure) for failure in self.failed],
            "trained_subjects": list(self.trained_subjects),
            "confidence": [attrs.asdict(level) for level in confidence_bins(self.scans)],
            "graders": {pair: attrs.asdict(figures(scans)) for pair, scans in self.graders.items()},
            "subjects": {name: attrs.asdict(subject) for name, subject in self.subjects.items()},
        }


@attrs.frozen(eq=False, repr=False)
class TextureEvaluation:
    """A model's classes against those of a data set's windows. `scans` has no failed scan."""

    scans: Sequence[ScanWindows]
    classes: tuple[str, ...]
    failed: tuple[Failure, ...]
    trained_subjects: tuple[str, ...]

    def __repr__(self) -> str:
        return f"TextureEvaluation(accuracy={self.overall.accuracy}, windows={self.overall.windows})"

    @cached_property
    def overall(self) -> TextureFigures:
        return self._figures(self.scans, self.failed)

    @cached_property
    def subjects(self) -> dict[str, TextureFigures]:
        scans, failed = grouped(self.scans, lambda s: s.subject), grouped(self.failed, lambda f: f.subject)
        return {name: self._figures(scans.get(name, []), failed.get(name, [])) for name in scans | failed}

    @property
    def without_windows(self) -> dict[str, str]:
        """Why no window fits, for each scan that has none."""
        return {scan.id: scan.windows.reason for scan in self.scans if scan.windows.reason}

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """The content of `metrics.json`."""
        return {
            **attrs.asdict(self.overall),
            "scans": len(self.scans) + len(self.failed),
            "without_windows": self.without_windows,
            "failed": [attrs.asdict(failure) for failure in self.failed],
            "trained_subjects": list(self.trained_subjects),
            "subjects": {name: attrs.asdict(subject) for name, subject in self.subjects.items()},
        }

    @cached_property
    def _usual_windows(self) -> int:
        """A failed scan's windows are unknown, so it is charged with those of an average scan."""
        return max(round(sum(len(scan.windows.labels) for scan in self.scans) / len(self.scans)), 1)

    def _figures(self, scans: Sequence[ScanWindows], failed: Sequence[Failure]) -> TextureFigures:
        return texture_figures(scans, self.classes, len(failed) * self._usual_windows)


Evaluation = BoundaryEvaluation | TextureEvaluation
