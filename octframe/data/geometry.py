"""The shifts, crops, scales and mirrors that preprocessors declare, applied and undone by the core."""

import attrs
import numpy as np
from numpy.typing import ArrayLike

from octframe.base.threads import thread_count, thread_map
from octframe.data.boundaries import Boundaries, Floats, read_only
from octframe.data.regions import Regions
from octframe.data.resampling import Axis, along, moved
from octframe.data.scan import Scan

MAX_BSCAN_PIXELS = 2**26


def _shift(values: ArrayLike | None) -> Floats | None:
    return None if values is None else read_only(np.ascontiguousarray(values, np.float32))


@attrs.frozen(eq=False)
class Geometry:
    """A change of coordinates, made in the order of the fields.

    Attributes:
        shift: `(bscan, ascan)`: how many pixels each A-scan moves down. Fractions are interpolated.
        rows: The first row to keep after the shift, and the row after the last. Rows outside the
            picture are black.
        columns: The same for A-scans, which must lie inside the picture.
        scale: (axial, lateral) factors; 0.5 halves the number of pixels. Shrinking averages.
        mirror: Swap left and right.
    """

    shift: Floats | None = attrs.field(default=None, converter=_shift)
    rows: tuple[int, int] | None = None
    columns: tuple[int, int] | None = None
    scale: tuple[float, float] = (1.0, 1.0)
    mirror: bool = False


@attrs.frozen(eq=False)
class Transform:
    """A `Geometry` checked against the `(bscan, depth, ascan)` shape of a scan."""

    geometry: Geometry
    shape: tuple[int, int, int]
    _rows: Axis = attrs.field(init=False)
    _columns: Axis = attrs.field(init=False)

    @_rows.default
    def _row_axis(self) -> Axis:
        return _axis("rows", self.geometry.rows or (0, self.shape[1]), self.geometry.scale[0])

    @_columns.default
    def _column_axis(self) -> Axis:
        return _axis("columns", self.geometry.columns or (0, self.shape[2]), self.geometry.scale[1])

    def __attrs_post_init__(self) -> None:
        shift = self.geometry.shift
        if shift is not None and (shift.shape != self.shape[::2] or not (np.abs(shift) < 1e6).all()):
            raise ValueError(f"the shift must be finite and (bscan, ascan) = {self.shape[::2]}")
        if self._columns.start < 0 or self._columns.stop > self.shape[2]:
            raise ValueError(f"columns {self.geometry.columns} lie outside the {self.shape[2]} A-scans")
        if (
            max(self._rows.size, self._rows.stop - self._rows.start) * max(self._columns.size, self.shape[2])
            > MAX_BSCAN_PIXELS
        ):
            raise ValueError(f"a B-scan would grow past the limit of {MAX_BSCAN_PIXELS} pixels")

    def apply(self, scan: Scan) -> Scan:
        """The scan in the new coordinates, with its spacing and landmarks."""
        image = self.resample(scan.image)
        rows, columns = self._rows, self._columns
        positions = scan.positions
        if positions is not None:
            ends = self._old_columns()[[0, -1]] / max(self.shape[2] - 1, 1)
            positions = positions[:, :1] + ends[:, None] * (positions[:, 1:] - positions[:, :1])
        return attrs.evolve(
            scan,
            image=read_only(image),
            axial_um=scan.axial_um and scan.axial_um * rows.step,
            lateral_um=scan.lateral_um and scan.lateral_um * columns.step,
            positions=positions,
            device_layers=Boundaries(),
            frame=None,
            landmarks=self.forward(scan.landmarks),
        )

    def resample(self, values: np.ndarray) -> Floats:
        """Any `(bscan, depth, ascan)` values of the old scan in the new coordinates."""
        rows, columns, shift = self._rows, self._columns, self.geometry.shift
        out = np.empty((len(values), rows.size, columns.size), np.float32)
        down, across = rows.blocks(), columns.blocks()

        def resample(bscans: np.ndarray) -> None:
            for b in bscans:
                old = values[b].astype(np.float32, copy=False)
                band = moved(old, None if shift is None else shift[b], rows.start, rows.stop)
                narrow = columns.scale(band[:, columns.start : columns.stop].T, across).T
                out[b, :, :: -1 if self.geometry.mirror else 1] = rows.scale(narrow, down)

        thread_map(resample, np.array_split(np.arange(len(out)), min(thread_count(), len(out))))
        return out

    def regions_forward(self, regions: Regions) -> Regions:
        """Regions of the old scan in the new coordinates."""
        at = self._old_columns()
        return Regions(
            {name: self.resample(regions[name]) >= 0.5 for name in regions},
            {name: along(known, at) > 0.999 for name, known in regions.known.items()},
        )

    def map_back(self, values: Floats, bscan: int) -> Floats:
        """One B-scan's `(depth, ascan)` map of the new scan in the old coordinates; 0 where cropped away."""
        out = np.zeros(self.shape[1:], np.float32)
        rows = np.flatnonzero(values.any(axis=1))
        if rows.size:
            first, last = rows[0], rows[-1] + 1
            wide = np.nan_to_num(along(values[first:last], self._new_columns()))
            used = np.flatnonzero(wide.any(axis=0))
            shift = np.broadcast_to(self._shift, self.shape[::2])[bscan, used]
            reach = self._rows.to_old(np.array([first - 1, last]))
            top = int(np.clip(reach[0] - shift.max(initial=-np.inf), 0, len(out)))
            bottom = int(np.clip(reach[1] - shift.min(initial=np.inf) + 2, top, len(out)))
            new = self._rows.to_new(np.arange(top, bottom)[:, None] + shift)
            inside = (new >= -0.5) & (new <= self._rows.size - 0.5)
            at = np.clip(np.clip(new, 0, self._rows.size - 1) - first + 1, 0, last - first + 1)
            padded, above = np.pad(wide[:, used], ((1, 2), (0, 0))), at.astype(np.intp)
            upper, lower = (np.take_along_axis(padded, above + row, axis=0) for row in (0, 1))
            out[top:bottom, used] = inside * (upper + (at - above) * (lower - upper))
        return out

    def forward(self, boundaries: Boundaries) -> Boundaries:
        """Boundaries of the old scan in the new coordinates."""
        at = self._old_columns()
        return Boundaries(
            {name: self._rows.to_new(along(boundaries[name] + self._shift, at)) for name in boundaries},
            {name: along(value, at) for name, value in boundaries.confidence.items()},
        )

    def back(self, boundaries: Boundaries) -> Boundaries:
        """Boundaries of the new scan in the old coordinates. A-scans that were cropped away are NaN."""
        at = self._new_columns()
        return Boundaries(
            {name: along(self._rows.to_old(boundaries[name]), at) - self._shift for name in boundaries},
            {name: np.fmax(along(value, at), 0) for name, value in boundaries.confidence.items()},
        )

    def points_back(self, bscan: np.ndarray, row: np.ndarray, column: np.ndarray) -> tuple[np.ndarray, ...]:
        """The old (row, column) of points of the new scan."""
        x = self._columns.to_old(self._columns.size - 1 - column if self.geometry.mirror else column)
        nearest = np.clip(np.rint(x).astype(int), 0, self.shape[2] - 1)
        return self._rows.to_old(row) - np.broadcast_to(self._shift, self.shape[::2])[bscan, nearest], x

    @property
    def _shift(self) -> Floats | float:
        return 0.0 if self.geometry.shift is None else self.geometry.shift

    def _new_columns(self) -> np.ndarray:
        columns, old = self._columns, np.arange(self.shape[2])
        at = columns.size - 1 - columns.to_new(old) if self.geometry.mirror else columns.to_new(old)
        return np.where((old < columns.start) | (old >= columns.stop), np.nan, at)

    def _old_columns(self) -> np.ndarray:
        at = self._columns.to_old(np.arange(self._columns.size))
        return at[::-1] if self.geometry.mirror else at


def _axis(what: str, span: tuple[int, int], scale: float) -> Axis:
    start, stop = span
    if start != int(start) or stop != int(stop) or not -1e6 < start < stop < 1e6 or not 0 < scale < 1e3:
        raise ValueError(
            f"{what} must be a rising pair of integers with a positive scale, not {span}, {scale}"
        )
    return Axis(int(start), int(stop), max(1, round((stop - start) * scale)))
