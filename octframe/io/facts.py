"""The spacing and eye that a user states, checked and set against those in the file."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from octframe.base.errors import InputError
from octframe.data.scan import Eye, Scan

PLAUSIBLE_UM = {"axial_um": (0.5, 25.0), "lateral_um": (0.5, 400.0), "bscan_um": (1.5, 10_000.0)}
FACTS = (*PLAUSIBLE_UM, "eye")
MAX_EXTENT_UM = 50_000

# By what factor a stated spacing may differ from the file's. An option speaks for many scans at once, so
# it must agree. A data set may correct one scan for the length of its eye.
_OPTION_AGREES = 1.02
_DATA_SET_CORRECTS = 1.5

_EYES: dict[str, Eye] = {"od": "OD", "r": "OD", "right": "OD", "os": "OS", "l": "OS", "left": "OS"}


def checked_facts(**stated: Any) -> dict[str, Any]:
    """Those of `axial_um`, `lateral_um`, `bscan_um` and `eye` that are not None. Raises for a wrong one."""
    facts = {name: value for name, value in stated.items() if value is not None}
    for name, value in facts.items():
        if name == "eye":
            if str(value).lower() not in _EYES:
                raise InputError(f"the eye is '{str(value)[:40]}'; write OD (right) or OS (left)")
            facts[name] = _EYES[str(value).lower()]
        elif not _plausible(name, value):
            low, high = PLAUSIBLE_UM[name]
            raise InputError(
                f"{name} of {value:g} is implausible; give it in micrometres, from {low:g} to {high:g}"
            )
    return facts


def settle(scan: Scan, stated: Mapping[str, Any], origins: Mapping[str, str]) -> Scan:
    """The scan with the `stated` facts. `origins` has "data set" for those that are not options."""
    changes, sources = {}, {}
    for name in FACTS:
        own, value, origin = getattr(scan, name), stated.get(name), origins.get(name, "option")
        if own is not None:
            sources[name] = scan.origins.get(name, "file")
        firm = own is not None and (
            name == "eye" or ("nominal" not in sources[name] and _plausible(name, own))
        )
        if value is None or (firm and _agrees(name, own, value, origin)):
            continue
        changes[name], sources[name] = value, f"{origin} (the file has {own:.4g})" if firm else origin
    settled = attrs.evolve(scan, **changes, origins=sources, positions=_rescaled(scan, changes))
    bscans, depth, ascans = settled.shape
    counts = (depth, ascans, bscans - 1 if settled.pattern == "raster" else 0)
    for name, count in zip(PLAUSIBLE_UM, counts, strict=True):
        value = getattr(settled, name)
        if value is not None and (not _plausible(name, value) or value * count > MAX_EXTENT_UM):
            raise InputError(
                f"{name} of {value:g}, from the {sources[name]}, is implausible: the scan would span "
                f"{value * count / 1000:.3g} mm; state the right spacing in micrometres"
            )
    return settled


def _plausible(name: str, value: float) -> bool:
    return PLAUSIBLE_UM[name][0] <= value <= PLAUSIBLE_UM[name][1]


def _agrees(name: str, own: Any, value: Any, origin: str) -> bool:
    """True if the file's value stands and False if the stated one corrects it. Raises for a contradiction."""
    if own == value:
        return True
    if name == "eye":
        raise InputError(f"its eye is {own}, and the {origin} says {value}; check the file, or state no eye")
    factor = max(own / value, value / own)
    if factor <= (_OPTION_AGREES if origin == "option" else _DATA_SET_CORRECTS):
        return origin == "option"
    mend = "leave the option out, or correct it in a data set" if origin == "option" else "empty that cell"
    raise InputError(f"its {name} is {own:.4g}, and the {origin} says {value:g}; {mend}")


def _rescaled(scan: Scan, changes: Mapping[str, Any]) -> np.ndarray | None:
    """The positions, stretched along and across the B-scans as their spacing changes.

    A reader that knows the layout but not its size gives positions in any unit, and no `lateral_um`.
    """
    lateral_um = changes.get("lateral_um", scan.lateral_um)
    if scan.positions is None or lateral_um is None:
        return None
    direction = scan.positions[0, 1] - scan.positions[0, 0]
    length = float(np.linalg.norm(direction))
    if not length or not changes.keys() & {"lateral_um", "bscan_um"}:
        return scan.positions
    along = lateral_um / (scan.lateral_um or length / (scan.shape[2] - 1))
    centre = scan.positions.mean(axis=(0, 1))
    offsets = scan.positions - centre
    if scan.pattern != "raster" or len(offsets) == 1:
        return centre + offsets * along
    lengthwise = (offsets @ direction)[..., None] * direction / length**2
    sideways = offsets - lengthwise
    step = float(np.linalg.norm(sideways[-1, 0] - sideways[0, 0])) / (len(offsets) - 1)
    bscan_um = changes.get("bscan_um", scan.bscan_um)
    across = bscan_um / ((scan.lateral_um and scan.bscan_um) or step) if bscan_um and step else along
    return centre + lengthwise * along + sideways * across
