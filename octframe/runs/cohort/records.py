"""What a scan's folder says about itself: what decided its results, and their part of the tables."""

import json
from collections.abc import Mapping
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZipFile, ZipInfo

import attrs
import numpy as np

from octframe.data.boundaries import Boundaries, Floats
from octframe.io.folders import MARKER
from octframe.io.sources import ScanSource

RECORD = "record.json"
RESULT = "result.json"
BOUNDARIES = "boundaries.npz"
CONFIDENCE = "confidence.npz"
PAGE = "index.html"

_RESULTS = (RESULT, BOUNDARIES, CONFIDENCE, PAGE, "overlay.png", "vessels.png")


@attrs.frozen
class Record:
    """Which scan a folder belongs to, and what decided its results.

    Attributes:
        scan, series: Where the scan was, from the root.
        stated: The spacing and eye that the user stated, and where.
        segmenting: All else that decides the boundaries.
        measuring: What decides only the measurements.
        stamp, sha256: The state and the content of the scan's files.
        files: The size of each result. Only these files of the folder are octframe's to replace.
    """

    scan: str
    series: str
    stated: Mapping[str, Any]
    segmenting: Mapping[str, Any]
    measuring: Mapping[str, Any]
    stamp: str
    sha256: str = ""
    boundaries_sha256: str = ""
    files: Mapping[str, int] = attrs.field(factory=dict, validator=attrs.validators.instance_of(dict))

    def source(self, id: str) -> ScanSource:
        """The scan as it was read."""
        return ScanSource(id, Path(self.scan), self.series, **self.stated)

    def has_files(self, folder: Path, *names: str) -> bool:
        """Whether the folder has all results in full, and these are among them."""
        sizes = {name: (folder / name).stat().st_size for name in self.files if (folder / name).is_file()}
        return sizes == self.files and set(names) <= set(sizes)


@attrs.frozen(kw_only=True)
class Facts:
    """A scan's cells in `summary.csv`. `*_from` says where a fact came from."""

    corrected: str
    pattern: str
    bscans: int
    depth: int
    ascans: int
    eye: str | None
    eye_from: str | None
    axial_um: float | None
    axial_from: str | None
    lateral_um: float | None
    lateral_from: str | None
    bscan_um: float | None
    bscan_from: str | None
    quality: float | None
    confidence: float | None
    fovea_bscan: float | None
    fovea_ascan: float | None
    fovea_from: str | None
    central_retina_um: float | None
    subfoveal_retina_um: float | None
    subfoveal_choroid_um: float | None


@attrs.frozen
class Result:
    """A scan's part of the tables.

    Attributes:
        doubts: The reasons for review that concern the boundaries.
        reason: All reasons for review, or "".
        measurements: The fields of each `Measurement`, with None for no value.
    """

    doubts: list[str]
    reason: str
    facts: Facts
    measurements: list[list[Any]]


def to_json(content: Record | Result) -> bytes:
    indent = 1 if isinstance(content, Record) else None
    return json.dumps(content, default=lambda part: attrs.asdict(part, recurse=False), indent=indent).encode()


def read_record(folder: Path) -> Record | None:
    """The record of a folder, or None if it is no scan's folder. A damaged record names no scan."""
    with suppress(OSError, ValueError, TypeError):
        record = Record(**json.loads((folder / RECORD).read_bytes()))
        if all(name == Path(name).name for name in record.files):
            return record
    with suppress(OSError):
        if (folder / MARKER).exists() and any((folder / name).exists() for name in (RECORD, RESULT)):
            return Record("", "", {}, {}, {}, "", files=dict.fromkeys(_RESULTS, 0))
    return None


def read_result(folder: Path) -> Result:
    fields = json.loads((folder / RESULT).read_bytes())
    return Result(**fields | {"facts": Facts(**fields["facts"])})


def to_npz(arrays: Mapping[str, Floats]) -> bytes:
    """Arrays by any names, even those that `numpy.savez` has for its own parameters."""
    buffer = BytesIO()
    with ZipFile(buffer, "w") as archive:
        for name, array in arrays.items():
            with archive.open(ZipInfo(f"{name}.npy"), "w") as member:
                np.save(member, array)
    return buffer.getvalue()


def read_boundaries(folder: Path) -> Boundaries:
    """The boundaries in a scan's folder, with their confidence."""
    parts = []
    for path in (folder / BOUNDARIES, folder / CONFIDENCE):
        if path.exists():
            with np.load(path) as arrays:
                parts.append(dict(arrays))
    return Boundaries(*parts)
