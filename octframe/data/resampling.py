"""Moving and scaling pixels along one axis. Plain NumPy, so that a first run compiles nothing."""

import attrs
import numpy as np

from octframe.data.boundaries import Floats

_BLOCK = 32  # new pixels per matrix, so that the work grows with the length and not with its square

Blocks = list[tuple[slice, slice, Floats]]


@attrs.frozen
class Axis:
    """`size` new pixels that cover the old pixels from `start` up to `stop`."""

    start: int
    stop: int
    size: int

    @property
    def step(self) -> float:
        return (self.stop - self.start) / self.size

    def to_old(self, new: np.ndarray) -> np.ndarray:
        return (new + 0.5) * self.step + (self.start - 0.5)

    def to_new(self, old: np.ndarray) -> np.ndarray:
        return (old - (self.start - 0.5)) / self.step - 0.5

    def blocks(self) -> Blocks:
        """Runs of new pixels, the old ones under them counted from `start`, and their `(new, old)` weights.

        A new pixel is the mean over a box at least one old pixel wide, which interpolates linearly.
        """
        length, half = self.stop - self.start, max(self.step, 1) / 2
        blocks = []
        for first in range(0, self.size, _BLOCK) if length != self.size else ():
            centres = (np.arange(first, min(first + _BLOCK, self.size))[:, None] + 0.5) * self.step
            low, high = np.maximum(centres - half, 0), np.minimum(centres + half, length)
            edges = np.arange(int(low[0, 0]), int(np.ceil(high[-1, 0])) + 1)
            weights = (np.diff(np.clip(edges, low, high)) / (high - low)).astype(np.float32)
            blocks.append((slice(first, first + _BLOCK), slice(edges[0], edges[-1]), weights))
        return blocks

    def scale(self, values: Floats, blocks: Blocks) -> Floats:
        """`(old, any)` values, from `start` on, as `(new, any)`."""
        if not blocks:
            return values
        out = np.empty((self.size, values.shape[1]), np.float32)
        for new, old, weights in blocks:
            np.matmul(weights, values[old], out=out[new])
        return out


def moved(image: Floats, shift: Floats | None, top: int, bottom: int) -> Floats:
    """The rows from `top` up to `bottom`, after each A-scan has moved down by `shift`. Outside is black."""
    depth, width = image.shape
    if shift is None:
        if top >= 0 and bottom <= depth:
            return image[top:bottom]
        shift = np.zeros(width, np.float32)
    whole = np.ceil(shift)
    first = top - whole.astype(np.intp)
    index = (first * width + np.arange(width)) + np.arange(bottom - top + 1)[:, None] * width
    rows = image.take(index, mode="clip")
    if first.min() < 0 or first.max() + bottom - top >= depth:
        rows *= (index >= 0) & (index < image.size)
    out = rows[1:] - rows[:-1]
    out *= whole - shift
    out += rows[:-1]
    return out


def along(values: np.ndarray, at: np.ndarray) -> Floats:
    """Interpolate `(any, ascan)` values at fractional A-scans. Ends are held; NaN gives NaN."""
    inside = np.clip(at, 0, values.shape[1] - 1)
    left = np.nan_to_num(inside).astype(np.intp)
    weight = (inside - left).astype(np.float32)
    known = values.astype(np.float32, copy=False)
    return known[:, left] * (1 - weight) + known[:, left + (weight > 0)] * weight
