"""Surfaces from the Iowa Reference Algorithms (OCTExplorer), as XML of version 3 or 4."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from octframe import Boundaries, InputError
from octframe_formats.xmlfile import has_root, number, read_xml, text

# The label in version 4, the short name, and the boundary. Version 3 has a tenth of each label.
# IS-OS is the inner edge of the ellipsoid band (BMEIS), and OS-RPE that of the band below (IB_OPR).
_SURFACES = (
    (10, "ILM", "ILM"),
    (20, "RNFL-GCL", "RNFL-GCL"),
    (40, "IPL-INL", "IPL-INL"),
    (50, "INL-OPL", "INL-OPL"),
    (60, "OPL-HFL", "OPL-ONL"),
    (100, "BMEIS", "IS-OS"),
    (120, "IB_OPR", "OS-RPE"),
    (150, "OB_RPE", "BM"),
)
_BY_LABEL = {label: boundary for label, _, boundary in _SURFACES}
_BY_NAME = {name: boundary for _, name, boundary in _SURFACES} | {"OPL-ONL": "OPL-ONL"}


class IowaLabels:
    """Coordinates count from 0. Iowa lists a Heidelberg scan's B-scans in reverse, which is undone."""

    name = "iowa-xml"

    def accepts(self, path: Path) -> bool:
        return has_root(path, "surfaces")

    def read_labels(self, path: Path, shape: tuple[int, int, int], legend: Path | None) -> Boundaries:
        root = read_xml(path)
        if text(root, "unit") not in ("", "VOXEL"):
            raise InputError(f"{path}: its surfaces are not in voxels; save them again from OCTExplorer")
        version_3 = root.find("surface/bscan/z") is not None
        down, across = "zy" if version_3 else "yz"
        if (depth := number(root, f"scan_characteristics/size/{down}")) > 0 and depth != shape[1]:
            raise InputError(
                f"{path}: it labels a scan of {depth:.0f} rows, and this one has {shape[1]}; "
                "use the labels that were made from this scan"
            )
        undefined = [(number(at, across), number(at, "x")) for at in root.iterfind("undefined_region/ascan")]
        order = -1 if "HEIDELBERG" in text(root, "scan_characteristics/manufacturer") else 1
        depths = {}
        for surface in root.iterfind("surface"):
            if name := _boundary(surface, 10 if version_3 else 1):
                rows = [[number(point, ".") for point in bscan] for bscan in surface.iterfind("bscan")]
                values = np.array(rows, float)
                values[tuple(np.array(undefined, int).reshape(-1, 2).T)] = np.nan
                depths[name] = values[::order]
        return Boundaries(depths)


def _boundary(surface: Element, factor: int) -> str | None:
    """By the short name in brackets, which all versions share, or else by the label."""
    if short := re.search(r"\(([^()]*)\)$", text(surface, "name")):
        return _BY_NAME.get(short[1])
    return _BY_LABEL.get(int(number(surface, "label")) * factor)
