"""From the colours of a picture back to the brightness that they stand for."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from octframe import Floats

_LUMINANCE = np.array([0.299, 0.587, 0.114], np.float32)
_RAINBOWS = ("jet", "turbo", "nipy_spectral", "rainbow", "gist_ncar")
_DEVICE_RAINBOWS = (
    ("black", "blue", "cyan", "lime", "yellow", "red", "white"),
    ("black", "blue", "lime", "yellow", "red", "white"),
)
_EXACT = 0.02  # the mean distance of colours from their scale, with each channel from 0 to 1
_STEPS = 64  # of each channel, in the table from colours to values


def grey(page: np.ndarray) -> np.ndarray:
    """The luminance (ITU-R 601) of a colour page, in the same type."""
    if page.ndim == 2:
        return page
    luminance = page @ _LUMINANCE
    return (luminance if page.dtype.kind == "f" else np.rint(luminance)).astype(page.dtype)


def chroma(page: np.ndarray) -> Floats:
    """How far each pixel of a colour page is from grey, from 0 to 1."""
    red, green, blue = np.moveaxis(page, -1, 0)
    spread = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
    return spread / np.float32(_full_scale(page))


def is_false_colour(page: np.ndarray) -> bool:
    """Whether the tissue itself is coloured, and not just some lines on it."""
    sample = page[::3, ::3]
    lit = sample.max(axis=2) > 0.15 * _full_scale(page)
    return bool(lit.any() and (chroma(sample)[lit] < 0.06).mean() < 0.15)


def from_false_colour(page: np.ndarray) -> tuple[np.ndarray, bool]:
    """The values behind false colours, in the page's type, and whether they are exact.

    A scale that only grows lighter, such as a tint or viridis, gives its luminance. A rainbow gives each
    pixel's place on the known scale that fits best.
    """
    full = _full_scale(page)
    colours = page.reshape(-1, 3)[:: page.size // 12_000 + 1] / np.float32(full)
    colours = colours[colours.max(axis=1) > 0.15].clip(0, 1)
    if not len(colours) or _follows_luminance(colours):
        return grey(page), True
    distances = [_nearest(colours, scale)[1].mean() for scale in _scales()]
    cells = (page * np.float32((_STEPS - 1) / full) + 0.5).clip(0, _STEPS - 1).astype(np.uint8)
    values = _table(int(np.argmin(distances)))[cells[..., 0], cells[..., 1], cells[..., 2]] * full
    exact = min(distances) < _EXACT and np.percentile(values, 20) < 0.4 * full  # else it runs the other way
    return (values if page.dtype.kind == "f" else np.rint(values)).astype(page.dtype), bool(exact)


def _full_scale(page: np.ndarray) -> float:
    return 255.0 if page.dtype == np.uint8 else float(np.nanmax(page)) or 1.0


def _follows_luminance(colours: Floats) -> bool:
    """Whether all pixels of one luminance have one colour, also among the few at the top of the scale."""
    levels = (colours @ _LUMINANCE * 63).astype(int)
    return all(colours[levels == level].std(axis=0).max() < 0.1 for level in np.unique(levels))


@cache
def _scales() -> list[Floats]:
    """The `(256, 3)` colours of each known rainbow."""
    from matplotlib import colormaps
    from matplotlib.colors import LinearSegmentedColormap

    own = (LinearSegmentedColormap.from_list("", colours) for colours in _DEVICE_RAINBOWS)
    scales = [*own, *(colormaps[name] for name in _RAINBOWS)]
    return [scale(np.linspace(0, 1, 256))[:, :3].astype(np.float32) for scale in scales]


@cache
def _table(scale: int) -> Floats:
    """The value from 0 to 1 for each `(red, green, blue)` cell."""
    cells = np.indices((_STEPS,) * 3, np.float32).reshape(3, _STEPS, -1).transpose(1, 2, 0) / (_STEPS - 1)
    places: Iterator[np.ndarray] = (_nearest(plane, _scales()[scale])[0] for plane in cells)
    return np.array(list(places), np.float32).reshape((_STEPS,) * 3) / np.float32(255)


def _nearest(colours: Floats, scale: Floats) -> tuple[np.ndarray, Floats]:
    """Each colour's nearest place on a scale, and its distance from there."""
    places = (np.square(scale).sum(axis=1) - 2 * colours @ scale.T).argmin(axis=1)
    return places, np.linalg.norm(colours - scale[places], axis=1)
