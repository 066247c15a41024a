"""`octframe stages`."""

from typing import Annotated

import typer

from octframe.base.errors import PluginError, suggest
from octframe.cli.console import say


def command(
    name: Annotated[str | None, typer.Argument(help="One stage, to see its help in full.")] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print a reference page in Markdown.")] = False,
) -> None:
    """List the installed stages, with their parameters and package."""
    from octframe.api.registry import registry
    from octframe.authoring import reference

    stages = registry().stages
    if name is not None and name.lower() not in stages:
        raise PluginError(f"unknown stage '{name}'; {suggest(name, stages)}")
    classes = [stages[each] for each in (stages if name is None else [name.lower()])]
    if markdown:
        say(reference.markdown(classes))
    else:
        say(reference.overview() if name is None else reference.details(classes[0]))
    if name is None and (clashes := registry().clashes()):
        raise PluginError("\n".join(clashes))
