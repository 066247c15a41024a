"""The texture recipe: preprocess, cut windows, describe them, and classify each as choroid or sclera."""

import logging

import attrs
import numpy as np
from numpy.typing import NDArray

from octframe.api.stages import Windows
from octframe.base.errors import InputError, ModelError
from octframe.base.threads import thread_map
from octframe.data.boundaries import Floats
from octframe.data.scan import Example
from octframe.pipeline.model import Model
from octframe.pipeline.step import Step
from octframe.tasks.learning import Memo, Trainer, join_features, make_table, no_memo, prepare, step_key
from octframe.tasks.windows import CLASSES, Sample, sample_windows


@attrs.frozen(eq=False)
class ClassifiedWindows:
    """What a model says of the windows of one labelled scan. Each array has one value per window.

    Attributes:
        bscan, row, column: The window's centre, in the pixels of the file.
        labels, predicted: Indices into the model's classes.
        probability: The classifier's probability of the predicted class.
        reason: Why there is no window, if there is none.
    """

    bscan: NDArray[np.intp]
    row: NDArray[np.float64]
    column: NDArray[np.float64]
    labels: NDArray[np.intp]
    predicted: NDArray[np.intp]
    probability: Floats
    reason: str = ""


def train(trainer: Trainer) -> Model:
    """Fit the texture recipe."""
    for _ in trainer.survey():
        pass
    trainer.fit_preprocessors()
    ids, subjects, samples = zip(*_usable(trainer), strict=True)
    labels = np.concatenate([sample.labels for sample in samples])
    if any(step.learns for step in trainer.steps["features"]):
        trainer.fit_slot("features", Windows(np.concatenate([sample.values for sample in samples]), labels))

    done: list[None] = []

    def describe(index: int) -> dict[str, Floats]:
        features = _describe(trainer, ids[index], samples[index])
        done.append(None)
        trainer.progress("Describing windows", len(done), len(samples))
        return features

    described = thread_map(describe, range(len(samples)))
    columns = join_features(described, trainer.steps["features"])
    owners = np.repeat(subjects, [len(sample.labels) for sample in samples])
    return trainer.fit_classifier(make_table(columns, labels, owners, CLASSES))


def classify_windows(model: Model, example: Example, memo: Memo = no_memo) -> ClassifiedWindows:
    """Classify the windows that training would take from a labelled scan."""
    if model.pipeline.task != "texture":
        raise ModelError("this model finds boundaries and classifies no windows; use it with segment")
    trainer = Trainer(model.pipeline, [example], memo=memo)  # for the memo keys that training uses
    trainer.steps = model.steps
    sample = _sample(trainer, example)
    chances = np.empty((0, len(model.classes)), np.float32)
    if len(sample.labels):
        features = _describe(trainer, example.id, sample, model.features if model.steps["select"] else None)
        values = np.column_stack([features[name] for name in model.features])
        chances = model.steps["classifier"][0].predict(values, len(model.classes))
    place = sample.bscan, sample.row, sample.column
    return ClassifiedWindows(
        *place, sample.labels, chances.argmax(axis=1), chances.max(axis=1), sample.reason
    )


def _usable(trainer: Trainer) -> list[tuple[str, int, Sample]]:
    """The id, subject and windows of each example that has windows."""
    usable, reasons, total = [], [], len(trainer.examples)
    for done, example in enumerate(trainer.examples, 1):
        sample = _sample(trainer, example)
        if sample.reason:
            reasons.append(f"{example.id or f'scan {done}'}: {sample.reason}")
        else:
            usable.append((example.id, trainer.subjects[example.subject], sample))
        trainer.progress("Cutting windows", done, total)
    first = "\n".join(reasons[:3])
    if not usable:
        raise InputError(f"none of the {total} training scans gives a window:\n{first}")
    if len(reasons) > len(usable):
        message = "Only %d of the %d training scans give windows. Of the others:\n%s"
        logging.getLogger("octframe").warning(message, len(usable), total, first)
    return usable


def _sample(trainer: Trainer, example: Example) -> Sample:
    pipeline, steps = trainer.pipeline, trainer.steps["preprocess"]
    return trainer.memo(
        ("windows", example.id, pipeline.given, pipeline.sampling, pipeline.seed, *map(step_key, steps)),
        lambda: sample_windows(
            prepare(steps, example, pipeline.given, trainer.memo), example, pipeline.sampling, pipeline.seed
        ),
    )


def _describe(
    trainer: Trainer, example_id: str, sample: Sample, wanted: tuple[str, ...] | None = None
) -> dict[str, Floats]:
    def features(step: Step) -> dict[str, Floats]:
        key = trainer.sample_key(example_id, step), wanted
        return trainer.memo(key, lambda: step.describe(sample.values, wanted))

    steps = [step for step in trainer.steps["features"] if wanted is None or step.contributes(wanted)]
    return {name: values for step in steps for name, values in features(step).items()}
