"""Scoring the variants of a step from their kept predictions, as `evaluate` scores any methods."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

from octframe.api.stages import Progress
from octframe.base.errors import OctframeError
from octframe.data.scan import Example
from octframe.data.segmented import Segmented
from octframe.pipeline.definition import Pipeline
from octframe.runs.evaluation.comparison import Comparison, rank
from octframe.runs.evaluation.judging import judge
from octframe.runs.evaluation.methods import Method, Predictor
from octframe.runs.evaluation.metrics import definitions
from octframe.runs.evaluation.pooling import Pool
from octframe.runs.evaluation.results import BoundaryEvaluation
from octframe.runs.evaluation.scoring import ScanScore
from octframe.runs.evaluation.targets import Targets, all_targets
from octframe.runs.study.data import TestSet
from octframe.runs.study.jobs import FoldResult, Job, read_prediction
from octframe.runs.study.plan import Study
from octframe.runs.study.results import VariantResult

Done = Sequence[tuple[Job, FoldResult]]


@attrs.frozen(eq=False)
class Entrant:
    """A variant whose jobs have run.

    Attributes:
        pipeline, method: The one that it is. A method is fixed.
        runs: The jobs of each seed with their results, by seed.
        error: What stopped it.
    """

    name: str
    pipeline: Pipeline | None = None
    method: Method | None = None
    runs: Mapping[int | None, Done] = attrs.field(factory=dict)
    error: str = ""

    def on(self, test: TestSet) -> dict[int | None, Done]:
        """The jobs of each seed that were tested on a test set."""
        return {seed: [one for one in run if test.name in one[1].tests] for seed, run in self.runs.items()}


def compare_entrants(
    entrants: Sequence[Entrant], test: TestSet, study: Study, baseline: str, progress: Progress
) -> Comparison[VariantResult]:
    """Score and rank variants on one test set. A folder or the device takes part if it has results there."""
    present = [one for one in entrants if one.runs or one.error or one.method in test.stored]
    prepare = _with_windows if study.task == "texture" else _with_predictors
    results = [prepare(_unscored(entrant, test), entrant, test) for entrant in present]
    if predictors := [predictor for result in results for predictor in result.predictors]:
        judged = iter(judge(predictors, test.examples, study.metrics, progress))
        results = [_with_scores(result, [next(judged) for _ in result.predictors]) for result in results]
    return rank(results, definitions(study.metrics), study.rank_by, baseline)


def _unscored(entrant: Entrant, test: TestSet) -> VariantResult:
    runs = entrant.on(test)
    folds = [result for run in runs.values() for _, result in run]
    return VariantResult(
        entrant.name, error=entrant.error, pipeline=entrant.pipeline, folds=folds, seeds=list(runs)
    )


def _with_predictors(result: VariantResult, entrant: Entrant, test: TestSet) -> VariantResult:
    if entrant.method and entrant.method in test.stored:
        return attrs.evolve(result, predictors=[test.stored[entrant.method]])
    kept = [_kept(run, test) for run in entrant.on(test).values()]
    return attrs.evolve(result, predictors=[one for one, _ in kept], files=[files for _, files in kept])


def _kept(run: Done, test: TestSet) -> tuple[Predictor, dict[str, Path]]:
    """One seed's predictions, each from the fold that tested its scan, and their files."""
    files, targets, failed = dict[str, Path](), dict[str, Targets](), dict[str, str]()
    for job, result in run:
        ids = next(one for one in job.tests if one.name == test.name).examples.ids
        files |= {id: job.prediction(test, id) for id in ids}
        targets |= dict.fromkeys(ids, Targets(tuple(result.boundaries), tuple(result.regions)))
        failed |= result.tests[test.name].failed

    def predict(example: Example) -> Segmented:
        if example.id in failed:
            raise OctframeError(failed[example.id])
        return read_prediction(files[example.id], example)

    written = {id: path for id, path in files.items() if id not in failed}
    return Predictor(predict, all_targets(targets.values()), targets), written


def _with_scores(result: VariantResult, evaluations: Sequence[BoundaryEvaluation]) -> VariantResult:
    failed = {failure.id: failure.reason for one in evaluations for failure in one.failed}
    for one in evaluations:
        if one.failed and len(one.failed) + len(one.missing) == len(one.pool.scans):
            return attrs.evolve(
                result, error=f"every scan failed. {one.failed[0].id}: {one.failed[0].reason}"
            )
        if problem := one.nothing_scored("it"):
            return attrs.evolve(result, error=problem)
    return attrs.evolve(
        result, pools=[one.pool for one in evaluations], evaluations=evaluations, failed=failed
    )


def _with_windows(result: VariantResult, entrant: Entrant, test: TestSet) -> VariantResult:
    tested = [[one.tests[test.name] for _, one in run] for run in entrant.on(test).values()]
    pools = [
        Pool(
            [
                ScanScore.of(id, subject, {"accuracy": (right, count)})
                for one in run
                for id, (subject, right, count) in one.windows.items()
            ]
        )
        for run in tested
    ]
    without = {id: reason for run in tested for one in run for id, reason in one.without_windows.items()}
    if not result.error and not all(pool.count("accuracy") for pool in pools):
        return attrs.evolve(result, error=f"no test scan gives a window. {next(iter(without.values()), '')}")
    failed = {id: reason for run in tested for one in run for id, reason in one.failed.items()}
    return attrs.evolve(result, pools=pools, failed=failed, without_windows=without)
