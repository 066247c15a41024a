"""The tables and remarks of a comparison of methods, for `evaluate` and for each step of a study."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

import attrs

from octframe.runs.evaluation.comparison import Comparison, MethodResult
from octframe.runs.evaluation.metrics import CAP_PX, DEFINITIONS
from octframe.runs.evaluation.results import BoundaryEvaluation
from octframe.runs.evaluation.tables import (
    AGREEMENT,
    AGREEMENT_NOTE,
    OVERVIEW,
    REGION_METRICS,
    REGION_NOTE,
    agreement_cells,
    overview,
    remarks,
)
from octframe.runs.evaluation.tabular import TextTable, listed, p_value
from octframe.runs.evaluation.targets import merged

MAX_SCANS = 25
MAX_COLUMNS = 8

_DISTANCES = ("signed_px", "rms_px", "hausdorff_px", "hausdorff95_px", "hausdorff95_um", "crossings")

Extra = Mapping[str, Mapping[str, str]]
"""Further columns: for each title, the cell of each method."""


def comparison_remarks(comparison: Comparison[Any]) -> list[str]:
    """What a reader must know beside the tables. A remark that holds for several methods is made once."""
    methods, said = comparison.finished, defaultdict(list)
    for method in methods:
        for line in dict.fromkeys(line for one in method.evaluations for line in remarks(one)):
            said[line].append(method.name)
    lines = [
        line if len(names) == len(methods) else f"{listed(names)}: {line}" for line, names in said.items()
    ]
    for kind in ("boundaries", "regions"):
        found = [names for method in methods if (names := getattr(method.pools[0], kind))]
        if rare := [name for name in merged(found) if not all(name in names for names in found)]:
            lines.append(f"The pooled metrics leave out what only some methods find: {', '.join(rare)}.")
    if unranked := [method.name for method in methods if method not in comparison.ranked]:
        lines.append(f"Not ranked, for want of {comparison.definition().title}: {listed(unranked)}.")
    if comparison.metric == "accuracy" and len({method.count for method in methods}) > 1:
        lines.append("The methods were tested on different windows, which may differ in difficulty.")
    return lines


def paired_table(comparison: Comparison[Any], title: str, what: str = "Method") -> TextTable:
    """The ranking metric of each method, and its difference from the reference."""
    shown, metric, found = comparison.definition(), comparison.metric, comparison.differences()

    def row(method: MethodResult) -> list[str]:
        if metric not in method.metrics:
            return [method.name, "failed" if method.error else "-", *["-"] * 5]
        own = (
            shown.text(method.figure),
            shown.text(method.spread(metric)),
            shown.between(method.interval(metric)),
        )
        if not (gap := found.get(method.name)):
            return [method.name, *own, *["-"] * 3]
        return [method.name, *own, shown.text(gap.value), shown.between(gap.interval), p_value(gap.p_holm)]

    notes = [comparison.conclusion, "Intervals and paired tests are over subjects."]
    if found and comparison.reference:
        notes.append(f"A difference is the row minus {comparison.reference.name}.")
    if metric == "capped_mae_px":
        notes.append(
            f"In the capped error, a point costs at most {CAP_PX:g} px, and that much if unanswered."
        )
    return TextTable(
        title,
        [what, shown.title, "SD over seeds", "95% interval", "Difference", "95% interval", "p (Holm)"],
        [row(method) for method in comparison],
        " ".join(filter(None, notes)),
        [(comparison.methods.index(comparison.best), 1)] if comparison.conclusive else [],
    ).without_empty_columns()


def metrics_table(
    comparison: Comparison[Any], title: str, what: str = "Method", extra: Extra | None = None
) -> TextTable:
    """The headline metrics of each method, and those from plugins."""
    plugins = (name for name in comparison.definitions if name not in DEFINITIONS)
    metrics = [name for name in (*OVERVIEW, *plugins) if name != comparison.metric]
    table, extra = (
        _by_metric(comparison, title, what, {comparison.definition(m).title: m for m in metrics}),
        extra or {},
    )
    rows = [[*row, *(cells.get(row[0], "-") for cells in extra.values())] for row in table.rows]
    return attrs.evolve(table, header=[*table.header, *extra], rows=rows).without_empty_columns()


def further_tables(comparison: Comparison[Any], prefix: str = "", what: str = "Method") -> list[TextTable]:
    """The tables of distances, and those by boundary, layer, region, grader and scan."""
    pools = [method.pools[0] for method in comparison.finished]
    boundaries, layers = (merged(getattr(pool, kind) for pool in pools) for kind in ("boundaries", "layers"))

    def by_part(title: str, metric: str, parts: Iterable[str], note: str = "") -> TextTable:
        return _by_metric(comparison, title, what, {part: f"{metric}:{part}" for part in parts}, note)

    tables = [
        _by_metric(
            comparison,
            "Further errors of the boundaries",
            what,
            {DEFINITIONS[metric].title: metric for metric in _DISTANCES},
            "Hausdorff distances are means over B-scans. Crossings are A-scans with boundaries out of order.",
        ),
        by_part("Absolute error of each boundary (px)", "mae_px", boundaries),
        by_part("Signed error of each boundary (px)", "signed_px", boundaries, "Positive is too deep."),
        by_part("Dice coefficient of each layer", "dice", layers),
        _regions(comparison, what),
        *(_agreement(comparison, what, *size) for size in (("thickness", "Layer"), ("area", "Region"))),
        _graders(comparison),
        scans_table(comparison),
    ]
    tables = [table.without_empty_columns() for table in tables]
    return [titled(table, prefix) for table in tables if table.rows]


def scans_table(comparison: Comparison[Any]) -> TextTable:
    """The scans on which the leading methods do worst on average."""
    shown, methods = comparison.definition(), comparison.ranked[:MAX_COLUMNS]
    values = {
        id: [method.scans[id].value(comparison.metric) if id in method.scans else None for method in methods]
        for id in dict.fromkeys(id for method in methods for id in method.scans)
    }
    scored = {id: known for id, row in values.items() if (known := [v for v in row if v is not None])}
    worst = sorted(scored, key=lambda id: -shown.badness(fmean(scored[id])))[:MAX_SCANS]
    return TextTable(
        f"{shown.title} of each scan, worst first",
        ["Scan", *(method.name for method in methods)],
        [[id, *map(shown.text, values[id])] for id in worst],
        f"The worst {MAX_SCANS} of {len(scored)}. All are in per-scan.csv."
        if len(scored) > MAX_SCANS
        else "",
    )


def titled(table: TextTable, prefix: str) -> TextTable:
    """The table with the name of its step or method before its title."""
    return attrs.evolve(table, title=f"{prefix}: {table.title}") if prefix else table


def _by_metric(
    comparison: Comparison[Any], title: str, what: str, columns: Mapping[str, str], note: str = ""
) -> TextTable:
    rows = [[method.name, *_cells(comparison, method, columns.values())] for method in comparison.finished]
    return TextTable(title, [what, *columns], rows, note)


def _cells(comparison: Comparison[Any], method: MethodResult, metrics: Iterable[str]) -> Iterator[str]:
    return (comparison.definition(metric).text(method.metrics.get(metric)) for metric in metrics)


def _regions(comparison: Comparison[Any], what: str) -> TextTable:
    metrics: Sequence[str] = (*REGION_METRICS, "hausdorff95_px")
    rows = [
        [name, method.name, *_cells(comparison, method, (f"{metric}:{name}" for metric in metrics))]
        for name in merged(method.pools[0].regions for method in comparison.finished)
        for method in comparison.finished
        if name in method.pools[0].regions
    ]
    header = ["Region", what, *(DEFINITIONS[metric].title for metric in metrics)]
    return TextTable("Regions", header, rows, REGION_NOTE, keys=2)


def _agreement(comparison: Comparison[Any], what: str, size: str, part: str) -> TextTable:
    methods = comparison.finished
    rows = [
        [name, method.name, *agreement_cells(found)]
        for name in merged(method.pools[0].parts(f"{size}_bias_px") for method in methods)
        for method in methods
        if (found := method.agreement(size, name))
    ]
    return TextTable(f"Agreement in mean {size}", [part, what, *AGREEMENT], rows, AGREEMENT_NOTE, keys=2)


def _graders(comparison: Comparison[Any]) -> TextTable:
    pools = {
        method.name + pair.removeprefix("model") if pair.startswith("model") else pair: pool
        for method in comparison.finished
        for result in method.evaluations[:1]
        if isinstance(result, BoundaryEvaluation)
        for pair, pool in result.graders.items()
    }
    seeds = any(len(method.pools) > 1 for method in comparison.finished)
    return attrs.evolve(overview("Graders", "Comparison", pools), note="For the first seed." if seeds else "")
