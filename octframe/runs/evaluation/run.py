"""`evaluate`: scoring methods that already exist against the labels of a data set."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from os import PathLike as OsPathLike
from pathlib import Path
from typing import Any

import attrs

from octframe.api.metrics import Metric
from octframe.api.stages import Progress, no_progress
from octframe.base.errors import InputError
from octframe.base.files import PathLike
from octframe.base.yamlfile import Problems
from octframe.data.scan import Example
from octframe.pipeline.model import Model
from octframe.runs.evaluation.comparison import Comparison, MethodResult, rank, ranking_problem
from octframe.runs.evaluation.examples import Examples, load_examples
from octframe.runs.evaluation.judging import check_some_succeeded, judge, judge_texture, survey
from octframe.runs.evaluation.methods import Method, Predictor, load_method, model_predictor, with_own_names
from octframe.runs.evaluation.metrics import definitions, load_metrics, split_name
from octframe.runs.evaluation.output import FILES, write_evaluation
from octframe.runs.evaluation.report import REPORT
from octframe.runs.evaluation.results import Evaluation
from octframe.runs.evaluation.tabular import some_subjects
from octframe.runs.output import output_folder
from octframe.tasks.overlap import ADVICE, trained_subjects

Source = Model | PathLike


def evaluate(
    model: Source,
    dataset: Sequence[Example] | PathLike,
    out: PathLike | None = None,
    *,
    allow_trained: bool = False,
    legend: PathLike | None = None,
    metrics: Sequence[Any] = (),
    progress: Progress = no_progress,
) -> Evaluation:
    """Score one method against the labels of a data set. `compare_methods` scores several.

    A scan that fails is listed under `failed`, and counts as missed.

    Args:
        model: A model or its file, a bundled name, a pipeline that needs no training, "device" for the layers
            in the scans' own files, or a folder of predictions.
        dataset: Labelled scans, or the path of a data set.
        out: The folder for the report and the tables, if any.
        allow_trained: Accept subjects that the model was trained on.
        legend: Explains the masks in a folder of predictions, in place of its `legend.csv`.
        metrics: Metrics from plugins: names, mappings such as `{"use": NAME}`, or instances.
        progress: Is told each task's name, its steps done and its steps in all.

    Example:
        >>> from octframe.synthetic import generate_eye
        >>> evaluate("retina", [generate_eye(123456).example()]).overall.mae_px < 2
        True
    """
    if not isinstance(model, Model | str | OsPathLike):
        raise InputError("evaluate takes one method; pass several to octframe.compare_methods")
    comparison = compare_methods(
        [model], dataset, out, allow_trained=allow_trained, legend=legend, metrics=metrics, progress=progress
    )
    return comparison.methods[0].evaluations[0]


def compare_methods(
    methods: Sequence[Source] | Mapping[str, Source],
    dataset: Sequence[Example] | PathLike,
    out: PathLike | None = None,
    *,
    allow_trained: bool = False,
    legend: PathLike | None = None,
    metrics: Sequence[Any] = (),
    rank_by: str = "",
    baseline: str = "",
    progress: Progress = no_progress,
) -> Comparison[MethodResult]:
    """Score several methods on the same scans, and compare them in pairs.

    Args:
        methods: Each as for `evaluate`. It is named by its stem, or by its key in a mapping.
        dataset, out, allow_trained, legend, metrics, progress: As for `evaluate`.
        rank_by: The metric that ranks them, such as "dice" or "mae_px:ILM".
        baseline: The name of the method that the others are set against. By default that is the best.

    Example:
        >>> from octframe.synthetic import generate_eye
        >>> eyes = [generate_eye(seed).example() for seed in (123456, 123457)]
        >>> found = compare_methods({"a": "retina", "b": "retina"}, eyes)
        >>> found.differences()["b"].value
        0.0
    """
    loaded, problems = _load(methods, legend), Problems()
    plugins = load_metrics(metrics, "metrics", problems)
    problems.raise_any()
    if rank_by and (problem := ranking_problem(rank_by, definitions(plugins))):
        raise InputError(problem)
    if baseline and baseline not in (names := [method.name for method in loaded]):
        raise InputError(f"the baseline '{baseline}' is none of the methods; choose from: {', '.join(names)}")
    examples = load_examples(dataset)
    predictors, trained = _prepare(loaded, examples, allow_trained, progress)
    with ExitStack() as held:
        if out is not None:
            inputs = [*examples.files(), *(path for method in loaded for path in method.files())]
            output = held.enter_context(output_folder(out, "evaluate", FILES, inputs))
        results = [
            MethodResult(method.name, [result.pool], [attrs.evolve(result, trained_subjects=subjects)])
            for method, result, subjects in zip(
                loaded, _score(loaded, predictors, examples, plugins, progress), trained, strict=True
            )
        ]
        comparison = rank(results, definitions(plugins), rank_by, baseline)
        if rank_by and comparison.metric != rank_by:
            had = dict.fromkeys(name for method in comparison.ranked for name in method.metrics)
            alike = [name for name in had if split_name(rank_by)[0] in name] or [comparison.metric]
            raise InputError(
                f"{examples.name}: no method has a value of '{rank_by}' there; rank by another, such as "
                + ", ".join(alike[:6])
            )
        if out is not None:
            with output.replacing(last=REPORT) as staged:
                write_evaluation(staged, comparison, predictors, examples)
            comparison = attrs.evolve(comparison, edited=tuple(output.edited))
    return comparison


def _load(sources: Sequence[Source] | Mapping[str, Source], legend: PathLike | None) -> list[Method]:
    if isinstance(sources, Mapping):
        methods = [attrs.evolve(load_method(one, legend), name=str(name)) for name, one in sources.items()]
    else:
        several = [sources] if isinstance(sources, str | Path | Model) else sources
        methods = with_own_names([load_method(source, legend) for source in several])
    if not methods:
        raise InputError("there is no method to evaluate; name a model, 'device' or a folder of predictions")
    if len({method.task for method in methods}) > 1:
        texture = next(method.name for method in methods if method.task == "texture")
        raise InputError(f"{texture} classifies texture, and others find boundaries; evaluate them apart")
    return methods


def _prepare(
    methods: Sequence[Method], examples: Examples, allow_trained: bool, progress: Progress
) -> tuple[dict[str, Predictor], list[tuple[str, ...]]]:
    """A predictor for each method of the boundary task, and the subjects that each method was trained on."""
    stored = [method for method in methods if not method.model]
    found = survey(examples, [method.stored(examples) for method in stored], progress)
    trained = [tuple(trained_subjects(m.model, found.identities)) if m.model else () for m in methods]
    for method, subjects in zip(methods, trained, strict=True):
        if subjects and not allow_trained:
            raise InputError(
                f"{examples.name}: {method.name} was trained on {some_subjects(subjects)}, so its scores "
                f"would be too good; evaluate it on other subjects, or pass --allow-trained; {ADVICE}"
            )
    readers = dict(zip(stored, found.predictors, strict=True))
    predictors = {}
    for method in (method for method in methods if method.task == "boundaries"):
        if not (predictor := model_predictor(method.model) if method.model else readers[method]):
            raise InputError(method.why_none(examples))
        predictors[method.name] = predictor
    return predictors, trained


def _score(
    methods: Sequence[Method],
    predictors: Mapping[str, Predictor],
    examples: Examples,
    plugins: Sequence[Metric],
    progress: Progress,
) -> Sequence[Evaluation]:
    if not predictors:
        textures = [judge_texture(one.model, examples, progress=progress) for one in methods if one.model]
        for result in (result for result in textures if len(result.without_windows) == len(result.scans)):
            scan, reason = next(iter(result.without_windows.items()))
            raise InputError(f"{examples.name}: no scan gives a window. {scan}: {reason}")
        return textures
    results = judge(list(predictors.values()), examples, plugins, progress)
    for name, found in zip(predictors, results, strict=True):
        check_some_succeeded(found.failed, len(examples) - len(found.missing), name)
        if problem := found.nothing_scored(name):
            raise InputError(f"{examples.name}: {problem}")
    return results
