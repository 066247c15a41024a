"""Sorting a cohort's scans by subject, eye, visit and the part of the eye that they show."""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from math import pi
from statistics import fmean
from typing import NamedTuple, TypeVar

import attrs

from octframe.io.visits import Visit
from octframe.runs.cohort.records import Facts
from octframe.runs.cohort.stored import StoredScan

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

_SAME_CIRCLE = 1.07  # Heidelberg's three circles differ by 15% and more
_UPPER_STEP = re.compile(r"superior-(\w+-)?\d+um")


class Key(NamedTuple):
    """Names a value, as the columns of `measurements.csv` do."""

    layer: str
    region: str
    measure: str
    unit: str


class Value(NamedTuple):
    """A number, and why it is in doubt, if it is."""

    number: float
    doubt: str

    @property
    def ok(self) -> bool:
        return not self.doubt


Values = dict[Key, Value]


@attrs.frozen(eq=False)
class Exam:
    """A usable scan of a known subject.

    Attributes:
        site: What it shows, such as "raster", "vertical line" or "circle". Only like is compared with like.
    """

    scan: StoredScan
    facts: Facts
    eye: str
    visit: Visit | None
    site: str

    def values(self) -> Values:
        doubt = f"the value is in doubt in {self.scan.id}"
        return {
            Key(layer, region, measure, unit): Value(value, "" if status == "ok" else doubt)
            for layer, region, measure, value, unit, _, _, status, *_ in self.scan.cells()
            if value is not None and layer != "scan"
        }


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    """The items by their key, in the order in which they come."""
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def subjects_of(scans: Sequence[StoredScan], visits: Mapping[str, Visit]) -> dict[str, list[Exam]]:
    """Each subject's scans. Failed and rejected ones are left out."""
    usable = (scan for scan in scans if scan.usable and scan.source.subject)
    subjects = {}
    for own in grouped(usable, lambda scan: (scan.source.dataset, scan.source.subject.casefold())).values():
        exams = [
            Exam(
                scan,
                scan.facts,
                scan.facts.eye or "",
                visits.get(scan.source.column("visit")),
                _site(scan, own),
            )
            for scan in own
            if scan.facts
        ]
        name = own[0].source.subject
        subjects[f"{name} ({own[0].source.dataset})" if name in subjects else name] = exams
    return subjects


def _site(scan: StoredScan, others: Sequence[StoredScan]) -> str:
    """Of several circles around one eye's disc, the smallest is "circle" and the next "circle 2"."""
    assert scan.facts
    if scan.facts.pattern == "line":
        upper = (row[1].rpartition("-")[0] for row in scan.cells() if _UPPER_STEP.fullmatch(row[1]))
        side = next(upper, "")
        return "vertical line" if side == "superior" else f"{side} line".strip()
    if scan.facts.pattern != "circle":
        at_disc = scan.facts.fovea_from in (None, "centre") and any(
            row[1] == "papillomacular" for row in scan.cells()
        )
        return ("disc " if at_disc else "") + scan.facts.pattern
    rank, largest = 1, _diameter(scan)
    same_eye = (o for o in others if o.facts and (o.facts.pattern, o.facts.eye) == ("circle", scan.facts.eye))
    for diameter in sorted(filter(None, map(_diameter, same_eye)), reverse=True):
        if diameter * _SAME_CIRCLE < largest:
            rank, largest = rank + 1, diameter
    return "circle" if rank == 1 else f"circle {rank}"


def _diameter(scan: StoredScan) -> float:
    return (scan.facts.lateral_um or 0) * scan.facts.ascans / pi if scan.facts else 0.0


def mean_values(repeats: Iterable[Values]) -> Values:
    """The mean of repeated scans. A doubtful value counts only where no repeat has a sound one."""
    means = {}
    for key, pairs in grouped(
        (pair for values in repeats for pair in values.items()), lambda p: p[0]
    ).items():
        sound = [value.number for _, value in pairs if value.ok]
        means[key] = Value(
            fmean(sound or [value.number for _, value in pairs]), "" if sound else pairs[0][1].doubt
        )
    return means


def ids_of(exams: Iterable[Exam]) -> str:
    return "; ".join(exam.scan.id for exam in exams)
