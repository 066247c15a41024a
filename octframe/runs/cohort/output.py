"""The output folder. One process writes to it, and replaces only what octframe wrote."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import attrs
from filelock import FileLock, Timeout

from octframe.base.errors import InputError, OctframeError
from octframe.base.files import write_atomically
from octframe.io.folders import MARKER
from octframe.runs.cohort.checksums import checksum, enter, is_edited
from octframe.runs.cohort.corrections import EDITABLE, LEDGER, discard, remove_exports
from octframe.runs.cohort.jobs import Done
from octframe.runs.cohort.records import BOUNDARIES, RECORD, read_record, to_json

SUMMARY, MEASUREMENTS, WIDE, REPORT = TABLES = ("summary.csv", "measurements.csv", "wide.csv", "report.html")
WORK = ".octframe-run"


@attrs.frozen
class Output:
    """An output folder that this process holds."""

    root: Path

    @property
    def _ledger(self) -> Path:
        return self.root / WORK / "written.sha256"

    @property
    def trash(self) -> Path:
        """A free path for `discard`."""
        return self.root / WORK / "partial" / "trash"

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """An empty folder, out of sight, in which to write files before they take their place."""
        folder = self.root / WORK / "partial" / "new"
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def install(self, done: Done) -> None:
        """Put a scan's results in place. A folder that has its boundaries has all the rest."""
        folder = self.root / done.id
        old = read_record(folder)
        for name in {RECORD, *done.files} - ({RECORD, *old.files} if old else set()):
            if os.path.lexists(folder / name):
                raise InputError(f"{folder / name}: it is in the way of a result; move it elsewhere")
        with self.staging() as staged:
            files = {MARKER: b"", RECORD: to_json(done.record), **done.files}
            for name in sorted(files, key=BOUNDARIES.__eq__):
                write_atomically(staged / name, files[name])
            self.withdraw(done.id, exports=not old or old.boundaries_sha256 != done.record.boundaries_sha256)
            if not folder.exists():
                staged.rename(folder)
                return
            for name in sorted(files, key=lambda name: (name != RECORD, name == BOUNDARIES)):
                (staged / name).replace(folder / name)

    def withdraw(self, id: str, exports: bool = True) -> None:
        """Remove a scan's results. The user's files stay, with the record that says whose they are."""
        folder = self.root / id
        if not (record := read_record(folder)):
            return
        if exports:
            remove_exports(folder, self.trash)
        if {path.name for path in folder.iterdir()} <= {MARKER, RECORD, *record.files}:
            discard(folder, self.trash)
            return
        for name in sorted(record.files, key=BOUNDARIES.__ne__):
            (folder / name).unlink(missing_ok=True)

    def withdraw_tables(self) -> list[Path]:
        """Remove the tables. One that someone has edited gets another name, which is returned."""
        kept = []
        for path in (self.root / name for name in TABLES):
            if is_edited(path, self._ledger):
                kept.append(path.replace(path.with_stem(f"{path.stem}-edited-{checksum([path])[:8]}")))
            path.unlink(missing_ok=True)
        return kept

    def publish(self, *staged: Path) -> None:
        """Move files to the top of the folder, in order."""
        for path in staged:
            if is_edited(self.root / path.name, self._ledger):
                raise InputError(f"{self.root / path.name}: it is in the way of a result; move it elsewhere")
        enter(self._ledger, staged)
        for path in staged:
            path.replace(self.root / path.name)


def check_output(root: Path, inputs: Iterable[Path]) -> None:
    """Refuse a folder in which a run would replace one of its inputs, or a file of the user's."""
    if root.exists() and not root.is_dir():
        raise InputError(f"{root}: this is a file; name a folder for the results")
    for path in (root / name for name in TABLES):
        if os.path.lexists(path) and not (root / WORK).is_dir():
            raise InputError(f"{path}: it is not from this command; move it, or name another output folder")
    home = root.resolve()
    for path in inputs:
        real = path.resolve()
        record = read_record(real.parent) if real.parent.parent == home else None
        exported = record and real.name in EDITABLE and not is_edited(real, real.with_name(LEDGER))
        if (
            (real.parent == home and real.name in TABLES)
            or (record and real.name in record.files)
            or exported
        ):
            raise InputError(f"{path}: this run would replace it; copy it, or name another output folder")


@contextmanager
def holding(root: Path) -> Iterator[Output]:
    """Make the folder if need be, and keep other runs out of it."""
    root.mkdir(parents=True, exist_ok=True)
    if not any(root.iterdir()):  # in a folder of the user's, the marker would hide their scans
        (root / MARKER).touch()
    partial = root / WORK / "partial"
    partial.parent.mkdir(exist_ok=True)
    try:
        lock = FileLock(root / WORK / "lock").acquire(blocking=False)
    except Timeout:
        raise OctframeError(f"{root}: another run is writing to it; wait, or name another folder") from None
    with lock:
        shutil.rmtree(partial, ignore_errors=True)
        try:
            partial.mkdir()
            yield Output(root)
        except OSError as error:
            raise OctframeError(
                f"{root}: {error.strerror or error}; mend that, and the same command goes on from here"
            ) from error
        finally:
            shutil.rmtree(partial, ignore_errors=True)
