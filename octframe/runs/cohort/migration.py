"""Bringing a results folder of format 1 up to date, in place. Each step may be stopped and done again."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from octframe.base.errors import InputError, OctframeError
from octframe.base.files import write_atomically
from octframe.data.correction import Correction, Points
from octframe.data.regions import Regions
from octframe.data.segmented import Source
from octframe.io.sources import ScanSource
from octframe.io.tables import read_table
from octframe.measure.analysis import load_analysis
from octframe.runs.cohort.arrays import BOUNDARIES, CONFIDENCE, read_boundaries
from octframe.runs.cohort.corrections import Baseline, Meaning
from octframe.runs.cohort.editable import exports_of, find_corrections
from octframe.runs.cohort.folders import write_record
from octframe.runs.cohort.given import read_given
from octframe.runs.cohort.records import (
    FORMAT,
    PAGE,
    RESULT,
    Facts,
    Record,
    Result,
    ledger_of,
    read_record,
    to_json,
)
from octframe.runs.cohort.stored import Run, StoredScan, write_run
from octframe.runs.cohort.tables import REPORT, SUMMARY, summary_rows, write_queue
from octframe.runs.provenance import checksum

_RESULTS = (RESULT, BOUNDARIES, CONFIDENCE, PAGE, "overlay.png", "vessels.png")
_LAST_COLUMN = "subfoveal_choroid_um"
_VASCULARITY = {"width_um": 1500.0, "k": 0.05, "window_um": [170.0, 1000.0], "smoothing_um": [12.0, 36.0]}


def upgrade_folder(folder: Path) -> Record | None:
    """The record of a scan's folder, in the current format. None if it is no scan's folder."""
    record = read_record(folder)
    if not record or record.format == FORMAT:
        return record
    written, sizes = {}, dict(record.files)
    for name in (name for name in sizes or _RESULTS if (folder / name).is_file()):
        same = name == RESULT or (folder / name).stat().st_size == sizes.get(name) or not sizes
        written[name] = {checksum([folder / name]) if same else "edited"}
    corrections: dict[str, str] = {}
    if record.scan and BOUNDARIES in written:
        written[BOUNDARIES] = {record.segmenting["boundaries_sha256"]}
        with suppress(OSError, ValueError, KeyError, TypeError, InputError):  # a damaged result is made again
            if {checksum([folder / BOUNDARIES])} == written[BOUNDARIES]:
                result = _upgrade_result(folder, record)
                written[RESULT], sizes[RESULT] = (
                    {checksum([folder / RESULT])},
                    (folder / RESULT).stat().st_size,
                )
                corrections = _upgrade_correction(folder, record, result.facts)
    ledger_of(folder).save(written)
    upgraded = attrs.evolve(record, corrections=corrections, files=sizes, format=FORMAT)
    if record.scan:
        write_record(folder, upgraded)
    return upgraded


def _upgrade_result(folder: Path, record: Record) -> Result:
    """Each value gets its scan's status. A model's thresholds were not stored, so the bundled ones apply."""
    fields, lines = json.loads((folder / RESULT).read_bytes()), read_boundaries(folder)
    status, given = "review" if fields["reason"] else "ok", record.segmenting["given"]
    sources = {name: Source(given[-1]) for name in lines if given and name not in lines.confidence}
    sources |= {
        name: Source("model", 0.6, 0.7 if name == "CSI" else 0.5) for name in lines if name not in sources
    }
    rows = [[*row[:7], status] for row in fields["measurements"]]
    result = Result(status, fields["reason"], Facts(**fields["facts"]), rows, sources)
    write_atomically(folder / RESULT, to_json(result))
    return result


def _upgrade_correction(folder: Path, record: Record, facts: Facts) -> dict[str, str]:
    """A correction replaced its boundaries over the whole scan, and goes on doing so until it is edited.

    Its redrawn points are those with confidence 1, or all if the line had none.
    """
    shape, lines = (facts.bscans, facts.depth, facts.ascans), read_boundaries(folder)
    content, found = record.segmenting["correction"], find_corrections(folder)[0]
    drawn, files, corrections = Correction(shape), {}, {}
    if content and found:
        whole = lines
        with suppress(OctframeError):
            whole = lines.only(read_given(found[0], Path(record.scan), shape, lines.names).boundaries)
        redrawn = {name: np.isnan(whole[name]) | (whole.confidence.get(name, 1) == 1) for name in whole}
        drawn = Correction(shape, {name: Points.where(redrawn[name], whole[name]) for name in whole})
        files, corrections = Meaning(drawn, lines, whole).file(content), {found[0].name: content}
    if corrections or exports_of(folder).file.exists():
        files |= Baseline(lines, Regions(), drawn).file()
    for name, kept in files.items():
        write_atomically(folder / name, kept)
    return corrections


def upgrade_run(root: Path) -> None:
    """Upgrade the folders of the scans in `summary.csv`, and list those scans as a run does now."""
    sheet = read_table(root / SUMMARY, ("id", "scan", "status", "reason", "series", "model", _LAST_COLUMN))
    own, scans = sheet.header[sheet.header.index(_LAST_COLUMN) + 1 :], []
    measuring: Mapping[str, Any] = {}
    for row, id in enumerate(sheet.texts("id")):
        cell = {
            name: sheet.texts(name)[row] for name in ("scan", "series", "status", "reason", "subject", *own)
        }
        record = upgrade_folder(root / id) if id == Path(id).name else None
        failure = cell["reason"] if cell["status"] == "failed" else ""
        if not failure and not (record and record.has_arrays(root / id)):
            failure = f"{root / id}: its results are not whole; run octframe segment again"
        columns = {name: cell[name] for name in own}
        source = ScanSource(id, Path(cell["scan"]), cell["series"], subject=cell["subject"], columns=columns)
        scans.append(StoredScan(source, root / id, failure))
        measuring = record.measuring if record and not failure else measuring
    analysis = _analysis(dict(measuring))
    run = Run(
        sheet.texts("model")[0], (), analysis, versions={"octframe": "0.1.0"}, report=(root / REPORT).exists()
    )
    write_queue(root, summary_rows(run, scans))
    write_run(root, run, scans)


def _analysis(measuring: dict[str, Any]) -> dict[str, Any]:
    """Today's measurements and checks, with what the user had set by `--cvi` and `--texture`."""
    changed = {
        key: value for key, value in measuring.get("vascularity", {}).items() if value != _VASCULARITY[key]
    }
    wanted = [{"use": "vascularity", **changed}] if changed else []
    if descriptors := [entry[1] for entry in measuring.get("texture", ())]:
        wanted.append({"use": "texture", "descriptors": descriptors})
    try:
        return load_analysis({"measurements": wanted}).to_dict()
    except OctframeError:  # the editor says so when it needs them
        return {"measurements": wanted}
