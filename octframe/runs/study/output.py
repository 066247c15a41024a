"""Writing a study's results to a folder."""

import json
from collections.abc import Iterator
from pathlib import Path

import attrs

from octframe.base.files import write_atomically
from octframe.io.tables import write_table
from octframe.report.pages import write_page
from octframe.runs.evaluation.output import write_tables
from octframe.runs.evaluation.plots import BLUE, GREY, RED, Plot, finish, new_figure
from octframe.runs.evaluation.tabular import TextTable
from octframe.runs.study.results import StepResult, StudyResult, VariantResult, metrics_of
from octframe.runs.study.tables import TITLES, step_tables, study_remarks

FILES = (
    "results.csv",
    "per-subject.csv",
    "study.json",
    "best.yaml",
    "tables.md",
    "tables.tex",
    "report.html",
)

STAMP = ".octframe-study"
_PLOTTED = 40


@attrs.frozen
class _Section:
    name: str
    tables: list[TextTable]
    plot: Plot | None
    best: VariantResult | None


def write_study(result: StudyResult, out: Path, dataset: str) -> None:
    """Write `FILES`. `dataset` names the data set."""
    write_atomically(out / STAMP, "")
    write_table(out / "results.csv", ["step", "variant", "fold", "metric", "value", "split"], _folds(result))
    write_table(
        out / "per-subject.csv", ["step", "variant", "subject", "metric", "value", "split"], _subjects(result)
    )
    write_atomically(
        out / "study.json", json.dumps(_record(result, dataset), indent=1, allow_nan=False) + "\n"
    )
    winners = [step.best for step in result.steps if step.best]
    write_atomically(out / "best.yaml", winners[-1].pipeline.to_yaml())
    sections = [_Section(step.step.name, step_tables(step), _plot(step), step.best) for step in result.steps]
    write_tables([table for section in sections for table in section.tables], out)
    folds = (fold for step in result.steps for variant in step.variants for fold in variant.folds)
    write_page(
        out / "report.html",
        "study.html",
        result=result,
        dataset=dataset,
        sections=sections,
        remarks=study_remarks(result),
        threaded=any(fold.threads > 1 for fold in folds),
    )


def _folds(result: StudyResult) -> Iterator[list[object]]:
    for step in result.steps:
        for variant in step.variants:
            for number, fold in enumerate(variant.folds, 1):
                metrics = metrics_of(fold.subjects.values())
                if "accuracy" in metrics:
                    metrics["windows"] = sum(sums["accuracy"][1] for sums in fold.subjects.values())
                for metric, value in (
                    metrics | {"features": len(fold.features), "seconds": fold.seconds}
                ).items():
                    yield [step.step.name, variant.name, number, metric, value, step.step.split]


def _subjects(result: StudyResult) -> Iterator[list[object]]:
    for step in result.steps:
        for variant in step.variants:
            for subject, sums in variant.subjects.items():
                for metric, value in metrics_of([sums]).items():
                    yield [step.step.name, variant.name, subject, metric, value, step.step.split]


def _record(result: StudyResult, dataset: str) -> dict[str, object]:
    def variant(step: StepResult, one: VariantResult) -> dict[str, object]:
        if one.error:
            return {"name": one.name, "error": one.error}
        p, p_holm = step.p_values.get(one.name, (None, None))
        return {
            "name": one.name,
            "metrics": one.metrics,
            "intervals": {metric: one.interval(metric) for metric in one.metrics},
            "p": p,
            "p_holm": p_holm,
            "seconds": one.seconds,
            "features": one.chosen,
            "without_windows": {
                scan: why for fold in one.folds for scan, why in fold.without_windows.items()
            },
            "pipeline": one.pipeline.to_dict(),
        }

    return {
        "description": result.study.description,
        "seed": result.study.seed,
        "dataset": {"name": dataset, "scans": result.scans, "sha256": result.data},
        "folds": [fold.tested for fold in result.folds.get("subjects", ())],
        "untested": result.untested,
        "versions": result.versions,
        "failures": result.failures,
        "steps": [
            {
                "name": step.step.name,
                "split": step.step.split,
                "base": step.base or None,
                "best": step.best and step.best.name,
                "variants": [variant(step, one) for one in step.variants],
            }
            for step in result.steps
        ],
    }


def _plot(step: StepResult) -> Plot | None:
    if step.best is None:
        return None
    metric = step.best.metric
    scale, sign = (100, -1) if metric == "accuracy" else (1, 1)
    leaders = sorted(step.finished, key=lambda variant: sign * variant.figure)[:_PLOTTED]
    variants = [variant for variant in step.finished if variant in leaders]
    figure, (figures, times) = new_figure(11, 0.75 + 0.27 * len(variants), 1, 2)
    figures.get_gridspec().set_width_ratios([4, 1])
    for row, variant in enumerate(variants):
        colour = RED if variant is step.best else BLUE
        subjects = [
            scale * total / count
            for total, count in (s.get(metric, (0, 0)) for s in variant.subjects.values())
            if count
        ]
        figures.plot(subjects, [row] * len(subjects), "|", color=GREY, alpha=0.6)
        if limits := variant.interval(metric):
            figures.plot([scale * limit for limit in limits], [row, row], color=colour, linewidth=2)
        figures.plot(scale * variant.figure, row, "o", color=colour)
        times.barh(row, variant.seconds, 0.6, color=GREY)
    figures.set_yticks(range(len(variants)), [variant.name[:50] for variant in variants], parse_math=False)
    times.set_yticks([])
    for panel, label in ((figures, TITLES[metric]), (times, "Seconds per fold")):
        panel.set_ylim(len(variants) - 0.5, -0.5)
        panel.set_xlabel(label, fontsize=9)
    some = f" Only the best {_PLOTTED} variants are shown." if len(step.finished) > _PLOTTED else ""
    return finish(
        figure, "", f"Each variant with its 95% interval, the best in red. Grey ticks are subjects.{some}"
    )
