"""Choosing the B-scans and pixels that train the boundary task."""

import numpy as np

from octframe.data.boundaries import Floats
from octframe.data.regions import Mask
from octframe.pipeline.recipes import PixelSampling

_NEAR = 4
_REGION_NEAR = 8
_CLOSE_RATE = 0.2
_FAR_PER_ASCAN = 6


def choose_bscans(depths: Floats, count: int | None) -> list[int]:
    """Up to `count` labelled B-scans, on the fovea and both sides. `depths` is `(boundary, bscan, ascan)`."""
    labelled = np.flatnonzero(np.isfinite(depths).any(axis=(0, 2)))
    if count is None or len(labelled) <= count:
        return labelled.tolist()
    width = depths.shape[2]
    central = depths[:, labelled, width // 3 : width - width // 3]
    thinnest = np.fmin.reduce(central[-1] - central[0], axis=1)
    middle = np.abs(np.arange(len(labelled)) - (len(labelled) - 1) / 2) <= len(labelled) / 4
    candidates = np.where(middle & np.isfinite(thinnest), thinnest, np.inf)
    fovea = int(candidates.argmin()) if np.isfinite(candidates).any() else len(labelled) // 2
    spread = ((np.arange(count) + 0.5) * len(labelled) / count).astype(int)
    spread[np.abs(spread - fovea).argmin()] = fovea
    return labelled[spread].tolist()


def choose_pixels(
    depths: Floats, height: int, sampling: PixelSampling, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The (row, column, class) of training pixels in one B-scan with `(boundary, ascan)` depths.

    A pixel is drawn from a layer only where both of its boundaries are labelled, since an unlabelled
    boundary could lie anywhere in it.
    """
    count, width = depths.shape
    columns = np.flatnonzero(random.random(width) < sampling.columns)
    lines = np.floor(depths[:, columns] + 0.5)
    margin = (sampling.margin or height) + 1
    edges = np.concatenate([lines[:1] - margin, lines, lines[-1:] + margin])
    drawn = []
    for layer in range(count + 1):
        first, last = np.maximum(edges[layer] + 1, 0), np.minimum(edges[layer + 1] - 1, height - 1)
        room = np.flatnonzero(last >= first)
        label = layer if sampling.target == "layers" else count
        for rate, reach in ((sampling.background, height), (sampling.near, _NEAR)):
            at = random.choice(room, round(rate * len(room)))
            offset = np.floor(random.random(len(at)) * np.minimum(last[at] - first[at] + 1, reach))
            downward = random.random(len(at)) < (0 if layer == 0 else 1 if layer == count else 0.5)
            drawn.append((np.where(downward, first[at] + offset, last[at] - offset), columns[at], label))
    if sampling.target == "boundaries":
        for label, rows in enumerate(lines):
            inside = (rows >= 0) & (rows < height)
            drawn.append((rows[inside], columns[inside], label))
    return (
        np.concatenate([rows for rows, _, _ in drawn]).astype(np.intp),
        np.concatenate([at for _, at, _ in drawn]),
        np.concatenate([np.full(len(at), label, np.intp) for _, at, label in drawn]),
    )


def choose_region_pixels(
    inside: Mask, outside: Mask, sampling: PixelSampling, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The (row, column, class) of training pixels for one region in one B-scan; class 1 is inside.

    Pixels inside and close by are drawn at the same rate, so that the outline is learned without a bias.
    """
    from scipy.ndimage import maximum_filter

    close = maximum_filter(inside, 2 * _REGION_NEAR + 1)
    rate = sampling.columns * np.where(close, _CLOSE_RATE, _FAR_PER_ASCAN * sampling.background / len(inside))
    rows, columns = np.nonzero((inside | outside) & (random.random(inside.shape) < rate))
    return rows, columns, inside[rows, columns].astype(np.intp)
