"""The `octframe` command. Its modules import only click until a command runs, so that help is instant."""

import gc
import sys
from importlib import import_module

import click

import octframe
from octframe.base.errors import OctframeError
from octframe.cli.console import say

COMMANDS = (
    *("demo", "segment", "review", "dataset", "export", "maps", "train", "evaluate", "study"),
    *("export-nnunet", "inspect", "stages", "check", "new-plugin"),
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except KeyboardInterrupt:  # click would exit with 1, which says that some scans failed
            sys.exit(130)


@click.group(cls=_Commands)
@click.version_option(octframe.__version__, message="octframe %(version)s", help="Print the version.")
def app() -> None:
    """Segment and measure retinal OCT scans, and compare methods. For research, not diagnosis."""


for _name in COMMANDS:
    app.add_command(import_module(f"octframe.cli.{_name.replace('-', '_')}").command, _name)


def main() -> None:
    """Exit with 0 when done, 1 if some scans failed, and 2 for a wrong call, pipeline or data set."""
    message = ""
    gc.set_threshold(100_000)  # imports make many objects and little garbage; this saves a tenth of a start
    try:
        app(prog_name="octframe")
    except OctframeError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    finally:
        _warn_of_plugins(message)
        gc.freeze()  # and this spares the last search for garbage
    say(f"error: {message}", error=True)
    sys.exit(2)


def _warn_of_plugins(error: str) -> None:
    """If the command used plugins, name those that it had to do without, unless its error does."""
    if (module := sys.modules.get("octframe.api.registry")) and module.registry.cache_info().currsize:
        for trouble in (*module.registry().broken, *module.registry().clashes()):
            if trouble not in error:
                say(f"warning: {trouble}", error=True)
