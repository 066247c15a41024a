"""Training a pipeline of either task."""

import warnings
from collections.abc import Mapping, Sequence
from os import PathLike as OsPathLike
from typing import Any

import attrs

from octframe.api.stages import Progress, no_progress
from octframe.base.errors import ModelError
from octframe.base.files import PathLike
from octframe.data.scan import Example
from octframe.io.dataset import load_dataset
from octframe.pipeline.definition import Pipeline, load_pipeline
from octframe.pipeline.model import Model, untrained_model
from octframe.pipeline.modelfile import check_storable, load_model
from octframe.tasks import boundary_training, texture_task
from octframe.tasks.learning import Memo, Trainer, no_memo


def train(
    pipeline: Pipeline | Mapping[str, Any] | PathLike,
    examples: Sequence[Example] | PathLike,
    *,
    progress: Progress = no_progress,
    memo: Memo = no_memo,
) -> Model:
    """Train a pipeline on labelled scans.

    Args:
        pipeline: A bundled name, a YAML file, a mapping or a `Pipeline`.
        examples: Labelled scans, or the path of a data set.
        progress: Is told each task's name, its steps done and its steps in all.
        memo: Lets the runs of a study share their work.

    Example:
        >>> model = train("forest", "eyes/dataset.csv")  # doctest: +SKIP
    """
    recipe = load_pipeline(pipeline)
    try:
        check_storable(recipe)
    except ModelError as error:
        if memo is no_memo:  # a study saves no model, and a script may use this one without saving it
            warnings.warn(str(error), stacklevel=2)
    if not recipe.learns:
        return untrained_model(recipe)
    data = load_dataset(examples) if isinstance(examples, str | OsPathLike) else examples
    start = load_model(recipe.start) if recipe.start else None
    if start:
        if not {label for _, label, _ in recipe.stages()} & set(start.states):
            raise ModelError(
                f"{recipe.start}: it shares no learning stage with the pipeline, so it cannot be its start"
            )
        credits = dict.fromkeys(filter(None, (recipe.credit, start.pipeline.credit)))
        recipe = attrs.evolve(recipe, credit=" ".join(credits))
    task = boundary_training if recipe.task == "boundaries" else texture_task
    return task.train(Trainer(recipe, data, start, progress, memo))
