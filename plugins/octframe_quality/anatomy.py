"""Checks of stated facts that the anatomy can contradict: the eye and the axial spacing."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

import attrs
import numpy as np

from octframe import Measurement, Reason, Segmented, parameter, working_spacing

_SIDES = (("outer-{}",), ("{}-2000um", "{}-2500um", "{}-3000um"), ("inner-{}",), ("{}-1500um",))
_SIDED = ("nasal", "temporal", "papillomacular", "clock", "pole")
_LEAST_DIFFERENCE_UM = 8.0


@attrs.frozen(kw_only=True)
class Laterality:
    """The nerve fibre layer agrees with the stated eye: in the macula it is thicker on the nasal side."""

    name: ClassVar[str] = "laterality"
    default: ClassVar[bool] = True

    ratio: float = parameter(
        1.3, "The most that the side that should be thinner may have of the other.", min=1
    )

    def check(self, segmented: Segmented, rows: Sequence[Measurement]) -> Iterator[Reason]:
        scan = segmented.scan
        fibres = {
            row.region: row.value
            for row in rows
            if (row.layer, row.measure) == ("RNFL", "thickness") and np.isfinite(row.value)
        }
        least = _LEAST_DIFFERENCE_UM / (1 if scan.axial_um else working_spacing(scan)[0])
        unit, regions = "um" if scan.axial_um else "px", {row.region for row in rows}

        def reversed_in(thin: list[str], thick: list[str]) -> str | None:
            high, low = (np.mean([fibres[name] for name in names]) for names in (thin, thick))
            if high > self.ratio * low and high > low + least:
                return f"{high:.0f} against {low:.0f} {unit}, over {self.ratio:g} times"
            return None

        for names in _SIDES:
            temporal, nasal = (
                [
                    name.format(side)
                    for name in names
                    if {name.format("nasal"), name.format("temporal")} <= set(fibres)
                ]
                for side in ("temporal", "nasal")
            )
            if nasal:
                if figures := reversed_in(temporal, nasal):
                    yield Reason(
                        f"the eye is stated as {scan.eye}, but the RNFL is thicker on the temporal side "
                        f"({figures}); check the eye, and whether the picture is mirrored",
                        regions=sorted(name for name in regions if any(word in name for word in _SIDED)),
                    )
                break
        sides, poles = ["temporal", "nasal"], ["superior", "inferior"]
        if (
            scan.pattern == "circle"
            and {*sides, *poles} <= set(fibres)
            and (figures := reversed_in(sides, poles))
        ):
            yield Reason(
                f"the RNFL is thicker beside the disc than above and below it ({figures}); check where the "
                "circle starts",
                regions=sorted(regions - {"all"}),
            )


@attrs.frozen(kw_only=True)
class Scale:
    """The retina has a thickness that a human one can have, so the axial spacing is not far off."""

    name: ClassVar[str] = "scale"
    default: ClassVar[bool] = True

    retina_um: tuple[float, float] = parameter(
        (190.0, 380.0), "Three quarters of the retina must not lie under or over this range.", min=0
    )
    outer_um: float = parameter(
        85.0, "A thicker retina is only swollen if the bands from IS-OS to BM are thinner than this.", min=0
    )

    def check(self, segmented: Segmented, rows: Sequence[Measurement]) -> Iterator[Reason]:
        found, axial = segmented.boundaries, segmented.scan.axial_um
        if not axial or not found:
            return
        ilm, bands, bm = (
            found[name][:, ::4] * axial if name in found else np.nan for name in ("ILM", "IS-OS", "BM")
        )
        (thin, thick), (outer, _) = _quartiles(bm - ilm), _quartiles(bm - bands)
        low, high = self.retina_um
        if thick < low or (thin > high and not outer < self.outer_um):
            size, limit = (
                (f"under {thick:.0f}", f"under {low:g}")
                if thick < low
                else (f"over {thin:.0f}", f"over {high:g}")
            )
            yield Reason(
                f"most of the retina measures {size} um, which is implausible ({limit}); check the axial "
                f"spacing of {axial:.3g} um and the lines"
            )


def _quartiles(values: np.ndarray | float) -> np.ndarray:
    known = np.asarray(values)[np.isfinite(values)]
    return np.percentile(known, (25, 75)) if known.size else np.full(2, np.nan)
