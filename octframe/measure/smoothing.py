"""Smoothing that leaves unknown values out."""

import numpy as np

from octframe.base.jit import compiled
from octframe.data.boundaries import Floats


def box_mean(values: np.ndarray, rows: float, columns: float) -> Floats:
    """The mean of the known values within this many rows and columns of each. Unknown ones stay NaN."""
    out = np.empty(values.shape, np.float32)
    _box_mean(np.array(values, np.float32, order="C"), round(rows), round(columns), out)
    return out


@compiled
def _box_mean(values: Floats, rows: int, columns: int, out: Floats) -> None:
    height, width = values.shape
    sums, counts = np.zeros(width), np.zeros(width)
    for y in range(-rows, height):
        for row, sign in ((y + rows, 1.0), (y - rows - 1, -1.0)):
            if 0 <= row < height:
                for x in range(width):
                    known = np.isfinite(values[row, x])
                    sums[x] += sign * values[row, x] if known else 0.0
                    counts[x] += sign if known else 0.0
        if y < 0:
            continue
        total, count = sums[:columns].sum(), counts[:columns].sum()
        for x in range(width):
            if x + columns < width:
                total, count = total + sums[x + columns], count + counts[x + columns]
            if x > columns:
                total, count = total - sums[x - columns - 1], count - counts[x - columns - 1]
            out[y, x] = total / count if np.isfinite(values[y, x]) else np.nan
