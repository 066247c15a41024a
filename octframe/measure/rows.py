"""Means over the covered part of a region."""

import numpy as np

MIN_COVERAGE = 0.5


def if_covered(value: float, coverage: float) -> float:
    """The value, or NaN if less than half of its region is covered.

    Args:
        value: What was measured in the covered part.
        coverage: The share of the region that is covered, from 0 to 1.

    Example:
        >>> if_covered(280.0, 0.9), if_covered(280.0, 0.4)
        (280.0, nan)
    """
    return value if round(float(coverage), 3) >= MIN_COVERAGE else np.nan
