"""From masks of layers, as people paint them and networks predict them, to boundaries."""

from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

import numpy as np

from octframe import Boundaries, Floats, InputError, compiled
from octframe_formats.legend import BACKGROUND, FIRST_REGION, Legend

_THIN = 2  # rows: a layer that is this thin where it disappears has thinned out, and is not unlabelled
_MISPLACED = 8  # the cost of a layer's pixel outside that layer, where one of background inside costs 1
_SLIT = 4  # rows of background that do not yet set a patch apart
_ISLAND = 0.2  # an island has less than this share of the pixels of each layer that it holds


def to_boundaries(path: Path, masks: Iterable[np.ndarray], legend: Legend) -> Boundaries:
    """The boundaries in B-scans that `legend` has decoded. A layer from row r has its top at r - 0.5."""
    names, count = legend.boundaries, len(legend.layers)
    inside = np.zeros((256, len(names) + 1), bool)  # by number, and by the space above each boundary
    for number, (upper, lower) in enumerate(legend.layers):
        inside[number, names.index(upper) + 1 : names.index(lower) + 1] = True
    painted = inside.sum(axis=0) > 0
    costs = np.zeros(inside.shape, np.int64)  # regions cost nothing anywhere
    costs[:count], costs[BACKGROUND] = _MISPLACED * ~inside[:count], painted
    lines, rows = [], []
    for mask in masks:
        mask = np.ascontiguousarray(_without_islands(mask, count) if painted[1:-1].all() else mask)
        tops, bottoms, middles = _edges(mask, costs, count)
        lines.append(_lines(mask, legend, tops, bottoms))
        rows.append(middles)
    _check_order(path, legend, np.stack(rows, axis=1))
    depths = np.stack(lines, axis=1)
    above, below = np.fmax.accumulate(depths), np.fmin.accumulate(depths[::-1])[::-1]
    np.copyto(depths, above, where=np.isnan(depths) & (above == below))
    neighbours = [(i, i + 1) for i, pair in enumerate(pairwise(names)) if pair in legend.layers]
    for outer, inner in (*reversed(neighbours), *((lower, upper) for upper, lower in neighbours)):
        _close_thin_gaps(depths[outer], depths[inner])
    depths[(depths < 0) | (depths > len(mask) - 1)] = np.nan  # the edge of the picture is no boundary
    return Boundaries(dict(zip(names, depths, strict=True)))


def _without_islands(mask: np.ndarray, layers: int) -> np.ndarray:
    """Erase the small patches that a network finds above or below the retina."""
    from scipy import ndimage

    near = ndimage.maximum_filter1d(mask != BACKGROUND, _SLIT + 1, axis=0)
    pieces, count = ndimage.label(near, np.ones((3, 3)))
    if count < 2:
        return mask
    own = mask < layers
    sizes = np.bincount(pieces[own] * layers + mask[own], minlength=(count + 1) * layers).reshape(-1, layers)
    small = (sizes <= _ISLAND * sizes.sum(axis=0)).all(axis=1)
    beside_retina = ~(own & ~small[pieces]).any(axis=0)  # there a small piece may be all that is left of it
    return np.where(small[pieces] & own & ~beside_retina, np.uint8(BACKGROUND), mask)


@compiled
def _edges(mask: np.ndarray, costs: np.ndarray, layers: int) -> Floats:
    """`(top, bottom or mean row, layer, ascan)`.

    Each run of equal pixels in an A-scan is given to one space between boundaries, in order from the top
    and at the least cost. So specks are left out, holes are bridged, and boundaries cannot cross.
    """
    (depth, ascans), spaces = mask.shape, costs.shape[1]
    edges = np.full((3, layers, ascans), np.nan, np.float32)
    starts, totals = np.empty(depth + 1, np.int64), np.zeros((depth + 1, spaces), np.int64)
    for x in range(ascans):
        runs = 0
        for row in range(depth):
            if row == 0 or mask[row, x] != mask[row - 1, x]:
                starts[runs] = row
                runs += 1
        starts[runs] = depth
        for run in range(runs):
            least = totals[run, 0]
            for space in range(spaces):
                least = min(least, totals[run, space])
                length = starts[run + 1] - starts[run]
                totals[run + 1, space] = least + length * costs[mask[starts[run], x], space]
        space, longest = spaces - 1, np.zeros(layers, np.int64)
        for run in range(runs - 1, -1, -1):
            best = 0
            for other in range(1, space + 1):
                if totals[run + 1, other] < totals[run + 1, best]:
                    best = other
            space, layer, top, stop = best, mask[starts[run], x], starts[run], starts[run + 1]
            if layer < layers and stop - top > longest[layer]:
                longest[layer], edges[2, layer, x] = stop - top, (top + stop - 1) / 2
            if layer < layers and costs[layer, space] == 0:
                edges[0, layer, x] = top - 0.5
                if np.isnan(edges[1, layer, x]):
                    edges[1, layer, x] = stop - 0.5
    return edges


def _lines(mask: np.ndarray, legend: Legend, tops: Floats, bottoms: Floats) -> Floats:
    """`(boundary, ascan)`: the top of the layer below a boundary, or else the bottom of the one above."""
    names = legend.boundaries
    ceilings, floors = np.full((2, len(names), mask.shape[1]), np.nan, np.float32)
    for (upper, lower), top, bottom in zip(legend.layers, tops, bottoms, strict=True):
        np.fmin(floors[names.index(upper)], top, out=floors[names.index(upper)])
        np.fmax(ceilings[names.index(lower)], bottom, out=ceilings[names.index(lower)])
    lines = np.where(np.isnan(floors), ceilings, floors)
    if not legend.regions:
        return lines
    rows, lesions = np.arange(len(mask))[:, None], (mask >= FIRST_REGION) & (mask < BACKGROUND)
    for name, line, ceiling, floor in zip(names, lines, ceilings, floors, strict=True):
        if name == "BM":  # under whatever lifts the retina
            under = ~lesions & (rows > ceiling)
            np.copyto(line, under.argmax(axis=0) - 0.5, where=np.isnan(floor) & under.any(axis=0))
        elif name != "OS-RPE":  # a cyst that hides a boundary: go on through it from both sides
            hidden, seen = (lesions & (rows > ceiling) & (rows < floor)).any(axis=0), ceiling == floor
            if hidden.any() and seen.any():
                guess = np.interp(np.flatnonzero(hidden), np.flatnonzero(seen), line[seen])
                line[hidden] = guess.clip(ceiling[hidden], floor[hidden])
    return lines


def _check_order(path: Path, legend: Legend, rows: Floats) -> None:
    order = {name: index for index, name in enumerate(legend.boundaries)}
    for first, (_, lower) in zip(rows, legend.layers, strict=True):
        for second, (upper, deepest) in zip(rows, legend.layers, strict=True):
            if order[lower] <= order[upper] and (first > second).sum() > (first < second).sum():
                raise InputError(
                    f"{path}: by {legend.source}, {lower} lies below {deepest}; check the legend's rows"
                )


def _close_thin_gaps(outer: Floats, inner: Floats) -> None:
    """Where a layer thins out to nothing, as RNFL does in the pit, its outer boundary joins its inner one."""
    for line, other in zip(outer, inner, strict=True):
        for gap in np.ma.clump_masked(np.ma.masked_invalid(line)):
            flanks = [x for x in (gap.start - 1, gap.stop) if 0 <= x < len(line)]
            if flanks and (np.abs(line[flanks] - other[flanks]) <= _THIN).all():
                line[gap] = other[gap]
