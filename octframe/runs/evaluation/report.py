"""The files that `evaluate` and studies share: the page, its tables and figures, and the tables of scores."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from octframe.base.files import write_atomically
from octframe.io.tables import write_table
from octframe.report.pages import write_page
from octframe.runs.evaluation.comparison import Comparison, Difference
from octframe.runs.evaluation.drawing import Plot
from octframe.runs.evaluation.latex import to_latex
from octframe.runs.evaluation.metrics import split_name
from octframe.runs.evaluation.tabular import TextTable

REPORT = "report.html"
FILES: tuple[str, ...] = (REPORT, "tables.md", "tables.tex", "comparison.csv", "per-scan.csv")
FIGURES = "figures"

COMPARISON = (
    *("method", "metric", "value", "low", "high", "seed_sd"),
    *("against", "difference", "difference_low", "difference_high", "p", "p_holm"),
)
_BOUNDARY_METRICS = ("mae_px", "mae_um", "dice", "answered", "capped_mae_px")


def _drawn(plots: Iterable[Plot | None]) -> list[Plot]:
    return [plot for plot in plots if plot]


@attrs.frozen(kw_only=True)
class Section:
    """A part of the report.

    Attributes:
        verdict: Its main result, in words.
        details: Tables that the page shows after the plots.
        prefix: Starts the file name of each plot.
        listing: A title and a text that the page folds away.
    """

    title: str = ""
    verdict: str = ""
    remarks: Sequence[str] = ()
    tables: Sequence[TextTable] = ()
    plots: list[Plot] = attrs.field(factory=list, converter=_drawn)
    details: Sequence[TextTable] = ()
    prefix: str = ""
    listing: tuple[str, str] | None = None


def write_report(folder: Path, template: str, sections: Sequence[Section], **values: object) -> None:
    """Write the page from its `values`, `tables.md`, `tables.tex` and the figures."""
    tables = [table for section in sections for table in (*section.tables, *section.details) if table.rows]
    write_atomically(folder / "tables.md", "\n\n".join(table.markdown() for table in tables) + "\n")
    write_atomically(folder / "tables.tex", to_latex(tables))
    for section in sections:
        for plot in section.plots:
            for suffix, content in plot.files.items():
                home = folder if suffix == "png" else folder / FIGURES
                write_atomically(home / f"{section.prefix}{plot.name}.{suffix}", content)
    write_page(folder / REPORT, template, sections=sections, **values)


def write_json(path: Path, content: object) -> None:
    write_atomically(path, json.dumps(content, indent=1, allow_nan=False) + "\n")


def write_scores(folder: Path, comparisons: Mapping[str, Comparison[Any]]) -> None:
    """Write `comparison.csv` and `per-scan.csv`. Comparisons that have a name get it in the column `step`."""
    step = ["step"] * any(comparisons)
    rows = ([*row, *[name] * len(step)] for name, one in comparisons.items() for row in _comparison_rows(one))
    write_table(folder / "comparison.csv", [*COMPARISON, *step], rows)

    methods = [(name, method) for name, one in comparisons.items() for method in one.finished]
    metrics = dict.fromkeys(
        _BOUNDARY_METRICS if any(method.pools[0].boundaries for _, method in methods) else ()
    )
    for _, method in methods:
        regions = method.pools[0].regions
        metrics |= dict.fromkeys(name for name in method.metrics if split_name(name)[1] in ("", *regions))
    names = [name for name in metrics if "_icc:" not in name]
    rows = (
        [id, scan.pools[0].scans[0].subject, *map(scan.value, names), method.name, *[name] * len(step)]
        for name, method in methods
        for id, scan in method.scans.items()
    )
    write_table(folder / "per-scan.csv", ["id", "subject", *names, "method", *step], rows)


def verdict_record(comparison: Comparison[Any]) -> dict[str, object]:
    """The ranking and its conclusion, for a JSON file."""
    return {
        "metric": comparison.metric,
        "best": comparison.best and comparison.best.name,
        "against": comparison.reference and comparison.reference.name,
        "conclusive": comparison.conclusive,
        "conclusion": comparison.conclusion,
    }


def _comparison_rows(comparison: Comparison[Any]) -> Iterator[list[object]]:
    metrics = dict.fromkeys(name for method in comparison.finished for name in method.metrics)
    gaps = {metric: comparison.differences(metric) for metric in metrics}
    reference = comparison.reference
    for method in comparison.finished:
        for metric in sorted(method.metrics, key=lambda name: (name != comparison.metric, ":" in name)):
            own = [method.metrics[metric], *(method.interval(metric) or (None, None)), method.spread(metric)]
            gap: Difference | None = gaps[metric].get(method.name)
            against: list[object] = [None] * 6
            if gap and reference:
                against = [reference.name, gap.value, *(gap.interval or (None, None)), gap.p, gap.p_holm]
            yield [method.name, metric, *own, *against]
