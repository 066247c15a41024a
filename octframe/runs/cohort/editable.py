"""The files in a scan's folder through which a person changes its results, and how to tell them."""

import re
from contextlib import suppress
from pathlib import Path

from octframe.api.registry import registry
from octframe.io.readers import find_reader
from octframe.runs.cohort.records import ledger_of
from octframe.runs.output import Ledger
from octframe.runs.provenance import checksum, is_system_file

CORRECTED = "corrected"
TABLE, MASKS, NIFTI_MASK = "boundaries.csv", "masks", "mask.nii.gz"
IMAGES, NIFTI_IMAGE = "images", "image.nii.gz"
PICTURES = (IMAGES, NIFTI_IMAGE, "image.dcm")
REGION_MASKS, NIFTI_REGIONS = "region-masks", "regions.nii.gz"
EDITABLE = (TABLE, MASKS, NIFTI_MASK, REGION_MASKS, NIFTI_REGIONS, "boundaries.dcm")
LEGEND, REGION_LEGEND = "legend.csv", "region-legend.csv"
EDITS, DECISION = "edits.npz", "decision.json"

_TABLES = (".csv", ".tsv", ".txt", ".xlsx")
_NAMED = re.compile(r"(?!overlay|image).*(?<!un)(?<!un[-_ ])corrected", re.IGNORECASE)
_LIKE_LABELS = re.compile(r"boundar|mask|region|label|segmentation|correct", re.IGNORECASE)


def exports_of(folder: Path) -> Ledger:
    """The exports that octframe wrote in a scan's folder."""
    return Ledger(folder, folder / "exported.sha256")


def find_corrections(folder: Path) -> tuple[list[Path], list[Path]]:
    """A scan's correction files, and other files that look like one and are not used.

    A correction has `corrected` in its name, or is an export that has been edited.
    """
    found: list[Path] = []
    strays: list[Path] = []
    exports = exports_of(folder)
    exported, ours = exports.entries(), {*ledger_of(folder).entries(), EDITS, DECISION, LEGEND, REGION_LEGEND}
    for path in sorted(folder.iterdir() if folder.is_dir() else ()):
        name = path.name.lower()
        if path.name in ours or is_system_file(name) or name.endswith(("~", ".bak")):
            continue
        if path.name in EDITABLE:
            found += [path] if exports.is_edited(path.name, exported) else []
        elif name.startswith(CORRECTED) or (_NAMED.match(name) and _holds_labels(path)):
            found.append(path)
        elif (_LIKE_LABELS.match(name) and _holds_labels(path)) or _is_point_table(path):
            copied = any(checksum([path]) in sums for sums in exported.values())
            strays += [] if copied else [path]
    return found, strays


def correction_checksums(folder: Path) -> dict[str, str]:
    """A checksum for each file of a person's that the results depend on. It is "" for an unused one."""
    found, strays = find_corrections(folder)
    saved = {name: checksum([folder / name]) for name in (EDITS, DECISION) if (folder / name).exists()}
    return {path.name: checksum_of(path) for path in found} | {path.name: "" for path in strays} | saved


def checksum_of(correction: Path) -> str:
    return checksum(filter(None, (correction, legend_of(correction))))


def legend_of(correction: Path) -> Path | None:
    """The exported legend, if the correction is a mask."""
    legend = correction.with_name(REGION_LEGEND if is_of_regions(correction) else LEGEND)
    return legend if is_mask(correction) and legend.exists() else None


def is_table(correction: Path) -> bool:
    return correction.suffix.lower() in _TABLES


def is_mask(correction: Path) -> bool:
    return correction.suffix.lower() not in (*_TABLES, ".npz", ".mat", ".xml", ".dcm")


def is_of_regions(correction: Path) -> bool:
    return "region" in correction.name.lower()


def _holds_labels(path: Path) -> bool:
    if is_table(path):
        return path.suffix.lower() != ".txt" or _is_point_table(path)
    return bool(find_reader(path, registry().label_readers))


def _is_point_table(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        start = file.read(4096).replace(b"\0", b"") if is_table(path) else b""
        return bool(re.search(rb'(?im)^\W*b.?scan"?[,;\t] *"?a.?scan"?[,;\t]', start))
    return False
