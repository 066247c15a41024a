"""Intervals and paired tests for pooled metrics, with the subject as the unit.

A metric is a ratio of sums over subjects, or a function of such ratios. Its variance is the usual one of
cluster sampling, from each subject's influence on it. Where all subjects weigh the same, this gives
Student's interval and the paired t-test.
"""

from collections.abc import Mapping, Sequence
from math import sqrt

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

Matrix = NDArray[np.float64]

_ROUNDING = 1e-9


@attrs.frozen
class Estimate:
    """The value of a metric, and what its uncertainty comes from.

    Attributes:
        influence: How much each subject pulls the value up. These sum to 0.
        seeds: If it is a mean over several trainings, the value of each.
    """

    value: float
    influence: Mapping[str, float] = attrs.field(factory=dict)
    seeds: tuple[float, ...] = ()

    @property
    def spread(self) -> float | None:
        """The standard deviation over seeds."""
        return float(np.std(self.seeds, ddof=1)) if len(self.seeds) > 1 else None

    def interval(self) -> tuple[float, float] | None:
        """The 95% confidence interval. It needs two subjects."""
        found = differences([self], [Estimate(0.0)])
        return None if np.isnan(found.low[0, 0]) else (float(found.low[0, 0]), float(found.high[0, 0]))

    def root(self) -> "Estimate":
        """The square root."""
        value = sqrt(self.value)
        return Estimate(value, {name: pull / (2 * value or 1) for name, pull in self.influence.items()})


def ratio(subjects: Sequence[str], totals: ArrayLike, counts: ArrayLike) -> Estimate:
    """The sum of the subjects' totals over the sum of their counts."""
    sums, sizes = np.asarray(totals, float), np.asarray(counts, float)
    value = sums.sum() / sizes.sum()
    pulls = zip(subjects, ((sums - value * sizes) / sizes.sum()).tolist(), sizes.tolist(), strict=True)
    return Estimate(float(value), {name: pull for name, pull, size in pulls if size})


def mean(estimates: Sequence[Estimate]) -> Estimate:
    """The mean of several estimates from the same subjects."""
    subjects = _subjects(estimates)
    pulls = _influences(estimates, subjects).mean(axis=0).tolist()
    return Estimate(float(np.mean([one.value for one in estimates])), dict(zip(subjects, pulls, strict=True)))


def over_seeds(estimates: Sequence[Estimate]) -> Estimate:
    """The mean of repeated trainings. Their spread adds to its uncertainty."""
    if len(estimates) == 1:
        return estimates[0]
    return attrs.evolve(mean(estimates), seeds=tuple(one.value for one in estimates))


@attrs.frozen(eq=False)
class Differences:
    """`(first, second)` paired differences, with 95% intervals and two-sided p-values.

    With one subject, the limits are NaN and p is 1.
    """

    value: Matrix
    low: Matrix
    high: Matrix
    p: Matrix


def differences(firsts: Sequence[Estimate], seconds: Sequence[Estimate]) -> Differences:
    """Each of `firsts` minus each of `seconds`. With seeds, the degrees of freedom are Satterthwaite's."""
    from scipy.special import stdtr, stdtrit

    subjects = _subjects([*firsts, *seconds])
    value = np.subtract.outer([one.value for one in firsts], [one.value for one in seconds])
    if len(subjects) < 2:
        return Differences(value, value * np.nan, value * np.nan, np.ones_like(value))
    others = _influences(seconds, subjects)
    between = np.array([((own - others) ** 2).sum(axis=1) for own in _influences(firsts, subjects)])
    between *= len(subjects) / (len(subjects) - 1)
    (own, own_weights), (other, other_weights) = _seed_variances(firsts), _seed_variances(seconds)
    variance = between + np.add.outer(own, other)
    weights = between**2 / (len(subjects) - 1) + np.add.outer(own_weights, other_weights)
    freedom = np.divide(variance**2, weights, out=np.ones_like(value), where=weights > 0)
    freedom, error = np.minimum(freedom, len(subjects) - 1), np.sqrt(variance)
    t = np.where(abs(value) > _ROUNDING, abs(value) / np.maximum(error, _ROUNDING**2), 0)
    reach = stdtrit(freedom, 0.975) * error
    return Differences(value, value - reach, value + reach, 2 * stdtr(freedom, -t))


def holm(p: ArrayLike) -> NDArray[np.float64]:
    """Holm's (1979) adjusted p-values."""
    values = np.asarray(p, float)
    order = np.argsort(values)
    adjusted = np.empty_like(values)
    adjusted[order] = np.maximum.accumulate(values[order] * np.arange(len(values), 0, -1)).clip(max=1)
    return adjusted


def holm_over_pairs(p: Matrix) -> Matrix:
    """Adjust a matrix of p-values for all pairs, since the best method is itself picked from them."""
    pairs, adjusted = np.triu_indices(len(p), 1), np.ones_like(p)
    adjusted[pairs] = adjusted.T[pairs] = holm(p[pairs])
    return adjusted


def _subjects(estimates: Sequence[Estimate]) -> list[str]:
    return list(dict.fromkeys(name for one in estimates for name in one.influence))


def _influences(estimates: Sequence[Estimate], subjects: Sequence[str]) -> Matrix:
    return np.array([[one.influence.get(name, 0.0) for name in subjects] for one in estimates])


def _seed_variances(estimates: Sequence[Estimate]) -> tuple[Matrix, Matrix]:
    """The variance of each mean over seeds, and its square over its degrees of freedom."""
    counts = np.array([max(len(one.seeds), 2) for one in estimates])
    variances = np.array([one.spread or 0.0 for one in estimates]) ** 2 / counts
    return variances, variances**2 / (counts - 1)
