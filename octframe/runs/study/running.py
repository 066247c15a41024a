"""Running the steps of a study: each step's variants, seeds and folds on all cores."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextvars import copy_context
from itertools import count
from pathlib import Path
from typing import Any

import attrs

from octframe.api.stages import Progress
from octframe.base.errors import OctframeError
from octframe.base.threads import thread_map
from octframe.base.yamlfile import Problems
from octframe.pipeline.definition import Pipeline
from octframe.pipeline.model import Model
from octframe.runs.evaluation.methods import Method
from octframe.runs.provenance import Provenance, digest
from octframe.runs.study.cache import Cache, Store
from octframe.runs.study.data import StudyData, TestSet
from octframe.runs.study.folds import Fold
from octframe.runs.study.jobs import FoldResult, Job
from octframe.runs.study.plan import Study, StudyStep, Variant
from octframe.runs.study.results import StepResult
from octframe.runs.study.scoring import Entrant, compare_entrants

Planned = dict[int | None, list[Job]]
"""The jobs of a variant, by seed."""


@attrs.define
class Runner:
    """Runs one step after the other. `folder` has the finished jobs."""

    study: Study
    data: StudyData
    folder: Path
    store: Store
    progress: Progress
    provenance: Provenance = attrs.field(factory=Provenance)
    reused: int = 0
    _results: dict[Path, FoldResult] = attrs.field(factory=dict)
    _entrants: dict[str, list[Entrant]] = attrs.field(factory=dict)
    _tests: dict[str, list[TestSet]] = attrs.field(factory=dict)

    def step(self, step: StudyStep) -> StepResult:
        tests = self._tests[step.name] = [
            one for one in self.data.tests if one.dataset or step.split != "datasets"
        ]
        base, winner = self._winner(step.best_of) if step.best_of else ("", None)
        if step.best_of and winner is None:
            return StepResult(step, errors=["no variant of the steps under 'best_of' can be its base"])
        problems = Problems()
        variants = step.variants(problems, winner)
        if problems.lines:
            return StepResult(step, base=base, errors=list(dict.fromkeys(problems.lines)))
        planned: dict[Entrant, Planned] = {
            **{Entrant(one.name, one.pipeline): self._plan(one, step) for one in variants},
            **{Entrant(one.name, method=one): self._plan_fixed(one, step) for one in step.methods},
        }
        entrants = self._entrants[step.name] = self._run(step.name, planned)
        found = {
            test: compare_entrants(entrants, test, self.study, step.baseline, self.progress) for test in tests
        }
        return StepResult(step, {test: one for test, one in found.items() if one.methods}, base)

    def _winner(self, steps: Sequence[str]) -> tuple[str, Pipeline | None]:
        """The best variant of earlier steps, when all are scored on what all of them find."""
        rivals = [
            attrs.evolve(one, name=", ".join(dict.fromkeys((name, one.name))))
            for name in steps
            for one in self._entrants.get(name, ())
            if one.pipeline
        ]
        best = compare_entrants(rivals, self._tests[steps[0]][0], self.study, "", self.progress).best
        return (best.name, best.pipeline) if best else ("", None)

    def _plan(self, variant: Variant, step: StudyStep) -> Planned:
        pipeline = variant.pipeline
        seeds: Sequence[int | None] = step.seeds if step.seeds and pipeline.learns else [None]
        seeded = {seed: pipeline if seed is None else attrs.evolve(pipeline, seed=seed) for seed in seeds}
        most = variant.subjects if pipeline.learns else None
        return {
            seed: self._jobs(one, self.provenance.pipeline(one), step, most) for seed, one in seeded.items()
        }

    def _plan_fixed(self, method: Method, step: StudyStep) -> Planned:
        if not method.model:
            return {}
        return {None: self._jobs(method.model, self.provenance.model(method.source, method.model), step)}

    def _jobs(
        self, method: Pipeline | Model, code: str, step: StudyStep, most: int | None = None
    ) -> list[Job]:
        """One for each fold, and one that trains on all subjects for the outside test sets."""
        examples, jobs = self.data.examples, []
        for fold in (
            fold for split in {step.split: 0, "datasets": 0} for fold in self.data.folds.get(split, ())
        ):
            tests = self._tested_by(fold)
            seen = [(one.name, one.digest, one.untested) for one in tests]
            key = digest(code, self.data.tests[0].digest, fold, most, seen)
            training = attrs.evolve(examples, indices=fold.training(examples.subjects, most))
            jobs.append(Job(self.folder / key, method, fold, training, tests))
        return jobs

    def _tested_by(self, fold: Fold) -> list[TestSet]:
        if fold.split == "datasets":
            return [test for test in self.data.tests if test.dataset]
        own = (test for test in self.data.tests if not test.dataset)
        return [attrs.evolve(test, examples=test.examples.of_subjects(fold.tested)) for test in own]

    def _run(self, task: str, planned: dict[Entrant, Planned]) -> list[Entrant]:
        """Run the jobs that are not finished. A variant stops at its first error."""
        owned = {
            entrant: [job for jobs in plan.values() for job in jobs] for entrant, plan in planned.items()
        }
        jobs = {job.folder: (job, own) for own in owned.values() for job in own}
        for key in jobs.keys() - self._results.keys():
            if finished := jobs[key][0].finished():
                self._results[key], self.reused = finished, self.reused + 1
        pending = [key for key in jobs if key not in self._results]
        errors: dict[Path, str] = {}
        done = count(len(jobs) - len(pending))

        def work(key: Path) -> None:
            job, siblings = jobs[key]
            if earlier := next((errors[one.folder] for one in siblings if one.folder in errors), ""):
                errors[key] = earlier
            elif error := self._attempt(job):
                errors[key] = error
            self.progress(task, next(done), len(jobs))

        if jobs:
            self.progress(task, next(done), len(jobs))
        self._in_threads(work, pending)
        entrants = []
        for entrant, plan in planned.items():
            error = next((errors[job.folder] for job in owned[entrant] if job.folder in errors), "")
            runs = (
                {} if error else {k: [(j, self._results[j.folder]) for j in run] for k, run in plan.items()}
            )
            entrants.append(attrs.evolve(entrant, runs=runs, error=error))
        return entrants

    def _attempt(self, job: Job) -> str:
        """Run a job and keep its result, or give its error."""
        try:
            self._results[job.folder] = job.run(Cache(self.store))
        except OSError:
            raise  # such as a full disk, which is no fault of the variant
        except Exception as error:
            cause = error if isinstance(error, OctframeError) else f"{type(error).__name__}: {error}"
            return f"{'all subjects' if job.fold.split == 'datasets' else f'fold {job.fold.number}'}: {cause}"
        return ""

    def _in_threads(self, function: Callable[[Any], None], items: Sequence[Any]) -> None:
        """`thread_map` in the background, so that Ctrl-C need not wait for a stage that is at work."""
        answer: Future[object] = Future()

        def work() -> None:
            try:
                answer.set_result(thread_map(function, items))
            except BaseException as error:
                answer.set_exception(error)

        try:
            threading.Thread(target=copy_context().run, args=(work,), daemon=True).start()
            answer.result()
        except BaseException:
            self.store.stop.set()
            raise
