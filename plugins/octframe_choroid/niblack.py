"""Niblack's local threshold, and whether an image has any structure for it to find."""

from collections.abc import Sequence

import numpy as np

from octframe import Floats, Mask

_LAG_PX, _LAG_UM = 3, 25.0  # in depth and sideways: beyond the size of speckle, within that of a vessel
_TREND_UM = 750.0
_FEWEST_PAIRS = 200


def disc(radius: int) -> list[int]:
    """A round window as ImageJ draws it: the half width of each of its rows."""
    return [int(np.sqrt(radius**2 + 1 - row**2)) for row in range(-radius, radius + 1)]


def box(rows: int, columns: int) -> list[int]:
    """A window that reaches this many rows and columns from its centre."""
    return [columns] * (2 * rows + 1)


def local_mean(values: np.ndarray, window: Sequence[int]) -> np.ndarray:
    """The mean of the known values in a window around each pixel. Unknown ones stay NaN."""
    (height, width), reach = values.shape, min(max(window), values.shape[1])
    known = np.isfinite(values)
    parts = np.stack([np.where(known, values, 0), known], dtype=float)
    running = np.pad(parts, ((0, 0), (0, 0), (reach + 1, reach))).cumsum(axis=2)
    sums, shifts = np.zeros_like(parts), np.arange(len(window)) - len(window) // 2
    halves = np.minimum(window, reach)
    for half in np.unique(halves):
        lines = running[..., reach + 1 + half :][..., :width] - running[..., reach - half :][..., :width]
        for shift in shifts[(halves == half) & (np.abs(shifts) < height)]:
            sums[:, max(-shift, 0) : height - max(shift, 0)] += lines[
                :, max(shift, 0) : height + min(shift, 0)
            ]
    return np.where(known, sums[0] / np.maximum(sums[1], 1), np.nan)


def is_dark(values: np.ndarray, window: Sequence[int], k: float) -> Mask:
    """The pixels that are no brighter than mean + k sd of the window around them (Niblack 1986)."""
    mean = local_mean(values, window)
    deviation = np.sqrt(np.maximum(local_mean(np.square(values, dtype=float), window) - mean**2, 0))
    return values <= mean + k * deviation


def structure(bands: Sequence[Floats], lateral_um: float) -> float:
    """The correlation of pixels a little way apart in flattened choroids. It is 0 for noise.

    The edge of the RPE, the fall of brightness with depth, and shadows are taken out first.
    """
    down, along = _LAG_PX, min(int(_LAG_UM / lateral_um), _LAG_PX)
    products = squares = pairs = 0.0
    for band in (band[down:] for band in bands if np.isfinite(band[2 * down :]).any()):
        detail = band - local_mean(band, box(0, round(_TREND_UM / lateral_um)))
        detail -= np.nansum(detail, axis=0) / np.isfinite(detail).sum(axis=0).clip(1)
        upper, lower = detail[:-down], detail[down:]
        for left, right in (upper, lower), (lower, upper):
            first, second = left[:, : -along or None], right[:, along:]
            both = np.isfinite(first + second)
            products += (first * second).sum(where=both)
            squares += (first**2 + second**2).sum(where=both) / 2
            pairs += both.sum()
    if pairs < _FEWEST_PAIRS:
        return np.nan
    return float(products / squares) if squares > 1e-9 * pairs else 0.0
