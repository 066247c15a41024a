"""Segmenting and measuring a cohort."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import attrs

from octframe.api.analysis import Measurer
from octframe.api.stages import Progress, no_progress
from octframe.base.errors import InputError, OctframeError, suggest
from octframe.base.files import PathLike, remove
from octframe.base.threads import limit_threads
from octframe.io.dataset import find_scans
from octframe.io.sources import ScanSource
from octframe.io.tables import column_key
from octframe.measure.analysis import AnalysisLike, load_analysis
from octframe.pipeline.model import Model
from octframe.runs.cohort.cluster import cluster
from octframe.runs.cohort.folders import check_inputs, install, withdraw
from octframe.runs.cohort.jobs import Done, Failed, failure
from octframe.runs.cohort.placing import place
from octframe.runs.cohort.planning import plan, segmenting
from octframe.runs.cohort.settings import Settings, make_settings
from octframe.runs.cohort.stored import UNFINISHED, Run, Status, StoredScan, read_pending
from octframe.runs.cohort.summaries import check_summaries
from octframe.runs.cohort.tables import SUMMARY, TABLES, clear_pending, publish_tables
from octframe.runs.cohort.workers import Pool, run_jobs
from octframe.runs.output import Output, output_folder
from octframe.runs.provenance import Provenance


@attrs.frozen
class Verdict:
    """How a scan came out, and why if it is not `ok`."""

    id: str
    status: Status
    reason: str


@attrs.frozen
class Cohort:
    """What a run left in its output folder.

    Attributes:
        scans: The id, status and reason of each scan, as in `summary.csv`.
        unchanged: How many of them were up to date already.
        others: How many scans of earlier runs have a folder there, and are not in the tables.
        edited: The new names of results that someone had edited.
        unused: The folders of those other scans that hold a correction or a decision.
    """

    out: Path
    scans: tuple[Verdict, ...] = attrs.field(repr=False)
    unchanged: int
    others: int
    edited: tuple[Path, ...]
    unused: tuple[Path, ...] = ()

    def with_status(self, status: Status) -> list[Verdict]:
        return [scan for scan in self.scans if scan.status == status]


def segment_cohort(
    inputs: PathLike | Iterable[PathLike],
    out: PathLike,
    *models: Model | PathLike,
    stack: bool = False,
    axial_um: float | None = None,
    lateral_um: float | None = None,
    bscan_um: float | None = None,
    eye: str | None = None,
    circle: str | None = None,
    diameter_um: float | None = None,
    settings: AnalysisLike = None,
    texture: Sequence[Any] = (),
    vascularity: Measurer | None = None,
    groups: str | Sequence[str] = (),
    keep_doubtful: bool = False,
    report: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = no_progress,
) -> Cohort:
    """Segment and measure scans, and write the results to a folder. This is `octframe segment`.

    Only what is missing or changed is done. A scan that fails is a `failed` row, and raises nothing.

    Args:
        inputs: Scan files, folders of them, or data sets.
        out: The folder for the results.
        models: Models, bundled names or model files. The default is "retina". "device" means the layers in
            each scan's own file, and "labels" the data set's labels and regions.
        stack: Whether a folder of pictures is one volume.
        axial_um, lateral_um, bscan_um, eye, circle, diameter_um: For scans whose files do not state them.
        settings, texture, vascularity: The measurements and quality checks, as for `load_analysis`.
        groups: Columns of the data set to summarise the values by.
        keep_doubtful: Whether `wide.csv` has the values whose status is `review`.
        report: Whether to write pages and pictures.
        jobs: The number of cores. The default is all.
        scheduler: The address of a Dask cluster to run on.
        progress: Called with a task's name, and how much of how much is done.

    Example:
        ```python
        cohort = octframe.segment_cohort("scans", "out", "retina", "choroid", settings="settings.yaml")
        print([scan.id for scan in cohort.with_status("review")])
        ```
    """
    paths = [Path(path) for path in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
    root, provenance = Path(out), Provenance()
    stated: dict[str, Any] = {
        "axial_um": axial_um,
        "lateral_um": lateral_um,
        "bscan_um": bscan_um,
        "eye": eye,
    }
    found = find_scans(paths, stack=stack, exclude=root, circle=circle, diameter_um=diameter_um, **stated)
    if not found:
        raise InputError("there is no input; name a scan, a folder or a data set")
    columns = _group_columns([groups] if isinstance(groups, str) else groups, found)
    check_summaries(found, columns)
    labels = [given.path for source in found for given in (*source.labels, *source.regions) if given.path]
    check_inputs(root, read := [*paths, *(source.path for source in found), *labels])
    with limit_threads(jobs), ExitStack() as held:
        analysis = load_analysis(settings, texture=texture, vascularity=vascularity)
        chosen = make_settings(models, analysis, report, provenance)
        pool = held.enter_context(cluster(scheduler)) if scheduler else None
        output = held.enter_context(output_folder(root, "segment", TABLES, read))
        output.withdraw(SUMMARY)
        (root / UNFINISHED).touch()
        placed = place(found, output)
        batch = _Batch(output, chosen, provenance, placed.checksums, pool, jobs)
        unchanged = batch.process(placed.sources, progress)
        pending = read_pending(root)  # what was saved in the editor meanwhile
        batch.process(
            [s for s in placed.sources if s.id in pending and s.id not in batch.failures], no_progress
        )
        scans = [StoredScan(s, root / s.id, batch.failures.get(s.id, "")) for s in placed.sources]
        described = chosen.described_models(), analysis.to_dict(), chosen.measuring, provenance.versions
        publish_tables(output, Run(chosen.name, *described, columns, report, keep_doubtful), scans)
        clear_pending(root, pending)
        remove(root / UNFINISHED)
    verdicts = tuple(Verdict(scan.id, scan.status, scan.reason) for scan in scans)
    return Cohort(root, verdicts, unchanged, placed.others, tuple(output.edited), placed.unused)


def _group_columns(groups: Sequence[str], sources: Sequence[ScanSource]) -> tuple[str, ...]:
    """The columns as the data set spells them."""
    own = {"eye": "eye"} | {column_key(name): name for source in sources for name in source.columns}
    for name in (name for name in groups if column_key(name) not in own):
        raise InputError(
            f"there is no column '{name}' to group by in the data set; {suggest(name, own.values())}"
        )
    return tuple(dict.fromkeys(own[column_key(name)] for name in groups))


@attrs.frozen(eq=False)
class _Batch:
    """Brings scans' folders up to date. `failures` has the reason for each scan without results."""

    output: Output
    settings: Settings
    provenance: Provenance
    checksums: Mapping[str, str]
    pool: Pool | None
    cores: int | None
    failures: dict[str, str] = attrs.field(factory=dict)

    def process(self, sources: Sequence[ScanSource], progress: Progress) -> int:
        """Gives how many of the scans were up to date."""
        jobs, unchanged = [], 0
        for count, source in enumerate(sources, 1):
            try:
                folder, decides = (
                    self.output.root.absolute() / source.id,
                    segmenting(source, self.settings, self.provenance),
                )
                job = plan(source, folder, self.settings, decides, self.checksums)
                jobs += [job] if job else []
                unchanged += not job
            except (OctframeError, OSError) as error:
                self._store(failure(source, error))
            progress("checking", count, len(sources))
        progress("segmenting", 0, len(jobs))
        with closing(run_jobs(jobs, self.settings, self.pool, self.cores)) as outcomes:
            for count, outcome in enumerate(outcomes, 1):
                self._store(outcome)
                progress("segmenting", count, len(jobs))
        return unchanged

    def _store(self, outcome: Done | Failed) -> None:
        """Install a scan's results, or else remove its earlier ones."""
        if isinstance(outcome, Done):
            try:
                return install(self.output, outcome)
            except InputError as error:
                outcome = Failed(outcome.id, str(error))
        withdraw(self.output, outcome.id)
        self.failures[outcome.id] = outcome.reason
        return None
