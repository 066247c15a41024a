"""The tables and remarks that a study has beside those of any comparison."""

import attrs

from octframe.runs.evaluation.comparison import Comparison
from octframe.runs.evaluation.comparison_tables import (
    comparison_remarks,
    further_tables,
    metrics_table,
    paired_table,
    titled,
)
from octframe.runs.evaluation.tabular import TextTable, listed, number, some_subjects
from octframe.runs.study.data import TestSet
from octframe.runs.study.results import StepResult, StudyResult, VariantResult

_SHARING = "Split by windows: training and test share subjects, so the figures do not hold for new subjects."


def main_tables(step: StepResult, test: TestSet) -> list[TextTable]:
    """The grid where there are two axes, the ranking, the main metrics, and the perturbations."""
    comparison, name = step.comparisons[test], _name(step, test)
    timed = [variant for variant in comparison.finished if variant.folds]
    extra = {
        "Windows": {v.name: str(v.count) for v in timed if comparison.metric == "accuracy"},
        "Features": {v.name: f"{round(v.feature_count, 1):g}" for v in timed if v.feature_count},
        "Seconds": {v.name: number(v.seconds, 1) for v in timed},
    }
    paired = paired_table(comparison, ": ".join(filter(None, (name, step.step.description))), "Variant")
    metrics = metrics_table(comparison, f"{name}: Main metrics", "Variant", extra)
    tables = [
        *([_grid(step, test)] if len(step.step.axes) == 2 and comparison.best else []),
        attrs.evolve(paired, note=" ".join([paired.note, *_design_remarks(step, test)])),
        attrs.evolve(metrics, note="Seconds are per fold." if timed else ""),
        titled(_perturbations(step, test), name),
    ]
    return [table for table in tables if table.rows]


def detail_tables(step: StepResult, test: TestSet) -> list[TextTable]:
    """All other tables of one comparison."""
    comparison, name = step.comparisons[test], _name(step, test)
    return [*further_tables(comparison, name, "Variant"), titled(_chosen(comparison), name)]


def step_remarks(step: StepResult, test: TestSet) -> list[str]:
    """What a reader must know beside one comparison's tables."""
    comparison = step.comparisons[test]
    lines = [*_design_remarks(step, test), *comparison_remarks(comparison)]
    if absent := [one.name for one in step.step.methods if one.name not in [v.name for v in comparison]]:
        lines.append(f"No result for these scans, and so left out: {listed(absent)}.")
    if without := {scan: why for variant in comparison for scan, why in variant.without_windows.items()}:
        scan = min(without)
        lines.append(
            f"No window fits in {len(without)} scans, for some or all variants. {scan}: {without[scan]}"
        )
    return lines


def study_remarks(result: StudyResult) -> list[str]:
    """What a reader must know beside all tables."""
    folds, lines = result.folds.get("subjects", ()), []
    if folds and len(folds) < result.study.folds:
        lines.append(f"There are {len(folds)} folds and not {result.study.folds}: one for each subject.")
    if copies := sorted({subject for fold in folds for subject in fold.excluded}):
        lines.append(
            f"The same B-scan is listed under several subjects ({listed(copies)}), so none of them trains a "
            "fold that tests another."
        )
    rank_by = result.study.rank_by
    if rank_by and any(one.metric != rank_by for step in result.steps for one in step.comparisons.values()):
        lines.append(f"Where no variant has a value of {rank_by}, they are ranked by the usual metric.")
    return lines


def perturbed(step: StepResult, test: TestSet) -> dict[TestSet, Comparison[VariantResult]]:
    """The comparisons on the perturbed scans of a test set."""
    return {
        one: found
        for one, found in step.comparisons.items()
        if one.perturbation and one.dataset == test.dataset
    }


def _name(step: StepResult, test: TestSet) -> str:
    return step.title(test) + (
        " (shares subjects)" if step.step.split == "windows" and not test.dataset else ""
    )


def _design_remarks(step: StepResult, test: TestSet) -> list[str]:
    lines = [_SHARING] if step.step.split == "windows" and not test.dataset else []
    if step.base and step.comparisons[test] is step.comparison:
        lines.append(f"Built on {step.base}, which won on the same scans; that favours this step a little.")
    if test.untested:
        lines.append(f"A model was trained on {some_subjects(test.untested)}, so no variant is tested there.")
    return lines


def _grid(step: StepResult, test: TestSet) -> TextTable:
    comparison, (down, across) = step.comparisons[test], step.step.axes
    shown, width, variants = (
        comparison.definition(),
        len(across.options),
        comparison.methods[: step.step.size],
    )
    cells = ["failed" if v.error else shown.text(v.metrics.get(comparison.metric)) for v in variants]
    best = [
        divmod(k, width) for k, v in enumerate(variants) if v is comparison.best and comparison.conclusive
    ]
    return TextTable(
        f"{_name(step, test)}: {shown.title} by {down.name} and {across.name}",
        [down.name, *(option.name for option in across.options)],
        [[option.label, *cells[k * width : (k + 1) * width]] for k, option in enumerate(down.options)],
        " ".join(_design_remarks(step, test)),
        [(row, column + 1) for row, column in best],
    )


def _perturbations(step: StepResult, test: TestSet) -> TextTable:
    comparison = step.comparisons[test]
    columns = {
        one.perturbation.name: found for one, found in perturbed(step, test).items() if one.perturbation
    }
    shown, names = comparison.definition(), dict.fromkeys(v.name for one in columns.values() for v in one)
    columns = {"none": comparison, **columns}
    return TextTable(
        f"{shown.title} on perturbed test scans",
        ["Variant", *columns],
        [
            [name, *(shown.text(one[name].metrics.get(comparison.metric)) for one in columns.values())]
            for name in names
        ],
        "Training saw no perturbed scan. comparison.csv has the intervals and the other metrics.",
    )


def _chosen(comparison: Comparison[VariantResult]) -> TextTable:
    selecting = [variant for variant in comparison.finished if variant.pipeline and variant.pipeline.select]
    chosen = {variant.name: variant.chosen for variant in selecting}
    features = sorted({name for counts in chosen.values() for name in counts})
    features.sort(key=lambda name: -sum(counts[name] for counts in chosen.values()))
    trainings = max((len(variant.folds) for variant in selecting), default=0)
    return TextTable(
        "Chosen features",
        ["Feature", *chosen],
        [[name, *(str(counts[name] or "-") for counts in chosen.values())] for name in features],
        f"In how many of the {trainings} trainings the selector kept each feature.",
    )
