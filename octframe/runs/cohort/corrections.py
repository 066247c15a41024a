"""Reading a correction file as the points and pixels that its author changed.

A file is usually an edited copy of a result. So it is compared with the result that it was copied from, its
baseline, and only the differences count. What a file changes is worked out once, and kept under its checksum,
so that a later model does not change its meaning.
"""

from collections.abc import Iterator
from pathlib import Path

import attrs
import numpy as np

from octframe.base.errors import InputError
from octframe.data.boundaries import BOUNDARIES, Boundaries
from octframe.data.correction import Correction, Points
from octframe.data.regions import Regions
from octframe.runs.cohort import arrays, masks
from octframe.runs.cohort.editable import is_mask
from octframe.runs.cohort.given import Given, read_given
from octframe.runs.provenance import digest

HISTORY = ".corrections"

Shape = tuple[int, int, int]

_MOVED_PX = 1.5
_SAME_PX, _SAME_IN_MASK_PX = 0.006, 0.501  # how far saving can move a point that was left alone


@attrs.frozen(eq=False)
class Baseline:
    """A result that someone may have copied. `drawn` is what correction files had changed in it."""

    boundaries: Boundaries
    regions: Regions
    drawn: Correction

    def file(self) -> dict[str, bytes]:
        """Its name in a scan's folder, and its content."""
        content = arrays.pack_segmentation(Boundaries(self.boundaries.depths), self.regions)
        packed = arrays.to_npz(content | arrays.pack_correction(self.drawn))
        return {f"{HISTORY}/baseline-{digest(packed)[:16]}.npz": packed}


def stored_baselines(folder: Path, shape: Shape) -> Iterator[Baseline]:
    for path in sorted((folder / HISTORY).glob("baseline-*.npz")):
        content = arrays.read_npz(path)
        if (drawn := arrays.unpack_correction(content)).shape == shape:
            yield Baseline(*arrays.unpack_segmentation(content), drawn)


def _outer(lines: Boundaries) -> Boundaries:
    return lines.only(("ILM", "BM"))


@attrs.frozen(eq=False)
class Meaning:
    """What a correction file changes.

    Attributes:
        seen: ILM and BM of the result that it was made on. They tell whether the picture has moved since.
        whole: In format 1, a file also fixed the rest of its boundaries.
    """

    drawn: Correction
    seen: Boundaries = attrs.field(converter=_outer)
    whole: Boundaries = attrs.Factory(Boundaries)

    def moved(self, lines: Boundaries) -> np.ndarray:
        """The corrected B-scans in which no line of a later result lies where it lay.

        A later model changes some lines in some places. A reader that turns, aligns or orders the pictures
        in another way moves all of them.
        """
        apart = [np.abs(self.seen[name] - lines[name]) for name in self.seen if name in lines]
        corrected = np.full(self.drawn.shape[0], bool(self.whole))
        for points in (*self.drawn.boundaries.values(), *self.drawn.regions.values()):
            cells = self.drawn.shape[2] * (self.drawn.shape[1] if points.values.dtype == bool else 1)
            corrected[points.index // cells] = True
        near = [(each <= _MOVED_PX).sum(axis=1) >= np.isfinite(each).sum(axis=1) / 2 for each in apart]
        return np.flatnonzero(corrected & ~np.any(near, axis=0)) if near else np.empty(0, int)

    def file(self, checksum: str) -> dict[str, bytes]:
        """Its name in a scan's folder, and its content."""
        content = arrays.pack_segmentation(self.whole, Regions()) | arrays.pack_correction(self.drawn)
        content |= {f"seen:{name}": depths for name, depths in self.seen.depths.items()}
        return {f"{HISTORY}/{checksum[:16]}.npz": arrays.to_npz(content)}


def stored_meaning(folder: Path, checksum: str, shape: Shape) -> Meaning | None:
    content = arrays.read_npz(folder / HISTORY / f"{checksum[:16]}.npz")
    if content and (drawn := arrays.unpack_correction(content)).shape == shape:
        return Meaning(
            drawn, Boundaries(arrays.group_of(content, "seen")), arrays.unpack_segmentation(content)[0]
        )
    return None


def read_correction(path: Path, scan: Path, current: Baseline) -> tuple[Meaning, Baseline]:
    """What a file changes, and its baseline: of the exported results and the `current` one, the nearest."""
    shape = current.drawn.shape
    given = read_given(path, scan, shape, current.boundaries.names)
    if not given.regions and not set(given.boundaries) & {*current.boundaries, *BOUNDARIES}:
        raise InputError(
            f"{path}: it has {', '.join(given.boundaries) or 'no boundary'}, which corrects nothing; "
            f"use the names {', '.join(current.boundaries)}"
        )
    candidates = (each for group in (stored_baselines(path.parent, shape), [current]) for each in group)
    pairs = ((_changes(given, baseline, is_mask(path)), baseline) for baseline in candidates)
    drawn, baseline = min(pairs, key=lambda pair: _size(pair[0]))
    return Meaning(drawn, baseline.boundaries), baseline


def _size(correction: Correction) -> int:
    return sum(each.index.size for each in (*correction.boundaries.values(), *correction.regions.values()))


def _changes(given: Given, baseline: Baseline, mask: bool) -> Correction:
    shape, lines, pixels = baseline.drawn.shape, {}, {}
    for name, depth in given.boundaries.depths.items():
        before = baseline.boundaries.depths.get(name, np.full_like(depth, np.nan))
        same = np.isclose(depth, before, 0, _SAME_IN_MASK_PX if mask else _SAME_PX, equal_nan=True)
        if mask and name in baseline.boundaries:
            same |= np.isnan(depth) & ~masks.shows(baseline.boundaries, name, shape[1])
        named = given.named & (~same | baseline.drawn.drawn(name))
        lines[name] = Points.where(named, np.where(same, before, depth))
    shown = masks.without_overlaps(baseline.regions) if mask else baseline.regions
    for name, inside in given.regions.masks.items():
        named = inside ^ shown[name] if name in shown else inside.copy()
        named[:, 0, 0] |= name not in shown  # it was looked for, also in a B-scan where there is none
        named |= baseline.drawn.drawn(name) if name in baseline.drawn.regions else False
        pixels[name] = Points.where(named & (given.named & given.regions.known_at(name))[:, None], inside)
    return Correction(shape, lines, pixels)
