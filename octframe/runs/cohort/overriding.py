"""Putting the device's layers, labels or a correction in the place of a model's boundaries."""

import attrs
import numpy as np

from octframe.data.boundaries import BOUNDARIES, Boundaries, top_down
from octframe.data.segmented import Segmented


def override(result: Segmented, given: Boundaries, same_px: float | None = None) -> Segmented:
    """The result with the `given` boundaries.

    With `same_px`, `given` is an edited copy. A point that has moved by no more than that keeps its depth
    and confidence, and a redrawn one has confidence 1.
    """
    base = result.boundaries
    depths, confidence = dict(base.depths), dict(base.confidence)
    for name in given:
        known, same = np.isfinite(given[name]), np.zeros(given.shape, bool)
        if same_px is not None and name in base:
            same = np.isclose(given[name], base[name], 0, same_px, equal_nan=True)
        depths[name] = np.where(same, depths.get(name, given[name]), given[name])
        if (before := confidence.pop(name, None)) is not None and same_px is not None:
            confidence[name] = np.where(same, before, known)
    order = depths if set(depths) <= set(BOUNDARIES) else top_down([Boundaries(depths)])
    merged = Boundaries({n: depths[n] for n in order}, {n: confidence[n] for n in order if n in confidence})
    return attrs.evolve(result, boundaries=merged)
