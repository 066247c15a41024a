"""Means over the covered part of a region."""

import numpy as np

MIN_COVERAGE = 0.5


def if_covered(value: float, coverage: float) -> float:
    """The value, or NaN if less than half of its region is covered."""
    return value if round(float(coverage), 3) >= MIN_COVERAGE else np.nan


def weighted_mean(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The mean of the known values, and their share of the weights."""
    known = np.isfinite(values)
    total = float(weights.sum(where=known))
    if not total:
        return np.nan, 0.0
    return float((values * weights).sum(where=known)) / total, total / float(weights.sum())
