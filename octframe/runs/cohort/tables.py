"""The cohort's tables, streamed from the scans' folders in the order of the input."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import attrs

from octframe.api.results import COLUMNS
from octframe.io.sources import ScanSource
from octframe.io.tables import write_table
from octframe.runs.cohort.output import MEASUREMENTS, REPORT, SUMMARY, WIDE
from octframe.runs.cohort.records import Facts, Result, read_result

Status = Literal["ok", "review", "failed"]

_SUMMARY = ("id", "scan", "status", "reason", "series", "model", *attrs.fields_dict(Facts))
_MEASUREMENTS = ("id", *COLUMNS)
_WIDE = ("id", "status", "corrected", "eye")


@attrs.frozen
class Verdict:
    """How a scan came out, and why if it is not `ok`."""

    id: str
    status: Status
    reason: str


@attrs.frozen(eq=False)
class Tables:
    """The scans of a run, and for those that have no results, the reason by id."""

    root: Path
    sources: Sequence[ScanSource]
    failures: Mapping[str, str]
    model: str

    def write(self, folder: Path, report: bool) -> list[Verdict]:
        own = list(dict.fromkeys(name for source in self.sources for name in source.columns))
        verdicts = []
        wide: dict[str, None] = {}
        for _, verdict, result in self._scans(own):
            verdicts.append(verdict)
            wide |= dict.fromkeys(_wide_cells(result))
        header = _headers(own, {*_SUMMARY, *_MEASUREMENTS, *wide})
        write_table(folder / SUMMARY, [*_SUMMARY, *header], self._summary(own))
        write_table(folder / MEASUREMENTS, [*_MEASUREMENTS, *header], self._measurements(own))
        write_table(folder / WIDE, [*_WIDE, *header, *wide], self._wide(own, list(wide)))
        if report:
            from octframe.report.cohort_page import write_cohort_page

            rows = (list(map(_text, row)) for row in self._summary(own))
            write_cohort_page(folder / REPORT, [*_SUMMARY, *header], rows)
        return verdicts

    def _scans(self, own: list[str]) -> Iterator[tuple[list[str], Verdict, Result | None]]:
        for source in self.sources:
            cells = [source.columns.get(name, "") for name in own]
            if source.id in self.failures:
                yield cells, Verdict(source.id, "failed", self.failures[source.id]), None
            else:
                result = read_result(self.root / source.id)
                yield cells, Verdict(source.id, "review" if result.reason else "ok", result.reason), result

    def _summary(self, own: list[str]) -> Iterator[list[Any]]:
        for source, (cells, verdict, result) in zip(self.sources, self._scans(own), strict=True):
            facts = attrs.astuple(result.facts) if result else [None] * len(attrs.fields(Facts))
            yield [
                source.id,
                source.path,
                verdict.status,
                verdict.reason,
                source.series,
                self.model,
                *facts,
                *cells,
            ]

    def _measurements(self, own: list[str]) -> Iterator[list[Any]]:
        for cells, verdict, result in self._scans(own):
            yield from ([verdict.id, *row, *cells] for row in (result.measurements if result else ()))

    def _wide(self, own: list[str], columns: list[str]) -> Iterator[list[Any]]:
        for cells, verdict, result in self._scans(own):
            facts = (result.facts.corrected, result.facts.eye) if result else (None, None)
            yield [verdict.id, verdict.status, *facts, *cells, *map(_wide_cells(result).get, columns)]


def _wide_cells(result: Result | None) -> dict[str, float | None]:
    """The unit is part of a column's name, so that no column mixes micrometres and pixels."""
    return {
        "_".join(filter(None, (layer, region, measure, unit))): value
        for layer, region, measure, value, unit, *_ in (result.measurements if result else ())
    }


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
