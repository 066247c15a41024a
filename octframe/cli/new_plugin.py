"""`octframe new-plugin`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from octframe.cli.console import say


def command(
    name: Annotated[Path, typer.Argument(help="Names the folder to write, and what is in it.")],
    kind: Annotated[
        str,
        typer.Option(
            "--kind",
            metavar="KIND",
            help="preprocessor, feature-extractor, texture-descriptor, selector, classifier, "
            "boundary-refiner, measurement, quality-check or metric.",
        ),
    ] = "feature-extractor",
) -> None:
    """Write a plugin package with a working stage, measurement, quality check or metric, and tests."""
    from octframe.authoring.scaffold import new_plugin

    trial = new_plugin(name, kind)
    say(f"Wrote {name}. Its README.md has more. Next, with a data set as eyes/dataset.csv:")
    say(f"  cd {shlex.quote(str(name))}")
    say('  pip install -e ".[test]"')
    say("  python -m pytest")
    say(f"  {trial}")
