"""Hausdorff distances within a B-scan: between two boundaries, and between the outlines of two regions."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def between_boundaries(first: Array, second: Array, spacing: tuple[float, float] = (1.0, 1.0)) -> Array:
    """`(B-scan, 2)`: the Hausdorff distance and its 95th percentile, for each B-scan where both have a point.

    Args:
        first, second: `(bscan, ascan)` depths, with NaN where a boundary has no point.
        spacing: The distance between rows, and between A-scans.
    """
    both = np.isfinite(first).any(axis=1) & np.isfinite(second).any(axis=1)
    one, other = (depths[both] * spacing[0] for depths in (first, second))
    there, back = _nearest(one, other, spacing[1]), _nearest(other, one, spacing[1])
    found = [_hausdorff(a[~np.isnan(a)], b[~np.isnan(b)]) for a, b in zip(there, back, strict=True)]
    return np.reshape(found, (-1, 2))


def between_regions(
    first: NDArray[np.bool_], second: NDArray[np.bool_], spacing: tuple[float, float] = (1.0, 1.0)
) -> Array:
    """The same for the outlines of two `(bscan, depth, ascan)` masks."""
    from scipy.spatial import KDTree

    found = []
    for bscan in np.flatnonzero(first.any(axis=(1, 2)) & second.any(axis=(1, 2))):
        one, other = (_outline(mask[bscan]) * spacing for mask in (first, second))
        found.append(_hausdorff(KDTree(other).query(one)[0], KDTree(one).query(other)[0]))
    return np.reshape(found, (-1, 2))


def _hausdorff(there: Array, back: Array) -> Array:
    return np.maximum(np.percentile(there, (100, 95)), np.percentile(back, (100, 95)))


def _outline(mask: NDArray[np.bool_]) -> NDArray[np.intp]:
    from scipy.ndimage import binary_erosion

    return np.argwhere(mask & ~binary_erosion(mask))


def _nearest(points: Array, line: Array, step: float) -> Array:
    """Each point's distance to the nearest point of the line in its B-scan.

    A line has one point per A-scan, so only A-scans nearer than the best distance so far can hold a better
    one. That is many times quicker than a tree of all points.
    """
    line = np.nan_to_num(line, nan=np.inf)
    nearest = abs(points - line)
    bscans, ascans = np.nonzero(nearest > step)
    for offset in range(1, points.shape[1]):
        if not len(bscans):
            break
        best, depths = nearest[bscans, ascans], points[bscans, ascans]
        for side in (ascans - offset, ascans + offset):
            beside = side.clip(0, points.shape[1] - 1)  # at an edge this repeats a point, from further away
            best = np.minimum(best, np.hypot(depths - line[bscans, beside], offset * step))
        nearest[bscans, ascans] = best
        further = best > (offset + 1) * step
        bscans, ascans = bscans[further], ascans[further]
    return nearest
