"""Thickness, volume and choroidal vascularity from a scan and its boundaries."""

from octframe.api.results import Measurement
from octframe.data.segmented import Fovea
from octframe.measure.measuring import Measured, measure_scan
from octframe.measure.vascularity import Vascularity

__all__ = ["Fovea", "Measured", "Measurement", "Vascularity", "measure_scan"]
