"""Checks of the boundaries themselves: gaps, confidence and order."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import ClassVar

import attrs
import numpy as np

from octframe import Measurement, Reason, Segmented

_MOST_NAMED = 5
_FOVEA_UM = 250  # to either side
_FOVEA_SHARE = 0.04  # of the A-scans, where their spacing is unknown
_CROSSING_PX = 3.0  # graders' own lines cross by less
_USUAL_RETINA_UM = (100, 900)


@attrs.frozen
class Confidence:
    """Each boundary is found in enough of each B-scan, and its model is sure of it."""

    name: ClassVar[str] = "confidence"
    default: ClassVar[bool] = True

    def check(self, segmented: Segmented, rows: Sequence[Measurement]) -> Iterator[Reason]:
        found, fovea, scan = segmented.boundaries, segmented.fovea, segmented.scan
        modelled = [name for name in found if segmented.source(name).kind == "model"]
        if modelled and not set(modelled) & set(found.known_names):
            yield Reason(f"no {' or '.join(modelled) if len(modelled) <= 2 else 'layered retina'} was found")
            return
        gaps, unsure = [], []
        widest = max((np.isfinite(found[name]).sum(axis=1).max() for name in found), default=0)
        for name in found:
            source = segmented.source(name)
            counts = np.isfinite(found[name]).sum(axis=1)
            shares = counts / (np.ptp(source.ascans) if source.ascans else max(widest, 1))
            gaps += [(shares[b], name, b) for b in np.flatnonzero(shares < source.answered).tolist()]
            if name in found.confidence:
                means = found.confidence[name].sum(axis=1, where=np.isfinite(found[name])) / counts.clip(1)
                low = np.flatnonzero((counts > 0) & (means < source.confidence))
                unsure += [(means[b], name, b) for b in low.tolist()]
        for lines, text in (
            (gaps, "{1} was found in only {0:.0%} of the A-scans"),
            (unsure, "low confidence ({0:.2f}) for {1}"),
        ):
            if lines:
                worst = min(lines, key=lambda line: line[0])
                where = f" in B-scan {worst[2]}" if len(scan.image) > 1 else ""
                others = _others({line[2] for line in lines} - {worst[2]})
                names = sorted({line[1] for line in lines})
                yield Reason(text.format(*worst) + where + others, boundaries=names, bscan=worst[2])
        for name in ("ILM", "BM", "CSI"):
            if fovea and name in found.confidence:
                reach = _FOVEA_UM / scan.lateral_um if scan.lateral_um else _FOVEA_SHARE * scan.shape[2]
                at = (
                    round(fovea.bscan),
                    slice(max(round(fovea.ascan - reach), 0), round(fovea.ascan + reach) + 1),
                )
                values = found.confidence[name][at][np.isfinite(found[name][at])]
                if values.size and values.mean() < segmented.source(name).confidence:
                    text = f"low confidence ({values.mean():.2f}) for {name} at the fovea"
                    yield Reason(text, boundaries=name, bscan=at[0])


def _others(bscans: set[int]) -> str:
    numbers = sorted(bscans)
    more = f" and {len(numbers) - _MOST_NAMED} more" if len(numbers) > _MOST_NAMED else ""
    return f" (see also B-scan {', '.join(map(str, numbers[:_MOST_NAMED]))}{more})" if numbers else ""


@attrs.frozen
class Plausible:
    """The boundaries keep their order, the retina has a possible thickness, and a volume has a fovea."""

    name: ClassVar[str] = "plausible"
    default: ClassVar[bool] = True

    def check(self, segmented: Segmented, rows: Sequence[Measurement]) -> Iterator[Reason]:
        found, fovea = segmented.boundaries, segmented.fovea
        yield from map(Reason, segmented.scan.warnings)
        for upper, lower in pairwise(found):
            if (found[upper] - found[lower] > _CROSSING_PX).any():
                yield Reason(f"{upper} crosses {lower}", boundaries=(upper, lower))
        if not fovea and any(row.measure == "volume" for row in rows):
            yield Reason("no foveal pit was found, so there is no ETDRS grid")
        if fovea and fovea.partial:
            yield Reason("part of the foveal pit is missing, so its centre is uncertain")
        for row in rows:
            whole = (row.layer, row.region, row.measure, row.unit) == ("retina", "all", "thickness", "um")
            if whole and (row.value < _USUAL_RETINA_UM[0] or row.value > _USUAL_RETINA_UM[1]):
                yield Reason(
                    f"a retina of {row.value:.0f} um is implausible: check the lines and the axial spacing"
                )
