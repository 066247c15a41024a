"""Segmenting and measuring a cohort."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import attrs

from octframe.api.stages import Progress, no_progress
from octframe.base.errors import InputError, OctframeError
from octframe.base.files import PathLike
from octframe.base.threads import limit_threads, thread_count
from octframe.io.dataset import find_scans
from octframe.io.sources import ScanSource
from octframe.measure import Vascularity
from octframe.measure.texture import Descriptor
from octframe.pipeline.model import Model
from octframe.runs.cohort.cluster import cluster
from octframe.runs.cohort.jobs import Done, Failed, Job, do, failure
from octframe.runs.cohort.output import SUMMARY, Output, check_output, holding
from octframe.runs.cohort.planning import place, plan
from octframe.runs.cohort.settings import Settings, make_settings
from octframe.runs.cohort.tables import Status, Tables, Verdict
from octframe.runs.cohort.workers import processes, spread


@attrs.frozen
class Cohort:
    """What a run left in its output folder.

    Attributes:
        scans: The id, status and reason of each scan, as in `summary.csv`.
        unchanged: How many of them were up to date already.
        others: How many scans of earlier runs have a folder there, and are not in the tables.
        edited: The new names of tables that someone had edited.
    """

    out: Path
    scans: tuple[Verdict, ...] = attrs.field(repr=False)
    unchanged: int
    others: int
    edited: tuple[Path, ...]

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
    texture: Sequence[Descriptor] = (),
    vascularity: Vascularity = Vascularity(),  # noqa: B008 (frozen)
    report: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = no_progress,
) -> Cohort:
    """Segment and measure the scans in files, folders and data sets, and write the results to `out`.

    This is `octframe segment`. Only what is missing or changed is done. A scan that fails is a `failed`
    row, and raises nothing. In place of a model, "device" means the layers in each scan's own file and
    "labels" those of the data set. `jobs` is the number of cores, and `scheduler` a Dask address.
    """
    paths = [Path(path) for path in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
    root = Path(out)
    found = find_scans(
        paths, stack=stack, exclude=root, axial_um=axial_um, lateral_um=lateral_um, bscan_um=bscan_um, eye=eye
    )
    if not found:
        raise InputError("there is no input; name a scan, a folder or a data set")
    labels = [given.path for source in found for given in source.labels if given.path]
    check_output(root, [*paths, *(source.path for source in found), *labels])
    with limit_threads(jobs), ExitStack() as held:
        settings = make_settings(models, texture, vascularity, report)
        pool = held.enter_context(cluster(scheduler)) if scheduler else None
        output = held.enter_context(holding(root))
        sources, others = place(found, root.absolute())
        edited = output.withdraw_tables()
        pending, failed = _plan(sources, output, settings, progress)
        unchanged = len(sources) - len(pending) - len(failed)
        if pending and not pool and len(sources) > 1:
            pool = held.enter_context(processes(jobs or _cores(), len(pending)))
        outcomes = spread(pending, settings, pool) if pool else _here(pending, settings)
        progress("segmenting", 0, len(pending))
        for count, outcome in enumerate(outcomes, 1):
            failed += _store(outcome, output)
            progress("segmenting", count, len(pending))
        tables = Tables(root, sources, {entry.id: entry.reason for entry in failed}, settings.name)
        with output.staging() as staged:
            verdicts = tables.write(staged, report)
            output.publish(*sorted(staged.iterdir(), key=lambda path: path.name == SUMMARY))
    return Cohort(root, tuple(verdicts), unchanged, others, tuple(edited))


def _plan(
    sources: Sequence[ScanSource], output: Output, settings: Settings, progress: Progress
) -> tuple[list[Job], list[Failed]]:
    pending, failed = [], []
    for count, source in enumerate(sources, 1):
        try:
            if job := plan(source, output.root.absolute() / source.id, settings):
                pending.append(job)
        except (OctframeError, OSError) as error:
            failed += _store(failure(source, error), output)
        progress("checking", count, len(sources))
    return pending, failed


def _store(outcome: Done | Failed, output: Output) -> list[Failed]:
    """Install a scan's results, or else remove its earlier ones and give the failure."""
    if isinstance(outcome, Done):
        try:
            output.install(outcome)
            return []
        except InputError as error:
            outcome = Failed(outcome.id, str(error))
    output.withdraw(outcome.id)
    return [outcome]


def _here(jobs: Sequence[Job], settings: Settings) -> Iterator[Done | Failed]:
    """A run of one scan starts no process, since a crash could cost no other scan."""
    from threadpoolctl import threadpool_limits

    for job in jobs:
        with threadpool_limits(1):
            outcome = do(job, settings)
        yield outcome


def _cores() -> int:
    """The cores that this process may use, within a container's quota too."""
    from joblib import cpu_count

    return min(thread_count(), cpu_count())
