"""Running a study: its steps in order, and each step's variants and folds on all cores."""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextvars import copy_context
from importlib import import_module
from itertools import count
from os import PathLike as OsPathLike
from pathlib import Path
from typing import Any, TypeVar

import attrs

from octframe.api.stages import Progress, no_progress
from octframe.base.errors import InputError, OctframeError
from octframe.base.files import PathLike
from octframe.base.threads import thread_map
from octframe.base.yamlfile import Problems
from octframe.data.scan import Example
from octframe.io.dataset import Dataset, load_dataset
from octframe.pipeline.modelfile import load_model
from octframe.runs.evaluation.run import check_outputs, known_subjects, listing
from octframe.runs.study.fingerprints import Fingerprints, digest
from octframe.runs.study.folds import Fold, deal
from octframe.runs.study.jobs import Examples, FoldResult, load_finished, run_fold
from octframe.runs.study.loading import load_study
from octframe.runs.study.output import FILES, STAMP, write_study
from octframe.runs.study.plan import Study, StudyStep, Variant
from octframe.runs.study.results import StepResult, StudyResult, VariantResult, best_of, comparable
from octframe.runs.study.sharing import Account, Store

T = TypeVar("T")

FINISHED = "finished"
"""The subfolder with a file for each finished fold of a variant."""


def run_study(
    study: Study | Mapping[str, Any] | PathLike,
    dataset: Sequence[Example] | PathLike,
    out: PathLike,
    *,
    memory_gb: float = 2.0,
    progress: Progress = no_progress,
) -> StudyResult:
    """Run a study, given as for `load_study`, and write its results to the folder `out`.

    What an earlier run finished there is reused if nothing that decides it has changed. `memory_gb` is for
    the work that variants share. A variant that fails is listed under `failures`, and the others go on.
    """
    from threadpoolctl import threadpool_limits

    plan = load_study(study)
    examples = load_dataset(dataset) if isinstance(dataset, str | OsPathLike) else dataset
    source = str(dataset) if isinstance(dataset, str | OsPathLike) else "the data set"
    check_outputs(Path(out), FILES, STAMP, (*plan.files, dataset), examples)
    starts = [load_model(name) for name in {pipeline.start for pipeline in plan.pipelines} if name]
    subjects, ids = _subjects_and_ids(examples)
    untested = tuple(sorted({name for start in starts for name in known_subjects(start, subjects)}))
    folds = _folds(plan, subjects, untested, source)
    run = _Run(examples, ids, subjects, Path(out), Store(int(memory_gb * 2**30)), progress)

    import_module("sklearn")  # here, with SciPy: threads that import them at the same time can deadlock
    steps: list[StepResult] = []
    with threadpool_limits(1, "blas"):
        run.read()
        for step in plan.steps:
            steps.append(run.step(step, folds[step.split], steps))
    result = StudyResult(
        study=plan,
        steps=steps,
        folds=folds,
        scans=len(examples),
        subjects=tuple(sorted(set(subjects))),
        untested=untested,
        data=run.data,
        versions=dict(sorted(run.fingerprints.versions.items(), key=lambda item: item[0].lower())),
        reused=run.reused,
    )
    if not any(step.finished for step in steps):
        raise InputError(f"{source}: every variant failed. {result.failures[0]}")
    write_study(result, Path(out), source)
    return result


def _subjects_and_ids(examples: Sequence[Example]) -> tuple[Sequence[str], Sequence[str]]:
    named = [
        (one.subject, one.id) for one in (examples.sources if isinstance(examples, Dataset) else examples)
    ]
    ids = [id for _, id in named]
    if not all(ids) or len(set(ids)) < len(ids):
        ids = [f"{id or 'scan'} ({number})" for number, id in enumerate(ids, 1)]
    return [subject for subject, _ in named], ids


def _folds(
    study: Study, subjects: Sequence[str], untested: Sequence[str], source: str
) -> dict[str, list[Fold]]:
    tested = set(subjects) - set(untested)
    splits = dict.fromkeys(step.split for step in study.steps)
    if len(tested) < (2 if "subjects" in splits else 1):
        known = f" beside {listing(untested)}, on which a start model was trained" if untested else ""
        raise InputError(f"{source}: a study needs two or more subjects{known}; it has {len(tested)}")
    return {split: deal(tested, split, study.folds, study.seed) for split in splits}


@attrs.define
class _Run:
    examples: Sequence[Example]
    ids: Sequence[str]
    subjects: Sequence[str]
    out: Path
    store: Store
    progress: Progress
    fingerprints: Fingerprints = attrs.field(factory=Fingerprints)
    data: str = ""
    reused: int = 0
    _results: dict[str, FoldResult] = attrs.field(factory=dict)

    def read(self) -> None:
        """Read every example, so that a bad one stops the study before it starts, and digest them."""
        done = count(1)

        def one(index: int) -> str:
            example = Examples(self.examples, self.ids, [index], Account(self.store))[0]
            self.progress("Reading", next(done), len(self.ids))
            return digest(example)

        self.data = digest(self._in_threads(one, range(len(self.ids))))

    def step(self, step: StudyStep, folds: Sequence[Fold], earlier: Sequence[StepResult]) -> StepResult:
        entrants = [
            (one.step.name, v) for one in earlier if one.step.name in step.best_of for v in one.variants
        ]
        rivals = dict(zip(comparable([v for _, v in entrants]), (name for name, _ in entrants), strict=True))
        winner, problems = best_of(rivals), Problems()
        if step.best_of and winner is None:
            return StepResult(step, [], errors=["no variant of the steps under 'best_of' can be its base"])
        variants = step.variants(problems, winner.pipeline if winner else None)
        base = ", ".join(dict.fromkeys([rivals[winner], winner.name] if winner else []))
        if problems.lines:
            return StepResult(step, [], base, list(dict.fromkeys(problems.lines)))
        return StepResult(step, comparable(self._variants(step.name, variants, folds)), base)

    def _variants(self, task: str, variants: Sequence[Variant], folds: Sequence[Fold]) -> list[VariantResult]:
        prints = [self.fingerprints.pipeline(variant.pipeline) for variant in variants]
        keys = [[digest(own, self.data, fold) for fold in folds] for own in prints]
        jobs = {
            key: (own, variant, fold)
            for own, variant, row in zip(prints, variants, keys, strict=True)
            for key, fold in zip(row, folds, strict=True)
        }
        for key in jobs.keys() - self._results.keys():
            if finished := load_finished(self._path(key)):
                self._results[key], self.reused = finished, self.reused + 1
        pending = [key for key in jobs if key not in self._results]
        errors: dict[str, str] = {}
        done = count(len(jobs) - len(pending))

        def work(key: str) -> None:
            own, variant, fold = jobs[key]
            if own not in errors and (error := self._job(key, variant, fold)):
                errors.setdefault(own, error)
            self.progress(task, next(done), len(jobs))

        self.progress(task, next(done), len(jobs))
        self._in_threads(work, pending)
        return [
            VariantResult(variant.name, variant.pipeline, (), errors[own])
            if own in errors
            else VariantResult(variant.name, variant.pipeline, [self._results[key] for key in row])
            for own, variant, row in zip(prints, variants, keys, strict=True)
        ]

    def _job(self, key: str, variant: Variant, fold: Fold) -> str:
        """Run a job and keep its result, or give its error."""
        account, tested = Account(self.store), set(fold.tested)
        training = Examples(self.examples, self.ids, fold.training(self.subjects), account)
        testing = attrs.evolve(
            training, indices=[i for i, name in enumerate(self.subjects) if name in tested]
        )
        try:
            result = self._results[key] = run_fold(variant.pipeline, fold, training, testing, account)
        except Exception as error:
            cause = error if isinstance(error, OctframeError) else f"{type(error).__name__}: {error}"
            return f"fold {fold.number}: {cause}"
        if not result.failed:  # a failure may pass, so it is tried again by the next run
            result.save(self._path(key))
        return ""

    def _path(self, key: str) -> Path:
        return self.out / FINISHED / f"{key}.json"

    def _in_threads(self, function: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
        """`thread_map` in the background, so that Ctrl-C need not wait for a stage that is at work."""
        answer: Future[list[T]] = Future()

        def work() -> None:
            try:
                answer.set_result(thread_map(function, items))
            except BaseException as error:
                answer.set_exception(error)

        try:
            threading.Thread(target=copy_context().run, args=(work,), daemon=True).start()
            return answer.result()
        except BaseException:
            self.store.stop.set()
            raise
