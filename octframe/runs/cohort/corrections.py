"""The files through which a scan's boundaries go out to an editor and come back."""

import shutil
from collections.abc import Collection
from pathlib import Path

from octframe.base.errors import InputError
from octframe.data.boundaries import BOUNDARIES, Boundaries
from octframe.io.inputs import read_labels
from octframe.runs.cohort.checksums import is_edited

CORRECTED = "corrected"
TABLE, MASKS, NIFTI_MASK = EDITABLE = ("boundaries.csv", "masks", "mask.nii.gz")
LEGEND = "legend.csv"
LEDGER = "exported.sha256"


def find_correction(folder: Path) -> Path | None:
    """A scan's correction: a file or folder named `corrected`, or an export that has been edited."""
    named = [
        path
        for path in sorted(folder.iterdir() if folder.is_dir() else ())
        if path.name.lower().startswith(CORRECTED) and not path.name.lower().endswith(("~", ".bak"))
    ]
    found = named + [folder / name for name in EDITABLE if is_edited(folder / name, folder / LEDGER)]
    if len(found) > 1:
        raise InputError(
            f"{folder}: {' and '.join(path.name for path in found)} are each a correction; "
            "keep the one that counts, and move the others out of this folder"
        )
    return found[0] if found else None


def legend_of(correction: Path) -> Path | None:
    """The exported legend, if the correction is a mask."""
    legend = correction.with_name(LEGEND)
    return legend if _is_mask(correction) and legend.exists() else None


def read_correction(
    path: Path, shape: tuple[int, int, int], names: Collection[str]
) -> tuple[Boundaries, float]:
    """A correction of the boundaries `names`, and how far saving it can move a point that was left alone."""
    lines = read_labels(path, shape, legend_of(path))
    if not set(lines) & {*names, *BOUNDARIES}:
        raise InputError(
            f"{path}: it has {', '.join(lines) or 'no boundary'}, which corrects nothing; "
            f"use the names {', '.join(names)}"
        )
    return lines, 0.501 if _is_mask(path) else 0.006


def _is_mask(correction: Path) -> bool:
    return correction.suffix.lower() not in (".csv", ".tsv", ".npz", ".mat", ".xml")


def remove_exports(folder: Path, trash: Path) -> None:
    """Remove the exported boundaries that nobody has edited, since they are about to be out of date."""
    for path in (folder / name for name in EDITABLE):
        if path.exists() and not is_edited(path, folder / LEDGER):
            discard(path, trash)


def discard(path: Path, trash: Path) -> None:
    """Remove a file or a folder in one step, by way of the free path `trash`."""
    if path.is_dir():
        shutil.rmtree(path.rename(trash))
    else:
        path.unlink()
