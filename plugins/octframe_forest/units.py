"""The size of a pixel for this plugin's stages, whose lengths are micrometres."""

from octframe import Scan, working_spacing

_WIDTH_UM = 6000.0  # a width, so that it still holds after resampling; trained forests depend on it


def pixel_um(scan: Scan) -> tuple[float, float]:
    """The (axial, lateral) size of a pixel: the scan's own, or that of a usual macular scan."""
    return working_spacing(scan, _WIDTH_UM)
