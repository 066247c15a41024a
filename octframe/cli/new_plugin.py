"""`octframe new-plugin`."""

import shlex
from pathlib import Path

import click

from octframe.cli.console import PATH, say


@click.command()
@click.argument("name", type=PATH, help="Names the folder to write, and what is in it.")
@click.option(
    "--kind",
    default="feature-extractor",
    show_default=True,
    metavar="KIND",
    help="preprocessor, feature-extractor, texture-descriptor, selector, classifier, "
    "boundary-refiner, measurement, quality-check or metric.",
)
def command(name: Path, kind: str) -> None:
    """Write a plugin package with a working stage, measurement, quality check or metric, and tests."""
    from octframe.authoring.scaffold import new_plugin

    trial = new_plugin(name, kind)
    say(f"Wrote {name}. Its README.md has more. Next, with a data set as eyes/dataset.csv:")
    say(f"  cd {shlex.quote(str(name))}")
    say('  pip install -e ".[test]"')
    say("  python -m pytest")
    say(f"  {trial}")
