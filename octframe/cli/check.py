"""`octframe check`."""

from pathlib import Path
from typing import Annotated

import typer

from octframe.base.errors import ModelError, PipelineError, suggest
from octframe.cli.console import say


def command(
    pipeline: Annotated[
        str | None, typer.Argument(help="A pipeline or study: a file, or a bundled name.")
    ] = None,
    schema: Annotated[
        bool, typer.Option("--schema", help="Print a JSON Schema of pipeline files, for editors.")
    ] = False,
) -> None:
    """Validate a pipeline and print it with defaults filled in, or a study and list its variants."""
    import json

    from octframe.authoring.schema import pipeline_schema
    from octframe.pipeline.definition import load_pipeline
    from octframe.pipeline.modelfile import model_path

    if schema == (pipeline is not None):
        raise typer.BadParameter("give either a pipeline or --schema")
    if pipeline is None:
        say(json.dumps(pipeline_schema(), indent=1, default=repr))
    elif _names_a_study(pipeline):
        from octframe.runs.study.loading import load_study

        say(load_study(pipeline).outline())
    else:
        loaded = load_pipeline(pipeline)
        if loaded.start:
            try:
                model_path(loaded.start)
            except ModelError as error:
                raise PipelineError(f"{pipeline}: under 'start': {error}") from error
        say(loaded.to_yaml().rstrip())


def _names_a_study(source: str) -> bool:
    from octframe.api.registry import registry
    from octframe.base.yamlfile import Problems, read_yaml
    from octframe.runs.study.loading import is_study

    found = registry()
    if source not in found.pipelines and source not in found.studies and Path(source).is_file():
        return is_study(read_yaml(Path(source), Problems()))
    if source.lower() in found.pipelines or source.lower() in found.studies:
        return source.lower() not in found.pipelines
    nearest = suggest(source, [*found.pipelines, *found.studies])
    raise PipelineError(f"{source}: there is no such file and no such bundled pipeline or study; {nearest}")
