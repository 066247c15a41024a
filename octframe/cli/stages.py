"""`octframe stages`."""

import click

from octframe.base.errors import PluginError, suggest
from octframe.cli.console import say


@click.command()
@click.argument("name", required=False, help="One name, to see its help in full.")
@click.option("--markdown", is_flag=True, help="Print a reference page in Markdown.")
def command(name: str | None, markdown: bool) -> None:
    """List the installed stages, measurements and quality checks, with their parameters."""
    from octframe.api.registry import registry
    from octframe.authoring import reference

    every = reference.installed()
    classes = [cls for cls in every if name is None or cls.name == name.lower()]
    if name is not None and not classes:
        clashes = [clash for clash in registry().clashes() if f"'{name.lower()}'" in clash]
        unknown = (
            f"unknown stage, measurement or check '{name}'; {suggest(name, {cls.name for cls in every})}"
        )
        raise PluginError("\n".join(clashes) or unknown)
    if markdown:
        say(reference.markdown(classes))
    else:
        say(reference.overview() if name is None else "\n\n".join(map(reference.details, classes)))
    if name is None and (clashes := registry().clashes()):
        raise PluginError("\n".join(clashes))
