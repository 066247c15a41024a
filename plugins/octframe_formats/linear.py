"""Scans from stored values that may be linear intensities, in which all but the RPE looks black."""

from typing import Any

import numpy as np

from octframe import Floats, Scan, unit_range

_TISSUE, _BANDS = 0.14, 0.42  # shares of an A-scan's peak that they reach as displayed, and not if linear
_PEAK = 0.9  # where the brightest bands end up
_FEWEST_LEVELS = 16


def scan_of(values: np.ndarray, **facts: Any) -> Scan:
    """A scan from the values of a file that does not say how they are scaled.

    Linear intensities are compressed by their fourth root, as for a `.vol` file.

    Args:
        values: `(bscan, depth, ascan)` or `(depth, ascan)`, of any type. They may be changed in place.
        facts: The other arguments of `Scan`.
    """
    image = unit_range(values)
    volume = image.reshape(-1, *image.shape[-2:])
    top, bottom, left, right = facts.get("frame") or (None,) * 4
    sample = volume[len(volume) // 6 :: len(volume) // 3 + 1, top:bottom, left:right]
    sample = sample[..., :: sample.shape[2] // 128 + 1]
    tissue = _linear_tissue(sample)
    if tissue is not None:
        if (levels := len(np.unique(sample[sample <= tissue]))) < _FEWEST_LEVELS:
            warning = (
                f"the file holds linear intensities with only {levels} grey levels for the inner retina "
                f"(at least {_FEWEST_LEVELS} are needed); export it as displayed, or with more bits"
            )
            facts["warnings"] = (*facts.get("warnings", ()), warning)
        image *= _PEAK**4 / np.percentile(sample.max(axis=1), 90)
        np.minimum(np.sqrt(np.sqrt(image, out=image), out=image), 1, out=image)
    return Scan(image, **facts)


def _linear_tissue(sample: Floats) -> float | None:
    """The brightness of ordinary tissue if the values are linear, and otherwise None."""
    depth = sample.shape[1]
    rows = int(min(max(50, 0.06 * depth), 0.3 * depth))  # more than the bright bands, less than the retina
    ranked = np.sort(sample, axis=1)
    lit = ranked[:, -1] > 0.2 * np.percentile(ranked[:, -1], 90)
    if rows < 16 or not lit.any():
        return None
    peak, bands, tissue = (float(np.median(ranked[:, -1 - rank][lit])) for rank in (0, rows // 2, rows))
    return tissue if 0 < tissue < _TISSUE * peak and bands < _BANDS * peak else None
