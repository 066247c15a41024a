"""CSV tables: read as people save them, and written so that text stays text in a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from octframe.base.errors import InputError
from octframe.base.files import PathLike, replacing

MAX_BYTES = 2**27
MAX_CELLS = 2**24
MAX_COLUMNS = 1000
MAX_TITLE_LINES = 30

_UNKNOWN = frozenset(("", "nan", "na", "n/a", "#n/a", "null", "none", "-"))
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)


def column_key(name: str) -> str:
    """A column's name without its letter case and punctuation: `Axial (µm)` is `axial_um`."""
    words = re.findall(r"[^\W_]+", name.casefold().replace("\N{GREEK SMALL LETTER MU}", "u"))
    return re.sub(r"([ab])_scan", r"\1scan", "_".join(words)) or name


def is_unknown(cell: str) -> bool:
    """Whether a cell is empty, or holds what R, pandas or a spreadsheet writes for an empty one."""
    return cell.lower() in _UNKNOWN


@attrs.frozen(eq=False)
class Sheet:
    """The cells of a CSV file, without the blanks around them. Columns are asked for in any letter case.

    Attributes:
        header: The names of the columns, as written.
        lines: The line of the file on which each row starts.
    """

    path: Path
    header: tuple[str, ...]
    lines: Sequence[int]
    _columns: dict[str, Sequence[str]]
    _delimiter: str

    def others(self, *known: str) -> list[str]:
        """The names of the columns beside the `known` ones, as written."""
        return [name for name in self.header if column_key(name) not in known]

    def texts(self, name: str) -> Sequence[str]:
        """A column's cells, all empty if there is no such column."""
        return self._columns.get(column_key(name), [""] * len(self.lines))

    def with_points(self, name: str) -> Sequence[str]:
        """A column's cells, with decimal points if it is one of numbers with decimal commas."""
        cells = self.texts(name)
        points = [cell.replace(",", ".") for cell in cells]
        numeric = all(_NUMBER.fullmatch(cell) or is_unknown(cell) for cell in points)
        return points if numeric and self._delimiter != "," and "." not in "".join(cells) else cells

    def numbers(self, name: str) -> NDArray[np.float64]:
        """A column of numbers with decimal points or decimal commas. Unknown ones are NaN."""
        cells = self.texts(name)
        commas = [row for row, cell in enumerate(cells) if "," in cell]
        if commas and (
            any("." in cell for cell in cells)
            or (self._delimiter == "," and all(re.search(r",\d{3}$", cells[row]) for row in commas))
        ):
            raise self.error(
                commas[0],
                f"the comma in {name} '{cells[commas[0]][:40]}' could mark decimals or thousands; "
                "use one decimal mark throughout, and no thousands separator",
            )
        values = np.full(len(cells), np.nan)
        for row, cell in enumerate(cells):
            if _NUMBER.fullmatch(text := cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")):
                values[row] = float(text)
            elif not is_unknown(cell):
                raise self.error(
                    row, f"{name} is '{cell[:40]}'; write a plain number, or leave the cell empty"
                )
        return values

    def error(self, row: int, problem: str) -> InputError:
        """An error that names the file and the row's line."""
        return InputError(f"{self.path}:{self.lines[row]}: {problem}")


def read_table(path: PathLike, required: Sequence[str], *, short_rows: bool = False) -> Sheet:
    """A UTF-8 table with commas, semicolons or tabs.

    The header is the first line with the `required` names. With `short_rows`, a row may leave out its
    last cells.
    """
    file = Path(path)
    try:
        if file.stat().st_size > MAX_BYTES:
            raise InputError(f"{file}: it is larger than the limit of {MAX_BYTES >> 20} MB; split it")
        stream = StringIO(file.read_text(encoding="utf-8-sig"))
        start, delimiter, header = _find_header(file, stream, required)
        lines: list[int] = []
        rows: list[list[str]] = []
        for line, cells in _rows(file, stream, delimiter, start):
            if (len(cells) < len(header) and not short_rows) or any(cells[len(header) :]):
                raise InputError(
                    f"{file}:{line}: the row has {len(cells)} cells and the header {len(header)}; "
                    f"give each column one cell, and quote a cell that holds {delimiter!r}"
                )
            if len(rows) * len(header) > MAX_CELLS:
                raise InputError(f"{file}: it has more than the limit of {MAX_CELLS} cells; split it")
            lines.append(line)
            rows.append(cells[: len(header)] + [""] * (len(header) - len(cells)))
    except UnicodeDecodeError as error:
        raise InputError(f"{file}: it is not UTF-8 text; save it as 'CSV UTF-8'") from error
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}; check the path") from error
    if not rows:
        raise InputError(f"{file}: it has a header and no rows; add some")
    columns: dict[str, Sequence[str]] = {}
    for name, column in zip(header, zip(*rows, strict=True), strict=True):
        if column_key(name) in columns:
            raise InputError(f"{file}:{start}: there are two columns '{name}'; rename or remove one")
        if name:
            columns[column_key(name)] = column
    return Sheet(file, tuple(filter(None, header)), lines, columns, delimiter)


def _find_header(file: Path, stream: StringIO, required: Sequence[str]) -> tuple[int, str, list[str]]:
    nearest = set(required)
    for number, line in enumerate(islice(stream, MAX_TITLE_LINES), 1):
        for delimiter in sorted(",;\t|", key=line.count, reverse=True):
            cells = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), [])
            header = [_plain(cell) for cell in cells]
            missing = set(required) - set(map(column_key, header))
            if not missing:
                if len(header) > MAX_COLUMNS:
                    raise InputError(f"{file}: it has more than the limit of {MAX_COLUMNS} columns")
                while not header[-1]:
                    header.pop()
                return number, delimiter, header
            nearest = min(nearest, missing, key=len)
    names = " or ".join(f"'{name}'" for name in required if name in nearest)
    raise InputError(f"{file}: it has no column {names}; start it with a header such as {','.join(required)}")


def _rows(file: Path, stream: StringIO, delimiter: str, start: int) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = start + 1
    try:
        for row in reader:
            if any(cells := [_plain(cell) for cell in row]):
                yield line, cells
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{file}:{line}: the row cannot be read ({error}); check its quotes") from error


def _plain(cell: str) -> str:
    """Undoes the apostrophe that `write_table` adds."""
    text = cell.strip()
    return text[1:] if text[:1] == "'" and text[1:].startswith(_FORMULA_STARTS) else text


def write_table(path: PathLike, header: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    """Write a CSV file row by row, atomically.

    None and NaN become empty cells, and floats keep seven digits. Text that a spreadsheet would run as a
    formula gets an apostrophe in front.
    """
    with (
        replacing(path) as partial,
        partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(_cell, header))
        writer.writerows(map(_cell, row) for row in rows)


def _cell(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return "" if value != value else f"{value:.7g}"
    text = "" if value is None else str(value)
    formula = text.startswith(_FORMULA_STARTS) or text.lstrip().startswith(_FORMULA_STARTS)
    return f"'{text}" if formula and not _NUMBER.fullmatch(text.replace(",", ".")) else text
