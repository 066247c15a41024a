"""Agreement between two measurements of the same things."""

import attrs
import numpy as np
from numpy.typing import ArrayLike


@attrs.frozen
class Agreement:
    """Bland and Altman's (1986) bias and 95% limits of agreement, and the ICC. None needs more scans."""

    unit: str
    scans: int
    bias: float
    sd: float | None
    lower_limit: float | None
    upper_limit: float | None
    icc: float | None


def agreement(pairs: ArrayLike, unit: str) -> Agreement:
    """The agreement of `(scan, 2)` measured and reference values. The bias is measured minus reference."""
    values = np.asarray(pairs, float)
    difference = values[:, 0] - values[:, 1]
    bias = float(difference.mean())
    if len(values) < 2:
        return Agreement(unit, len(values), bias, None, None, None, None)
    sd = float(difference.std(ddof=1))
    return Agreement(unit, len(values), bias, sd, bias - 1.96 * sd, bias + 1.96 * sd, icc(values))


def icc(ratings: ArrayLike) -> float | None:
    """Shrout and Fleiss's (1979) ICC(2,1) of `(target, rater)` values: single ratings, absolute agreement."""
    values = np.asarray(ratings, float)
    targets, raters = values.shape
    by_target, by_rater = values.mean(axis=1, keepdims=True), values.mean(axis=0)
    between = raters * by_target.var(ddof=1)
    judges = targets * by_rater.var(ddof=1)
    residual = ((values - by_target - by_rater + values.mean()) ** 2).sum() / ((targets - 1) * (raters - 1))
    total = between + (raters - 1) * residual + raters * (judges - residual) / targets
    return float((between - residual) / total) if total > 1e-12 else None
