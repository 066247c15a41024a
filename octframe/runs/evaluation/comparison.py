"""Several methods on the same scans: their ranking, their paired differences, and what can be concluded."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any, Generic, TypeVar

import attrs
import numpy as np

from octframe.base.errors import counted, suggest
from octframe.runs.evaluation.agreement import Agreement
from octframe.runs.evaluation.metrics import DEFINITIONS, RANKING, Definition, split_name
from octframe.runs.evaluation.pooling import Pool
from octframe.runs.evaluation.results import Evaluation
from octframe.runs.evaluation.scoring import ScanScore
from octframe.runs.evaluation.statistics import Estimate, differences, holm, holm_over_pairs, over_seeds
from octframe.runs.evaluation.tabular import listed, p_value

ALPHA = 0.05


@attrs.frozen(eq=False, repr=False)
class MethodResult:
    """One method's scores. With several seeds, each metric is the mean over them.

    Attributes:
        pools: The scores of each seed. Empty if an `error` stopped the method.
        evaluations: The same in more detail.
        metric: The one that methods are ranked by.
    """

    name: str
    pools: Sequence[Pool] = ()
    evaluations: Sequence[Evaluation] = ()
    error: str = ""
    metric: str = RANKING[0]

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({self.name}: {self.error or f'{self.metric}={self.value(self.metric)}'})"
        )

    @cached_property
    def metrics(self) -> dict[str, float]:
        """Each metric that has a value, by its name in `comparison.csv`."""
        each = [pool.metrics for pool in self.pools]
        names = (name for name in next(iter(each), ()) if all(name in one for one in each))
        return {name: fmean(one[name] for one in each) for name in names}

    @property
    def figure(self) -> float:
        """The value that it is ranked by."""
        return self.metrics[self.metric]

    @property
    def count(self) -> int:
        """The number of windows or labelled points that it was tested on."""
        return self.pools[0].count(self.metric)

    @cached_property
    def subjects(self) -> dict[str, "MethodResult"]:
        """Its result for each subject."""
        return dict(sorted(self.grouped(lambda scan: scan.subject).items()))

    @cached_property
    def scans(self) -> dict[str, "MethodResult"]:
        """Its result for each scan."""
        return self.grouped(lambda scan: scan.id)

    def grouped(self, key: Callable[[ScanScore], str]) -> dict[str, "MethodResult"]:
        each = [pool.grouped(key) for pool in self.pools]
        return {
            name: MethodResult(self.name, [one[name] for one in each if name in one], metric=self.metric)
            for name in dict.fromkeys(name for one in each for name in one)
        }

    def value(self, metric: str) -> float | None:
        """One of `metrics` but an ICC, or None. It is quicker where few are needed."""
        values = [value for pool in self.pools if (value := pool.value(metric)) is not None]
        return fmean(values) if values and len(values) == len(self.pools) else None

    def estimate(self, metric: str) -> Estimate:
        return over_seeds([pool.estimate(metric) for pool in self.pools])

    def interval(self, metric: str) -> tuple[float, float] | None:
        """The 95% confidence interval over subjects, kept within the metric's range."""
        limits, known = self.estimate(metric).interval(), DEFINITIONS.get(split_name(metric)[0])
        lowest, highest = known.limits if known else (-np.inf, np.inf)
        return limits and (max(limits[0], lowest), min(limits[1], highest))

    def spread(self, metric: str) -> float | None:
        """The standard deviation over seeds, if there are several."""
        return self.estimate(metric).spread

    def agreement(self, size: str, part: str) -> Agreement | None:
        """The agreement over scans in a layer's mean "thickness", or in a region's mean "area"."""
        each = [found for pool in self.pools if (found := pool.agreement(size, part))]
        if not each:
            return None
        names = ("bias", "sd", "lower_limit", "upper_limit", "icc")
        values = {name: [getattr(one, name) for one in each] for name in names}
        means: dict[str, Any] = {name: None if None in one else fmean(one) for name, one in values.items()}
        return attrs.evolve(each[0], **means)


@attrs.frozen
class Difference:
    """A method's value minus that of the method it is set against, with its 95% interval and p-value.

    `p_holm` is corrected for all comparisons that the table's conclusion rests on.
    """

    value: float
    interval: tuple[float, float] | None
    p: float | None
    p_holm: float | None = None


R = TypeVar("R", bound=MethodResult)


@attrs.frozen(eq=False, repr=False)
class Comparison(Generic[R]):
    """Methods that were scored on the same scans.

    Attributes:
        definitions: Of the built-in metrics, and of those from plugins.
        baseline: The name of the method that the others are set against. By default that is the best.
        edited: The new names of files in the output folder that someone had edited.
    """

    methods: Sequence[R]
    definitions: Mapping[str, Definition] = DEFINITIONS
    baseline: str = ""
    edited: tuple[Path, ...] = ()

    def __repr__(self) -> str:
        return f"Comparison({', '.join(map(repr, self.methods))})"

    def __getitem__(self, name: str) -> R:
        return {method.name: method for method in self.methods}[name]

    def __iter__(self) -> Iterator[R]:
        return iter(self.methods)

    @property
    def metric(self) -> str:
        """The metric that ranks the methods."""
        return self.methods[0].metric if self.methods else RANKING[0]

    def definition(self, metric: str = "") -> Definition:
        """That of a metric, or of the ranking metric. Its title names the part, if there is one."""
        name, part = split_name(metric or self.metric)
        known = self.definitions[name]
        return attrs.evolve(known, title=f"{known.title}, {part}") if part else known

    @cached_property
    def finished(self) -> list[R]:
        return [method for method in self.methods if not method.error]

    @cached_property
    def ranked(self) -> list[R]:
        """The methods that have the ranking metric, best first; of equals, the earlier one."""
        having = (method for method in self.finished if self.metric in method.metrics)
        return sorted(having, key=lambda method: self.definition().badness(method.figure))

    @property
    def best(self) -> R | None:
        """The method that ranks first. `conclusive` tells whether that means much."""
        return next(iter(self.ranked), None)

    @property
    def reference(self) -> R | None:
        """The method that the others are set against."""
        return next((method for method in self.ranked if method.name == self.baseline), self.best)

    def differences(self, metric: str = "") -> dict[str, Difference]:
        """Each other method against the reference, in a metric or else in the ranking metric."""
        return self._ranking_differences if metric in ("", self.metric) else self._differences(metric)

    @property
    def undecided(self) -> list[str]:
        """The methods that these subjects cannot tell from the reference."""
        return [
            name for name, one in self.differences().items() if (one.p_holm or 0) >= ALPHA or one.p is None
        ]

    @property
    def conclusive(self) -> bool:
        """Whether the best is the reference, and differs significantly from every other method."""
        return len(self.ranked) > 1 and self.reference is self.best and not self.undecided

    @cached_property
    def conclusion(self) -> str:
        """What the differences show, in a sentence or two. Empty for a single method."""
        found, undecided, reference = self.differences(), self.undecided, self.reference
        if not found or not reference:
            return ""
        shown, subjects = (
            self.definition(),
            counted(len(reference.estimate(self.metric).influence), "subject"),
        )
        by = f"by {shown.title}, on {subjects}"
        if reference.name == self.baseline:
            ahead = self.ranked[: self.ranked.index(reference)]
            better = [method.name for method in ahead if method.name not in undecided]
            worse = [name for name in found if name not in (*undecided, *better)]
            groups = {"better": better, "worse": worse, "inconclusive": undecided}
            verdicts = "; ".join(f"{word}: {listed(names)}" for word, names in groups.items() if names)
            return f"Against {reference.name}, ranked {by}. {verdicts[0].upper()}{verdicts[1:]}."
        rival = next(iter(undecided or found))
        gap = f"({rival} minus {reference.name}) is {shown.text(found[rival].value)}"
        if limits := found[rival].interval:
            gap += f", with a 95% interval of {shown.between(limits)} and {p_value(found[rival].p_holm, 'p')}"
        if not undecided:
            return f"{reference.name} is best {by}. The smallest difference {gap}."
        return (
            f"Inconclusive: {reference.name} ranks first {by}, but this does not show that it is better than "
            f"{listed(undecided)}. The difference {gap}."
        )

    @cached_property
    def _ranking_differences(self) -> dict[str, Difference]:
        found, reference = self._differences(self.metric), self.reference
        if not found or not reference:
            return found
        if reference.name == self.baseline:
            adjusted = dict(zip(found, holm([one.p or 0 for one in found.values()]), strict=True))
        else:
            estimates = [method.estimate(self.metric) for method in self.ranked]
            row = holm_over_pairs(differences(estimates, estimates).p)[0]
            adjusted = dict(zip((method.name for method in self.ranked), row, strict=True))
        return {
            name: one if one.p is None else attrs.evolve(one, p_holm=float(adjusted[name]))
            for name, one in found.items()
        }

    def _differences(self, metric: str) -> dict[str, Difference]:
        reference, order = self.reference, dict.fromkeys([*self.ranked, *self.finished])
        others = [method for method in order if method is not reference and metric in method.metrics]
        if not others or not reference or metric not in reference.metrics:
            return {}
        found = differences([method.estimate(metric) for method in others], [reference.estimate(metric)])
        rows = np.hstack([found.value, found.low, found.high, found.p]).tolist()
        return {
            method.name: Difference(value, None, None) if np.isnan(low) else Difference(value, (low, high), p)
            for method, (value, low, high, p) in zip(others, rows, strict=True)
        }


def rank(
    methods: Sequence[R], definitions: Mapping[str, Definition], rank_by: str = "", baseline: str = ""
) -> Comparison[R]:
    """Compare methods by the metric `rank_by` where they have it, and else by the usual one."""
    choices = (name for name in (rank_by, *RANKING) if any(name in method.metrics for method in methods))
    metric = next(choices, RANKING[0])
    return Comparison([attrs.evolve(method, metric=metric) for method in methods], definitions, baseline)


def ranking_problem(metric: str, definitions: Mapping[str, Definition]) -> str:
    """Why methods cannot be ranked by a metric, or ""."""
    name = split_name(metric)[0]
    fitting = [key for key, one in definitions.items() if one.best != "zero" and not key.endswith("_icc")]
    return "" if name in fitting else f"methods cannot be ranked by '{name}'; {suggest(name, fitting)}"
