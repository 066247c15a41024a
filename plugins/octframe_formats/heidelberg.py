"""What Heidelberg's formats share: raw intensities, quality scores, circles and the device's layers."""

from collections.abc import Iterable, Mapping

import attrs
import numpy as np

from octframe import Boundaries, Circle, Floats
from octframe_formats.layout import circle_through

DEVICE = "Heidelberg Spectralis"

# The device's number and name for a surface, and the boundary that it is. The others have no standard name.
SURFACES = (
    (0, "ILM", "ILM"),
    (1, "BM", "BM"),
    (2, "RNFL", "RNFL-GCL"),
    (4, "IPL", "IPL-INL"),
    (5, "INL", "INL-OPL"),
    (6, "OPL", "OPL-ONL"),
    (8, "ELM", "ELM"),
    (11, "CHO", "CSI"),
    (14, "PR1", "IS-OS"),
    (16, "RPE", "OS-RPE"),
)
BY_NUMBER = {number: boundary for number, _, boundary in SURFACES}
BY_NAME = {name: boundary for _, name, boundary in SURFACES} | {"NFL": "RNFL-GCL", "EZ": "IS-OS"}
CIRCLE = 2
"""The number of the circular scan pattern."""

_TEMPORAL_DEG = {"OD": 270.0, "OS": 90.0}
_MAX_TILT_DEG = 30  # of the axis from the disc to the fovea
_ONE, _INVALID = np.array([1, 1e38], np.float32).view(np.uint32)


def no_heights(bscans: int, ascans: int) -> dict[str, Floats]:
    """An array of unknown heights for each boundary, to be filled."""
    return {name: np.full((bscans, ascans), np.nan, np.float32) for name in BY_NUMBER.values()}


def device_layers(heights: Mapping[str, Floats], depth: int) -> Boundaries:
    """Heights outside the picture, such as the invalid mark, are unknown. So is a B-scan of only zeros."""
    layers = {}
    for name, values in heights.items():
        known = (values >= 0) & (values <= depth)
        known &= (known & (values > 0)).any(axis=1, keepdims=True)
        if known.any():
            layers[name] = np.where(known, values, np.nan)
    return Boundaries(layers)


def mean_quality(scores: Iterable[float]) -> float | None:
    valid = [float(score) for score in scores if 0 < score < 1e30]
    return sum(valid) / len(valid) if valid else None


def to_display(raw: Floats) -> None:
    """The fourth root, in place and at most 1. The invalid mark, NaN and negative values give 0."""
    bits = raw.view(np.uint32)  # as whole numbers, NaN and negative values come after all others
    if bits.max() > _ONE:
        np.copyto(bits, 0, where=bits >= _INVALID)
        np.minimum(bits, _ONE, out=bits)
    np.sqrt(np.sqrt(raw, out=raw), out=raw)


def spectralis_circle(ends: np.ndarray, eye: str | None, with_star: bool) -> Circle:
    """A circle from its start and its centre, in micrometres.

    It runs temporal, superior, nasal, inferior, so clockwise in a right eye. The circles that come with a
    star of lines (Glaucoma Module) start on the axis from the disc to the fovea.
    """
    temporal = _TEMPORAL_DEG.get(eye or "")
    circle = circle_through(ends[0], ends[1], None if eye is None else eye == "OD")
    if circle.start_deg is None:
        return attrs.evolve(circle, start_deg=temporal)
    if with_star and temporal and abs(circle.start_deg - temporal) < _MAX_TILT_DEG:
        return attrs.evolve(circle, fovea_deg=circle.start_deg)
    return circle
