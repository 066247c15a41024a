"""Where B-scans lie on the fundus, and values between them.

Places are (x, y) in micrometres, seen as a fundus picture: x to the right, y down.
"""

import attrs
import numpy as np

from octframe.base.jit import compiled
from octframe.data.boundaries import Floats
from octframe.data.scan import Scan

# The widest intervals between B-scans that are interpolated throughout: in a raster, and in a star.
_WIDEST_UM = 500.0
_WIDEST_ANGLE = np.radians(31)
_GAP = 1.75  # an interval this many times the usual one lacks a B-scan


def ends_of(scan: Scan) -> np.ndarray | None:
    """`(bscan, 2, 2)` positions: the scan's own, or horizontal B-scans from the inferior side up."""
    bscans, _, ascans = scan.shape
    if scan.pattern == "circle" or ascans < 2:
        return None
    if (ends := scan.positions) is not None:
        return ends if (np.hypot(*(ends[:, 1] - ends[:, 0]).T) > 0).all() else None
    if not scan.lateral_um or not (bscans == 1 or (scan.pattern == "raster" and scan.bscan_um)):
        return None
    ends = np.zeros((bscans, 2, 2))
    ends[:, 1, 0] = (ascans - 1) * scan.lateral_um
    ends[:, :, 1] = -np.arange(bscans)[:, None] * (scan.bscan_um or 0)
    return ends


@attrs.frozen(eq=False)
class Layout:
    """B-scans that span an area, as tracks side by side: a raster's lines, or the spokes of a star.

    Attributes:
        origin, direction: The star's centre and None, or a point of the raster and the way its lines run.
        bscans: Each track's B-scan.
        across: Each track's distance from the origin, or its angle; rising.
        starts, rates: Each track's A-scan at the origin, and its A-scans per micrometre.
    """

    ends: np.ndarray
    ascans: int
    origin: np.ndarray
    direction: np.ndarray | None
    bscans: np.ndarray
    across: np.ndarray
    starts: np.ndarray
    rates: np.ndarray

    def place(self, bscan: float, ascan: float) -> np.ndarray:
        """The place of a point of the scan, which may lie between B-scans."""
        line = self.ends[int(bscan)]
        line = line + bscan % 1 * (self.ends[int(np.ceil(bscan))] - line)
        return line[0] + (line[1] - line[0]) * ascan / (self.ascans - 1)

    def index(self, place: np.ndarray) -> tuple[float, float]:
        """The (bscan, ascan) of a place: between two B-scans of a raster in order, else on the nearest."""
        across, along = self._coordinates(place)
        track = np.abs(self.across - across).argmin()
        bscan = float(self.bscans[track])
        if self.direction is not None and np.ptp(np.diff(self.bscans)) == np.ptp(np.sign(self.rates)) == 0:
            bscan = float(np.interp(across, self.across, self.bscans))
        return bscan, float(np.clip(self.starts[track] + self.rates[track] * along, 0, self.ascans - 1))

    def grid(self, step: float) -> np.ndarray:
        """`(row, column, 2)` places that span the scan."""
        low, high = self.ends.min(axis=(0, 1)), self.ends.max(axis=(0, 1))
        counts = np.maximum(np.ceil((high - low) / step), 1)
        axes = [(low[k] + high[k]) / 2 + (np.arange(counts[k]) - (counts[k] - 1) / 2) * step for k in (0, 1)]
        return np.stack(np.meshgrid(*axes), axis=-1)

    def areas(self) -> np.ndarray:
        """`(bscan, ascan)`: the square micrometres that each A-scan stands for."""
        areas = np.zeros((len(self.ends), self.ascans))
        widths = np.gradient(self.across) / np.abs(self.rates)
        if self.direction is not None:
            areas[self.bscans] = widths[:, None]
        else:
            radii = (np.arange(self.ascans) - self.starts[:, None]) / self.rates[:, None]
            np.add.at(areas, self.bscans[2:-2], (np.maximum(radii, 0) * widths[:, None])[2:-2])
        return areas

    def shares(self) -> np.ndarray:
        """`(bscan, 1)`: how much of the area that a B-scan stands for it also covers."""
        intervals = np.diff(self.across)
        covered = np.pad(np.minimum(2 * self._reach(), intervals), 1, "edge")
        shares = np.zeros(len(self.ends))
        shares[self.bscans] = (covered[:-1] + covered[1:]) / (2 * np.gradient(self.across))
        return shares[:, None]

    def sample(self, maps: np.ndarray, places: np.ndarray) -> tuple[Floats, np.ndarray]:
        """`(map, bscan, ascan)` values at `(..., 2)` places, and which places a B-scan covers.

        Values are cubic across B-scans and linear along them. They are NaN outside the scan, where the
        nearest A-scan is unknown, and deep inside a wide interval.
        """
        if maps.shape[1:] != (len(self.ends), self.ascans):
            raise ValueError(f"maps must be (map, {len(self.ends)}, {self.ascans}), not {maps.shape}")
        across, along = self._coordinates(places.reshape(-1, 2))
        before = np.clip(np.searchsorted(self.across, across) - 1, 0, len(self.across) - 2)
        distance = np.minimum(across - self.across[before], self.across[before + 1] - across)
        inside = distance > -1e-6
        covered = inside & (distance <= self._reach()[before] + 1e-6)
        before[~(covered | (inside & (np.diff(self.across) <= self._widest)[before]))] = -1
        out = np.empty((len(maps), len(across)), np.float32)
        tracks = (self.bscans, self.across, self.starts, self.rates)
        _sample(np.array(maps, np.float32, order="C"), *tracks, before, across, along, out)
        return out.reshape(len(maps), *places.shape[:-1]), covered.reshape(places.shape[:-1])

    @property
    def _widest(self) -> float:
        return _WIDEST_ANGLE if self.direction is None else _WIDEST_UM

    def _reach(self) -> np.ndarray:
        """How far into each interval the tracks on its sides cover."""
        intervals = np.diff(self.across)
        nearby = np.lib.stride_tricks.sliding_window_view(np.pad(intervals, 2, "reflect"), 5)
        usual = np.maximum(np.median(nearby, axis=1), np.median(intervals))
        return np.minimum(np.where(intervals > _GAP * usual, usual, intervals), self._widest) / 2

    def _coordinates(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x, y = (places - self.origin).T
        if self.direction is None:
            return np.arctan2(y, x), np.hypot(x, y)
        dx, dy = self.direction
        return y * dx - x * dy, x * dx + y * dy


def layout_of(scan: Scan) -> Layout | None:
    """The layout of B-scans that are parallel or meet in a point; None if no area is known to be spanned."""
    if scan.pattern == "line" or (ends := ends_of(scan)) is None:
        return None
    ascans, spans = scan.shape[2], ends[:, 1] - ends[:, 0]
    lengths = np.hypot(*spans.T)
    ways, rates = spans / lengths[:, None], (ascans - 1) / lengths
    normals = ways[:, ::-1] * (-1, 1)
    if np.abs(normals @ ways[0]).max() < np.radians(2):
        origin = ends.mean(axis=(0, 1))
        across, bscans = _distinct((ends.mean(axis=1) - origin) @ normals[0], 1.0)
        starts = ((origin - ends[:, 0]) * ways).sum(axis=1) * rates
        tracks = (bscans, across, starts[bscans], (rates * (ways @ ways[0]))[bscans])
        return Layout(ends, ascans, origin, ways[0], *tracks) if len(bscans) > 1 else None

    offsets = (normals * ends[:, 0]).sum(axis=1)
    centre = np.linalg.lstsq(normals, offsets)[0]
    inward = ((centre - ends[:, 0]) * ways).sum(axis=1)
    spokes = np.flatnonzero(np.concatenate([inward < 0.9 * lengths, inward > 0.1 * lengths]))
    if np.abs(normals @ centre - offsets).max() > 100:
        return None
    angles, order = _distinct(np.arctan2(*np.concatenate([ways, -ways])[spokes].T[::-1]), 1e-3)
    turns, around = np.divmod(np.arange(-2, len(order) + 2), len(order))
    backward, bscans = np.divmod(spokes[order][around], len(ends))
    tracks = (bscans, angles[around] + 2 * np.pi * turns, (inward * rates)[bscans], rates[bscans])
    return Layout(ends, ascans, centre, None, *tracks[:3], tracks[3] * (1 - 2 * backward))


def _distinct(values: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """The values, rising and without repeats, and their indices."""
    order = np.argsort(values, kind="stable")
    order = order[np.diff(values[order], prepend=-np.inf) > tolerance]
    return values[order], order


@compiled
def _sample(
    maps: Floats,
    bscans: np.ndarray,
    tracks: np.ndarray,
    starts: np.ndarray,
    rates: np.ndarray,
    before: np.ndarray,
    across: np.ndarray,
    along: np.ndarray,
    out: Floats,
) -> None:
    """Newton's cubic through the four tracks around each point, of lower order where some are unknown."""
    last = maps.shape[2] - 1
    x, f = np.empty(4), np.empty((4, len(maps)))
    for point in range(len(across)):
        if before[point] < 0:
            out[:, point] = np.nan
            continue
        for k in range(4):
            track = min(max(before[point] - 1 + k, 0), len(tracks) - 1)
            x[k], at = tracks[track], starts[track] + rates[track] * along[point]
            left = int(min(max(at, 0), last - 1))
            weight = min(max(at - left, 0), 1) if -0.5 <= at <= last + 0.5 else np.nan
            for m in range(len(maps)):
                a, b = maps[m, bscans[track], left], maps[m, bscans[track], left + 1]
                f[k, m] = a + weight * (b - a) if np.isfinite(a + b) else (a if weight < 0.5 else b)
                if np.isnan(weight):
                    f[k, m] = np.nan
        v, width = across[point], x[2] - x[1]
        for m in range(len(maps)):
            slope = (f[2, m] - f[1, m]) / width
            if np.isnan(slope):
                out[m, point] = f[1 if v - x[1] <= x[2] - v else 2, m]
                continue
            low, high = np.nan, np.nan
            if x[1] - x[0] > width / 5:  # a much closer track would amplify noise
                low = (slope - (f[1, m] - f[0, m]) / (x[1] - x[0])) / (x[2] - x[0])
            if x[3] - x[2] > width / 5:
                high = ((f[3, m] - f[2, m]) / (x[3] - x[2]) - slope) / (x[3] - x[1])
            bend = low + (high - low) * (v - x[0]) / (x[3] - x[0])
            if np.isnan(bend):
                bend = low if np.isfinite(low) else high if np.isfinite(high) else 0.0
            out[m, point] = f[1, m] + (v - x[1]) * (slope + (v - x[2]) * bend)
