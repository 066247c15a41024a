"""The tables across scans: between eyes, between visits and by group; the workbook and the methods."""

from collections.abc import Sequence
from pathlib import Path

from octframe.base.errors import InputError
from octframe.io.sources import ScanSource
from octframe.io.visits import Visit, read_visits
from octframe.runs.cohort.stored import Run, StoredScan
from octframe.runs.cohort.summaries.exams import subjects_of
from octframe.runs.cohort.summaries.eyes import write_between_eyes
from octframe.runs.cohort.summaries.groups import write_groups
from octframe.runs.cohort.summaries.methods import write_methods
from octframe.runs.cohort.summaries.visits import write_between_visits
from octframe.runs.cohort.summaries.workbook import write_workbook

NAMES: tuple[str, ...] = (
    *("between-eyes.csv", "between-visits.csv", "groups.csv", "results.xlsx", "methods.md"),
    *("visits.html", "groups.html"),
)
"""The files that may be written at the top of the output folder."""


def check_summaries(sources: Sequence[ScanSource], groups: Sequence[str]) -> None:
    """Refuse, before any work, what would stop the tables."""
    _visits(sources)
    if groups and (nameless := [source.id for source in sources if not source.subject]):
        raise InputError(f"groups count people, and {nameless[0]} has no subject; give it one in a data set")


def write_summaries(folder: Path, scans: Sequence[StoredScan], run: Run) -> dict[str, str]:
    """Add the tables across scans to a folder that has those of the scans. Gives its pages by title."""
    subjects = subjects_of(scans, _visits([scan.source for scan in scans]))
    write_between_eyes(folder, subjects)
    write_between_visits(folder, subjects, run)
    write_groups(folder, subjects, run)
    write_methods(folder, scans, run)
    write_workbook(folder)
    pages = {"Visits": "visits.html", "Groups": "groups.html"}
    return {title: name for title, name in pages.items() if (folder / name).exists()}


def _visits(sources: Sequence[ScanSource]) -> dict[str, Visit]:
    return read_visits((source.subject, source.column("visit")) for source in sources)
