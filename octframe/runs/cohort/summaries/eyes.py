"""`between-eyes.csv`: each value of the right eye against the left, by subject and visit."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from octframe.io.tables import write_table
from octframe.runs.cohort.summaries.exams import Exam, Key, grouped, ids_of, mean_values
from octframe.runs.cohort.summaries.likeness import Unlike

_HEADER = (
    *("subject", "visit", "site", *Key._fields, "OD", "OS", "difference", "percent"),
    *("status", "reason", "ids"),
)


def write_between_eyes(folder: Path, subjects: Mapping[str, Sequence[Exam]]) -> None:
    """Write the table, if the scans have subjects."""
    if subjects:
        rows = (row for subject, exams in subjects.items() for row in _rows(subject, exams))
        write_table(folder / "between-eyes.csv", _HEADER, rows)


def _rows(subject: str, exams: Sequence[Exam]) -> Iterator[list[Any]]:
    for (visit, site), together in grouped(exams, lambda exam: (exam.visit, exam.site)).items():
        eyes = grouped(together, lambda exam: exam.eye)
        if "OD" in eyes and "OS" in eyes:
            right, left = (mean_values(exam.values() for exam in eyes[eye]) for eye in ("OD", "OS"))
            ids, unlike = ids_of(both := eyes["OD"] + eyes["OS"]), Unlike.among(both)
            for key in (key for key in right if key in left):
                od, os = right[key].number, left[key].number
                larger = max(abs(od), abs(os))
                reason = unlike.reason(key) or right[key].doubt or left[key].doubt
                verdict = "review" if reason else "ok", reason
                percent = 100 * (od - os) / larger if larger else 0.0
                yield [subject, visit and visit.name, site, *key, od, os, od - os, percent, *verdict, ids]
