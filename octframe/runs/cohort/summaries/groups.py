"""`groups.csv` and its page: each value by a column of the user's, with each subject counted once."""

from array import array
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from octframe.io.tables import column_key, is_unknown, write_table
from octframe.report.trends import write_groups_page
from octframe.runs.cohort.stored import Run
from octframe.runs.cohort.summaries.exams import Exam, Key, Values, grouped, mean_values
from octframe.runs.cohort.summaries.likeness import Field, Unlike

_HEADER = ("column", "group", "site", *Key._fields, "subjects", "eyes", "mean", "sd", "eyes_in_review")


@attrs.frozen
class _Tally:
    """One group at one site. `means` has a number for each subject with a sound value."""

    means: dict[Key, "array[float]"] = attrs.Factory(dict)
    eyes: Counter[Key] = attrs.Factory(Counter)
    doubtful: Counter[Key] = attrs.Factory(Counter)

    def add(self, eyes: Sequence[Values]) -> None:
        for values in eyes:
            self.eyes.update(key for key, value in values.items() if value.ok)
            self.doubtful.update(key for key, value in values.items() if not value.ok)
        for key, value in mean_values(eyes).items():
            self.means.setdefault(key, array("d")).extend([value.number] if value.ok else [])


def write_groups(folder: Path, subjects: Mapping[str, Sequence[Exam]], run: Run) -> None:
    """Write the table and the page, if the run names columns to group by."""
    if not run.groups:
        return
    tallies = {column: _tallies(column, subjects) for column in run.groups}
    write_table(folder / "groups.csv", _HEADER, _rows(tallies))
    if run.report:
        plots: dict[tuple[str, str], dict[Any, dict[str, Sequence[float]]]] = {}
        for column, own in tallies.items():
            for (group, site), tally in own.items():
                for key, means in tally.means.items():
                    plots.setdefault((column, site), {}).setdefault(key, {})[group] = means
        write_groups_page(folder, plots)


def _tallies(column: str, subjects: Mapping[str, Sequence[Exam]]) -> dict[tuple[str, str], _Tally]:
    tallies: dict[tuple[str, str], _Tally] = {}
    spellings: dict[str, str] = {}
    sites = grouped((exam for exams in subjects.values() for exam in exams), lambda exam: exam.site)
    usual = {site: Field.usual(exams) for site, exams in sites.items()}

    def place(exam: Exam) -> tuple[str, str]:
        cell = exam.eye if column_key(column) == "eye" else exam.scan.source.column(column)
        return spellings.setdefault(cell.casefold(), cell), exam.site

    for exams in subjects.values():
        for (group, site), own in grouped(exams, place).items():
            if group.casefold() == "none" or not is_unknown(group):
                eyes = grouped(own, lambda exam: exam.eye).values()
                tallies.setdefault((group, site), _Tally()).add(
                    [_at_first_visit(each, usual[site]) for each in eyes]
                )
    return tallies


def _at_first_visit(exams: Sequence[Exam], usual: Field) -> Values:
    """A value that depends on the scan's size is in doubt unless that is the cohort's usual one."""
    first = min((exam.visit for exam in exams if exam.visit), default=None)
    return mean_values(
        Unlike.by_field([Field.of(exam.facts), usual], exam.facts.pattern).marked(exam.values())
        for exam in exams
        if exam.visit == first
    )


def _rows(tallies: Mapping[str, Mapping[tuple[str, str], _Tally]]) -> Iterator[list[Any]]:
    for column, own in tallies.items():
        for (group, site), tally in own.items():
            for key, means in tally.means.items():
                mean = np.mean(means) if means else None
                sd = np.std(means, ddof=1) if len(means) > 1 else None
                yield [column, group, site, *key, len(means), tally.eyes[key], mean, sd, tally.doubtful[key]]
