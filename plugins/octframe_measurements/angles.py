"""Angles on the fundus. They run from temporal (0 degrees) through superior (90) in either eye."""

import numpy as np

from octframe import Eye, direction_name


def angle_of(way: np.ndarray, eye: Eye | None) -> np.ndarray:
    """The angle of an (x, y) way across the fundus picture, in which x runs to the right and y down."""
    return np.degrees(np.arctan2(-way[1], way[0] * _temporal(eye)))


def way_of(clock_deg: np.ndarray | float) -> np.ndarray:
    """The (x, y) way of an angle of a `Circle`, which runs clockwise from straight up."""
    return np.array([np.sin(np.radians(clock_deg)), -np.cos(np.radians(clock_deg))])


def name_of(degrees: float, eye: Eye | None) -> str:
    """The nearest of eight directions, such as `superior-nasal`."""
    return direction_name(_temporal(eye) * np.cos(np.radians(degrees)), -np.sin(np.radians(degrees)), eye)


def _temporal(eye: Eye | None) -> int:
    """If the eye is unknown, 0 degrees is the left of the picture."""
    return 1 if eye == "OS" else -1
