"""A results folder for an editor: reading a scan, and saving corrections and decisions.

An edit or a decision is saved at once, in a file that no run writes. `flush` or the next run takes it into
the scan's results and the tables. Until then the scan is listed as pending, so a kill loses nothing.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Literal
from uuid import uuid4

import attrs

from octframe.base.errors import InputError, OctframeError
from octframe.base.files import PathLike, remove, write_atomically
from octframe.data.correction import Conflict, Correction, Decision
from octframe.data.scan import Scan
from octframe.data.segmented import Segmented
from octframe.io.sources import ScanSource
from octframe.measure.analysis import Analysis, load_analysis, other_defaults
from octframe.runs.cohort.editable import DECISION, EDITS
from octframe.runs.cohort.folders import changing, install
from octframe.runs.cohort.jobs import Failed, process_scan, stored_meanings, with_unused_files
from octframe.runs.cohort.migration import upgrade_run
from octframe.runs.cohort.planning import plan
from octframe.runs.cohort.records import Record, read_record, read_result, read_uncorrected, to_json
from octframe.runs.cohort.results import table_part
from octframe.runs.cohort.settings import Settings, measuring
from octframe.runs.cohort.state import ScanState, pack_edits, read_saved, unpack_decision, unpack_edits
from octframe.runs.cohort.stored import (
    PENDING,
    QUEUE,
    RUN,
    UNFINISHED,
    Run,
    StoredScan,
    read_pending,
    read_run,
)
from octframe.runs.cohort.tables import SUMMARY, TABLES, clear_pending, publish_tables, result_cells
from octframe.runs.output import WORK, Busy, Output, output_folder
from octframe.runs.provenance import Provenance, stamp

MAX_NOTE, MAX_GRADER = 2000, 100

_CACHED = 3


def open_results(out: PathLike) -> "Results":
    """Open the output folder of `segment_cohort`, to read, correct and decide on its scans.

    Example:
        ```python
        results = open_results("out")
        results.edit("scan", lambda edits: edits.with_points("BM", 12, range(100, 140), 301.5))
        results.decide("scan", "accepted", grader="AB")
        results.flush()
        ```
    """
    root = Path(out).absolute()
    if not (root / RUN).exists():
        if not (root / WORK).is_dir() or not (root / SUMMARY).is_file():
            raise InputError(
                f"{out}: there are no results in it; name the output folder of a finished octframe segment"
            )
        with output_folder(root, "segment", TABLES):
            upgrade_run(root)
    return Results(root)


@attrs.frozen(eq=False)
class _Loaded:
    record: Record
    scan: Scan
    saved: Mapping[str, bytes]
    run: Run
    state: ScanState


@attrs.frozen(eq=False)
class _Listing:
    stamp: str
    run: Run
    scans: Mapping[str, StoredScan]

    @cached_property
    def analysis(self) -> Analysis:
        stored = self.run.analysis
        named = {entry["use"] for kind in ("measurements", "checks") for entry in stored.get(kind, ())}
        without = other_defaults(named)
        try:
            return load_analysis({**stored, "without": without})
        except OctframeError as error:
            raise InputError(
                f"the run's measurements cannot be repeated here ({error}); install their plugins, or run "
                "octframe segment again without them"
            ) from error


@attrs.define(eq=False)
class Results:
    """An open results folder. Any number of threads and processes may use it, also during a run."""

    root: Path
    _listing: _Listing | None = attrs.field(default=None, init=False, repr=False)
    _loaded: dict[str, _Loaded] = attrs.field(factory=dict, init=False, repr=False)

    def scans(self) -> list[dict[str, Any]]:
        """The rows of `summary.csv`, with the decisions that were saved since."""
        pending, table = read_pending(self.root), json.loads((self.root / QUEUE).read_bytes())
        rows = [dict(zip(table["columns"], row, strict=True)) for row in table["rows"]]
        return [
            row | json.loads(pending[row["id"]])["cells"] if row["id"] in pending else row for row in rows
        ]

    def pending(self) -> list[str]:
        """The scans whose edits or decisions are not yet in the tables."""
        return list(read_pending(self.root))

    def source(self, id: str) -> ScanSource:
        """Where a scan is, with its stated facts, its subject and the user's columns."""
        listed = self._stored(id).source
        own = self._record(id).source(id)
        return attrs.evolve(own, subject=listed.subject, columns=listed.columns, dataset=listed.dataset)

    def load(self, id: str) -> ScanState:
        """A scan with its corrections and its decision."""
        with self._holding(id) as state:
            return state

    def edit(
        self, id: str, change: Callable[[Correction], Correction], revision: str | None = None
    ) -> ScanState:
        """Change a scan's edits as they are on disk. Raises `Conflict` if `revision` is not current."""
        with self._holding(id, revision) as before:
            after = attrs.evolve(before, edits=change(before.edits))
            cells = {"corrected": "yes" if after.drawn else "no"}
            if after.decision:
                same = after.decision.basis.startswith(after.revision)
                cells |= {"decision": after.decision.verdict if same else "reopened"}
            self._save(after, EDITS, pack_edits(after.edits, after.meanings) if after.edits else None, cells)
        return after

    def decide(
        self,
        id: str,
        verdict: Literal["accepted", "rejected"] | None,
        note: str = "",
        grader: str = "",
        revision: str | None = None,
    ) -> ScanState:
        """Save a decision, or withdraw it with None. Raises `Conflict` if `revision` is not current."""
        if verdict not in ("accepted", "rejected", None) or len(note) > MAX_NOTE or len(grader) > MAX_GRADER:
            raise InputError(
                f"a decision is 'accepted' or 'rejected', with a note of at most {MAX_NOTE} characters and a "
                f"grader of at most {MAX_GRADER}"
            )
        seen = self.load(id)
        decision = Decision(verdict, note, grader, seen.basis) if verdict else None  # this measures, unlocked
        with self._holding(id, revision or seen.revision) as before:
            after = before.with_decision(decision)
            cells = result_cells(table_part(after, bool(after.drawn)))
            self._save(after, DECISION, to_json(decision, indent=1) if decision else None, cells)
        return after

    def flush(self) -> bool:
        """Take edits and decisions into the results and the tables. False if a run holds the folder."""
        if not self.pending():
            return True
        try:
            with output_folder(self.root, "segment", TABLES, wait=False) as output:
                failed = self._flush(output)
        except Busy:
            return False
        if failed:
            raise InputError(
                f"the edits of {failed[0].id} are saved, but not yet in the tables: {failed[0].reason}"
            )
        return True

    def _flush(self, output: Output) -> list[Failed]:
        """If the measurements' code has changed since the run, all scans are measured again."""
        if (self.root / UNFINISHED).exists():
            raise InputError(
                f"{self.root}: the last run was stopped; run octframe segment again to take in the edits"
            )
        pending, (run, scans), provenance = read_pending(self.root), read_run(self.root), Provenance()
        analysis = self._list().analysis
        settings = Settings(run.model, analysis, run.report, measuring(analysis, provenance))
        chosen = [
            s for s in scans if not s.failure and (s.id in pending or settings.measuring != run.measuring)
        ]
        failed = [failure for scan in chosen if (failure := self._measure_again(scan, settings, output))]
        publish_tables(output, run if failed else attrs.evolve(run, measuring=settings.measuring), scans)
        stuck = [failure for failure in failed if failure.id in pending]
        clear_pending(self.root, {id: pending[id] for id in pending.keys() - {each.id for each in stuck}})
        return stuck

    def _measure_again(self, scan: StoredScan, settings: Settings, output: Output) -> Failed | None:
        try:
            record = self._record(scan.id)
            record.check_scan()
            job = plan(record.source(scan.id), scan.folder, settings, record.segmenting, {})
            if job and not job.reuse:
                raise InputError(f"{scan.folder}: its results have been changed; run octframe segment again")
            if isinstance(outcome := job and process_scan(job, settings), Failed):
                return outcome
            if outcome:
                install(output, outcome)
        except InputError as error:
            return Failed(scan.id, str(error))
        return None

    @contextmanager
    def _holding(self, id: str, revision: str | None = None) -> Iterator[ScanState]:
        """A scan as it is on disk, under the lock. Its file is read before the lock is taken."""
        try:
            while True:
                with changing(self.root):
                    record = self._record(id)
                old = self._loaded.get(id)
                same = old and _reads_alike(old.record, record)
                scan = old.scan if old and same else record.read_scan(id)
                with changing(self.root):
                    if _reads_alike(record, record := self._record(id)):
                        state = self._state(id, record, scan)
                        if revision is not None and revision != state.revision:
                            raise Conflict(f"{id} has been changed elsewhere; look at it again")
                        yield state
                        return
        except OSError as error:
            raise OctframeError(f"{error.filename or self.root}: {error.strerror or error}") from error

    def _state(self, id: str, record: Record, scan: Scan) -> ScanState:
        folder, listing, old = self.root / id, self._list(), self._loaded.get(id)
        saved = read_saved(folder)
        if old and old.scan is scan and old.record == record and old.run.analysis == listing.run.analysis:
            if old.saved == saved:
                return old.state
            base, meanings = old.state.base, old.state.meanings
        elif record.has_arrays(folder):
            warned = with_unused_files(
                scan, [name for name, content in record.corrections.items() if not content]
            )
            base = Segmented(warned, *read_uncorrected(folder, record), read_result(folder).sources)
            meanings = stored_meanings(folder, record, scan.shape)
        else:
            raise InputError(f"{folder}: its results are not whole; run octframe segment again")
        edits = unpack_edits(folder, saved.get(EDITS), scan.shape, meanings)
        decision, fovea = unpack_decision(folder, saved.get(DECISION)), record.source(id).fovea
        state = ScanState(id, base, record.sha256, listing.analysis, fovea, meanings, edits, decision)
        others = [(key, each) for key, each in self._loaded.items() if key != id][1 - _CACHED :]
        self._loaded = dict([*others, (id, _Loaded(record, scan, saved, listing.run, state))])
        return state

    def _save(self, state: ScanState, name: str, content: bytes | None, cells: dict[str, Any]) -> None:
        """The scan is listed as pending first, so that what is saved is never overlooked."""
        marker, path = self.root / PENDING / f"{state.id}.json", self.root / state.id / name
        earlier = json.loads(marker.read_bytes())["cells"] if marker.exists() else {}
        write_atomically(marker, json.dumps({"save": uuid4().hex, "cells": earlier}))
        if content:
            write_atomically(path, content)
        else:
            remove(path)
        with suppress(OSError):
            write_atomically(marker, json.dumps({"save": uuid4().hex, "cells": earlier | cells}))
        self._loaded[state.id] = attrs.evolve(
            self._loaded[state.id], saved=read_saved(path.parent), state=state
        )

    def _list(self) -> _Listing:
        now, listing = stamp([self.root / RUN]), self._listing
        if not listing or listing.stamp != now:
            run, scans = read_run(self.root)
            listing = self._listing = _Listing(now, run, {scan.id: scan for scan in scans})
        return listing

    def _stored(self, id: str) -> StoredScan:
        if not (scan := self._list().scans.get(id)):
            raise InputError(f"{self.root}: it has no results for '{id[:200]}'; the ids are in summary.csv")
        return scan

    def _record(self, id: str) -> Record:
        scan = self._stored(id)
        if scan.failure or not (record := read_record(scan.folder)) or not record.scan:
            raise InputError(
                scan.failure or f"{scan.folder}: its results are gone; run octframe segment again"
            )
        return record


def _reads_alike(one: Record, other: Record) -> bool:
    first, second = ((r.sha256, r.series, r.stated, r.segmenting.get("reading")) for r in (one, other))
    return first == second
