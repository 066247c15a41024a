"""The tables and remarks of a study."""

from collections import Counter

from octframe.runs.evaluation.comparison import CAP_PX
from octframe.runs.evaluation.run import listing
from octframe.runs.evaluation.tabular import TextTable, number, percent
from octframe.runs.study.results import StepResult, StudyResult, VariantResult

TITLES = {"accuracy": "Accuracy (%)", "capped_mae_px": "Capped error (px)"}
_SHARING = "Split by windows: training and test share subjects, so the figures do not hold for new subjects."


def shown(variant: VariantResult, value: float | None) -> str:
    """A value of the ranking metric, in the unit of `TITLES`."""
    return number(value and 100 * value) if variant.metric == "accuracy" else number(value, 3)


def step_tables(step: StepResult) -> list[TextTable]:
    """The grid where there are two axes, the variants, and then the tables that only some steps have."""
    if step.best is None:
        return []
    tables = [
        *([_grid(step)] if len(step.step.axes) == 2 else []),
        _variants(step),
        _boundaries(step),
        _chosen(step),
    ]
    return [table for table in tables if table.rows and len(table.header) > 1]


def step_remarks(step: StepResult) -> list[str]:
    """What a reader must know beside a step's figures."""
    lines = [_SHARING] if step.step.split == "windows" else []
    if step.base:
        lines.append(f"Built on {step.base}, which won on the same folds; that favours this step a little.")
    if step.best and step.best.metric == "accuracy" and len({v.count for v in step.finished}) > 1:
        lines.append("The variants were tested on different windows, which may differ in difficulty.")
    found = Counter(key for v in step.finished for key in v.metrics if key.startswith("capped_mae_px:"))
    if rare := [key.partition(":")[2] for key, count in found.items() if count < len(step.finished)]:
        lines.append(f"The pooled figures leave out what only some variants find: {', '.join(rare)}.")
    return lines


def study_remarks(result: StudyResult) -> list[str]:
    """What a reader must know beside all figures."""
    folds = [fold for step in result.steps for variant in step.variants for fold in variant.folds]
    lines = []
    if (dealt := len(result.folds.get("subjects", ()))) and dealt < result.study.folds:
        lines.append(f"There are {dealt} folds and not {result.study.folds}: one for each subject.")
    if result.untested:
        lines.append(f"A start model knew {listing(result.untested)}, so no variant was tested on those.")
    if unscored := dict.fromkeys(name for fold in folds for name in fold.unscored):
        lines.append(f"Not scored where a model or the test labels lack them: {', '.join(unscored)}.")
    if without := {scan: why for fold in folds for scan, why in fold.without_windows.items()}:
        scan = min(without)
        lines.append(
            f"No window fits in {len(without)} scans, for some or all variants. {scan}: {without[scan]}"
        )
    return lines


def _title(step: StepResult, what: str = "") -> str:
    name = step.step.name + (" (shares subjects)" if step.step.split == "windows" else "")
    return ": ".join(filter(None, (name, what)))


def _grid(step: StepResult) -> TextTable:
    assert step.best
    down, across = step.step.axes
    cells, width = ["failed" if v.error else shown(v, v.figure) for v in step.variants], len(across.options)
    row, column = divmod(step.variants.index(step.best), width)
    return TextTable(
        _title(step, f"{TITLES[step.best.metric]} by {down.name} and {across.name}"),
        [down.name, *(option.name for option in across.options)],
        [[option.label, *cells[k * width : (k + 1) * width]] for k, option in enumerate(down.options)],
        " ".join(step_remarks(step)),
        [(row, column + 1)],
    )


def _variants(step: StepResult) -> TextTable:
    assert step.best
    texture = step.best.metric == "accuracy"
    others = ["Windows"] if texture else ["Absolute error (px)", "Dice", "Answered (%)"]
    header = ["Variant", TITLES[step.best.metric], "95% interval", "p (Holm)", *others, "Features", "Seconds"]

    def row(v: VariantResult) -> list[str]:
        if v.error:
            return [v.name, "failed", *["-"] * (len(header) - 2)]
        limits, get = v.interval(v.metric), v.metrics.get
        p = step.p_values[v.name][1] if v is not step.best else None
        return [
            *(
                v.name,
                shown(v, v.figure),
                " to ".join(shown(v, limit) for limit in limits) if limits else "-",
            ),
            "best" if p is None else "<0.001" if p < 0.001 else number(p, 3),
            *(
                [str(v.count)]
                if texture
                else [number(get("mae_px"), 3), number(get("dice"), 3), percent(get("answered"))]
            ),
            *(f"{round(v.feature_count, 1):g}", number(v.seconds, 1)),
        ]

    capped = (
        ""
        if texture
        else f"In the capped error, a point costs at most {CAP_PX:g} px, and that much if unanswered."
    )
    legend = "Intervals, and paired tests against the best, are over subjects. Seconds are per fold."
    return TextTable(
        _title(step, step.step.description),
        header,
        [row(variant) for variant in step.variants],
        " ".join(filter(None, (*step_remarks(step), capped, legend))),
        [(step.variants.index(step.best), 1)],
    )


def _boundaries(step: StepResult) -> TextTable:
    metrics = list(
        dict.fromkeys(name for v in step.finished for name in v.metrics if name.startswith("mae_px:"))
    )
    return TextTable(
        _title(step, "absolute error of each boundary (px)"),
        ["Variant", *(metric.partition(":")[2] for metric in metrics)],
        [[v.name, *(number(v.metrics.get(metric)) for metric in metrics)] for v in step.finished],
    )


def _chosen(step: StepResult) -> TextTable:
    chosen = {variant.name: variant.chosen for variant in step.finished if variant.pipeline.select}
    features = sorted({name for counts in chosen.values() for name in counts})
    features.sort(key=lambda name: -sum(counts[name] for counts in chosen.values()))
    return TextTable(
        _title(step, "chosen features"),
        ["Feature", *chosen],
        [[name, *(str(counts[name] or "-") for counts in chosen.values())] for name in features],
        f"In how many of the {len(step.finished[0].folds)} folds the selector kept each feature.",
    )
