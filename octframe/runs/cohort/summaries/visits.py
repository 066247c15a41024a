"""`between-visits.csv` and the page of each eye: change from baseline, and the rate per year."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from math import sqrt
from pathlib import Path
from statistics import fmean, linear_regression
from typing import Any

import attrs

from octframe.io.tables import write_table
from octframe.io.visits import Visit
from octframe.report.trends import Course, Rate, Trend, write_eye_page, write_visits_page
from octframe.runs.cohort.stored import Run
from octframe.runs.cohort.summaries.alignment import Alignment, align
from octframe.runs.cohort.summaries.exams import (
    Exam,
    Key,
    Value,
    Values,
    grouped,
    ids_of,
    mean_values,
)
from octframe.runs.cohort.summaries.likeness import Unlike

_HEADER = (
    *("subject", "eye", "site", "visit", "baseline", "years", *Key._fields, "value", "change", "percent"),
    *("status", "reason", "aligned", "rate_per_year", "rate_low", "rate_high", "rate_visits", "ids"),
)


@attrs.frozen
class _Point:
    """One eye at one visit, with its values on the baseline's grid where it was aligned."""

    visit: Visit
    exams: Sequence[Exam]
    values: Values
    alignment: Alignment | None


def write_between_visits(folder: Path, subjects: Mapping[str, Sequence[Exam]], run: Run) -> None:
    """Write the table and the pages, if the scans have subjects and visits."""
    listed: list[dict[str, Any]] = []

    def rows() -> Iterator[list[Any]]:
        for subject, exams in subjects.items():
            dated = (exam for exam in exams if exam.visit and exam.eye)
            for eye, own in grouped(dated, lambda exam: exam.eye).items():
                courses = []
                for site, alike in grouped(own, lambda exam: exam.site).items():
                    if len({exam.visit for exam in alike}) > 1:
                        points = _points(alike, run)
                        trends = {key: _trend(key, points) for key in points[0].values}
                        yield from ([subject, eye, site, *row] for row in _rows(points, trends))
                        courses.append(_course(site, points, trends))
                if courses and run.report:
                    listed.append(write_eye_page(folder, len(listed) + 1, subject, eye, courses))

    if any(exam.visit for exams in subjects.values() for exam in exams):
        write_table(folder / "between-visits.csv", _HEADER, rows())
    if listed:
        write_visits_page(folder, listed)


def _points(exams: Sequence[Exam], run: Run) -> list[_Point]:
    visits = grouped(exams, lambda exam: exam.visit or Visit(0, ""))
    baseline = min(visits[min(visits)], key=lambda exam: exam.scan.status != "ok")
    start, points = baseline.values(), []
    for visit in sorted(visits):
        alignments = [
            None if exam is baseline else align(baseline.scan, exam.scan, run) for exam in visits[visit]
        ]
        repeats = [
            start
            if exam is baseline
            else _on_grid(exam.values(), start, alignment, Unlike.among([baseline, exam]))
            for exam, alignment in zip(visits[visit], alignments, strict=True)
        ]
        points.append(
            _Point(visit, visits[visit], mean_values(repeats), next(filter(None, alignments), None))
        )
    return points


def _on_grid(values: Values, baseline: Values, alignment: Alignment | None, unlike: Unlike) -> Values:
    """A follow-up's values as the baseline's plus the change over the area that both scans cover."""
    if alignment and not alignment.matched:
        unlike = attrs.evolve(unlike, every=unlike.every or "the volumes could not be aligned")
    changes, moved = alignment.changes if alignment else {}, {}
    for key, value in values.items():
        if key not in changes or key not in baseline:
            moved[key] = Value(value.number, unlike.reason(key) or value.doubt)
        elif (change := changes[key]) is not None:
            moved[key] = Value(baseline[key].number + change, unlike.reason(key, aligned=True) or value.doubt)
    return moved


def _trend(key: Key, points: Sequence[_Point]) -> Trend:
    values = [point.values.get(key) for point in points]
    sound = [
        (point.visit.years, value.number)
        for point, value in zip(points, values, strict=True)
        if value and value.ok and point.visit.years is not None
    ]
    return Trend(
        *key,
        [value and (value.number, value.ok) for value in values],
        rate(*zip(*sound, strict=True)) if len(sound) > 1 else None,
    )


def rate(years: Sequence[float], values: Sequence[float]) -> Rate:
    """The least-squares slope, with its 95% interval from three visits on."""
    middle, count = fmean(years), len(years)
    times = [year - middle for year in years]
    slope, level = linear_regression(times, values)
    if count < 3:
        return Rate(slope, None, None, count)
    squares = sum((value - level - slope * time) ** 2 for time, value in zip(times, values, strict=True))
    half = _t_quantile(count - 2) * sqrt(squares / (count - 2) / sum(time**2 for time in times))
    return Rate(slope, slope - half, slope + half, count)


@cache
def _t_quantile(freedom: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 0.975))


def _years(points: Sequence[_Point]) -> list[float | None]:
    first = points[0].visit.years
    return [None if first is None or (years := p.visit.years) is None else years - first for p in points]


def _rows(points: Sequence[_Point], trends: Mapping[Key, Trend]) -> Iterator[list[Any]]:
    first = points[0]
    for point, years in list(zip(points, _years(points), strict=True))[1:]:
        ids, changes = (
            ids_of([*first.exams, *point.exams]),
            point.alignment.changes if point.alignment else {},
        )
        for key in (key for key in trends if key in point.values):
            before, after = first.values[key], point.values[key]
            change = after.number - before.number
            yield [
                *(point.visit.name, first.visit.name, years, *key, after.number, change),
                100 * change / abs(before.number) if before.number else None,
                "ok" if before.ok and after.ok else "review",
                after.doubt or before.doubt,
                "yes" if key in changes else "no",
                *(trends[key].rate or [None] * len(Rate._fields)),
                ids,
            ]


def _course(site: str, points: Sequence[_Point], trends: Mapping[Key, Trend]) -> Course:
    last = points[-1].alignment
    return Course(
        site,
        [point.visit.name for point in points],
        _years(points),
        [[exam.scan.id for exam in point.exams] for point in points],
        list(trends.values()),
        last.pictures if last else {},
        [point.visit.name for point in points if point.alignment and not point.alignment.matched],
    )
