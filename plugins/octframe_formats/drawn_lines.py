"""Finding the lines that a device or a person drew on a B-scan, and painting them out."""

import numpy as np

from octframe import Mask
from octframe_formats.colours import chroma

_LEAST_CHROMA = 0.12
_SHORTEST_PX = 40  # no tissue keeps exactly one grey value for this many A-scans
_CONTRAST = 24  # grey levels between a grey line and the pixels above and below it
_FEWEST_LEVELS = 64  # with fewer grey levels, a thin layer has one value too
_REACH = 3  # rows to those pixels


def coloured_marks(page: np.ndarray) -> Mask:
    """The coloured pixels of a grey picture, which may have a tint."""
    colour, sample = chroma(page), page[::3, ::3].max(axis=2)
    tint = np.median(colour[::3, ::3][sample >= np.percentile(sample, 70)])
    return colour > _LEAST_CHROMA + tint


def grey_lines(page: np.ndarray) -> Mask:
    """Long, thin lines of exactly one value in an 8-bit picture, such as white ones."""
    marks = np.zeros(page.shape, bool)
    if page.dtype != np.uint8 or len(page) <= 2 * _REACH or len(np.unique(page[::4, ::4])) < _FEWEST_LEVELS:
        return marks
    inner = page[_REACH:-_REACH].astype(np.int16)
    above, below = inner - page[: -2 * _REACH], inner - page[2 * _REACH :]
    thin = np.full(np.add(page.shape, (0, 2)), -1, np.int16)
    ridges = (np.minimum(above, below) > _CONTRAST) | (np.maximum(above, below) < -_CONTRAST)
    thin[_REACH:-_REACH, 1:-1] = np.where(ridges, inner, -1)
    rows, columns = np.nonzero(thin >= 0)
    for _ in range(_SHORTEST_PX):  # drop the left end of every chain, until only the long ones are left
        value = thin[rows, columns]
        chained = np.any([thin[rows + step, columns - 1] == value for step in (-1, 0, 1)], axis=0)
        thin[rows[~chained], columns[~chained]] = -1
        rows, columns = rows[chained], columns[chained]
    for value in np.unique(thin[rows, columns]):
        # A band of tissue may be saturated too, but then the values next to it are just as common.
        own = ridges & (inner == value)
        if own.sum() > (ridges & (np.abs(inner - value) <= 16) & ~own).sum() * 4:
            marks[_REACH:-_REACH] |= own
    return marks


def painted_out(page: np.ndarray, marks: Mask) -> np.ndarray:
    """A grey page in which each marked pixel is interpolated across its line, by the shorter way."""
    down, height = _bridged(page, marks)
    across, width = _bridged(page.T, marks.T)
    values = np.where(height <= 2 * width.T, down, across.T)
    return (values if page.dtype.kind == "f" else np.rint(values)).astype(page.dtype)


def _bridged(page: np.ndarray, marks: Mask) -> tuple[np.ndarray, np.ndarray]:
    """Each column interpolated over its marks, and the length of the marked run at each pixel."""
    rows, last = np.arange(len(page), dtype=np.int32)[:, None], len(page) - 1
    above = np.maximum.accumulate(np.where(marks, -1, rows), axis=0)
    below = np.minimum.accumulate(np.where(marks, last + 1, rows)[::-1], axis=0)[::-1]
    upper, lower = (
        np.take_along_axis(page, np.where(outside, other, own).clip(0, last), axis=0).astype(np.float32)
        for own, other, outside in ((above, below, above < 0), (below, above, below > last))
    )
    lengths = below - above
    return upper + (lower - upper) * ((rows - above) / lengths.clip(1)).astype(np.float32), lengths
