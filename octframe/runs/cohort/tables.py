"""The cohort's tables, streamed from the scans' folders in the order of the input."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from octframe.api.results import COLUMNS
from octframe.base.files import remove, write_atomically
from octframe.io.tables import write_table
from octframe.runs.cohort import summaries
from octframe.runs.cohort.folders import changing
from octframe.runs.cohort.records import Facts, Result
from octframe.runs.cohort.stored import PENDING, QUEUE, Run, StoredScan, read_pending, write_run
from octframe.runs.output import Output

SUMMARY, MEASUREMENTS, WIDE, REPORT = "summary.csv", "measurements.csv", "wide.csv", "report.html"
TABLES = (SUMMARY, MEASUREMENTS, WIDE, REPORT, *summaries.NAMES)

_FACTS = tuple({"device": "device_name"}.get(name, name) for name in attrs.fields_dict(Facts))
_SUMMARY = ("id", "scan", "status", "reason", "series", "model", *_FACTS, "decision", "grader", "note")
_MEASUREMENTS = ("id", *COLUMNS, "axial_length_corrected")
_WIDE = ("id", "status", "corrected", "eye")
_WIDE_NOTES = (
    "reason",
    "findings",
    "quality",
    "signal_db",
    "superior_from",
    "axial_length_corrected",
    "decision",
)
_HEADLINES = ("central_retina_um", "subfoveal_retina_um", "subfoveal_choroid_um")


def publish_tables(output: Output, run: Run, scans: Sequence[StoredScan]) -> None:
    """Replace the tables and the cohort's page."""
    values = list({_wide_name(row): None for scan in scans for row in scan.cells() if row[0] != "scan"})
    summary = summary_rows(run, scans, values)
    header = list(summary[0])[len(_SUMMARY) :]
    cells = [[row[name] for name in header] for row in summary]
    with output.replacing(last=SUMMARY) as staged:
        write_table(staged / SUMMARY, [*_SUMMARY, *header], (row.values() for row in summary))
        write_table(staged / MEASUREMENTS, [*_MEASUREMENTS, *header], _measurements(scans, cells))
        wide = (_wide(*each, values, run.keep_doubtful) for each in zip(scans, summary, cells, strict=True))
        write_table(staged / WIDE, [*_WIDE, *header, *_WIDE_NOTES, "coverage", *values], wide)
        pages = summaries.write_summaries(staged, scans, run)
        if run.report:
            from octframe.report.cohort_page import write_cohort_page

            rows = (list(map(_text, row.values())) for row in summary)
            links = pages | {
                name: name for name in ("results.xlsx", WIDE, "methods.md") if (staged / name).exists()
            }
            write_cohort_page(staged / REPORT, [*_SUMMARY, *header], rows, links)
        write_run(output.root, run, scans)
        write_queue(output.root, summary)


def clear_pending(root: Path, published: Mapping[str, bytes]) -> None:
    """Take scans off the list of pending ones, unless they were saved again since `read_pending`."""
    with changing(root):
        for id, content in read_pending(root).items():
            if published.get(id) == content:
                remove(root / PENDING / f"{id}.json")


def write_queue(root: Path, summary: Sequence[dict[str, Any]]) -> None:
    """A copy of the summary for the editor. It stays while a run has removed the tables."""
    content = {"columns": list(summary[0]), "rows": [list(row.values()) for row in summary]}
    write_atomically(root / QUEUE, json.dumps(content))


def summary_rows(run: Run, scans: Sequence[StoredScan], values: Sequence[str] = ()) -> list[dict[str, Any]]:
    """The rows of `summary.csv`. The user's columns must also keep clear of the `values` of `wide.csv`."""
    own = list(dict.fromkeys(name for scan in scans for name in scan.source.columns))
    headers = dict(zip(_headers(own, {*_SUMMARY, *_MEASUREMENTS, *values}), own, strict=True))
    return [
        _summary_row(scan, run)
        | {header: scan.source.columns.get(name, "") for header, name in headers.items()}
        for scan in scans
    ]


def _summary_row(scan: StoredScan, run: Run) -> dict[str, Any]:
    row = dict.fromkeys(_SUMMARY) | {
        "id": scan.id,
        "scan": str(scan.source.path),
        "series": scan.source.series,
    }
    row |= {"model": run.model, "status": scan.status, "reason": scan.reason, "decision": ""}
    return row | (result_cells(scan.head) if scan.head else {})


def result_cells(result: Result) -> dict[str, Any]:
    """The cells of `summary.csv` that come from a scan's results."""
    cells = dict(zip(_FACTS, attrs.astuple(result.facts), strict=True))
    cells |= dict.fromkeys(_HEADLINES if result.status == "rejected" else ())
    return cells | {
        name: getattr(result, name) for name in ("status", "reason", "decision", "grader", "note")
    }


def _measurements(scans: Sequence[StoredScan], cells: list[list[str]]) -> Iterator[list[Any]]:
    for scan, own in zip(scans, cells, strict=True):
        corrected = scan.facts and scan.facts.axial_length_corrected
        yield from ([scan.id, *row, corrected, *own] for row in scan.cells())


def _wide(
    scan: StoredScan, summary: dict[str, Any], own: list[str], columns: list[str], keep_doubtful: bool
) -> list[Any]:
    """A doubtful value is left out, since nothing beside it could say so."""
    shown = [row for row in scan.cells() if row[3] is not None and (keep_doubtful or row[7] == "ok")]
    values = {_wide_name(row): row[3] for row in shown}
    coverage = min((row[5] for row in shown if row[0] != "scan"), default=None)
    return [
        *map(summary.get, _WIDE),
        *own,
        *map(summary.get, _WIDE_NOTES),
        coverage,
        *map(values.get, columns),
    ]


def _wide_name(row: list[Any]) -> str:
    """The unit is part of a column's name, so that no column mixes micrometres and pixels."""
    layer, region, measure, _, unit, *_ = row
    return "_".join(filter(None, (layer, region, measure, unit)))


def _text(cell: object) -> str:
    return "" if cell is None else f"{cell:.7g}" if isinstance(cell, float) else str(cell)


def _headers(own: list[str], ours: set[str]) -> list[str]:
    """The names of the user's columns. One that a table has too gets `dataset_` in front."""
    taken, headers = {name.casefold() for name in ours}, []
    for name in own:
        while name.casefold() in taken:
            name = f"dataset_{name}"
        taken.add(name.casefold())
        headers.append(name)
    return headers
