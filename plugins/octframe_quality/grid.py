"""Checks of the grid: that it is centred on the fovea, and that the scan covers its regions."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

import attrs
import numpy as np

from octframe import Measurement, Reason, Segmented, layout_of, parameter
from octframe_quality.stretches import listed

_ETDRS = ("central", "inner-", "outer-", "etdrs")
_SMALL = (
    "pole-"  # the squares of the posterior pole: most scans end within some, and a part is like the whole
)


@attrs.frozen(kw_only=True)
class Centring:
    """The foveal pit is found whole, and a radial scan turns around it (OSCAR-IB: C)."""

    name: ClassVar[str] = "centring"
    default: ClassVar[bool] = True

    radial_um: float = parameter(400.0, "How far the fovea may lie from the centre of a radial scan.", min=0)

    def check(self, segmented: Segmented, rows: Sequence[Measurement]) -> Iterator[Reason]:
        fovea, layout = segmented.fovea, layout_of(segmented.scan)
        if not fovea:
            return
        texts = []
        if fovea.origin == "centre":
            texts.append("no foveal pit was found, so the grid is centred on the scan; give the fovea")
        elif fovea.partial:
            texts.append("part of the foveal pit is missing, so its centre is uncertain")
        elif fovea.place and layout and layout.direction is None:
            away, limit = np.hypot(*(fovea.place - layout.origin)), f"over {self.radial_um:g}"
            if away > self.radial_um:
                texts.append(f"the fovea is {away:.0f} um from the centre of the radial lines ({limit})")
        if regions := sorted({row.region for row in rows} - {"all"}):
            for text in texts:
                yield Reason(text, regions=regions, bscan=round(fovea.bscan), ascan=round(fovea.ascan))


@attrs.frozen(kw_only=True)
class Coverage:
    """Each value comes from most of its region, and no sector of the ETDRS grid is empty (OSCAR-IB: C)."""

    name: ClassVar[str] = "coverage"
    default: ClassVar[bool] = True

    least: float = parameter(0.8, "The least share of a region that is scanned and segmented.", min=0, max=1)

    def check(self, segmented: Segmented, rows: Sequence[Measurement]) -> Iterator[Reason]:
        judged = [
            row
            for row in rows
            if row.region != "all"
            and not row.region.startswith(_SMALL)
            and not row.measure.startswith("pit-")  # their coverage is the share of the rim that the eye has
            and (
                np.isfinite(row.value) or row.region.startswith(_ETDRS) or segmented.scan.pattern == "circle"
            )
        ]
        low = [row for row in judged if row.coverage < self.least]
        sound = {row.region for row in judged if row.coverage >= self.least}
        unscanned = [row for row in low if row.region not in sound]
        unfound = [row for row in low if row.region in sound]
        for some, layers in ((unscanned, False), (unfound, True)):
            if not some:
                continue
            worst = min(some, key=lambda row: row.coverage)
            others = list(dict.fromkeys(row.region for row in some if row.region != worst.region))
            what = f"{worst.layer} was found in" if layers else "the layers were scanned and found in"
            text = f"{what} only {worst.coverage:.0%} of the region {worst.region}"
            text += f" (at least {self.least:.0%} is needed)"
            text += f", and too little of {listed(others)}" if others else ""
            affected: dict[tuple[str, str], list[str]] = {}
            for row in some:
                affected.setdefault((row.layer, row.measure), []).append(row.region)
            for (layer, measure), regions in affected.items():
                yield Reason(text, layers=layer, measures=measure, regions=regions)
