"""`results.xlsx`: the tables of a run with a data dictionary. Text stays text, whatever it looks like."""

import csv
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from octframe.io.tables import column_key, plain_cell
from octframe.runs.cohort.summaries.dictionary import TABLES, TEXT_COLUMNS, meaning

MAX_ROWS, MAX_COLUMNS = 2**20, 2**14  # Excel's

_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d{1,15})?(e[-+]\d\d)?")
_CREATED = datetime(2000, 1, 1)  # so that the same results give the same bytes


def write_workbook(folder: Path) -> None:
    """Write a sheet for each table in the folder."""
    from xlsxwriter import Workbook

    with Workbook(folder / "results.xlsx", {"constant_memory": True, "tmpdir": folder}) as workbook:
        workbook.set_properties({"created": _CREATED})
        workbook.use_zip64()
        bold, entries = workbook.add_format({"bold": True}), [["table", "column", "meaning"]]
        values = _value_columns(folder)
        for table, about in TABLES.items():
            if not (path := folder / f"{table}.csv").exists():
                continue
            header = next(_rows(path))
            if len(header) > MAX_COLUMNS or sum(1 for _ in _rows(path)) > MAX_ROWS:
                about += f" It is too large for a sheet; see {path.name}."
            else:
                _fill(workbook.add_worksheet(table), _rows(path), bold)
            entries += [[table, "", about], *([table, n, values.get(n) or meaning(table, n)] for n in header)]
        sheet = workbook.add_worksheet("dictionary")
        _fill(sheet, iter(entries), bold)
        for column, width in enumerate((16, 48, 120)):
            sheet.set_column(column, column, width)


def _rows(path: Path) -> Iterator[list[str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        yield from csv.reader(file)


def _fill(sheet: Any, rows: Iterator[list[str]], bold: Any) -> None:
    header = [plain_cell(name) for name in next(rows)]
    texts = [column_key(name) in TEXT_COLUMNS for name in header]
    sheet.freeze_panes(1, 1)
    for column, name in enumerate(header):
        sheet.write_string(0, column, name, bold)
        sheet.set_column(column, column, max(len(name) + 2, 12))
    for number, row in enumerate(rows, 1):
        for column, cell in enumerate(row):
            if cell and not texts[column] and _NUMBER.fullmatch(cell):
                sheet.write_number(number, column, float(cell))
            elif cell:
                sheet.write_string(number, column, plain_cell(cell))


def _value_columns(folder: Path) -> dict[str, str]:
    """The meaning of each column of `wide.csv` that holds a value."""
    rows, meanings = _rows(folder / "measurements.csv"), {}
    next(rows)
    for layer, region, measure, unit in dict.fromkeys((*row[1:4], row[5]) for row in rows):
        name = "_".join(filter(None, (layer, region, measure, unit)))
        meanings[name] = f"The {measure} of {layer} in the region '{region}'" + (
            f", in {unit}." if unit else "."
        )
    return meanings
