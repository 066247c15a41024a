"""A pool's metrics, arranged by boundary, layer and region. The fields are the keys of `metrics.json`."""

from collections.abc import Mapping
from math import sqrt

import attrs
import numpy as np

from octframe.runs.evaluation.agreement import Agreement
from octframe.runs.evaluation.metrics import DEFINITIONS, split_name
from octframe.runs.evaluation.pooling import Pool
from octframe.runs.evaluation.scoring import CONFIDENCE_BINS


@attrs.frozen
class Distances:
    """The mean signed, mean absolute and RMS error over answered points, in one unit.

    The first two have their standard deviation over points, and the RMS error its own over scans. The
    Hausdorff distance and its 95th percentile are means over B-scans.
    """

    signed: float
    signed_sd: float
    absolute: float
    absolute_sd: float
    rms: float
    rms_sd: float
    hausdorff: float | None
    hausdorff95: float | None


@attrs.frozen
class BoundarySummary:
    """`um` is None unless every answered scan has an axial spacing."""

    points: int
    answered: float | None
    px: Distances | None
    um: Distances | None


@attrs.frozen
class LayerSummary:
    """The mean Dice coefficient over B-scans, and the agreement in mean thickness over scans."""

    bscans: int
    dice: float | None
    dice_sd: float | None
    thickness: Agreement | None = None


@attrs.frozen
class RegionSummary:
    """One region, over the B-scans in which it is known.

    Attributes:
        present, absent: The number of B-scans in which the labels have it, and do not have it.
        dice: Pooled over all pixels.
        bscan_dice: The mean over the B-scans in which it is present.
        sensitivity, specificity: The shares of `present` and of `absent` that the method gets right.
        area: The agreement over scans in the mean area per B-scan.
    """

    present: int
    absent: int
    dice: float | None
    bscan_dice: float | None
    sensitivity: float | None
    specificity: float | None
    area_bias_px: float | None
    area_error_px: float | None
    area_bias_mm2: float | None
    area_error_mm2: float | None
    hausdorff_px: float | None
    hausdorff95_px: float | None
    hausdorff_um: float | None
    hausdorff95_um: float | None
    area: Agreement | None


@attrs.frozen
class Summary:
    """The headline metrics of some scans, and below them those of each boundary, layer and region."""

    mae_px: float | None
    dice: float | None
    answered: float | None
    mae_um: float | None
    capped_mae_px: float | None
    region_dice: float | None
    crossings: int
    scans: int
    all_boundaries: BoundarySummary
    all_layers: LayerSummary
    boundaries: Mapping[str, BoundarySummary]
    layers: Mapping[str, LayerSummary]
    regions: Mapping[str, RegionSummary]
    plugin_metrics: Mapping[str, float]


@attrs.frozen
class ConfidenceBin:
    """The answered points whose confidence is from `low` to `high`."""

    low: float
    high: float
    points: int
    mae_px: float


def summarise(pool: Pool) -> Summary:
    """The summary of some scans."""
    headline = ("mae_px", "dice", "answered", "mae_um", "capped_mae_px", "region_dice")
    return Summary(
        **{metric: pool.value(metric) for metric in headline},
        crossings=int(pool.value("crossings") or 0),
        scans=len(pool.scans),
        all_boundaries=_boundary(pool, ""),
        all_layers=_layer(pool, ""),
        boundaries={name: _boundary(pool, f":{name}") for name in pool.boundaries},
        layers={name: _layer(pool, f":{name}", pool.agreement("thickness", name)) for name in pool.layers},
        regions={name: _region(pool, name) for name in pool.regions},
        plugin_metrics={k: value for k, value in pool.metrics.items() if split_name(k)[0] not in DEFINITIONS},
    )


def confidence_bins(pool: Pool) -> list[ConfidenceBin]:
    """The error at each level of confidence. Empty for a method that gives none."""
    points, errors = sum((scan.confidence for scan in pool.scans), np.zeros((2, CONFIDENCE_BINS))).tolist()
    return [
        ConfidenceBin(
            index / CONFIDENCE_BINS, (index + 1) / CONFIDENCE_BINS, int(count), errors[index] / count
        )
        for index, count in enumerate(points)
        if count
    ]


def _boundary(pool: Pool, part: str) -> BoundarySummary:
    px, um = (_distances(pool, f"_{unit}{part}") for unit in ("px", "um"))
    return BoundarySummary(pool.count(f"answered{part}"), pool.value(f"answered{part}"), px, um)


def _distances(pool: Pool, ending: str) -> Distances | None:
    signed, absolute, rms = (pool.value(name + ending) for name in ("signed", "mae", "rms"))
    if signed is None or absolute is None or rms is None:
        return None
    return Distances(
        signed,
        _deviation(signed, rms**2),
        absolute,
        _deviation(absolute, rms**2),
        rms,
        float(np.sqrt(pool.per_scan("rms" + ending)).std()),
        pool.value("hausdorff" + ending),
        pool.value("hausdorff95" + ending),
    )


def _layer(pool: Pool, part: str, thickness: Agreement | None = None) -> LayerSummary:
    dice, squared = pool.value(f"dice{part}"), pool.value(f"_dice_squared{part}")
    deviation = None if dice is None or squared is None else _deviation(dice, squared)
    return LayerSummary(pool.count(f"dice{part}"), dice, deviation, thickness)


def _region(pool: Pool, name: str) -> RegionSummary:
    metrics = (field.name for field in attrs.fields(RegionSummary) if field.name in DEFINITIONS)
    return RegionSummary(
        present=pool.count(f"sensitivity:{name}"),
        absent=pool.count(f"specificity:{name}"),
        area=pool.agreement("area", name),
        **{metric: pool.value(f"{metric}:{name}") for metric in metrics},
    )


def _deviation(mean: float, mean_square: float) -> float:
    return sqrt(max(mean_square - mean**2, 0))
