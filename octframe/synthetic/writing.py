"""Generated eyes as the files that users have: Heidelberg `.vol`, and data sets."""

import struct
from pathlib import Path
from typing import Any

import numpy as np

from octframe.base.files import PathLike, replacing
from octframe.data.boundaries import Boundaries
from octframe.data.scan import Scan
from octframe.synthetic.eyes import generate_eye

_INVALID = np.finfo(np.float32).max
_PATTERNS = {"line": 1, "circle": 2, "raster": 3, "radial": 5}
_SLOTS = {
    "ILM": 0,
    "BM": 1,
    "RNFL-GCL": 2,
    "IPL-INL": 4,
    "INL-OPL": 5,
    "OPL-ONL": 6,
    "ELM": 8,
    "CSI": 11,
    "IS-OS": 14,
    "OS-RPE": 16,
}
_LAYERS = 17
_FUNDUS_PIXELS = 64


def write_vol(path: PathLike, scan: Scan, layers: Boundaries | None = None) -> None:
    """Write a scan with known spacing and positions, and `layers` or its own as the device's segmentation."""
    if not (scan.axial_um and scan.lateral_um) or (scan.positions is None and scan.pattern != "circle"):
        raise ValueError("a .vol states spacing and B-scan positions, so the scan must have them")
    bscans, depth, ascans = scan.shape
    lines = scan.device_layers if layers is None else layers
    bscan_header = 256 + 4 * _LAYERS * ascans
    header = struct.pack(
        "<12s3i3d2i2did4sq2i",
        *(b"HSF-OCT-103", ascans, bscans, depth),
        *(scan.lateral_um / 1000, (scan.bscan_um or 0) / 1000, scan.axial_um / 1000),
        *(_FUNDUS_PIXELS, _FUNDUS_PIXELS, 0.14, 0.14, 30, 0.0),
        *((scan.eye or "").encode(), 0, _PATTERNS[scan.pattern], bscan_header),
    )
    with replacing(path) as partial, partial.open("wb") as file:
        file.write(header.ljust(2048 + _FUNDUS_PIXELS**2, b"\0"))
        for b in range(bscans):
            if scan.positions is None:  # a circle's start point and centre
                ends = _circle_ends(scan, scan.lateral_um * ascans / (2 * np.pi))
            else:  # the outer edges of the first and last A-scan
                first, last = scan.positions[b]
                half = (last - first) / (2 * max(ascans - 1, 1))
                ends = np.array([first - half, last + half])
            quality = _INVALID if scan.quality is None else scan.quality
            fields = struct.pack(
                "<12si4d2if", b"HSF-BS-103", bscan_header, *ends.ravel() / 1000, _LAYERS, 256, quality
            )
            heights = np.full((_LAYERS, ascans), _INVALID, "<f4")
            for name in set(lines) & set(_SLOTS):
                heights[_SLOTS[name]] = np.nan_to_num(lines[name][b], nan=float(_INVALID))
            file.write(fields.ljust(256, b"\0") + heights.tobytes())
            file.write(np.square(np.square(scan.image[b])).astype("<f4").tobytes())


def _circle_ends(scan: Scan, radius: float) -> np.ndarray:
    """A circle starts on the temporal side, unless the scan states another angle."""
    stated = scan.circles[0].start_deg if scan.circles else None
    angle = np.radians((90 if scan.eye == "OS" else 270) if stated is None else stated)
    return radius + np.array([[radius * np.sin(angle), -radius * np.cos(angle)], [0, 0]])


def write_dataset(
    folder: PathLike, subjects: int = 4, scans: int = 1, *, seed: int = 0, **options: Any
) -> Path:
    """Write `scans` labelled `.vol` files of each subject, and give the data set's CSV.

    A subject's scans are parallel lines 0.6 mm apart. `options` go to `generate_eye`; with `bscans`,
    each subject has one volume, and with `lesions`, the data set has regions too.
    """
    from octframe.io.tables import write_table

    root = Path(folder)
    rows: list[tuple[str, ...]] = []
    for number in range(seed, seed + subjects):
        lines = {"bscans": scans, "pattern": "line", "bscan_um": 600.0} if scans > 1 else {}
        eye = generate_eye(number, **{"eye": "OS" if number % 2 else "OD", **lines, **options})
        for index in range(scans):
            part = [index] if scans > 1 else slice(None)
            stem = f"eye{number}-{index}" if scans > 1 else f"eye{number}"
            write_vol(root / "scans" / f"{stem}.vol", eye.scan.take(part))
            with replacing(root / "labels" / f"{stem}.npz") as partial:
                np.savez(partial, allow_pickle=False, **eye.truth.take(part).depths)
            rows.append((f"scans/{stem}.vol", f"labels/{stem}.npz", eye.example().subject))
            if eye.lesions:
                with replacing(root / "regions" / f"{stem}.npz") as partial:
                    np.savez_compressed(partial, allow_pickle=False, **eye.regions.take(part).masks)
                rows[-1] += (f"regions/{stem}.npz",)
    columns = ("scan", "labels", "subject", *(["regions"] if options.get("lesions") else []))
    write_table(root / "dataset.csv", columns, rows)
    return root / "dataset.csv"
