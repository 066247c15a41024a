"""The rows of text files and workbooks, under each line that might be their header."""

import csv
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, time
from io import StringIO
from itertools import islice
from pathlib import Path
from warnings import catch_warnings
from zipfile import ZipFile

import attrs

from octframe.base.errors import InputError
from octframe.io.readers import reading

MAX_BYTES = 2**27
MAX_TITLE_LINES = 30

Rows = Iterator[tuple[int, list[str]]]


@attrs.frozen
class Candidate:
    """A line that might be the header, and the numbered rows under it. A workbook has no `delimiter`."""

    line: int
    header: list[str]
    rows: Rows
    delimiter: str = ""


def text_tables(file: Path) -> Iterator[Candidate]:
    """Each of the first lines, split by each delimiter."""
    from bs4.dammit import UnicodeDammit

    text = UnicodeDammit(file.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup
    stream = StringIO(text, newline=None)
    for number, line in enumerate(islice(stream, MAX_TITLE_LINES), 1):
        for delimiter in sorted(",;\t|", key=line.count, reverse=True):
            header = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), [])
            yield Candidate(number, header, _text_rows(file, stream, delimiter, number), delimiter)


def _text_rows(file: Path, stream: StringIO, delimiter: str, start: int) -> Rows:
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = start + 1
    try:
        for row in reader:
            yield line, row
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{file}:{line}: the row cannot be read ({error}); check its quotes") from error


def workbook_tables(file: Path) -> Iterator[Candidate]:
    """Each of the first rows of each sheet. A formula gives the value that was saved with it."""
    import openpyxl

    with reading(file), ZipFile(file) as archive, catch_warnings(action="ignore"):
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise InputError(f"{file}: it unpacks to more than the limit of {MAX_BYTES >> 20} MB; split it")
        workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
    with closing(workbook):
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()  # the stated ones may be false
            rows = _sheet_rows(file, sheet.iter_rows(values_only=True))
            yield from (Candidate(number, row, rows) for number, row in islice(rows, MAX_TITLE_LINES))


def _sheet_rows(file: Path, rows: Iterator[tuple[object, ...]]) -> Rows:
    with reading(file):
        for number, row in enumerate(islice(rows, 2**20), 1):  # Excel has no more
            yield number, [_text(value) for value in row]


def _text(value: object) -> str:
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ")
    return "" if value is None else f"{value:.15g}" if isinstance(value, float) else str(value)
