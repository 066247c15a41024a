"""`octframe export`."""

import sys
from pathlib import Path

import click

from octframe.cli.console import PATH, progress_bars, say


@click.command()
@click.argument("out", type=PATH, help="The output folder of octframe segment.")
@click.argument("ids", nargs=-1, metavar="[ID]...", help="The scans to export. The default is all.")
@click.option(
    "--as",
    "forms",
    multiple=True,
    metavar="csv|png|nifti|dicom",
    help="The form, csv by default. Repeatable.",
)
def command(out: Path, ids: tuple[str, ...], forms: tuple[str, ...]) -> None:
    """Write boundaries as CSV or DICOM, or layers and regions as masks, to view or correct."""
    from octframe.runs.cohort.export import export_results

    with progress_bars() as progress:
        exported = export_results(out, *ids, forms=forms or "csv", progress=progress)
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
        sys.exit(1)
