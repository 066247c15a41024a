"""What a results folder says about its latest run, and each scan's results as the tables see them."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from math import nan
from pathlib import Path
from typing import Any, Literal

import attrs

from octframe.api.results import Measurement
from octframe.base.files import write_atomically
from octframe.io.sources import ScanSource
from octframe.runs.cohort.records import Facts, Result, read_result
from octframe.runs.output import WORK

Status = Literal["ok", "review", "failed", "rejected"]

RUN = Path(WORK, "run.json")
QUEUE = Path(WORK, "summary.json")
UNFINISHED = Path(WORK, "unfinished")
PENDING = Path(WORK, "pending")


@attrs.frozen
class Run:
    """The options of a run.

    Attributes:
        model: The models as the summary names them.
        models: The name, checksum, description and credit of each.
        analysis: The measurements and quality checks, as `Analysis.to_dict` gives them.
        measuring: A digest of those, with their code.
        versions: Those of Python and the packages.
        groups: The user's columns to summarise by.
        keep_doubtful: Whether `wide.csv` has the values whose status is `review`.
    """

    model: str
    models: Sequence[Mapping[str, str]] = ()
    analysis: Mapping[str, Any] = attrs.field(factory=dict)
    measuring: str = ""
    versions: Mapping[str, str] = attrs.field(factory=dict)
    groups: Sequence[str] = ()
    report: bool = True
    keep_doubtful: bool = False


@attrs.frozen(eq=False)
class StoredScan:
    """A scan of a run. Its results are read from its folder when they are asked for.

    Attributes:
        failure: Why it has no results, or "".
    """

    source: ScanSource
    folder: Path
    failure: str = ""

    @property
    def id(self) -> str:
        return self.source.id

    @cached_property
    def head(self) -> Result | None:
        """Its results without the measurements."""
        return None if self.failure else attrs.evolve(read_result(self.folder), measurements=[], sources={})

    @property
    def status(self) -> Status:
        return self.head.status if self.head else "failed"  # type: ignore[return-value]

    @property
    def reason(self) -> str:
        return self.head.reason if self.head else self.failure

    @property
    def decision(self) -> str:
        """Either "accepted", "rejected", "reopened" or ""."""
        return self.head.decision if self.head else ""

    @property
    def facts(self) -> Facts | None:
        return self.head.facts if self.head else None

    @property
    def usable(self) -> bool:
        """Whether it has values in the tables: it has not failed, and nobody has rejected it."""
        return self.status in ("ok", "review")

    def cells(self) -> list[list[Any]]:
        """The columns of each of its measurements, with None for no value."""
        return read_result(self.folder).measurements if self.usable else []

    def rows(self) -> list[Measurement]:
        """Its measurements. All are `ok` if a grader has accepted the scan."""
        return [
            Measurement(layer, region, measure, nan if value is None else value, *rest)
            for layer, region, measure, value, *rest in self.cells()
        ]


def write_run(root: Path, run: Run, scans: Sequence[StoredScan]) -> None:
    """Keep what is needed to write the tables again without the inputs."""
    entries = [
        {"id": s.id, "path": str(s.source.path), "series": s.source.series, "subject": s.source.subject}
        | {"columns": s.source.columns, "dataset": s.source.dataset, "failure": s.failure}
        for s in scans
    ]
    content = {"run": attrs.asdict(run, recurse=False), "scans": entries}
    write_atomically(root / RUN, json.dumps(content, default=lambda value: type(value).__name__))


def read_run(root: Path) -> tuple[Run, list[StoredScan]]:
    """The latest run that finished. A source has its path as it was given, and the user's columns."""
    content, scans = json.loads((root / RUN).read_bytes()), []
    for entry in content["scans"]:
        failure = entry.pop("failure")
        source = ScanSource(**entry | {"path": Path(entry["path"])})
        scans.append(StoredScan(source, root / source.id, failure))
    return Run(**content["run"]), scans


def read_pending(root: Path) -> dict[str, bytes]:
    """The scans that the editor has saved since the tables were written, with their new cells as JSON."""
    return {path.stem: path.read_bytes() for path in sorted((root / PENDING).glob("[!.]*.json"))}
