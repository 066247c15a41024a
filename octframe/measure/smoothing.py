"""Smoothing that leaves unknown values out."""

import numpy as np

from octframe.data.boundaries import Floats


def box_mean(values: np.ndarray, rows: float, columns: float) -> Floats:
    """The mean of the known values in a box around each value. Unknown ones stay NaN.

    Args:
        values: `(..., row, column)`, with NaN for unknown.
        rows, columns: How far the box reaches to either side.

    Example:
        >>> box_mean(np.array([[1, 3, np.nan, 7]]), 0, 1).tolist()
        [[2.0, 2.0, nan, 7.0]]
    """
    known = np.isfinite(values)
    sums, counts = np.where(known, values, 0), known
    for axis, reach in ((-2, round(rows)), (-1, round(columns))):
        if reach:
            sums, counts = _box_sum(sums, reach, axis, np.float64), _box_sum(counts, reach, axis, np.int32)
    return np.divide(sums, counts, out=np.full(values.shape, np.nan, np.float32), where=known)


def _box_sum(values: np.ndarray, reach: int, axis: int, dtype: type) -> np.ndarray:
    totals: np.ndarray = np.cumsum(values, axis, dtype).swapaxes(axis, -1)
    size = totals.shape[-1]
    reach = min(reach, size - 1)
    sums = np.empty_like(totals)
    sums[..., : size - reach], sums[..., size - reach :] = totals[..., reach:], totals[..., -1:]
    sums[..., reach + 1 :] -= totals[..., : size - reach - 1]
    return sums.swapaxes(axis, -1)
