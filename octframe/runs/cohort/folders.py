"""Putting a scan's results in its folder, and taking them out. The user's files there stay."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from os.path import realpath
from pathlib import Path

import attrs

from octframe.base.errors import InputError
from octframe.base.files import move, write_atomically
from octframe.io.folders import MARKER
from octframe.io.tables import write_table
from octframe.runs.cohort.arrays import BOUNDARIES, REGIONS
from octframe.runs.cohort.editable import EDITABLE, PICTURES, exports_of, find_corrections, is_mask
from octframe.runs.cohort.jobs import Done
from octframe.runs.cohort.records import RECORD, RESULT, Record, ledger_of, read_record, to_json
from octframe.runs.output import Output, discard, locked
from octframe.runs.provenance import checksum


def changing(root: Path) -> AbstractContextManager[None]:
    """A short lock around any change to a scan's folder. The editor takes it also during a run."""
    return locked(root, "folders", 120)


def install(output: Output, done: Done) -> None:
    """Put a scan's results in place. A folder that has its boundaries has all the rest."""
    folder, names = output.root / done.id, sorted(done.files, key=BOUNDARIES.__eq__)
    with output.staging() as staged, changing(output.root):
        for name, content in done.files.items():
            if isinstance(content, bytes):
                (staged / name).write_bytes(content)
            else:
                write_table(staged / name, content.columns, zip(*content.columns.values(), strict=True))
        sizes = {name: (staged / name).stat().st_size for name in names}
        old, written = read_record(folder), ledger_of(folder)
        for path in written.in_the_way(names if old else [RECORD, *names]):
            raise InputError(f"{path}: it is in the way of a result; move it elsewhere")
        entries = written.entries()
        same = all(
            entries.get(n) == ({checksum([staged / n])} if n in names else None)
            for n in (BOUNDARIES, REGIONS)
        )
        for name, kept in done.history.items():
            write_atomically(folder / name, kept)
        if old and not _same_pictures(old, done.record):
            _withdraw_pictures(folder)
        _withdraw(output, folder, exports=not same)
        new = folder if folder.exists() else staged / "folder"
        write_atomically(new / MARKER, b"")
        write_record(new, attrs.evolve(done.record, files=sizes))
        ledger_of(new).publish(staged, names)
        if new != folder:
            move(new, folder)


def write_record(folder: Path, record: Record) -> None:
    write_atomically(folder / RECORD, to_json(record, indent=1))


def withdraw(output: Output, id: str) -> None:
    """Remove a scan's results. The user's files stay, with the record that says whose they are."""
    with changing(output.root):
        _withdraw(output, output.root / id, exports=True)


def _withdraw(output: Output, folder: Path, exports: bool) -> None:
    if not read_record(folder):
        return
    written, exported = ledger_of(folder), exports_of(folder)
    for name in EDITABLE if exports else ():  # they are about to be out of date
        if not exported.is_edited(name):
            discard(folder / name)
    output.edited.extend(written.withdraw([BOUNDARIES]))
    discard(folder / RESULT)
    output.edited.extend(written.withdraw())
    if {path.name for path in folder.iterdir()} <= {MARKER, RECORD, written.file.name}:
        discard(folder)


def _same_pictures(old: Record, new: Record) -> bool:
    return (old.sha256, old.segmenting.get("reading")) == (new.sha256, new.segmenting.get("reading"))


def _withdraw_pictures(folder: Path) -> None:
    """Remove the exported pictures of the scan, unless a mask that was drawn on them needs them."""
    exported = exports_of(folder)
    for name in () if any(map(is_mask, find_corrections(folder)[0])) else PICTURES:
        if not exported.is_edited(name):
            discard(folder / name)


def check_inputs(root: Path, inputs: Iterable[Path]) -> None:
    """Refuse inputs that are results or unedited exports in a scan's folder, since a run replaces those."""
    home = Path(realpath(root))
    for path in inputs:
        real = Path(realpath(path))
        record = read_record(real.parent) if real.parent.parent == home else None
        exported = record and real.name in EDITABLE and not exports_of(real.parent).is_edited(real.name)
        if exported or (record and real.name in record.files):
            raise InputError(f"{path}: this run would replace it; copy it, or name another output folder")
