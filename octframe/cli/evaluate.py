"""`octframe evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from octframe.cli.console import Jobs, progress_bars, say


def command(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A model file, or a bundled name.")],
    dataset: Annotated[Path, typer.Argument(metavar="DATASET", help="A CSV of labelled scans.")],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="OUT", help="The folder for the results.")],
    allow_trained: Annotated[
        bool, typer.Option("--allow-trained", help="Accept subjects that the model was trained on.")
    ] = False,
    jobs: Jobs = None,
) -> None:
    """Compare a model's answers with the labels of a data set."""
    from octframe.base.threads import limit_threads
    from octframe.runs.evaluation.run import evaluate
    from octframe.runs.evaluation.tables import headline, main_tables, remarks

    with limit_threads(jobs), progress_bars() as progress:
        result = evaluate(model, dataset, out, allow_trained=allow_trained, progress=progress)
    for table in main_tables(result):
        say(table.plain() + "\n")
    for line in (headline(result), *remarks(result), f"The report is {out / 'report.html'}"):
        say(line)
    for failure in result.failed:
        say(f"failed, and counted as missed: {failure.id}: {failure.reason}", error=True)
    if result.failed:
        raise typer.Exit(1)
