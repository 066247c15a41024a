"""Scoring one method's result for one scan. Each metric is a total and a count, for pooling."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

import attrs
import numpy as np
from numpy.typing import NDArray

from octframe.api.metrics import Metric, Score
from octframe.base.errors import PluginError, described
from octframe.data.boundaries import Boundaries, layers_between
from octframe.data.regions import Regions
from octframe.data.scan import Example
from octframe.data.segmented import Segmented
from octframe.runs.evaluation.metrics import CAP_PX, split_name
from octframe.runs.evaluation.sums import Sums, boundary_sums, crossings, layer_sums, region_sums
from octframe.runs.evaluation.targets import Targets, targets_of, without_unions

CONFIDENCE_BINS = 10


@lru_cache(256)
def _shared(names: tuple[str, ...]) -> tuple[str, ...]:
    """One tuple for the many scans that have the same metrics."""
    return names


@attrs.frozen(eq=False)
class ScanScore:
    """One scan's metrics. A name that starts with `_` is a sum that only serves other metrics.

    Attributes:
        sums: `(metric, 2)`: a total and a count. The total is NaN where it needs a spacing that is unknown.
        pooled_regions: Those whose mean Dice coefficient is `region_dice`.
        confidence: `(2, bin)`: the number of answered points in each bin, and the sum of their errors.
    """

    id: str
    subject: str
    metrics: tuple[str, ...]
    sums: NDArray[np.float64]
    pooled_regions: tuple[str, ...] = ()
    confidence: NDArray[np.float64] = attrs.field(factory=lambda: np.zeros((2, CONFIDENCE_BINS)))

    @classmethod
    def of(cls, id: str, subject: str, sums: Sums) -> "ScanScore":
        """The score of a mapping from each metric to its total and count."""
        return cls(id, subject, _shared(tuple(sums)), np.array(list(sums.values()), float).reshape(-1, 2))


def ground_truth(example: Example, grader: str | None = None) -> Segmented:
    """The labels of one grader, or of all together. A label outside the picture is unknown."""
    depth = example.scan.shape[1]
    gradings = {name: one.within(depth) for name, one in example.gradings.items() if grader in (None, name)}
    labels = attrs.evolve(example, gradings=gradings).labels
    regions = example.regions if grader is None else example.region_gradings.get(grader, Regions())
    known = [name for name in regions if regions.known_at(name).any()]
    return Segmented(example.scan, labels.only(labels.known_names), regions.only(known))


def where_both_marked(truth: Segmented, other: Segmented) -> Segmented:
    """One grader's labels, in the A-scans that another grader marked too."""
    first, second = truth.boundaries, other.boundaries
    depths = Boundaries({k: np.where(np.isfinite(second[k]), first[k], np.nan) for k in first if k in second})
    own, theirs = truth.regions.with_unions(), other.regions.with_unions()
    known = {name: own.known_at(name) & theirs.known_at(name) for name in own}
    known = {name: ascans for name, ascans in known.items() if ascans.any()}
    return Segmented(truth.scan, depths.only(depths.known_names), Regions({k: own[k] for k in known}, known))


def score_scan(
    example: Example,
    found: Segmented,
    truth: Segmented,
    targets: Targets,
    pooled: Targets | None = None,
    plugins: Sequence[Metric] = (),
) -> ScanScore:
    """Score those of a method's `targets` that are labelled. What `found` lacks counts as unanswered.

    Args:
        pooled: Those that the pooled metrics cover, if not all.
        plugins: Further metrics.
    """
    own = targets_of(truth) & targets
    common = own if pooled is None else own & pooled
    answer, labels = completed(found, own), completed(truth, own)
    parts: dict[str, Sums] = {}
    pooled_parts: list[Sums] = []
    for name in own.boundaries:
        parts[name] = boundary_sums(answer.boundaries[name], labels.boundaries[name], example.scan)
    pooled_parts += [parts[name] for name in common.boundaries]

    spans, common_spans = layers_between(own.boundaries), layers_between(common.boundaries)
    layers = {name: layer_sums(answer, labels, *span) for name, span in (spans | common_spans).items()}
    for name, (upper, lower) in common_spans.items():
        if common.boundaries.index(lower) - common.boundaries.index(upper) == 1:  # not the retina around them
            pooled_parts.append(layers[name])
    parts |= layers | {name: region_sums(answer, labels, name) for name in own.regions}

    sums = added(pooled_parts)
    if common.boundaries:
        sums["crossings"] = crossings(found.boundaries.only(common.boundaries)), 1
    sums |= {f"{metric}:{part}": pair for part, each in parts.items() for metric, pair in each.items()}
    for plugin in plugins if own else ():
        sums |= _plugin_sums(plugin, answer, labels, {*own, *layers} - {*common, *common_spans}, example.id)
    return attrs.evolve(
        ScanScore.of(example.id, example.subject, sums),
        pooled_regions=without_unions(common.regions),
        confidence=_confidence(found.boundaries, labels.boundaries),
    )


def added(several: Iterable[Sums]) -> dict[str, tuple[float, float]]:
    """The totals and counts of each metric, added up."""
    sums: dict[str, tuple[float, float]] = {}
    for metric, (total, count) in (item for one in several for item in one.items()):
        before = sums.get(metric, (0.0, 0.0))
        sums[metric] = before[0] + total, before[1] + count
    return sums


def unread(others: Sequence[ScanScore]) -> Sums:
    """Stands for a scan whose labels could not be counted: an average one of `others`, wholly missed."""
    usual = added(dict(zip(other.metrics, other.sums.tolist(), strict=True)) for other in others)
    costs = {"capped_mae_px": CAP_PX} | dict.fromkeys(("answered", "dice", "_dice_squared", "bscan_dice"), 0)
    sums = {}
    for name, (_, count) in usual.items():
        metric, part = split_name(name)
        if metric in (*costs, "sensitivity", "specificity"):
            area = usual.get(f"_labelled_area:{part}") if metric == "dice" else None
            missed = round((area[0] if area else count) / len(others))
            sums[name] = costs.get(metric, 0) * missed, missed
    return sums


def completed(segmented: Segmented, targets: Targets) -> Segmented:
    """Just the `targets`, with no answer for those that are missing."""
    shape, regions = segmented.scan.shape, segmented.regions.with_unions()
    unknown, empty = np.full(shape[::2], np.nan, np.float32), np.broadcast_to(False, shape)
    return Segmented(
        segmented.scan,
        Boundaries({name: segmented.boundaries.depths.get(name, unknown) for name in targets.boundaries}),
        Regions(
            {name: regions.masks.get(name, empty) for name in targets.regions},
            dict(regions.only(targets.regions).known)
            | {name: empty[:, 0] for name in targets.regions if name not in regions},
        ),
    )


def _confidence(found: Boundaries, labels: Boundaries) -> NDArray[np.float64]:
    bins = np.zeros((2, CONFIDENCE_BINS))
    for name in (name for name in labels if name in found.confidence):
        errors = abs(found[name].astype(float) - labels[name])
        answered = np.isfinite(errors)
        which = (found.confidence[name][answered] * CONFIDENCE_BINS).astype(int).clip(0, CONFIDENCE_BINS - 1)
        bins += [np.bincount(which, weights, CONFIDENCE_BINS) for weights in (None, errors[answered])]
    return bins


def _plugin_sums(
    plugin: Metric, found: Segmented, truth: Segmented, unpooled: set[str], id: str
) -> Mapping[str, tuple[float, float]]:
    try:
        scores = list(plugin.compare(found, truth))
        if not all(isinstance(score, Score) for score in scores):
            raise TypeError("it must yield octframe.Score objects")
    except Exception as error:
        cause = described(error, type(plugin).__module__)
        raise PluginError(f"the metric '{plugin.name}' failed on {id}: {cause}") from error
    return added(
        {name: (score.value * score.weight, score.weight)}
        for score in scores
        for name in (
            *([plugin.name] if score.part not in unpooled else []),
            *([f"{plugin.name}:{score.part}"] if score.part else []),
        )
    )
