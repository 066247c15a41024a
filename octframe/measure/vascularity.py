"""The area of the choroid in B-scans, and the share of it that is vessel lumen."""

from collections.abc import Iterator

import attrs
import numpy as np

from octframe.api.parameters import parameter
from octframe.api.results import Measurement
from octframe.data.boundaries import Boundaries, Floats
from octframe.data.scan import Scan
from octframe.data.segmented import Fovea
from octframe.measure.rows import if_covered
from octframe.measure.smoothing import box_mean

_MOST_BSCANS = 5


@attrs.frozen(kw_only=True)
class Vascularity:
    """The settings of the choroidal vascularity index (CVI), by Niblack's threshold.

    A pixel is lumen if it is darker than mean + k sd of the choroid in a window that follows BM.
    """

    width_um: float = parameter(1500.0, "The width of the subfoveal region.", min=100, max=30_000)
    k: float = parameter(0.05, "The threshold's distance above the mean, in deviations.", min=-3, max=3)
    window_um: tuple[float, float] = parameter(
        (170.0, 1000.0), "The window's height and width.", min=10, max=30_000
    )
    smoothing_um: tuple[float, float] = parameter((12.0, 36.0), "A box against speckle.", min=0, max=500)


@attrs.frozen(eq=False)
class Vessels:
    """The choroid of one B-scan, `(depth, ascan)`, with the A-scans of the subfoveal region, if any."""

    bscan: int
    choroid: np.ndarray
    lumen: np.ndarray
    subfoveal: range | None


def flattened(scan: Scan, boundaries: Boundaries, bscan: int) -> tuple[Floats, np.ndarray]:
    """A B-scan's choroid with BM along the top and NaN around it, and each pixel's row in the scan."""
    depth = scan.shape[1]
    edges = np.ceil(np.stack([boundaries["BM"][bscan], boundaries["CSI"][bscan]])).clip(0, depth)
    top, bottom = np.where(np.isfinite(edges).all(axis=0), edges, 0).astype(int)
    rows = top + np.arange(max((bottom - top).max(), 1))[:, None]
    values = np.take_along_axis(scan.image[bscan], rows.clip(max=depth - 1), axis=0)
    return np.where(rows < bottom, values, np.float32(np.nan)), rows


def chosen_bscans(scan: Scan) -> list[int]:
    """The B-scans that stand for the whole scan: all, or a few spread evenly."""
    count = min(len(scan.image), _MOST_BSCANS)
    return [int((index + 0.5) * len(scan.image) / count) for index in range(count)]


def measure_choroid(
    scan: Scan, boundaries: Boundaries, fovea: Fovea | None, settings: Vascularity
) -> tuple[list[Measurement], Vessels]:
    """Areas and CVI, and the vessels of the foveal or the middle B-scan."""
    chosen = chosen_bscans(scan)
    shown = round(fovea.bscan) if fovea else chosen[len(chosen) // 2]
    masks = {bscan: _masks(scan, boundaries, bscan, settings) for bscan in {*chosen, shown}}
    thickness, ascans = boundaries["CSI"] - boundaries["BM"], scan.shape[2]

    def rows(region: str, bscans: list[int], columns: range, extent: str) -> Iterator[Measurement]:
        inside = slice(max(columns.start, 0), columns.stop)
        heights = thickness[bscans, inside]
        known = np.isfinite(heights)
        coverage = known.sum() / (len(bscans) * len(columns))
        choroid, lumen = (sum(np.count_nonzero(masks[b][k][:, inside]) for b in bscans) for k in (0, 1))
        index = lumen / choroid if choroid else np.nan
        # A stated width is filled in from its known part. A whole B-scan is not, for it may cross the disc.
        share = known.any(axis=1).sum() if region == "all" else known.sum() / len(columns)
        area = if_covered(heights.sum(where=known, dtype=float) / (share or 1), coverage)
        unit = "px2"
        if scan.axial_um and scan.lateral_um:
            area, unit = area * scan.axial_um * scan.lateral_um / 1e6, "mm2"
        where = f"{extent} of B-scan {' '.join(map(str, bscans))}"
        how = f"{where}; {_method(scan, settings)}"
        yield Measurement("choroid", region, "area", area, unit, coverage, where)
        yield Measurement("choroid", region, "lumen-area", area * index, unit, coverage, how)
        index = index if region == "all" else if_covered(index, coverage)
        yield Measurement("choroid", region, "cvi", index, "ratio", coverage, how)

    width = f"{ascans * scan.lateral_um:.0f} um" if scan.lateral_um else f"{ascans} px"
    measured, subfoveal = list(rows("all", chosen, range(ascans), f"width {width}")), None
    if fovea and scan.lateral_um:
        count = max(round(settings.width_um / scan.lateral_um), 1)
        start = round(fovea.ascan - (count - 1) / 2)
        subfoveal = range(start, start + count)
        measured += rows("subfoveal", [shown], subfoveal, f"width {settings.width_um:g} um")
    choroid, lumen = masks[shown]
    return measured, Vessels(shown, choroid, lumen, subfoveal)


def _radii(scan: Scan, size_um: tuple[float, float]) -> tuple[int, int]:
    """Half a box in pixels. Without a spacing, the box has the pixels that it has on a usual scan."""
    return int(size_um[0] / (scan.axial_um or 3.87) / 2), int(size_um[1] / (scan.lateral_um or 8.0) / 2)


def _method(scan: Scan, settings: Vascularity) -> str:
    window, smoothing = (
        "x".join(str(2 * radius + 1) for radius in _radii(scan, size))
        for size in (settings.window_um, settings.smoothing_um)
    )
    return f"Niblack mean{settings.k:+g}sd in {window} px of choroid after a {smoothing} px mean"


def _masks(scan: Scan, boundaries: Boundaries, bscan: int, settings: Vascularity) -> np.ndarray:
    """The choroid and its lumen, `(2, depth, ascan)`."""
    values, rows = flattened(scan, boundaries, bscan)
    values, window = box_mean(values, *_radii(scan, settings.smoothing_um)), _radii(scan, settings.window_um)
    mean = box_mean(values, *window)
    deviation = np.sqrt(np.maximum(box_mean(values**2, *window) - mean**2, 0))
    inside = np.isfinite(values)
    pixels = rows[inside], np.nonzero(inside)[1]
    masks = np.zeros((2, *scan.shape[1:]), bool)
    masks[0][pixels], masks[1][pixels] = True, (values < mean + settings.k * deviation)[inside]
    return masks
