"""Writing an evaluation to a folder."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from octframe.base.files import write_atomically
from octframe.io.tables import write_table
from octframe.report.pages import write_page
from octframe.runs.evaluation.figures import figures
from octframe.runs.evaluation.plots import Plot, boundary_plots
from octframe.runs.evaluation.results import BoundaryEvaluation, Evaluation, TextureEvaluation
from octframe.runs.evaluation.tables import detail_tables, headline, main_tables, remarks
from octframe.runs.evaluation.tabular import TextTable

FILES = (
    *("metrics.json", "report.html", "tables.md", "tables.tex"),
    *("per-scan.csv", "windows.csv", "bland-altman.png", "confidence.png"),
)
STAMP = ".octframe-evaluate"


def write_evaluation(result: Evaluation, out: Path, title: str) -> None:
    """Write those of `FILES` that the task has."""
    write_atomically(out / STAMP, "")
    write_atomically(out / "metrics.json", json.dumps(result.metrics, indent=1, allow_nan=False) + "\n")
    plots: list[Plot] = []
    if isinstance(result, BoundaryEvaluation):
        header = ["id", "subject", "mae_px", "mae_um", "dice", "answered", "capped_mae_px"]
        write_table(out / "per-scan.csv", header, _scans(result))
        plots = boundary_plots(result)
    else:
        header = ["id", "subject", "bscan", "row", "column", "label", "prediction", "probability"]
        write_table(out / "windows.csv", header, _windows(result))
    for plot in plots:
        write_atomically(out / plot.name, plot.png)
    tables = [*main_tables(result), *detail_tables(result)]
    write_tables(tables, out)
    values = {"headline": headline(result), "remarks": remarks(result), "failed": result.failed}
    write_page(out / "report.html", "evaluation.html", title=title, tables=tables, plots=plots, **values)


def write_tables(tables: Sequence[TextTable], out: Path) -> None:
    """Write `tables.md` and `tables.tex`."""
    write_atomically(out / "tables.md", "\n\n".join(table.markdown() for table in tables) + "\n")
    write_atomically(out / "tables.tex", "\n\n".join(table.latex() for table in tables) + "\n")


def _scans(result: BoundaryEvaluation) -> Iterator[list[object]]:
    for scan in result.scans:
        one = figures([scan])
        yield [scan.id, scan.subject, one.mae_px, one.mae_um, one.dice, one.answered, one.capped_mae_px]


def _windows(result: TextureEvaluation) -> Iterator[list[object]]:
    for scan in result.scans:
        w = scan.windows
        columns = (
            values.tolist() for values in (w.bscan, w.row, w.column, w.labels, w.predicted, w.probability)
        )
        for bscan, row, column, label, predicted, probability in zip(*columns, strict=True):
            classes = result.classes[label], result.classes[predicted]
            yield [
                scan.id,
                scan.subject,
                bscan,
                round(row, 2),
                round(column, 2),
                *classes,
                round(probability, 4),
            ]
