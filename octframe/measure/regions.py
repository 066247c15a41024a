"""The ETDRS grid, and the names of directions on the fundus."""

from functools import cache

import numpy as np

from octframe.data.scan import Eye

RADII_UM = (500.0, 1500.0, 3000.0)
AXES = ((0, -1), (1, 0), (0, 1), (-1, 0))  # up, right, down and left in a fundus picture
WHOLE_GRID = "etdrs"

_SIDES = {"OD": ("temporal", "nasal"), "OS": ("nasal", "temporal"), None: ("left", "right")}
_STEP_UM = 25.0
_ANGLES = 240


def direction_name(x: float, y: float, eye: Eye | None) -> str:
    """The nearest of eight directions, such as `nasal` or `superior-temporal`."""
    least = np.hypot(x, y) * np.sin(np.pi / 8)
    vertical = ["inferior" if y > 0 else "superior"] if abs(y) > least else []
    horizontal = [_SIDES[eye][int(x > 0)]] if abs(x) > least else []
    return "-".join(vertical + horizontal)


def sector_names(eye: Eye | None) -> list[str]:
    """The centre, then the inner and the outer ring, each in the order of `AXES`."""
    return [
        "central",
        *(f"{ring}-{direction_name(*way, eye)}" for ring in ("inner", "outer") for way in AXES),
    ]


@cache
def sector_cells() -> list[tuple[np.ndarray, np.ndarray]]:
    """Small cells that tile each sector: their `(cell, 2)` offsets from the fovea, and their areas."""
    radius, turn = np.meshgrid(
        np.arange(_STEP_UM / 2, RADII_UM[-1], _STEP_UM), (np.arange(_ANGLES) + 0.5) / _ANGLES
    )
    angle = 2 * np.pi * turn - np.pi / 4  # clockwise from straight up
    offsets = radius[..., None] * np.stack([np.sin(angle), -np.cos(angle)], axis=-1)
    areas = radius * _STEP_UM * 2 * np.pi / _ANGLES
    ring = np.searchsorted(RADII_UM, radius)
    sector = np.where(ring == 0, 0, 4 * ring - 3 + (4 * turn).astype(int))
    return [(offsets[sector == index], areas[sector == index]) for index in range(9)]
