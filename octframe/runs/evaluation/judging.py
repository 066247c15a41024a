"""Scoring several methods on the same scans, one scan at a time. `evaluate` and studies both do this."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import combinations

import attrs

from octframe.api.metrics import Metric
from octframe.api.stages import Progress, no_progress
from octframe.base.errors import InputError, OctframeError
from octframe.data.scan import Example
from octframe.data.segmented import Segmented
from octframe.pipeline.model import Model
from octframe.runs.evaluation.examples import Examples, Failure
from octframe.runs.evaluation.methods import Predict, Predictor
from octframe.runs.evaluation.pooling import Pool
from octframe.runs.evaluation.results import BoundaryEvaluation, TextureEvaluation
from octframe.runs.evaluation.scoring import ScanScore, ground_truth, score_scan, unread, where_both_marked
from octframe.runs.evaluation.targets import Targets, all_targets, shared_targets, targets_of
from octframe.runs.evaluation.texture import ScanWindows
from octframe.tasks.learning import Memo, no_memo
from octframe.tasks.overlap import Identity, identify
from octframe.tasks.texture_task import classify_windows


@attrs.frozen
class Survey:
    """What must be known of all scans before any is scored.

    Attributes:
        identities: Whose each scan is.
        predictors: One for each stored method, or None if it has no result for any scan.
    """

    identities: Sequence[Identity]
    predictors: Sequence[Predictor | None]


def survey(examples: Examples, stored: Sequence[Predict], progress: Progress = no_progress) -> Survey:
    """Read every scan, and its stored results. Such a method finds whatever any of its results has."""

    def look(example: Example) -> tuple[Identity, list[Targets | None]]:
        answers = (_attempt(predict, example) for predict in stored)
        return identify(example), [
            targets_of(a) if isinstance(a, Segmented) else Targets() if a else None for a in answers
        ]

    identities, rows, sources = [], [], examples.sources
    for seen in examples.each(look, "Reading", progress):
        if isinstance(seen, Failure):
            identities.append(Identity(seen.subject, sources[seen.id].dataset))
        else:
            identities.append(seen[0])
            rows.append(seen[1])
    found = [[row[index] for row in rows if row[index] is not None] for index in range(len(stored))]
    return Survey(
        identities,
        [
            Predictor(predict, all_targets(filter(None, targets))) if targets or not rows else None
            for predict, targets in zip(stored, found, strict=True)
        ],
    )


def judge(
    predictors: Sequence[Predictor],
    examples: Examples,
    plugins: Sequence[Metric] = (),
    progress: Progress = no_progress,
) -> list[BoundaryEvaluation]:
    """Score each method. Their pooled metrics cover the boundaries and regions that all of them find."""
    answers = examples.each(lambda one: _judge_scan(predictors, one, plugins), "Evaluating", progress)
    unreadable = [answer for answer in answers if isinstance(answer, Failure)]
    judged = [answer for answer in answers if not isinstance(answer, Failure)]
    check_some_succeeded(unreadable, len(examples))
    labelled = all_targets(labels for labels, _ in judged)
    return [
        _evaluation(predictor.targets, [row[index] for _, row in judged], labelled, unreadable)
        for index, predictor in enumerate(predictors)
    ]


def judge_texture(
    model: Model, examples: Examples, memo: Memo = no_memo, progress: Progress = no_progress
) -> TextureEvaluation:
    """Score a model of the texture task."""

    def classify(example: Example) -> ScanWindows | Failure:
        try:
            return ScanWindows(example.id, example.subject, classify_windows(model, example, memo))
        except OctframeError as error:
            return Failure(example.id, example.subject, str(error))

    answers = examples.each(classify, "Evaluating", progress)
    failed = tuple(answer for answer in answers if isinstance(answer, Failure))
    check_some_succeeded(failed, len(examples))
    return TextureEvaluation([one for one in answers if isinstance(one, ScanWindows)], model.classes, failed)


def check_some_succeeded(failed: Sequence[Failure], scans: int, method: str = "") -> None:
    """Raise if as many scans failed as there are."""
    if failed and len(failed) >= scans:
        raise InputError(
            f"{method}{': ' * bool(method)}every scan failed. {failed[0].id}: {failed[0].reason}"
        )


@attrs.frozen
class _Judged:
    """One method on one scan. `answer` is True, False without a prediction, or the failure."""

    score: ScanScore
    graders: Mapping[str, ScanScore]
    answer: bool | Failure


def _attempt(predict: Predict, example: Example) -> Segmented | Failure | None:
    try:
        return predict(example)
    except OctframeError as error:
        return Failure(example.id, example.subject, str(error))


def _judge_scan(
    predictors: Sequence[Predictor], example: Example, plugins: Sequence[Metric]
) -> tuple[Targets, list[_Judged]]:
    truth = ground_truth(example)
    labelled = targets_of(truth)
    pooled = shared_targets(labelled & predictor.finds(example.id) for predictor in predictors)
    names = sorted({*(name for name, one in example.gradings.items() if one), *example.region_gradings})
    graders = {name: ground_truth(example, name) for name in names} if len(names) > 1 else {}

    @cache
    def between_graders(targets: Targets) -> dict[str, ScanScore]:
        return {
            f"grader {second} against grader {first}": score_scan(
                example, graders[second], where_both_marked(graders[first], graders[second]), targets, pooled
            )
            for first, second in combinations(graders, 2)
        }

    def judged(predictor: Predictor) -> _Judged:
        targets, answer = predictor.finds(example.id), _attempt(predictor.predict, example)
        found = answer if isinstance(answer, Segmented) else Segmented(example.scan)
        against = {
            f"model against grader {name}": score_scan(example, found, labels, targets, pooled)
            for name, labels in graders.items()
        }
        return _Judged(
            score_scan(example, found, truth, targets, pooled, plugins),
            {pair: score for pair, score in (between_graders(targets) | against).items() if score.metrics},
            answer if isinstance(answer, Failure) else answer is not None,
        )

    return labelled, [judged(predictor) for predictor in predictors]


def _evaluation(
    targets: Targets, judged: Sequence[_Judged], labelled: Targets, unreadable: Sequence[Failure]
) -> BoundaryEvaluation:
    scores = [one.score for one in judged]
    graders: dict[str, list[ScanScore]] = {}
    for pair, score in (item for one in judged for item in one.graders.items()):
        graders.setdefault(pair, []).append(score)
    usual = unread(scores) if unreadable else {}
    return BoundaryEvaluation(
        Pool([*scores, *(ScanScore.of(failure.id, failure.subject, usual) for failure in unreadable)]),
        {pair: Pool(scans) for pair, scans in graders.items()},
        targets.without(labelled),
        labelled.without(targets),
        (*unreadable, *(one.answer for one in judged if isinstance(one.answer, Failure))),
        tuple(one.score.id for one in judged if not one.answer),
    )
