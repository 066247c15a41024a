"""Writing the results of `evaluate`."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from octframe.io.tables import write_table
from octframe.runs.evaluation import report
from octframe.runs.evaluation.comparison import Comparison, MethodResult
from octframe.runs.evaluation.comparison_tables import (
    comparison_remarks,
    further_tables,
    metrics_table,
    paired_table,
    scans_table,
)
from octframe.runs.evaluation.examples import Examples
from octframe.runs.evaluation.methods import Predictor
from octframe.runs.evaluation.plots import bland_altman_plot, confidence_plot, ranking_plot
from octframe.runs.evaluation.report import Section, verdict_record, write_json, write_report, write_scores
from octframe.runs.evaluation.results import TextureEvaluation
from octframe.runs.evaluation.tables import detail_tables, headline, main_tables
from octframe.runs.evaluation.tabular import TextTable, listed
from octframe.runs.evaluation.worst import worst_plot

FILES = (*report.FILES, "metrics.json", "windows.csv", "bland-altman.png", "confidence.png")

_WINDOWS = ("id", "subject", "bscan", "row", "column", "label", "prediction", "probability")


def main_results(comparison: Comparison[MethodResult]) -> tuple[list[TextTable], str]:
    """The tables that come first, and the result in words."""
    if len(comparison.methods) == 1:
        (result,) = comparison.methods[0].evaluations
        return main_tables(result), headline(result)
    tables = paired_table(comparison, "Comparison"), metrics_table(comparison, "Main metrics")
    return [table for table in tables if table.rows], comparison.conclusion


def failures(comparison: Comparison[MethodResult]) -> list[str]:
    """A line for each scan on which a method failed."""
    return [
        f"{failure.id}: {failure.reason}" + (f" ({method.name})" if len(comparison.methods) > 1 else "")
        for method in comparison
        for failure in method.evaluations[0].failed
    ]


def write_evaluation(
    folder: Path,
    comparison: Comparison[MethodResult],
    predictors: Mapping[str, Predictor],
    examples: Examples,
) -> None:
    """Write those of `FILES` that the task has, and the figures."""
    results = {method.name: method.evaluations[0] for method in comparison}
    first, several = next(iter(results.values())), len(results) > 1
    each = {name: result.metrics for name, result in results.items()}
    write_json(
        folder / "metrics.json", verdict_record(comparison) | {"methods": each} if several else first.metrics
    )
    write_scores(folder, {"": comparison})
    if isinstance(first, TextureEvaluation):
        rows = (
            [*row, *[name] * several]
            for name, result in results.items()
            if isinstance(result, TextureEvaluation)
            for row in _windows(result)
        )
        write_table(folder / "windows.csv", [*_WINDOWS, *["method"] * several], rows)
    tables, verdict = main_results(comparison)
    section = Section(
        verdict=verdict,
        remarks=comparison_remarks(comparison),
        tables=tables,
        plots=[
            ranking_plot(comparison),
            worst_plot(comparison, predictors, examples),
            bland_altman_plot(comparison, png=True),
            confidence_plot(comparison, png=True),
        ],
        details=further_tables(comparison) if several else [*detail_tables(first), scans_table(comparison)],
    )
    write_report(
        folder,
        "evaluation.html",
        [section],
        title="Evaluation",
        subtitle=f"{listed(list(results))} on {examples.name}",
        remarks=[],
        failures=[f"counts as missed: {line}" for line in failures(comparison)],
    )


def _windows(result: TextureEvaluation) -> Iterator[list[object]]:
    for scan in result.scans:
        w = scan.windows
        columns = (w.bscan, w.row.round(2), w.column.round(2), w.labels, w.predicted, w.probability.round(4))
        for *place, label, predicted, probability in zip(*(each.tolist() for each in columns), strict=True):
            classes = result.classes[label], result.classes[predicted]
            yield [scan.id, scan.subject, *place, *classes, round(probability, 4)]
