"""Pooling the scores of scans. Every figure of `evaluate` and of studies comes from here."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property

import attrs
import numpy as np
from numpy.typing import NDArray

from octframe.runs.evaluation.agreement import Agreement, agreement
from octframe.runs.evaluation.metrics import DEFINITIONS, split_name
from octframe.runs.evaluation.scoring import ScanScore
from octframe.runs.evaluation.statistics import Estimate, mean, ratio
from octframe.runs.evaluation.targets import merged

_SIZES = {"thickness": "um", "area": "mm2"}
"""What is compared between method and labels by each scan's mean, with its unit beside pixels."""


@attrs.frozen(eq=False)
class Pool:
    """One method's scores of some scans."""

    scans: Sequence[ScanScore]

    def grouped(self, key: Callable[[ScanScore], str]) -> dict[str, "Pool"]:
        """A pool for each key, in the order in which they come."""
        groups = defaultdict(list)
        for scan in self.scans:
            groups[key(scan)].append(scan)
        return {name: Pool(scans) for name, scans in groups.items()}

    @cached_property
    def subjects(self) -> dict[str, "Pool"]:
        """A pool for each subject."""
        return self.grouped(lambda scan: scan.subject)

    @cached_property
    def metrics(self) -> dict[str, float]:
        """Each metric that has a value. One in micrometres has a value only if every scan has a spacing."""
        values = {name: self.value(name) for name in self._columns if not name.startswith("_")}
        values |= {"region_dice": self.value("region_dice")}
        for what in _SIZES:
            found = {part: self.agreement(what, part) for part in self.parts(f"_{what}_px")}
            values |= {f"{what}_icc:{part}": one.icc for part, one in found.items() if one}
        return {name: value for name, value in values.items() if value is not None}

    def parts(self, metric: str) -> list[str]:
        """The boundaries, layers or regions that have a metric."""
        return [part for name, part in map(split_name, self._columns) if name == metric and part]

    @property
    def boundaries(self) -> list[str]:
        return self.parts("capped_mae_px")

    @property
    def layers(self) -> list[str]:
        return self.parts("_dice_squared")

    @property
    def regions(self) -> list[str]:
        return self.parts("_labelled_area")

    def value(self, metric: str) -> float | None:
        """A metric over all scans, or None if it has no value."""
        if metric == "region_dice":
            values = [self.value(name) or 0.0 for name in self._region_dice]
            return float(np.mean(values)) if values else None
        total, count = self._totals.get(metric, (0.0, 0.0))
        if not count or np.isnan(total):
            return None
        return {"mean": total / count, "root": abs(total / count) ** 0.5, "sum": total}[_pooling(metric)]

    def count(self, metric: str) -> int:
        """The number of points, B-scans or windows behind a metric."""
        return int(self._totals.get(metric, (0, 0))[1])

    def estimate(self, metric: str) -> Estimate:
        """One of `metrics`, with each subject's influence on it. An ICC has none."""
        if metric == "region_dice":
            return mean([self.estimate(name) for name in self._region_dice])
        if metric not in self._columns:
            return Estimate(self.metrics[metric])
        totals, counts = self._by_subject[:, self._columns[metric]].T
        if _pooling(metric) == "sum":
            return ratio(list(self.subjects), totals * np.count_nonzero(counts), counts > 0)
        estimate = ratio(list(self.subjects), totals, counts)
        return estimate.root() if _pooling(metric) == "root" else estimate

    def per_scan(self, metric: str) -> NDArray[np.float64]:
        """The total over the count, for each scan that has a count."""
        totals, counts = self._sums[:, self._columns[metric]].T
        return totals[counts > 0] / counts[counts > 0]

    def sizes(self, what: str, part: str) -> tuple[NDArray[np.float64], str]:
        """`(scan, 2)` found and labelled "thickness" or "area", and the unit: "px" without a spacing."""
        unit = "px" if self.value(f"_{what}_{_SIZES[what]}:{part}") is None else _SIZES[what]
        labelled, bias = (self.per_scan(f"{name}_{unit}:{part}") for name in (f"_{what}", f"{what}_bias"))
        return np.column_stack([labelled + bias, labelled]), unit

    def agreement(self, what: str, part: str) -> Agreement | None:
        """The agreement over scans in a layer's mean "thickness", or in a region's mean "area"."""
        return agreement(*self.sizes(what, part)) if self.count(f"_{what}_px:{part}") else None

    @cached_property
    def _region_dice(self) -> list[str]:
        """The regions that the labels have anywhere; without any, those that the method found."""
        names = merged({scan.pooled_regions: None for scan in self.scans})
        labelled = [name for name in names if self.value(f"_labelled_area:{name}")]
        return [f"dice:{name}" for name in labelled or names if self.count(f"dice:{name}")]

    @cached_property
    def _columns(self) -> dict[str, int]:
        names = merged({scan.metrics: None for scan in self.scans})
        return {name: column for column, name in enumerate(names)}

    @cached_property
    def _sums(self) -> NDArray[np.float64]:
        """`(scan, metric, 2)`."""
        sums = np.zeros((len(self.scans), len(self._columns), 2))
        for row, scan in zip(sums, self.scans, strict=True):
            row[[self._columns[name] for name in scan.metrics]] = scan.sums
        return sums

    @cached_property
    def _totals(self) -> dict[str, tuple[float, float]]:
        return dict(zip(self._columns, self._sums.sum(axis=0).tolist(), strict=True))

    @cached_property
    def _by_subject(self) -> NDArray[np.float64]:
        rows = {name: row for row, name in enumerate(self.subjects)}
        sums = np.zeros((len(rows), len(self._columns), 2))
        np.add.at(sums, [rows[scan.subject] for scan in self.scans], self._sums)
        return sums


def _pooling(metric: str) -> str:
    definition = DEFINITIONS.get(split_name(metric)[0])
    return definition.pooling if definition else "mean"
