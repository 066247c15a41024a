"""The stand-in for a spacing that nobody stated."""

from octframe.data.scan import Scan

USUAL_AXIAL_UM = 3.87
_USUAL_LATERAL_UM = 11.6
_WIDEST_UM = 9000.0


def working_spacing(scan: Scan, width_um: float | None = None) -> tuple[float, float]:
    """The (axial, lateral) size of a pixel in micrometres, for sizing filters and searches.

    Where the scan states none, that of a usual macular scan stands in: 3.87 um a row and 11.6 um an
    A-scan, but at most 9 mm across. It is a guess, so never turn pixels into a reported value with it.

    Args:
        scan: Any scan.
        width_um: The width that stands in for the whole B-scan instead. Unlike the default, it stays
            right after a preprocessor has changed the number of A-scans.

    Example:
        >>> working_spacing(Scan([[0.0] * 500] * 64, axial_um=2.0))
        (2.0, 11.6)
    """
    ascans = scan.shape[2]
    lateral = width_um / ascans if width_um else min(_USUAL_LATERAL_UM, _WIDEST_UM / ascans)
    return scan.axial_um or USUAL_AXIAL_UM, scan.lateral_um or lateral
