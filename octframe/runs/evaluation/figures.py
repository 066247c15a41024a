"""The figures of one or more scans' boundaries. Their fields are the keys of `metrics.json`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from math import sqrt
from typing import TypeVar

import attrs
import numpy as np

from octframe.runs.evaluation.agreement import Agreement, agreement
from octframe.runs.evaluation.comparison import CONFIDENCE_BINS, Comparison, Errors, pool

T = TypeVar("T")


@attrs.frozen
class Distances:
    """The mean signed, mean absolute and RMS error over answered points, in one unit.

    The first two have their standard deviation over points, and the RMS error its own over scans.
    """

    signed: float
    signed_sd: float
    absolute: float
    absolute_sd: float
    rms: float
    rms_sd: float


@attrs.frozen
class BoundaryFigures:
    """`um` is None unless every answered scan has an axial spacing."""

    points: int
    answered: float | None
    px: Distances | None
    um: Distances | None


@attrs.frozen
class LayerFigures:
    """The mean Dice coefficient over B-scans, and the agreement in mean thickness over scans."""

    bscans: int
    dice: float | None
    dice_sd: float | None
    thickness: Agreement | None = None


@attrs.frozen
class Figures:
    """The headline figures of some scans, and below them those of each boundary and layer."""

    mae_px: float | None
    dice: float | None
    answered: float | None
    mae_um: float | None
    capped_mae_px: float | None
    scans: int
    all_boundaries: BoundaryFigures
    all_layers: LayerFigures
    boundaries: Mapping[str, BoundaryFigures]
    layers: Mapping[str, LayerFigures]


@attrs.frozen
class ConfidenceBin:
    """The answered points whose confidence is from `low` to `high`."""

    low: float
    high: float
    points: int
    mae_px: float


def figures(scans: Sequence[Comparison]) -> Figures:
    """Pool the points and B-scans of some scans."""
    totals = [pool(scan.errors.values()) for scan in scans]
    overall, total = _boundary(totals, scans), pool(totals)
    layers = _layer(layer_dice(scans))
    return Figures(
        overall.px.absolute if overall.px else None,
        layers.dice,
        overall.answered,
        overall.um.absolute if overall.um else None,
        total.capped / total.labelled if total.labelled else None,
        len(scans),
        overall,
        layers,
        {
            name: _boundary([scan.errors.get(name, Errors()) for scan in scans], scans)
            for name in _names(scan.errors for scan in scans)
        },
        {name: _named_layer(scans, name) for name in _names(scan.layers for scan in scans)},
    )


def layer_dice(scans: Iterable[Comparison]) -> list[float]:
    """The coefficients whose mean is `dice`: one per layer and B-scan."""
    return [d for scan in scans for layer in scan.layers.values() if not layer.whole for d in layer.dice]


def thicknesses(scans: Sequence[Comparison], layer: str) -> tuple[np.ndarray, str]:
    """`(scan, 2)` found and labelled thickness, and the unit: micrometres if every scan has a spacing."""
    measured = [scan for scan in scans if layer in scan.layers and scan.layers[layer].thickness]
    pairs = np.array([scan.layers[layer].thickness for scan in measured]).reshape(-1, 2)
    if all(scan.axial_um for scan in measured):
        return pairs * np.array([scan.axial_um for scan in measured])[:, None], "um"
    return pairs, "px"


def confidence_bins(scans: Iterable[Comparison]) -> list[ConfidenceBin]:
    """The error at each level of confidence. Empty for a model that gives none."""
    points, errors = sum((scan.confidence for scan in scans), np.zeros((2, CONFIDENCE_BINS))).tolist()
    return [
        ConfidenceBin(
            index / CONFIDENCE_BINS, (index + 1) / CONFIDENCE_BINS, int(count), errors[index] / count
        )
        for index, count in enumerate(points)
        if count
    ]


def grouped(items: Iterable[T], key: Callable[[T], str]) -> dict[str, list[T]]:
    """The items of each key, in the order in which they come."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def _names(scans: Iterable[Iterable[str]]) -> list[str]:
    """All names, in the order of the scan that has most."""
    return list(
        dict.fromkeys(name for names in sorted(map(list, scans), key=len, reverse=True) for name in names)
    )


def _boundary(errors: Sequence[Errors], scans: Sequence[Comparison]) -> BoundaryFigures:
    total = pool(errors)
    answered = [(part, scan.axial_um) for part, scan in zip(errors, scans, strict=True) if part.answered]
    scaled = [part.scaled(spacing) for part, spacing in answered if spacing]
    return BoundaryFigures(
        total.labelled,
        total.answered / total.labelled if total.labelled else None,
        _distances([part for part, _ in answered]),
        _distances(scaled) if len(scaled) == len(answered) else None,
    )


def _distances(scans: Sequence[Errors]) -> Distances | None:
    if not scans:
        return None
    total = pool(scans)
    signed, absolute, squared = (
        value / total.answered for value in (total.signed, total.absolute, total.squared)
    )
    return Distances(
        signed,
        sqrt(max(squared - signed**2, 0)),
        absolute,
        sqrt(max(squared - absolute**2, 0)),
        sqrt(squared),
        float(np.std([sqrt(scan.squared / scan.answered) for scan in scans])),
    )


def _layer(dice: Sequence[float], thickness: Agreement | None = None) -> LayerFigures:
    if not dice:
        return LayerFigures(0, None, None, thickness)
    return LayerFigures(len(dice), float(np.mean(dice)), float(np.std(dice)), thickness)


def _named_layer(scans: Sequence[Comparison], name: str) -> LayerFigures:
    pairs, unit = thicknesses(scans, name)
    dice = [value for scan in scans if name in scan.layers for value in scan.layers[name].dice]
    return _layer(dice, agreement(pairs, unit) if len(pairs) else None)
