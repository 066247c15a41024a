"""The pixels between Bruch's membrane (BM) and the choroid-sclera interface (CSI)."""

import numpy as np

from octframe import Floats, Mask, Segmented


def has_choroid(segmented: Segmented) -> bool:
    return "BM" in segmented.boundaries and "CSI" in segmented.boundaries


def spread_bscans(segmented: Segmented, most: int) -> list[int]:
    """The B-scans that stand for the whole scan: all, or `most` of them spread evenly."""
    total = len(segmented.scan.image)
    count = min(total, most)
    return [int((index + 0.5) * total / count) for index in range(count)]


def choroid_mask(segmented: Segmented, bscan: int) -> Mask:
    """`(depth, ascan)`: the choroid of a B-scan. It is empty where a boundary is unknown."""
    rows = np.arange(segmented.scan.shape[1])[:, None]
    return (rows >= segmented.boundaries["BM"][bscan]) & (rows < segmented.boundaries["CSI"][bscan])


def flattened(image: Floats, mask: Mask) -> Floats:
    """The masked part of each A-scan, moved up to the top row, with NaN under it."""
    heights = mask.sum(axis=0)
    below = np.arange(max(heights.max(), 1))[:, None]
    values = np.take_along_axis(image, (mask.argmax(axis=0) + below).clip(max=len(image) - 1), axis=0)
    return np.where(below < heights, values, np.float32(np.nan))


def support_of(segmented: Segmented, bscans: list[int], ascans: slice = slice(None)) -> Mask:
    """`Measurement.support` for a value that comes from these A-scans."""
    support = np.zeros(segmented.scan.shape[::2], bool)
    support[bscans, ascans] = True
    return support
