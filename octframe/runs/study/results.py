"""What a study found: for each variant, for each step, and in all."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from statistics import median

import attrs
import numpy as np

from octframe.pipeline.definition import Pipeline
from octframe.runs.study.folds import Fold
from octframe.runs.study.jobs import FoldResult, Sums
from octframe.runs.study.plan import Study, StudyStep
from octframe.runs.study.statistics import holm_over_pairs, interval, paired_tests


def added(parts: Iterable[Sums]) -> dict[str, tuple[float, int]]:
    sums: dict[str, tuple[float, int]] = {}
    for metric, (total, count) in (item for part in parts for item in part.items()):
        before = sums.get(metric, (0.0, 0))
        sums[metric] = before[0] + total, before[1] + count
    return sums


def metrics_of(parts: Iterable[Sums]) -> dict[str, float]:
    """The pooled metrics of some subjects. Micrometres are given only if all of them have a spacing."""
    sums = added(parts)
    return {
        metric: total / count
        for metric, (total, count) in sums.items()
        if count and (not metric.startswith("mae_um") or count == sums[metric.replace("um", "px", 1)][1])
    }


@attrs.frozen(eq=False, repr=False)
class VariantResult:
    """A variant with the result of each fold, or else with the `error` that stopped it."""

    name: str
    pipeline: Pipeline
    folds: Sequence[FoldResult]
    error: str = ""

    def __repr__(self) -> str:
        return f"VariantResult({self.name}: {self.error or f'{self.metric}={self.figure}'})"

    @property
    def metric(self) -> str:
        """The metric that ranks variants. Leaving points unanswered cannot improve it."""
        return "accuracy" if self.pipeline.task == "texture" else "capped_mae_px"

    @property
    def figure(self) -> float:
        return self.metrics[self.metric]

    @cached_property
    def subjects(self) -> dict[str, Sums]:
        names = sorted({name for fold in self.folds for name in fold.subjects})
        return {name: added(fold.subjects.get(name, {}) for fold in self.folds) for name in names}

    @cached_property
    def metrics(self) -> dict[str, float]:
        """Each metric, pooled over the folds."""
        return metrics_of(self.subjects.values())

    @property
    def count(self) -> int:
        """The number of windows or labelled points that it was tested on."""
        return added(self.subjects.values())[self.metric][1]

    @property
    def seconds(self) -> float:
        """The median time of a fold."""
        return median(fold.seconds for fold in self.folds)

    @property
    def feature_count(self) -> float:
        """The mean number of features that the classifier took."""
        return float(np.mean([len(fold.features) for fold in self.folds]))

    @property
    def chosen(self) -> Counter[str]:
        """In how many folds the classifier took each feature."""
        return Counter(feature for fold in self.folds for feature in fold.features)

    def interval(self, metric: str) -> tuple[float, float] | None:
        """The 95% confidence interval over subjects, kept within the metric's range."""
        limits = interval(
            *zip(*(sums[metric] for sums in self.subjects.values() if metric in sums), strict=True)
        )
        highest = np.inf if metric.startswith(("mae", "capped")) else 1.0
        return limits and (max(limits[0], 0.0), min(limits[1], highest))


def comparable(variants: Sequence[VariantResult]) -> list[VariantResult]:
    """The variants with their metrics pooled, fold by fold, over the boundaries and layers that all have."""
    having = [
        [{key for sums in fold.subjects.values() for key in sums} for fold in v.folds] for v in variants
    ]
    common = [set.intersection(*keys) for keys in zip(*filter(None, having), strict=True)]
    results = []
    for variant in variants:
        folds = [
            attrs.evolve(fold, subjects={name: _pooled(sums, keys) for name, sums in fold.subjects.items()})
            for fold, keys in zip(variant.folds, common, strict=False)
        ]
        result = attrs.evolve(variant, folds=folds)
        if not variant.error and variant.metric not in result.metrics:
            error = "no test scan has labels for anything that all variants find"
            result = attrs.evolve(variant, folds=(), error=error)
        results.append(result)
    return results


def _pooled(sums: Sums, common: Collection[str]) -> Sums:
    parts = [key for key in sums if ":" in key]
    pooled = [key for key in parts if key in common]
    if "dice:retina" in pooled and sum(key.startswith("dice:") for key in pooled) > 1:
        pooled.remove("dice:retina")
    own = {key: sums[key] for key in parts} or sums
    return {**added({key.partition(":")[0]: sums[key]} for key in pooled), **own}


def best_of(variants: Iterable[VariantResult]) -> VariantResult | None:
    """The best of the comparable variants that finished; of equals, the first."""
    finished = (variant for variant in variants if not variant.error)
    return min(finished, key=lambda v: -v.figure if v.metric == "accuracy" else v.figure, default=None)


@attrs.frozen(eq=False)
class StepResult:
    """The variants of one step, in its order, or else the `errors` that kept it from running.

    `base` names the earlier winner that it was built on.
    """

    step: StudyStep
    variants: Sequence[VariantResult]
    base: str = ""
    errors: Sequence[str] = ()

    @property
    def finished(self) -> list[VariantResult]:
        return [variant for variant in self.variants if not variant.error]

    @cached_property
    def best(self) -> VariantResult | None:
        return best_of(self.variants)

    @cached_property
    def p_values(self) -> dict[str, tuple[float, float]]:
        """For each other variant, the p-value of its paired test against the best: raw, and after Holm."""
        finished = self.finished
        if self.best is None:
            return {}
        names = sorted({name for variant in finished for name in variant.subjects})
        sums = np.array(
            [[v.subjects.get(name, {}).get(v.metric, (0, 0)) for name in names] for v in finished]
        )
        raw, best = paired_tests(sums[..., 0], sums[..., 1]), finished.index(self.best)
        pairs = zip(raw[best].tolist(), holm_over_pairs(raw)[best].tolist(), strict=True)
        return {v.name: pair for v, pair in zip(finished, pairs, strict=True) if v is not self.best}


@attrs.frozen(eq=False, repr=False, kw_only=True)
class StudyResult:
    """The results of a study, with what it takes to repeat it.

    Attributes:
        folds: The folds of each kind of split that a step uses.
        untested: The subjects that a start model knew. They train every fold, and test none.
        data: The digest of the scans and labels.
        reused: How many fold results were found finished on disk.
    """

    study: Study
    steps: Sequence[StepResult]
    folds: Mapping[str, Sequence[Fold]]
    scans: int
    subjects: tuple[str, ...]
    untested: tuple[str, ...]
    data: str
    versions: Mapping[str, str]
    reused: int

    def __repr__(self) -> str:
        return f"StudyResult({'; '.join(f'{step.step.name}: {step.best}' for step in self.steps)})"

    @property
    def failures(self) -> list[str]:
        """A line for each step or variant that failed, and for each scan on which a variant failed."""
        lines = []
        for step in self.steps:
            lines += [f"{step.step.name}: {error}" for error in step.errors]
            for variant in step.variants:
                failed = {scan: why for fold in variant.folds for scan, why in fold.failed.items()}
                causes = [variant.error, *(f"{scan} counts as missed: {why}" for scan, why in failed.items())]
                lines += [f"{step.step.name}, {variant.name}: {cause}" for cause in causes if cause]
        return lines
