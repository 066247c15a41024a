"""What a scan's page embeds for its script: B-scans as JPEG, and lines and maps as packed numbers."""

from base64 import b64encode
from io import BytesIO
from typing import Any

import attrs
import numpy as np

from octframe.base.threads import thread_map
from octframe.data.boundaries import Boundaries, layers_between
from octframe.data.pictures import colours, grey
from octframe.data.scan import Scan
from octframe.measure import Measured
from octframe.measure.layout import layout_of
from octframe.measure.regions import RADII_UM, sector_names

_MAP_CELLS = 128


def viewer_data(scan: Scan, boundaries: Boundaries, measured: Measured, whole: bool) -> dict[str, Any]:
    """The data for `scan.js`. B-scans are cropped to the boundaries unless the `whole` depth is wanted."""
    bscans, depth, ascans = scan.shape
    width, quality, points = (1536, 85, 1024) if bscans <= 12 else (512, 65, 192)
    columns = np.linspace(0, ascans - 1, min(ascans, points)).round().astype(int)
    top, bottom = (0, depth) if whole else band(boundaries, depth, depth // 10)
    shrink = (max(round(ascans / width), 1), max(round((bottom - top) / (0.75 * width)), 1))

    def jpeg(bscan: int) -> str:
        buffer = BytesIO()
        grey(scan.image[bscan, top:bottom]).reduce(shrink).save(buffer, "JPEG", quality=quality)
        return b64encode(buffer.getvalue()).decode()

    def packed(values: np.ndarray | None, bits: int) -> dict[str, Any] | None:
        return None if values is None else _packed(values[:, columns], bits)

    # Shown three times too deep, as devices do.
    stretch = 3 * scan.axial_um / scan.lateral_um if scan.axial_um and scan.lateral_um else 1
    fovea = measured.fovea
    return {
        "frames": thread_map(jpeg, range(bscans)),
        "box": [-0.5, top - 0.5, ascans, bottom - top],
        "aspect": ascans / ((bottom - top) * stretch),
        "columns": columns.tolist(),
        "first": shown_bscan(scan, measured),
        "axial": float(scan.axial_um or 1),
        "unit": "µm" if scan.axial_um else "px",
        "fovea": fovea and [round(fovea.bscan), fovea.ascan],
        "lines": [
            {
                "name": name,
                "colour": colour,
                "depth": packed(boundaries[name], 16),
                "confidence": packed(boundaries.confidence.get(name), 8),
            }
            for name, colour in colours(boundaries.names).items()
        ],
        "layers": [
            [boundaries.names.index(name) for name in pair] for pair in layers_between(boundaries).values()
        ],
        "map": _maps(scan, measured),
    }


def shown_bscan(scan: Scan, measured: Measured) -> int:
    """The B-scan through the fovea, or the middle one."""
    return round(measured.fovea.bscan) if measured.fovea else len(scan.image) // 2


def band(boundaries: Boundaries, depth: int, margin: int) -> tuple[int, int]:
    """The first row, and the row after the last, of the part of a scan that holds the boundaries."""
    depths = boundaries.stack() if boundaries else np.empty(0)
    known = depths[np.isfinite(depths)].clip(0, depth - 1)
    if not known.size:
        return 0, depth
    return max(int(known.min()) - margin, 0), min(int(known.max()) + margin + 1, depth)


def _maps(scan: Scan, measured: Measured) -> dict[str, Any] | None:
    """Each layer's thickness as a fundus picture. A raster of unknown spacing is drawn as a square."""
    bscans, _, ascans = scan.shape
    layout = true_to_scale = layout_of(scan)
    if layout is None and scan.pattern == "raster" and scan.positions is None:
        layout = layout_of(attrs.evolve(scan, lateral_um=100 * bscans / ascans, bscan_um=100))
    if layout is None or not measured.thickness:
        return None
    step = float(np.ptp(layout.ends, axis=(0, 1)).max()) / _MAP_CELLS
    places = layout.grid(step)
    maps = layout.sample(np.stack(list(measured.thickness.values())), places)[0]
    centre = measured.fovea.place if measured.fovea else None
    sectors = [
        [measured.value(layer, name) for name in sector_names(scan.eye)] for layer in measured.thickness
    ]
    return {
        "box": [*(places[0, 0] - step / 2).tolist(), step * places.shape[1], step * places.shape[0]],
        "width": places.shape[1],
        "ends": layout.ends.reshape(-1, 4).round(1).tolist(),
        "scaled": true_to_scale is not None,
        "layers": [_packed(values, 16) for values in maps],
        "centre": centre,
        "radii": RADII_UM,
        "sectors": [[None if np.isnan(value) else value for value in values] for values in sectors],
    }


def _packed(values: np.ndarray, bits: int) -> dict[str, Any]:
    """Values as `low + step * code`. The largest code stands for NaN."""
    known, unknown = np.isfinite(values), 2**bits - 1
    low, high = (float(values[known].min()), float(values[known].max())) if known.any() else (0.0, 0.0)
    step = max(high - low, 1e-3) / (unknown - 1)
    codes = np.where(known, np.rint((values - low) / step), unknown).astype(f"<u{bits // 8}")
    return {"low": low, "step": step, "bits": bits, "codes": b64encode(codes.tobytes()).decode()}
