"""Bringing a B-scan to the size that a network takes, and its answer back."""

from collections.abc import Callable
from itertools import product

import numpy as np

from octframe import Floats, Geometry, Transform


def resized(values: Floats, size: tuple[int, ...]) -> Floats:
    """`(channel, row, column)` values at another (rows, columns)."""
    channels, rows, columns = values.shape
    if (rows, columns) == size:
        return values
    scale = (size[0] / rows, size[1] / columns)
    return Transform(Geometry(scale=scale), (channels, rows, columns)).resample(values)


def in_patches(picture: Floats, size: tuple[int, int], run: Callable[[Floats], Floats]) -> Floats:
    """The mean answer of patches that overlap by half, each trusted most in its middle."""
    _, rows, columns = picture.shape
    padded = np.empty((len(picture), max(size[0], rows), max(size[1], columns)), np.float32)
    padded[:] = picture.min(axis=(1, 2), keepdims=True)
    padded[:, :rows, :columns] = picture
    if padded.shape[1:] == size:
        return run(padded)[:, :rows, :columns]
    tops, lefts = (
        [*range(0, whole - side, max(side // 2, 1)), whole - side]
        for whole, side in zip(padded.shape[1:], size, strict=True)
    )
    weight = np.outer(*(np.hanning(side + 2)[1:-1] for side in size)).astype(np.float32)
    sums, weights = None, np.zeros(padded.shape[1:], np.float32)
    for top, left in product(tops, lefts):
        place = np.s_[..., top : top + size[0], left : left + size[1]]
        answer = run(padded[place])
        sums = np.zeros((len(answer), *weights.shape), np.float32) if sums is None else sums
        sums[place] += answer * weight
        weights[place] += weight
    return np.asarray(sums / weights, np.float32)[:, :rows, :columns]
