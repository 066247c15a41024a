"""Comparing boundaries with labels in one scan. The results are sums, so that scans can be pooled."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import attrs
import numpy as np
from numpy.typing import NDArray

from octframe.data.boundaries import Boundaries, layers_between
from octframe.data.scan import Example

CAP_PX = 20.0
"""In the capped error, no point costs more than this, and an unanswered point costs all of it."""

CONFIDENCE_BINS = 10


@attrs.frozen
class Errors:
    """How many points have a label and an answer, and the sums of their errors. Positive is too deep."""

    labelled: int = 0
    answered: int = 0
    signed: float = 0.0
    absolute: float = 0.0
    squared: float = 0.0
    capped: float = 0.0

    def scaled(self, factor: float) -> "Errors":
        """The same errors in another unit."""
        sums = self.signed * factor, self.absolute * factor, self.squared * factor**2, self.capped * factor
        return Errors(self.labelled, self.answered, *sums)


def pool(errors: Iterable[Errors]) -> Errors:
    return Errors(*map(sum, zip(*map(attrs.astuple, errors), strict=True)))


@attrs.frozen
class Overlap:
    """One layer in one scan.

    Attributes:
        dice: One coefficient for each B-scan in which the layer is labelled.
        thickness: The mean found and labelled thickness in pixels, over the A-scans that have both.
        whole: Whether it is the whole retina around other layers, which the mean Dice leaves out.
    """

    dice: tuple[float, ...]
    thickness: tuple[float, float] | None = None
    whole: bool = False


@attrs.frozen(eq=False)
class Comparison:
    """One scan's boundaries against its labels.

    `confidence` is `(2, bin)`: the number of answered points in each bin, and the sum of their errors.
    """

    id: str
    subject: str
    axial_um: float | None
    errors: Mapping[str, Errors]
    layers: Mapping[str, Overlap]
    confidence: NDArray[np.float64] = attrs.field(factory=lambda: np.zeros((2, CONFIDENCE_BINS)))


def within_picture(example: Example) -> Example:
    """The example with each label that lies outside its picture made unknown."""
    bottom = example.scan.shape[1] - 0.5
    gradings = {
        grader: Boundaries(
            {name: np.where((d >= -0.5) & (d <= bottom), d, np.nan) for name, d in labels.depths.items()}
        )
        for grader, labels in example.gradings.items()
    }
    return attrs.evolve(example, gradings=gradings)


def compare(example: Example, found: Boundaries, labels: Boundaries, names: Sequence[str]) -> Comparison:
    """Compare those of `names`, top first, that are labelled. What `found` lacks counts as unanswered."""
    known = labels.known_names
    shared = [name for name in names if name in known]
    nothing = np.full(labels.shape, np.nan)
    depths = {name: found[name].astype(float) if name in found else nothing for name in shared}
    errors, bins = {}, np.zeros((2, CONFIDENCE_BINS))
    for name in shared:
        difference = depths[name] - labels[name]
        answered = np.isfinite(difference)
        errors[name] = _errors(difference[answered], int(np.isfinite(labels[name]).sum()))
        if name in found.confidence:
            which = (found.confidence[name][answered] * CONFIDENCE_BINS).astype(int)
            which = which.clip(0, CONFIDENCE_BINS - 1)
            bins += [np.bincount(which, w, CONFIDENCE_BINS) for w in (None, abs(difference[answered]))]
    layers = {
        layer: _overlap(
            depths[upper],
            depths[lower],
            labels[upper],
            labels[lower],
            shared.index(lower) - shared.index(upper) > 1,
        )
        for layer, (upper, lower) in layers_between(shared).items()
    }
    return Comparison(example.id, example.subject, example.scan.axial_um, errors, layers, bins)


def compare_graders(example: Example, grader: str, reference: str, names: Collection[str]) -> Comparison:
    """One grader against another, at the points that both marked."""
    first, second = example.gradings[grader], example.gradings[reference]
    both = {
        name: np.where(np.isfinite(first[name]), second[name], np.nan)
        for name in names
        if name in first and name in second
    }
    return compare(example, first, Boundaries(both), list(both))


def unread(id: str, subject: str, others: Sequence[Comparison]) -> Comparison:
    """Stands for a scan whose labels could not be counted: an average one of `others`, wholly missed."""
    points: dict[str, int] = {}
    bscans: dict[tuple[str, bool], int] = {}
    for other in others:
        for name, errors in other.errors.items():
            points[name] = points.get(name, 0) + errors.labelled
        for layer, overlap in other.layers.items():
            bscans[layer, overlap.whole] = bscans.get((layer, overlap.whole), 0) + len(overlap.dice)
    missed = {name: _errors(np.zeros(0), round(count / len(others))) for name, count in points.items()}
    layers = {
        layer: Overlap((0.0,) * round(count / len(others)), None, whole)
        for (layer, whole), count in bscans.items()
    }
    return Comparison(id, subject, None, missed, layers)


def _errors(difference: np.ndarray, labelled: int) -> Errors:
    size = abs(difference)
    capped = np.minimum(size, CAP_PX).sum() + CAP_PX * (labelled - len(size))
    return Errors(labelled, len(size), *map(float, (difference.sum(), size.sum(), (size**2).sum(), capped)))


def _overlap(
    top: np.ndarray, bottom: np.ndarray, upper: np.ndarray, lower: np.ndarray, whole: bool
) -> Overlap:
    """Areas are exact, not counted in whole pixels. Where two lines cross, the layer has no thickness."""
    labelled = np.maximum(lower.astype(float) - upper, 0)
    found = np.where(np.isfinite(labelled), np.maximum(bottom - top, 0), np.nan)
    common = np.maximum(np.minimum(bottom, lower) - np.maximum(top, upper), 0)
    area = np.nansum(labelled, axis=1)
    dice = 2 * np.nansum(common, axis=1)[area > 0] / (area + np.nansum(found, axis=1))[area > 0]
    both = np.isfinite(found)
    thickness = (float(found[both].mean()), float(labelled[both].mean())) if both.any() else None
    return Overlap(tuple(dice.tolist()), thickness, whole)
