"""Intervals and paired tests for pooled figures, with the subject as the unit.

A figure is the sum of the subjects' totals over the sum of their counts. Its variance is the usual one of a
ratio in cluster sampling. With equal counts, these are Student's interval and the paired t-test.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def interval(totals: ArrayLike, counts: ArrayLike) -> tuple[float, float] | None:
    """The 95% confidence interval of a figure, from each subject's total and count. It needs two subjects."""
    from scipy.special import stdtrit

    figure, covariance, freedom = _estimates(np.atleast_2d(totals), np.atleast_2d(counts))
    if freedom < 1:
        return None
    reach = stdtrit(freedom, 0.975) * np.sqrt(covariance[0, 0])
    return float(figure[0] - reach), float(figure[0] + reach)


def paired_tests(totals: ArrayLike, counts: ArrayLike) -> NDArray[np.float64]:
    """`(variant, variant)` two-sided p-values from `(variant, subject)` sums. All are 1 for one subject."""
    from scipy.special import stdtr

    figures, covariance, freedom = _estimates(totals, counts)
    variances = covariance.diagonal()
    error = np.sqrt(np.maximum(variances[:, None] + variances - 2 * covariance, 1e-24))
    t = abs(figures[:, None] - figures) / error
    return 2 * stdtr(freedom, -t) if freedom >= 1 else np.ones_like(t)


def holm(p: ArrayLike) -> NDArray[np.float64]:
    """Holm's (1979) adjusted p-values."""
    values = np.asarray(p, float)
    order = np.argsort(values)
    adjusted = np.empty_like(values)
    adjusted[order] = np.maximum.accumulate(values[order] * np.arange(len(values), 0, -1)).clip(max=1)
    return adjusted


def holm_over_pairs(p: NDArray[np.float64]) -> NDArray[np.float64]:
    """Adjust a matrix of p-values for all pairs, since the best variant is itself picked from them."""
    pairs, adjusted = np.triu_indices(len(p), 1), np.ones_like(p)
    adjusted[pairs] = adjusted.T[pairs] = holm(p[pairs])
    return adjusted


def _estimates(totals: ArrayLike, counts: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64], int]:
    sums, sizes = np.asarray(totals, float), np.asarray(counts, float)
    subjects = int(sizes.any(axis=0).sum())
    figures = sums.sum(axis=1) / sizes.sum(axis=1)
    influence = (sums - figures[:, None] * sizes) / sizes.sum(axis=1, keepdims=True)
    return figures, influence @ influence.T * subjects / max(subjects - 1, 1), subjects - 1
