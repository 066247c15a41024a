"""What a scan's folder says about itself: what decided its results, and their part of the tables."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs

from octframe.base.errors import InputError
from octframe.data.boundaries import Boundaries
from octframe.data.regions import Regions
from octframe.data.scan import Scan
from octframe.data.segmented import Source
from octframe.io.folders import MARKER
from octframe.io.sources import ScanSource
from octframe.runs.cohort.arrays import (
    BOUNDARIES,
    CONFIDENCE,
    REGIONS,
    read_boundaries,
    read_npz,
    read_regions,
    unpack_segmentation,
)
from octframe.runs.output import Ledger
from octframe.runs.provenance import checksum, stamp

FORMAT = 2

RECORD = "record.json"
RESULT = "result.json"
PAGE = "index.html"
UNCORRECTED = ".uncorrected.npz"


@attrs.frozen
class Record:
    """Which scan a folder belongs to, and what decided its results.

    Attributes:
        scan, series: Where the scan was, from the root.
        stated: The spacing, eye and other facts that the user stated, and where.
        segmenting: All else that decides the uncorrected boundaries and regions.
        measuring: What decides only the measurements and the page.
        stamp, sha256, size: The state, the content and the bytes of the scan's files.
        corrections: The checksum of each correction file, of the editor's edits and of the decision.
        files: The size of each result.
    """

    scan: str
    series: str
    stated: Mapping[str, Any]
    segmenting: Mapping[str, Any]
    measuring: Mapping[str, Any]
    stamp: str
    sha256: str = ""
    size: int = 0
    corrections: Mapping[str, str] = attrs.field(factory=dict)
    files: Mapping[str, int] = attrs.field(factory=dict, validator=attrs.validators.instance_of(dict))
    format: int = FORMAT

    def source(self, id: str) -> ScanSource:
        """The scan as it was read."""
        fovea = self.measuring.get("fovea")
        return ScanSource(id, Path(self.scan), self.series, fovea=fovea and tuple(fovea), **self.stated)

    def check_scan(self) -> None:
        """Raise unless the scan is still where it was, with the same content."""
        with suppress(OSError):
            files = self.source("").files()
            if stamp(files) == self.stamp or checksum(files) == self.sha256:
                return
        raise InputError(f"{self.scan}: it has moved or changed; run octframe segment on it again")

    def read_scan(self, id: str) -> Scan:
        """The scan that gave the results."""
        self.check_scan()
        return self.source(id).read()

    def has_files(self, folder: Path, *names: str) -> bool:
        """Whether the folder has these results in full, or all of them."""
        return BOUNDARIES in self.files and all(
            (folder / name).is_file() and (folder / name).stat().st_size == self.files.get(name)
            for name in names or self.files
        )

    def has_arrays(self, folder: Path) -> bool:
        """Whether the segmentation in the folder is the one that was written."""
        names, written = (
            [name for name in (BOUNDARIES, CONFIDENCE, REGIONS, UNCORRECTED) if name in self.files],
            ledger_of(folder),
        )
        return self.has_files(folder, RESULT, *names) and not any(map(written.is_edited, names))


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
    findings: str = ""
    signal_db: float | None = None
    superior_from: str | None = None
    axial_length_mm: float | None = None
    axial_length_corrected: str = "no"
    device: str | None = None


@attrs.frozen
class Result:
    """A scan's part of the tables.

    Attributes:
        status, reason: As in `summary.csv`.
        measurements: The columns of each `Measurement`, with None for no value.
        sources: Those of the uncorrected boundaries and regions.
        decision: "accepted", "rejected", "reopened" or "".
    """

    status: str
    reason: str
    facts: Facts
    measurements: list[list[Any]]
    sources: Mapping[str, Source]
    decision: str = ""
    grader: str = ""
    note: str = ""


def ledger_of(folder: Path) -> Ledger:
    """The results that octframe wrote in a scan's folder."""
    return Ledger(folder, folder / ".results.sha256")


def to_json(content: Any, indent: int | None = None) -> bytes:
    return json.dumps(content, default=lambda part: attrs.asdict(part, recurse=False), indent=indent).encode()


def read_record(folder: Path) -> Record | None:
    """The record of a folder, or None if it is no scan's folder. A damaged record names no scan."""
    with suppress(OSError, ValueError, TypeError, AttributeError):
        fields = {"format": 1} | json.loads((folder / RECORD).read_bytes())
        if fields["format"] > FORMAT:
            raise InputError(f"{folder}: it was written by a newer octframe; update octframe")
        if fields["format"] == 1:
            fields["segmenting"]["boundaries_sha256"] = fields.pop("boundaries_sha256", "")
        record = Record(**fields)
        if all(name == Path(name).name for name in record.files):
            return record
    with suppress(OSError):
        if (folder / MARKER).exists() and any((folder / name).exists() for name in (RECORD, RESULT)):
            return Record("", "", {}, {}, {}, "", format=FORMAT if ledger_of(folder).file.exists() else 1)
    return None


def read_result(folder: Path) -> Result:
    fields = json.loads((folder / RESULT).read_bytes())
    sources = {
        name: Source(**source | {"ascans": source["ascans"] and tuple(source["ascans"])})
        for name, source in fields["sources"].items()
    }
    return Result(**fields | {"facts": Facts(**fields["facts"]), "sources": sources})


def read_uncorrected(folder: Path, record: Record) -> tuple[Boundaries, Regions]:
    """The segmentation as the models, the device or the labels gave it."""
    if UNCORRECTED in record.files:
        return unpack_segmentation(read_npz(folder / UNCORRECTED))
    return read_boundaries(folder), read_regions(folder)
