"""`octframe evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from octframe.cli.console import Jobs, progress_bars, say

_METHODS = (
    "A model file or bundled name, a pipeline that needs no training, 'device' for the layers in the scans' "
    "own files, or a folder of predictions that are named like the scans."
)


def command(
    methods: Annotated[list[str], typer.Argument(metavar="METHOD...", help=_METHODS)],
    dataset: Annotated[Path, typer.Argument(metavar="DATASET", help="A CSV of labelled scans.")],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="OUT", help="The folder for the results.")],
    allow_trained: Annotated[
        bool, typer.Option("--allow-trained", help="Accept subjects that a model was trained on.")
    ] = False,
    legend: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Explains predicted masks, in place of legend.csv.")
    ] = None,
    metrics: Annotated[
        list[str] | None, typer.Option("--metric", metavar="NAME", help="A metric from a plugin. Repeatable.")
    ] = None,
    rank_by: Annotated[
        str, typer.Option(metavar="METRIC", help="Ranks the methods, in place of the capped error.")
    ] = "",
    baseline: Annotated[
        str,
        typer.Option(metavar="NAME", help="The method to set the others against. The default is the best."),
    ] = "",
    jobs: Jobs = None,
) -> None:
    """Score one or more methods against the labels of a data set, and compare them."""
    from octframe.base.threads import limit_threads
    from octframe.runs.evaluation.comparison_tables import comparison_remarks
    from octframe.runs.evaluation.output import failures, main_results
    from octframe.runs.evaluation.run import compare_methods

    with limit_threads(jobs), progress_bars() as progress:
        result = compare_methods(
            methods,
            dataset,
            out,
            allow_trained=allow_trained,
            legend=legend,
            metrics=metrics or (),
            rank_by=rank_by,
            baseline=baseline,
            progress=progress,
        )
    tables, verdict = main_results(result)
    for table in tables:
        say(table.plain() + "\n")
    for line in filter(None, (verdict, *comparison_remarks(result))):
        say(line)
    for path in result.edited:
        say(f"A file had been edited, and is kept as {path}")
    say(f"The report is {out / 'report.html'}")
    for line in (failed := failures(result)):
        say(f"failed, and counted as missed: {line}", error=True)
    if failed:
        raise typer.Exit(1)
