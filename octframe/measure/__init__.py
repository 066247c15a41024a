"""Grids, the fovea, the disc and thickness maps; runs the measurements and quality checks of plugins."""

from typing import Any

from octframe.api.results import Measurement
from octframe.data.segmented import Fovea
from octframe.measure.analysis import measurer_class
from octframe.measure.measuring import Measured, measure_scan

__all__ = ["Fovea", "Measured", "Measurement", "measure_scan"]


def __getattr__(name: str) -> Any:
    """`Vascularity` is a plugin's class, and the core imports no plugin."""
    if name == "Vascularity":
        return measurer_class("vascularity")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
