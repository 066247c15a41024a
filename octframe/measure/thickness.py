"""Thickness maps, and their means: over the scan, in the ETDRS sectors, and at steps from the fovea."""

from collections.abc import Iterator

import attrs
import numpy as np

from octframe.api.results import Measurement
from octframe.base.jit import compiled
from octframe.data.boundaries import Boundaries, Floats, layers_between
from octframe.data.scan import Scan
from octframe.data.segmented import Fovea
from octframe.measure.layout import Layout, ends_of
from octframe.measure.regions import AXES, RADII_UM, WHOLE_GRID, direction_name, sector_cells, sector_names
from octframe.measure.rows import if_covered, weighted_mean
from octframe.measure.smoothing import box_mean

_STEPS_UM = np.arange(500, RADII_UM[-1] + 1, 500)
_SLOPE_UM = 250.0


@attrs.frozen(eq=False)
class ThicknessMap:
    """One way to measure one layer, `(bscan, ascan)`."""

    layer: str
    values: Floats
    unit: str
    measure: str = "thickness"
    settings: str = "along the A-scan"

    def row(self, region: str, value: float, coverage: float) -> Measurement:
        return Measurement(self.layer, region, self.measure, value, self.unit, coverage, self.settings)

    def with_volume(self, region: str, mean: float, coverage: float, um2: float) -> Iterator[Measurement]:
        """The row of a mean, and of the volume that it gives over the region's whole area."""
        yield self.row(region, mean, coverage)
        if (self.measure, self.unit) == ("thickness", "um"):
            volume, settings = if_covered(mean * um2 / 1e9, coverage), f"mean thickness x {um2 / 1e6:.4g} mm2"
            yield Measurement(self.layer, region, "volume", volume, "mm3", coverage, settings)


def thickness_maps(scan: Scan, boundaries: Boundaries) -> list[ThicknessMap]:
    """Every layer along the A-scan; with both spacings, retina and choroid also perpendicular to BM."""
    layers, axial = layers_between(boundaries), np.float32(scan.axial_um or 1)
    maps = [
        ThicknessMap(layer, (boundaries[lower] - boundaries[upper]) * axial, "um" if scan.axial_um else "px")
        for layer, (upper, lower) in layers.items()
    ]
    others = {layer: name for layer, name in (("retina", "ILM"), ("choroid", "CSI")) if layer in layers}
    if others and scan.axial_um and scan.lateral_um and scan.shape[2] > 1:
        bm = boundaries["BM"] * axial
        slope = box_mean(np.gradient(bm, scan.lateral_um, axis=1), 0, _SLOPE_UM / scan.lateral_um)
        for layer, name in others.items():
            out = np.empty(bm.shape, np.float32)
            _along_normals(bm, slope, boundaries[name] * axial, float(scan.lateral_um), out)
            settings = "perpendicular to BM within the B-scan"
            out *= -1 if name == "ILM" else 1
            maps.append(ThicknessMap(layer, out, "um", "perpendicular-thickness", settings))
    return maps


def overall(maps: list[ThicknessMap], layout: Layout | None) -> Iterator[Measurement]:
    """The mean over the scan; by area and with a volume where B-scans span one."""
    if layout is None:
        yield from (m.row("all", *weighted_mean(m.values, np.ones(m.values.shape))) for m in maps)
        return
    areas = layout.areas()
    covered, total = areas * layout.shares(), areas.sum()
    for m in maps:
        coverage = covered.sum(where=np.isfinite(m.values)) / total
        yield from m.with_volume("all", weighted_mean(m.values, areas)[0], coverage, total)


def in_sectors(maps: list[ThicknessMap], scan: Scan, layout: Layout, fovea: Fovea) -> Iterator[Measurement]:
    """The means and volumes of the nine sectors, and of the whole grid."""
    offsets, areas = (np.concatenate(parts) for parts in zip(*sector_cells(), strict=True))
    values, covered = layout.sample(np.stack([m.values for m in maps]), offsets + fovea.place)
    starts = np.cumsum([0, *(len(cells) for cells, _ in sector_cells())])[:-1]

    def sums(weights: np.ndarray) -> np.ndarray:
        sectors = np.add.reduceat(weights * areas, starts)
        return np.append(sectors, sectors.sum())

    names, sizes = [*sector_names(scan.eye), WHOLE_GRID], sums(np.ones(len(areas)))
    for m, sampled in zip(maps, values, strict=True):
        known = np.isfinite(sampled)
        means = sums(np.where(known, sampled, 0)) / np.maximum(sums(known), 1e-9)
        for name, mean, coverage, size in zip(
            names, means, sums(known & covered) / sizes, sizes, strict=True
        ):
            yield from m.with_volume(name, if_covered(mean, coverage), coverage, size)


def at_steps(
    maps: list[ThicknessMap], scan: Scan, layout: Layout | None, fovea: Fovea
) -> Iterator[Measurement]:
    """Values at the fovea and every 0.5 mm from it: on its line, or for the choroid on both axes."""
    stack, bscan = np.stack([m.values for m in maps]), round(fovea.bscan)
    if layout:
        sides = [direction_name(*way, scan.eye) for way in AXES]
        offsets = np.array([(0, 0), *(np.multiply(way, um) for way in AXES for um in _STEPS_UM)])
        values = layout.sample(stack, offsets + fovea.place)[0]
    else:
        sides, at = [], np.array([fovea.ascan])
        if scan.lateral_um:
            sides = _sides_of_line(scan, bscan)
            at = np.append(at, fovea.ascan + np.outer((-1, 1), _STEPS_UM) / scan.lateral_um)
        values = np.array([np.interp(at, np.arange(scan.shape[2]), m[bscan], np.nan, np.nan) for m in stack])
    names = ["subfoveal", *(f"{side}-{um:.0f}um" for side in sides for um in _STEPS_UM)]
    for m, points in zip(maps, values, strict=True):
        count = 1 if layout and m.layer != "choroid" else len(names)
        for name, value in zip(names[:count], points, strict=False):
            yield m.row(name, value, np.isfinite(value))


def _sides_of_line(scan: Scan, bscan: int) -> list[str]:
    """The directions of a B-scan's two ends. Without positions, a spoke has only the picture's sides."""
    ends = ends_of(scan.take([bscan]))
    if ends is None or (scan.pattern == "radial" and scan.positions is None):
        return ["left", "right"]
    x, y = ends[0, 1] - ends[0, 0]
    return [direction_name(-x, -y, scan.eye), direction_name(x, y, scan.eye)]


@compiled
def _along_normals(bm: Floats, slope: Floats, other: Floats, lateral: float, out: Floats) -> None:
    """The distance from BM along its normal to the other boundary; negative above BM."""
    last = bm.shape[1] - 1
    for b in range(len(bm)):
        for x in range(last + 1):
            cosine = 1 / np.sqrt(1 + slope[b, x] ** 2)
            distance = (other[b, x] - bm[b, x]) * cosine
            for _ in range(3):
                at = x - distance * slope[b, x] * cosine / lateral
                if not -0.5 <= at <= last + 0.5:
                    distance = np.nan
                    break
                left = min(max(int(at), 0), last - 1)
                depth = other[b, left] + (at - left) * (other[b, left + 1] - other[b, left])
                distance += (depth - bm[b, x] - distance * cosine) * cosine
            out[b, x] = distance
