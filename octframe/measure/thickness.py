"""A scan's thickness maps on the fundus, and their means over any region."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property, reduce
from typing import Any
from weakref import WeakKeyDictionary

import attrs
import numpy as np

from octframe.api.results import Measurement
from octframe.data.boundaries import Floats
from octframe.data.scan import Eye
from octframe.data.segmented import Segmented
from octframe.measure.grids import Grid, Region
from octframe.measure.layers import ThicknessMap, layer_maps
from octframe.measure.layout import Layout, layout_of
from octframe.measure.rows import if_covered


@attrs.frozen(eq=False)
class ThicknessMaps:
    """The maps of a scan's layers, and where they lie. `thickness_maps` makes them.

    Attributes:
        layout: None unless the scan spans a known area.
        fovea, disc: Their (x, y) in micrometres, if they were found in that area.
    """

    maps: Sequence[ThicknessMap]
    layout: Layout | None = None
    eye: Eye | None = None
    fovea: tuple[float, float] | None = None
    disc: tuple[float, float] | None = None
    _footprints: dict[Any, tuple[Floats, Floats, float]] = attrs.field(factory=dict, repr=False, kw_only=True)

    def __iter__(self) -> Iterator[ThicknessMap]:
        return iter(self.maps)

    def __len__(self) -> int:
        return len(self.maps)

    def get(self, layer: str) -> Floats | None:
        """A layer's `(bscan, ascan)` thickness along the A-scan."""
        return next((m.values for m in self if (m.layer, m.measure) == (layer, "thickness")), None)

    def only(self, layers: Collection[str] | None = None) -> "ThicknessMaps":
        """The thickness along the A-scan, of these layers in any letter case, or of all."""
        wanted = {layer.lower() for layer in layers or (m.layer for m in self)}
        return attrs.evolve(
            self, maps=[m for m in self if m.measure == "thickness" and m.layer.lower() in wanted]
        )

    @cached_property
    def stack(self) -> Floats:
        """`(map, bscan, ascan)`."""
        return np.stack([m.values for m in self])

    def in_grid(self, grid: Grid, *, volume: bool = True, settings: str = "") -> Iterator[Measurement]:
        """Each map's mean in each region of a grid. Nothing if the scan spans no area.

        Args:
            grid: The regions, and where they lie.
            volume: Whether to give each layer's volume too.
            settings: Words to add to each row's own.
        """
        for name, region in grid.regions.items() if self.layout and self.maps else ():
            weights, support, area = self._footprint(grid, region)
            for m, mean, covered in zip(self, *self._means(weights, support), strict=True):
                coverage, um2 = covered / area, area if volume else None
                yield from _rows(m, name, if_covered(mean, coverage), coverage, support, um2, settings)

    def weighted(self, weights: Mapping[str, np.ndarray], *, settings: str = "") -> Iterator[Measurement]:
        """Each map's mean in regions that are given as a weight for each A-scan.

        Args:
            weights: A `(bscan, ascan)` array for each region. Only `all` has a value at any coverage.
            settings: Words to add to each row's own.
        """
        for name, support in weights.items() if self.maps else ():
            for m, mean, covered in zip(self, *self._means(support, support), strict=True):
                coverage = covered / max(support.sum(dtype=float), 1e-9)
                value = mean if name == "all" else if_covered(mean, coverage)
                yield from _rows(m, name, value, coverage, support, None, settings)

    def overall(self) -> Iterator[Measurement]:
        """Each map's mean over the scan: by area and with a volume where its B-scans span one."""
        if self.maps and self.layout:
            areas = self.layout.areas()
            support = (areas * self.layout.shares()).astype(np.float32)
            for m, mean, covered in zip(self, *self._means(areas, support), strict=True):
                yield from _rows(m, "all", mean, covered / areas.sum(), support, areas.sum(), "")
        elif self.maps:
            yield from self.weighted({"all": np.ones(self.maps[0].values.shape, np.float32)})

    def _footprint(self, grid: Grid, region: Region) -> tuple[Floats, Floats, float]:
        """What `Layout.weights` gives for a region, and its area. Each part is worked out once."""
        assert self.layout
        key = (self.layout, region, tuple(grid.centre), grid.eye, grid.turn_deg)
        if key not in self._footprints:
            if isinstance(region, tuple):
                weights, supports, sizes = zip(*(self._footprint(grid, part) for part in region), strict=True)
                self._footprints[key] = reduce(np.add, weights), reduce(np.add, supports), sum(sizes)
            else:
                offsets, areas = region.cells()
                self._footprints[key] = *self.layout.weights(grid.places(offsets), areas), float(areas.sum())
        return self._footprints[key]

    def _means(self, weights: np.ndarray, support: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each map's weighted mean over its known values, and the sum of `support` under those."""
        used = np.flatnonzero((weights != 0) | (support != 0))
        values = self.stack.reshape(len(self), -1).take(used, axis=1)
        known = np.isfinite(values)
        values[~known] = 0
        total, covered = (known @ np.stack([weights.take(used), support.take(used)], axis=1, dtype=float)).T
        sums = values @ weights.take(used).astype(float)
        sums[(sums < 0) & (values.min(axis=1, initial=0) >= 0)] = (
            0  # a cubic overshoots at the edge of a hole
        )
        return np.divide(
            sums, total, out=np.full(len(self), np.nan), where=(total > 0) & (covered > 0)
        ), covered


def _rows(
    m: ThicknessMap,
    region: str,
    mean: float,
    coverage: float,
    support: np.ndarray,
    um2: float | None,
    more: str,
) -> Iterator[Measurement]:
    """The row of a mean, and of the volume that it gives over the region's whole area."""
    rows = [(m.measure, mean, m.unit, m.settings)]
    if um2 and (m.measure, m.unit) == ("thickness", "um"):
        rows += [
            ("volume", if_covered(mean * um2 / 1e9, coverage), "mm3", f"mean thickness x {um2 / 1e6:.4g} mm2")
        ]
    for measure, value, unit, own in rows:
        settings = f"{own}; {more}" if more else own
        yield Measurement(
            m.layer,
            region,
            measure,
            value,
            unit,
            coverage,
            settings,
            boundaries=m.boundaries,
            support=support,
        )


_MADE: WeakKeyDictionary[Segmented, ThicknessMaps] = WeakKeyDictionary()


def thickness_maps(segmented: Segmented) -> ThicknessMaps:
    """The thickness of every layer. It is worked out once, however many measurements ask for it.

    Args:
        segmented: What a measurement or a quality check is given.

    Example:
        >>> from octframe import Sector
        >>> from octframe.synthetic import generate_eye
        >>> eye = generate_eye(bscans=25, depth=256, ascans=64)
        >>> maps = thickness_maps(Segmented(eye.scan, eye.truth)).only(["RNFL"])
        >>> grid = Grid({"ring": Sector(1000, 2000)}, centre=(0, 0), eye=maps.eye)
        >>> [(row.region, row.measure, row.unit) for row in maps.in_grid(grid)]
        [('ring', 'thickness', 'um'), ('ring', 'volume', 'mm3')]
    """
    if segmented not in _MADE:
        scan, fovea, disc = segmented.scan, segmented.fovea, segmented.disc
        places = fovea.place if fovea else None, disc.place if disc else None
        _MADE[segmented] = ThicknessMaps(list(layer_maps(segmented)), layout_of(scan), scan.eye, *places)
    return _MADE[segmented]
