"""Exporting results for other programs, to be looked at or corrected there."""

from collections.abc import Collection, Iterable
from pathlib import Path

import attrs
import numpy as np

from octframe.api.stages import Progress, no_progress
from octframe.base.errors import InputError, OctframeError, suggest
from octframe.base.files import PathLike
from octframe.data.boundaries import Boundaries
from octframe.data.scan import Scan
from octframe.io.tables import write_table
from octframe.runs.cohort import masks
from octframe.runs.cohort.checksums import checksum, enter, is_edited, stamp
from octframe.runs.cohort.corrections import (
    LEDGER,
    LEGEND,
    MASKS,
    NIFTI_MASK,
    TABLE,
    discard,
    find_correction,
    legend_of,
)
from octframe.runs.cohort.jobs import Failed
from octframe.runs.cohort.output import Output, holding
from octframe.runs.cohort.records import BOUNDARIES, Record, read_boundaries, read_record

FORMS = ("csv", "png", "nifti")


@attrs.frozen
class Exported:
    """The files that were written, those that were kept since someone had edited them, and the failures."""

    written: tuple[Path, ...]
    kept: tuple[Path, ...]
    failed: tuple[Failed, ...]


def export_results(
    out: PathLike, *ids: str, forms: str | Collection[str] = "csv", progress: Progress = no_progress
) -> Exported:
    """Write the results of some scans in `out`, or of all, into their folders as "csv", "png" or "nifti"."""
    root, wanted = Path(out), {form.lower() for form in ([forms] if isinstance(forms, str) else forms)}
    for form in wanted - set(FORMS):
        raise InputError(f"there is no export as '{form}'; {suggest(form, FORMS)}")
    known = [
        path.name for path in sorted(root.iterdir()) if (path / BOUNDARIES).is_file() and read_record(path)
    ]
    if not known:
        raise InputError(f"{root}: there are no results in it; name the output folder of octframe segment")
    for id in set(ids) - set(known):
        raise InputError(f"{root}: it has no results for '{id}'; the ids are in summary.csv")
    written: list[Path] = []
    kept: list[Path] = []
    failed = []
    chosen = list(dict.fromkeys(ids or known))
    with holding(root) as output:
        for count, id in enumerate(chosen, 1):
            try:
                for path, new in _export(output, id, wanted):
                    (written if new else kept).append(path)
            except OctframeError as error:
                failed.append(Failed(id, str(error)))
            progress("exporting", count, len(chosen))
    return Exported(tuple(written), tuple(kept), tuple(failed))


def _export(output: Output, id: str, forms: set[str]) -> Iterable[tuple[Path, bool]]:
    """Each of a scan's exports, and whether it was written."""
    folder = output.root / id
    record = read_record(folder)
    if not record or not record.has_files(folder, BOUNDARIES):
        raise InputError(f"{folder}: its results are not whole; run octframe segment again")
    boundaries = read_boundaries(folder)
    with output.staging() as staged:
        if "csv" in forms:
            _write_csv(staged / TABLE, boundaries)
        if forms - {"csv"}:
            _write_masks(staged, _scan(record, id), boundaries, forms)
            _check_legend(folder, staged / LEGEND)
        files = sorted(staged.iterdir(), key=lambda path: (path.name != LEGEND, path.name))
        fresh = [path for path in files if not is_edited(folder / path.name, folder / LEDGER)]
        enter(folder / LEDGER, fresh)
        for path in fresh:
            if (folder / path.name).is_dir():
                discard(folder / path.name, output.trash)
            path.replace(folder / path.name)
    return [(folder / path.name, path in fresh) for path in files]


def _write_csv(path: Path, boundaries: Boundaries) -> None:
    depths = boundaries.stack().transpose(1, 2, 0)
    rows = (
        (bscan, ascan, *values)
        for bscan, line in enumerate(depths)
        for ascan, values in enumerate(line.tolist())
    )
    write_table(path, ("bscan", "ascan", *boundaries), rows)


def _write_masks(folder: Path, scan: Scan, boundaries: Boundaries, forms: set[str]) -> None:
    layers = masks.mask_layers(boundaries.names)
    if not layers:
        raise InputError("a single boundary encloses no layer; export it as csv")
    mask = masks.to_mask(boundaries, scan.shape[1], layers)
    write_table(folder / LEGEND, ("value", "layer"), masks.legend_rows(layers))
    if "png" in forms:
        masks.write_pngs(folder / "images", folder / MASKS, scan, mask, layers)
    if "nifti" in forms:
        masks.write_nifti(folder / "image.nii.gz", scan, (scan.image.clip(0, 1) * 255 + 0.5).astype(np.uint8))
        masks.write_nifti(folder / NIFTI_MASK, scan, mask)


def _scan(record: Record, id: str) -> Scan:
    """The scan that gave the results."""
    source = record.source(id)
    try:
        same = stamp(source.files()) == record.stamp or checksum(source.files()) == record.sha256
    except OSError:
        same = False
    if not same:
        raise InputError(f"{source.path}: it has moved or changed; run octframe segment on it again")
    return source.read()


def _check_legend(folder: Path, new: Path) -> None:
    """A mask that is being corrected must keep the legend that it was exported with."""
    correction = find_correction(folder)
    legend = correction and legend_of(correction)
    if legend and legend.read_bytes() != new.read_bytes():
        raise InputError(
            f"{legend}: it explains the correction {correction}, and a new mask would need another; "
            "export as csv"
        )
