"""Streaming a preprocessed scan through a model, a few B-scans at a time."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

import attrs
import numpy as np

from octframe.api.stages import Maps, Refined
from octframe.base.threads import thread_count, thread_map
from octframe.data.boundaries import Boundaries, Floats, concatenate
from octframe.data.scan import Scan
from octframe.pipeline.model import Model
from octframe.pipeline.step import Step
from octframe.tasks.maps import classify, reach

_CHUNK_PIXELS = 100_000

Memberships = list[dict[str, Floats]]
"""For each B-scan, the `(depth, ascan)` probability of each region that it has."""


def trace(model: Model, scan: Scan) -> tuple[Boundaries, Memberships]:
    """The boundaries and regions of a preprocessed scan. Each thread streams its own run of B-scans."""
    bscans, depth, ascans = scan.shape
    refiners = model.steps["refine"]
    around = sum(reach(scan, [step]) for step in refiners)
    size = max(_CHUNK_PIXELS // (depth * ascans), 4 * around, 1)
    if scan.pattern != "raster" and any(step.neighbours for step in (*model.steps["features"], *refiners)):
        size = 1  # a stage that looks across B-scans must not be shown unrelated ones
    chunks = [*pairwise([*range(0, bscans, size), bscans])]

    def stream(run: np.ndarray) -> list[tuple[Boundaries, Memberships]]:
        maps_of = lru_cache(3 if around else 0)(lambda chunk: classify(model, scan, *chunks[chunk]))
        answers = []
        for chunk in run.tolist():
            start, stop = chunks[chunk]
            first, last = max(start - around, 0), min(stop + around, bscans)
            parts = [(maps_of(chunk - 1), slice(first - start, None))] if first < start else []
            parts += [(maps_of(chunk), slice(None))]
            parts += [(maps_of(chunk + 1), slice(last - stop))] if last > stop else []
            found = _refine(refiners, _joined(parts), scan.take(slice(first, last)))
            own = range(start - first, stop - first)
            answers.append((found.boundaries.take(list(own)), [_present(found.regions, b) for b in own]))
        return answers

    runs = np.array_split(np.arange(len(chunks)), min(thread_count(), len(chunks)))
    answers = [answer for run in thread_map(stream, runs) for answer in run]
    found = concatenate(boundaries for boundaries, _ in answers)
    ordered = Boundaries({name: found[name] for name in model.boundaries}, found.confidence)
    return ordered, [regions for _, chunk in answers for regions in chunk]


def _joined(parts: Sequence[tuple[Maps, slice]]) -> Maps:
    """Some B-scans of each of several maps, end to end."""
    first = parts[0][0]
    if len(parts) == 1:
        return first
    return attrs.evolve(
        first,
        values=np.concatenate([maps.values[:, some] for maps, some in parts], axis=1),
        regions={n: np.concatenate([maps.regions[n][some] for maps, some in parts]) for n in first.regions},
    )


def _refine(refiners: Sequence[Step], maps: Maps, scan: Scan) -> Refined:
    found = Refined(Boundaries(), maps.regions)
    for step in refiners:
        found = step.refine(attrs.evolve(maps, regions=found.regions), found.boundaries, scan)
    return found


def _present(regions: Mapping[str, Floats], bscan: int) -> dict[str, Floats]:
    """Half precision, and none for an empty region, keep a whole volume's regions small."""
    return {name: each[bscan].astype(np.float16) for name, each in regions.items() if each[bscan].max() > 0.5}
