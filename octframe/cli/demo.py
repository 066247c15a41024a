"""`octframe demo`."""

from pathlib import Path

import click

from octframe.cli.console import PATH, progress_bars, say
from octframe.cli.segment import tell


@click.command()
@click.option(
    "--out",
    "-o",
    type=PATH,
    default=Path("octframe-demo"),
    show_default=True,
    metavar="OUT",
    help="The folder for the results.",
)
def command(out: Path) -> None:
    """Segment, measure and report a generated eye. It needs no data."""
    from octframe.runs.cohort.demo import run_demo

    with progress_bars() as progress:
        cohort, errors_um = run_demo(out, progress)
    if errors_um:
        say("A generated eye, segmented with the models retina and choroid.\n")
        say("boundary  mean error against the truth")
    for name, error in errors_um.items():
        say(f"{name:<9} {error:4.1f} um")
    say()
    tell(cohort, report=True)
