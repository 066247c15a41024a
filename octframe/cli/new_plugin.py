"""`octframe new-plugin`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from octframe.cli.console import say


def command(
    name: Annotated[Path, typer.Argument(help="Names the stage, and the folder to write.")],
    kind: Annotated[
        str,
        typer.Option(
            "--kind",
            metavar="KIND",
            help="preprocessor, feature-extractor, texture-descriptor, selector, classifier "
            "or boundary-refiner.",
        ),
    ] = "feature-extractor",
) -> None:
    """Write a plugin package with a working stage, a pipeline, a study and tests."""
    from octframe.authoring.scaffold import new_plugin

    stage = new_plugin(name, kind)
    say(f"Wrote {name}, with the stage '{stage}'. Its README.md has more. Next:")
    say(f"  cd {shlex.quote(str(name))}")
    say('  pip install -e ".[test]"')
    say("  python -m pytest")
    say(f"  octframe study {stage}-study DATASET -o study")
