"""Deciding what is left to do for a scan."""

import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import attrs

from octframe.base.errors import InputError
from octframe.base.files import move, remove
from octframe.io.sources import LabelSource, ScanSource, absolute
from octframe.runs.cohort.arrays import BOUNDARIES, REGIONS
from octframe.runs.cohort.editable import CORRECTED, DECISION, correction_checksums
from octframe.runs.cohort.folders import write_record
from octframe.runs.cohort.jobs import Job
from octframe.runs.cohort.records import PAGE, Record, ledger_of, read_record
from octframe.runs.cohort.settings import LABELS, Settings
from octframe.runs.provenance import Provenance, checksum, stamp


def segmenting(source: ScanSource, settings: Settings, provenance: Provenance) -> dict[str, Any]:
    """All that decides a scan's uncorrected segmentation, beside its content."""
    labels = LABELS in settings.given and provenance.labels(source)
    return {**settings.segmenting, "reading": provenance.reading(source), "labels": labels}


def plan(
    source: ScanSource,
    folder: Path,
    settings: Settings,
    decides: Mapping[str, Any],
    checksums: Mapping[str, str],
) -> Job | None:
    """What is to be done for a scan, or None if its results are up to date.

    Args:
        decides: As `segmenting` gives it.
        checksums: The content of scans that were read already, by the stamp of their files.
    """
    source, old = _from_root(source), read_record(folder)
    if old:
        _keep_edited_arrays(folder)
    files = source.files()
    shown = {"id": source.id, "file": source.path.name, "model": settings.name}
    new = Record(
        str(source.path),
        source.series,
        stated=source.stated | {"origins": dict(source.origins)},
        segmenting=decides,
        measuring={"analysis": settings.measuring, "fovea": source.fovea and list(source.fovea), **shown},
        stamp=stamp(files),
        size=sum(path.stat().st_size for path in files),
        corrections=correction_checksums(folder),
    )
    if not old:
        return Job(source, folder, attrs.evolve(new, sha256=checksums.get(new.stamp, "")))
    content = old.sha256 if new.stamp == old.stamp else checksums.get(new.stamp) or checksum(files)
    new = attrs.evolve(new, sha256=content)
    made = [name for name, content in new.corrections.items() if content and name != DECISION]
    if made and old.sha256 not in ("", new.sha256):
        raise InputError(
            f"{source.path}: it has changed since {folder / made[0]} was made; move the correction out of "
            "its folder, run this again, and put it back if it still fits"
        )
    whole = new.sha256 == old.sha256 and old.has_arrays(folder)
    reuse = whole and new.segmenting == old.segmenting
    same = (new.measuring, new.corrections) == (old.measuring, old.corrections) and old.has_files(folder)
    if not (reuse and same) or (settings.report and PAGE not in old.files):
        return Job(source, folder, new, old if whole else None, reuse)
    if (new.scan, new.stamp) != (old.scan, old.stamp):
        write_record(folder, attrs.evolve(old, scan=new.scan, stamp=new.stamp))
    return None


def _keep_edited_arrays(folder: Path) -> None:
    """Arrays that someone has saved over a result are a correction, and get a correction's name."""
    written = ledger_of(folder)
    for name, stem in ((BOUNDARIES, CORRECTED), (REGIONS, f"{CORRECTED}-regions")):
        path, target = folder / name, folder / f"{stem}.npz"
        if not written.is_edited(name):
            continue
        if _is_sound(path):
            move(path, target.with_stem(f"{stem}-{checksum([path])[:8]}") if target.exists() else target)
        elif name in written.entries():  # a damaged file is nobody's work, and is made again
            remove(path)


def _is_sound(path: Path) -> bool:
    with suppress(BadZipFile, zlib.error, EOFError, IsADirectoryError), ZipFile(path) as archive:
        return archive.testzip() is None
    return False


def _from_root(source: ScanSource) -> ScanSource:
    """The scan by paths that hold in a worker's folder too."""
    labels, regions = (
        tuple(
            LabelSource(each.path and absolute(each.path), each.legend and absolute(each.legend), each.grader)
            for each in given
        )
        for given in (source.labels, source.regions)
    )
    return attrs.evolve(source, path=absolute(source.path), labels=labels, regions=regions)
