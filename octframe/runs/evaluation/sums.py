"""The totals and counts of one boundary, layer or region in one scan. An error is found minus labelled."""

from collections.abc import Mapping

import numpy as np

from octframe.data.boundaries import Boundaries, Floats
from octframe.data.scan import Scan
from octframe.data.segmented import Segmented
from octframe.runs.evaluation.distances import Array, between_boundaries, between_regions
from octframe.runs.evaluation.metrics import CAP_PX

Sums = Mapping[str, tuple[float, float]]
"""For each metric, a total and a count."""


def boundary_sums(found: Floats, labels: Floats, scan: Scan) -> Sums:
    """The errors of a boundary at its labelled points."""
    labelled = np.isfinite(labels)
    answer = np.where(labelled, found.astype(float), np.nan)
    errors = (answer - labels)[np.isfinite(answer)]
    points, answered = int(labelled.sum()), len(errors)
    sums: dict[str, tuple[float, float]] = {
        "capped_mae_px": (np.minimum(abs(errors), CAP_PX).sum() + CAP_PX * (points - answered), points),
        "answered": (answered, points),
    }
    for unit, size in _axial_units(scan):
        sums[f"mae_{unit}"] = _summed(abs(errors) * size)
        sums[f"signed_{unit}"] = _summed(errors * size)
        sums[f"rms_{unit}"] = _summed((errors * size) ** 2)
    lines = answer, labels.astype(float)
    spacing = _spacing(scan)
    return sums | _hausdorff(between_boundaries(*lines), spacing and between_boundaries(*lines, spacing))


def layer_sums(found: Segmented, truth: Segmented, upper: str, lower: str) -> Sums:
    """Dice per B-scan, and the scan's mean thickness.

    Areas are exact, not counted in whole pixels. Where two lines cross, the layer has no thickness.
    """
    top, bottom, labelled_top, labelled_bottom = (
        one.boundaries[name].astype(float) for one in (found, truth) for name in (upper, lower)
    )
    labelled = np.maximum(labelled_bottom - labelled_top, 0)
    answer = np.where(np.isfinite(labelled), np.maximum(bottom - top, 0), np.nan)
    common = np.maximum(np.minimum(bottom, labelled_bottom) - np.maximum(top, labelled_top), 0)
    area = np.nansum(labelled, axis=1)
    dice = 2 * np.nansum(common, axis=1)[area > 0] / (area + np.nansum(answer, axis=1))[area > 0]
    sums = {"dice": _summed(dice), "_dice_squared": _summed(dice**2)}
    both = np.isfinite(answer)
    means = np.array([[answer[both].mean(), labelled[both].mean()]] if both.any() else np.empty((0, 2)))
    for unit, size in _axial_units(truth.scan):
        sums |= _sizes("thickness", unit, *(means * size).T)
    return sums


def region_sums(found: Segmented, truth: Segmented, name: str) -> Sums:
    """Overlap, detection and area of a region, in the A-scans where it is labelled.

    A B-scan without an answer is never right, and has no area to compare.
    """
    known = truth.regions.known_at(name)
    bscans = known.any(axis=1)
    answer, labels = ((one.regions[name] & known[:, None])[bscans] for one in (found, truth))
    area, labelled, common = (np.count_nonzero(m, axis=(1, 2)) for m in (answer, labels, answer & labels))
    present, spacing = labelled > 0, _spacing(truth.scan)
    answered = np.count_nonzero(found.regions.known_at(name)[bscans], axis=1) > 0
    pixel_mm2 = spacing[0] * spacing[1] / 1e6 if spacing else np.nan
    return {
        "dice": (2 * common.sum(), area.sum() + labelled.sum()),
        "bscan_dice": _summed(2 * common[present] / (area + labelled)[present]),
        "sensitivity": _summed(area[present] > 0),
        "specificity": _summed(((area == 0) & answered)[~present]),
        "answered": _summed(answered),
        "_labelled_area": _summed(labelled),
        **_sizes("area", "px", area[answered], labelled[answered]),
        **_sizes("area", "mm2", area[answered] * pixel_mm2, labelled[answered] * pixel_mm2),
        **_hausdorff(between_regions(answer, labels), spacing and between_regions(answer, labels, spacing)),
    }


def crossings(found: Boundaries) -> int:
    """The number of A-scans in which a boundary lies above one that belongs above it."""
    if len(found) < 2:
        return 0
    depths = found.stack()
    return int((depths[1:] < np.fmax.accumulate(depths)[:-1]).any(axis=0).sum())


def _summed(values: np.ndarray) -> tuple[float, float]:
    return float(values.sum()), len(values)


def _sizes(what: str, unit: str, found: np.ndarray, labelled: np.ndarray) -> dict[str, tuple[float, float]]:
    return {
        f"{what}_bias_{unit}": _summed(found - labelled),
        f"{what}_error_{unit}": _summed(abs(found - labelled)),
        f"_{what}_{unit}": _summed(labelled),
    }


def _hausdorff(pixels: Array, micrometres: Array | None) -> dict[str, tuple[float, float]]:
    units = {"px": pixels, "um": pixels * np.nan if micrometres is None else micrometres}
    return {
        f"{metric}_{unit}": _summed(distances[:, column])
        for unit, distances in units.items()
        for column, metric in enumerate(("hausdorff", "hausdorff95"))
    }


def _axial_units(scan: Scan) -> tuple[tuple[str, float], ...]:
    return ("px", 1.0), ("um", scan.axial_um or np.nan)


def _spacing(scan: Scan) -> tuple[float, float] | None:
    return (scan.axial_um, scan.lateral_um) if scan.axial_um and scan.lateral_um else None
