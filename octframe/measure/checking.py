"""Calling measurements and quality checks, and giving each value its status."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import attrs
import numpy as np

from octframe.api.analysis import Measurer, QualityCheck
from octframe.api.registry import registry
from octframe.api.results import Finding, Map, Measurement, Picture, Profile, Reason
from octframe.base.errors import InputError, StageError, described
from octframe.data.boundaries import layers_between
from octframe.data.segmented import Segmented

_RESULTS = (Measurement, Map, Profile, Picture, Finding)


def run_measurer(measurer: Measurer, segmented: Segmented) -> list[Any]:
    """All that a measurement gives. If it fails, the error names it."""
    return _answers("measurement", measurer, lambda: measurer.measure(segmented), _RESULTS)


def run_check(check: QualityCheck, segmented: Segmented, rows: Sequence[Measurement]) -> list[Reason]:
    """The reasons that a quality check gives. If it fails, the error names it."""
    reasons = _answers("check", check, lambda: check.check(segmented, tuple(rows)), (Reason,))
    shape = segmented.scan.shape[::2]
    if any(reason.where is not None and reason.where.shape != shape for reason in reasons):
        raise _error("check", check, f"returned a 'where' that is not (bscan, ascan) = {shape}")
    return [attrs.evolve(reason, check=check.name) for reason in reasons]


def _answers(sort: str, plugin: Any, call: Callable[[], Iterable[Any]], types: tuple[type, ...]) -> list[Any]:
    try:
        answers = list(call())
    except InputError:
        raise
    except Exception as error:
        raise _error(sort, plugin, f"failed: {described(error, type(plugin).__module__)}") from error
    for answer in (answer for answer in answers if not isinstance(answer, types)):
        wanted = " or ".join(each.__name__ for each in types)
        raise _error(sort, plugin, f"returned a {type(answer).__name__}; return or yield {wanted}")
    return answers


def _error(sort: str, plugin: Any, what: str) -> StageError:
    return StageError(f"{sort} '{plugin.name}' of {registry().package_of(plugin)} {what}")


def with_status(
    segmented: Segmented, rows: Sequence[Measurement], reasons: Iterable[Reason]
) -> tuple[list[Measurement], list[Reason]]:
    """The rows with their status, and the reasons that stand."""
    layers, marked, standing = layers_between(segmented.boundaries), set(), []
    for reason in reasons:
        shares: dict[int, float] = {}  # rows of one region share their support
        affected = []
        for index, row in enumerate(rows):
            if _names(reason, row, row.boundaries or layers.get(row.layer, ())):
                if reason.where is not None and id(row.support) not in shares:
                    shares[id(row.support)] = _share(reason.where, row.support)
                if reason.where is None or shares[id(row.support)] > reason.share:
                    affected.append(index)
        marked.update(affected)
        if affected or reason.where is None:
            standing.append(reason)
    judged = [attrs.evolve(row, status="review") if i in marked else row for i, row in enumerate(rows)]
    return judged, standing


def _names(reason: Reason, row: Measurement, boundaries: Sequence[str]) -> bool:
    """Whether a reason is about this row. A row that names no boundaries may rest on any."""
    rests = reason.boundaries and (not boundaries or not set(reason.boundaries).isdisjoint(boundaries))
    return (
        bool(rests or row.layer in reason.layers or not (reason.boundaries or reason.layers))
        and row.region in (reason.regions or (row.region,))
        and row.measure in (reason.measures or (row.measure,))
    )


def _share(where: np.ndarray, support: np.ndarray | None) -> float:
    if support is None:
        return float(where.mean())
    return float(support.sum(where=where) / total) if (total := support.sum()) else 0.0
