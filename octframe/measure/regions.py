"""Moved to `grids`."""

from octframe.measure.grids import AXES, RADII_UM, WHOLE_GRID, direction_name, sector_names

__all__ = ["AXES", "RADII_UM", "WHOLE_GRID", "direction_name", "sector_names"]
