"""`octframe dataset`."""

from pathlib import Path
from typing import Annotated

import typer

from octframe.cli.console import progress_bars, say


def command(
    results: Annotated[Path, typer.Argument(metavar="OUT", help="The output folder of octframe segment.")],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FOLDER", help="Where to write the data set.")],
    subject_per_scan: Annotated[
        bool, typer.Option("--subject-per-scan", help="Each scan without a subject is of another person.")
    ] = False,
) -> None:
    """Make a data set of the accepted and corrected scans, for train or evaluate."""
    from octframe.runs.reviewing import make_dataset

    with progress_bars() as progress:
        made = make_dataset(results, out, subject_per_scan=subject_per_scan, progress=progress)
    for failure in made.failed:
        say(f"failed: {failure.id}: {failure.reason}", error=True)
    say(f"{made.table}: for training, all that was accepted or drawn. Scans: {made.scans}")
    if made.drawn_table:
        say(f"{made.drawn_table}: for evaluation, only what a person drew. Scans: {made.drawn_scans}")
    if made.failed:
        raise typer.Exit(1)
