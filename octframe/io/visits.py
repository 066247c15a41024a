"""The column `visit` of a data set: dates, or labels with an order."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

import attrs

from octframe.base.errors import InputError
from octframe.io.folders import natural_key
from octframe.io.tables import is_unknown

_TIME = r"([ T]\d{1,2}:\d\d.*)?$"
_YEAR_FIRST = re.compile(r"\d{4}([-/.])\d{1,2}\1\d{1,2}(?=" + _TIME + ")")
_YEAR_LAST = re.compile(r"\d{1,2}([-/.]) ?\d{1,2}\1 ?(\d{4}|\d\d)(?=" + _TIME + ")")
_OTHER_FORMS = ("%d %b %Y", "%d %b %y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_FIRST = ("screening", "baseline", "bl")
_DAYS = {"d": 1, "day": 1, "w": 7, "wk": 7, "week": 7, "m": 30.44, "mo": 30.44, "month": 30.44}
_DAYS |= dict.fromkeys(("y", "yr", "year"), 365.25)


@attrs.frozen(order=True)
class Visit:
    """A visit. They sort by time. `years` is its date on a scale of years, or None for a label."""

    rank: int
    name: str
    years: float | None = None


def read_visits(rows: Iterable[tuple[str, str]]) -> dict[str, Visit]:
    """The visit of each cell, from a data set's `(subject, cell)` pairs. Raises if the order is unclear."""
    known = [(subject, cell) for subject, cell in rows if not is_unknown(cell)]
    cells = list(dict.fromkeys(cell for _, cell in known))
    if days := _dates(cells):
        return {
            cell: Visit(day.toordinal(), day.isoformat(), day.toordinal() / 365.25)
            for cell, day in days.items()
        }
    spellings = {_folded(cell): cell for cell in reversed(cells)}
    order = _counted(list(spellings)) or _as_listed([(subject, _folded(cell)) for subject, cell in known])
    ranks = {label: rank for rank, label in enumerate(order)}
    return {cell: Visit(ranks[_folded(cell)], spellings[_folded(cell)]) for cell in cells}


def _dates(cells: Sequence[str]) -> dict[str, date]:
    """Each cell's date, or nothing if the cells are labels."""
    readings = [{cell: _date(cell, day_first) for cell in cells} for day_first in (True, False)]
    complete = [{c: day for c, day in days.items() if day} for days in readings if all(days.values())]
    if len(complete) == 2 and complete[0] != complete[1]:
        cell = next(cell for cell in cells if complete[0][cell] != complete[1][cell])
        raise InputError(
            f"the visit '{cell}' could be {complete[0][cell]} or {complete[1][cell]}, and no other date "
            "shows whether the day comes first; write the dates as YYYY-MM-DD"
        )
    dated = any(_YEAR_FIRST.match(c) or _YEAR_LAST.match(c) or readings[0][c] for c in cells)
    if dated and not complete:
        unread = min(([cell for cell in cells if not days[cell]] for days in readings), key=len)
        raise InputError(
            f"the visit '{unread[0][:40]}' is not a date like the others; write all as YYYY-MM-DD"
        )
    return complete[0] if complete else {}


def _date(cell: str, day_first: bool) -> date | None:
    forms: Sequence[str] = _OTHER_FORMS
    if match := _YEAR_FIRST.match(cell):
        cell, forms = match[0], ["%Y %m %d"]
    elif match := _YEAR_LAST.match(cell):
        cell, forms = (
            match[0],
            [("%d %m " if day_first else "%m %d ") + ("%Y" if len(match[2]) == 4 else "%y")],
        )
    elif re.fullmatch(r"(19|20)\d{6}", cell):
        forms = ["%Y%m%d"]
    for form in forms:
        with suppress(ValueError):
            return datetime.strptime(re.sub(r"[-/., ]+", " ", cell), form).date()
    return None


def _folded(cell: str) -> str:
    return " ".join(cell.casefold().split())


def _counted(labels: list[str]) -> list[str]:
    """The order of labels that count, as `V2` or `month 6` do, after a baseline. Nothing for other labels."""
    first = [label for label in _FIRST if label in labels]
    rest = [label for label in labels if label not in first]
    with suppress(ValueError):
        return first + sorted(rest, key=lambda label: float(label.replace(",", ".")))
    if len({tuple(natural_key(label)[0][::2]) for label in rest}) == 1:
        return first + sorted(rest, key=natural_key)
    spans = {label: (re.findall(r"\d+(?:\.\d+)?", label), re.sub(r"[\W\d_]|s$", "", label)) for label in rest}
    if all(len(numbers) == 1 and unit in _DAYS for numbers, unit in spans.values()):
        return first + sorted(rest, key=lambda label: float(spans[label][0][0]) * _DAYS[spans[label][1]])
    return []


def _as_listed(rows: Sequence[tuple[str, str]]) -> list[str]:
    """Labels in the order in which each subject's rows list them, after a baseline."""
    listed: dict[str, dict[str, None]] = {}
    for subject, label in rows:
        listed.setdefault(subject, {})[label] = None
    sorter = TopologicalSorter[str]({label: () for _, label in rows if label not in _FIRST})
    for labels in listed.values():
        for before, after in pairwise(label for label in labels if label not in _FIRST):
            sorter.add(after, before)
    try:
        return [*_FIRST, *sorter.static_order()]
    except CycleError as error:
        raise InputError(
            f"the visits '{error.args[1][0]}' and '{error.args[1][1]}' are listed in both orders; list each "
            "subject's visits from first to last, or number them"
        ) from None
