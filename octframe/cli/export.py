"""`octframe export`."""

from pathlib import Path
from typing import Annotated

import typer

from octframe.cli.console import progress_bars, say


def command(
    out: Annotated[Path, typer.Argument(metavar="OUT", help="The output folder of octframe segment.")],
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="The scans to export. The default is all.")
    ] = None,
    forms: Annotated[
        list[str] | None,
        typer.Option("--as", metavar="csv|png|nifti|dicom", help="The form, csv by default. Repeatable."),
    ] = None,
) -> None:
    """Write boundaries as CSV or DICOM, or layers and regions as masks, to view or correct."""
    from octframe.runs.cohort.export import export_results

    with progress_bars() as progress:
        exported = export_results(out, *(ids or ()), forms=forms or "csv", progress=progress)
    for path in exported.kept:
        say(f"kept, since it has been edited: {path}")
    for failure in exported.failed:
        say(f"failed: {failure.id}: {failure.reason}", error=True)
    if folders := {path.parent for path in exported.written}:
        names = ", ".join(sorted({path.name for path in exported.written}))
        say(
            f"Wrote {names} in "
            + (f"{len(folders)} folders of {out}" if len(folders) > 1 else f"{min(folders)}")
        )
        say("To correct a scan, edit its table or mask there, and run octframe segment again.")
    if exported.failed:
        raise typer.Exit(1)
