"""Deciding which folder is each scan's, and what is left to do there."""

import unicodedata
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import attrs

from octframe.base.errors import InputError
from octframe.base.files import write_atomically
from octframe.io.facts import FACTS
from octframe.io.sources import LabelSource, ScanSource, absolute
from octframe.runs.cohort.checksums import checksum, stamp
from octframe.runs.cohort.corrections import CORRECTED, find_correction, legend_of
from octframe.runs.cohort.jobs import Job
from octframe.runs.cohort.records import BOUNDARIES, PAGE, RECORD, Record, read_record, to_json
from octframe.runs.cohort.settings import LABELS, Settings


def place(sources: Sequence[ScanSource], out: Path) -> tuple[list[ScanSource], int]:
    """The scans with the ids of their folders, and how many other scans have a folder in `out`.

    A scan keeps the folder that it has from an earlier run, also after a move. No scan gets another
    scan's folder, or one of the user's.
    """
    owners, taken = {}, set()
    for entry in sorted(out.iterdir()):
        record = read_record(entry)
        if record and record.scan:
            owners[record.scan, record.series] = entry.name, record.sha256
        if record.scan if record else not _is_empty(entry):
            taken.add(_folded(entry.name))
    ids = {}
    for index, source in enumerate(sources):
        if owner := owners.pop((str(absolute(source.path)), source.series), None):
            ids[index] = owner[0]
    moved: dict[tuple[str, str], dict[str, str]] = {}
    for (scan, series), (id, content) in owners.items():
        moved.setdefault((Path(scan).name, series), {})[content] = id
    others = len(owners)
    wanted = {_folded(source.id) for source in sources}
    for index, source in enumerate(sources):
        if index not in ids and (former := _moved_from(source, moved)):
            ids[index], others = former, others - 1
        elif index not in ids:
            names = (f"{source.id}_{number}" for number in count(2))
            spare = (name for name in names if _folded(name) not in wanted and _folded(name) not in taken)
            ids[index] = next(spare) if _folded(source.id) in taken else source.id
            taken.add(_folded(ids[index]))
    return [attrs.evolve(source, id=ids[index]) for index, source in enumerate(sources)], others


def plan(source: ScanSource, folder: Path, settings: Settings) -> Job | None:
    """What is to be done for a scan, or None if its results are up to date."""
    source, old = _from_root(source), read_record(folder)
    if old and old.boundaries_sha256:
        _keep_edited_boundaries(folder, old)
    files, correction = source.files(), find_correction(folder)
    labels = [path for given in source.labels for path in _label_files(given)]
    new = Record(
        str(source.path),
        source.series,
        stated={name: getattr(source, name) for name in FACTS} | {"origins": dict(source.origins)},
        segmenting={
            **settings.segmenting,
            "labels": LABELS in settings.given and [checksum(labels), *(s.grader for s in source.labels)],
            "correction": correction and checksum(filter(None, (correction, legend_of(correction)))),
        },
        measuring={**settings.measuring, "fovea": source.fovea and list(source.fovea)},
        stamp=stamp(files),
    )
    if not old:
        return Job(source, new, correction, None)
    new = attrs.evolve(new, sha256=old.sha256 if new.stamp == old.stamp else checksum(files))
    if correction and new.sha256 != old.sha256:
        raise InputError(
            f"{source.path}: it has changed since {correction} was made; move the correction out of "
            "its folder, run this again, and put it back if it still fits"
        )
    holds = (
        (new.sha256, new.stated, new.segmenting) == (old.sha256, old.stated, old.segmenting)
        and old.has_files(folder, BOUNDARIES)
        and checksum([folder / BOUNDARIES]) == old.boundaries_sha256
    )
    if not holds or new.measuring != old.measuring or (settings.report and PAGE not in old.files):
        return Job(source, new, correction, folder if holds else None)
    if (new.scan, new.stamp) != (old.scan, old.stamp):
        write_atomically(folder / RECORD, to_json(attrs.evolve(old, scan=new.scan, stamp=new.stamp)))
    return None


def _keep_edited_boundaries(folder: Path, record: Record) -> None:
    """Boundaries that someone has saved over the result are a correction, and get a correction's name."""
    path = folder / BOUNDARIES
    if not path.is_file() or (content := checksum([path])) == record.boundaries_sha256:
        return
    with suppress(BadZipFile, zlib.error, EOFError):  # a damaged file is nobody's work, and is redone
        with ZipFile(path) as archive:
            sound = archive.testzip() is None
        name = folder / f"{CORRECTED}.npz"
        if sound:
            path.rename(name.with_stem(f"{CORRECTED}-{content[:8]}") if name.exists() else name)


def _moved_from(source: ScanSource, moved: Mapping[tuple[str, str], dict[str, str]]) -> str | None:
    """The id of a folder whose scan had this name and content in another place."""
    if candidates := moved.get((absolute(source.path).name, source.series)):
        with suppress(OSError):
            return candidates.pop(checksum(source.files()), None)
    return None


def _from_root(source: ScanSource) -> ScanSource:
    """The scan by paths that hold in a worker's folder too."""
    labels = (
        LabelSource(
            given.path and absolute(given.path), given.legend and absolute(given.legend), given.grader
        )
        for given in source.labels
    )
    return attrs.evolve(source, path=absolute(source.path), labels=tuple(labels))


def _label_files(labels: LabelSource) -> list[Path]:
    return [path for path in (labels.path, labels.legend) if path]


def _is_empty(folder: Path) -> bool:
    with suppress(OSError):
        return not any(folder.iterdir())
    return False


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
