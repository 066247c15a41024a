"""Running a model over a data set, one scan at a time, and comparing its answers with the labels."""

from collections.abc import Callable, Iterable, Sequence
from itertools import combinations, count
from os import PathLike as OsPathLike
from pathlib import Path
from typing import TypeVar

import attrs

from octframe.api.stages import Progress, no_progress
from octframe.base.errors import InputError, OctframeError
from octframe.base.files import PathLike
from octframe.base.threads import thread_map
from octframe.data.boundaries import Boundaries
from octframe.data.scan import Example
from octframe.io.dataset import Dataset, load_dataset
from octframe.pipeline.model import Model
from octframe.pipeline.modelfile import load_model
from octframe.runs.evaluation.comparison import (
    Comparison,
    compare,
    compare_graders,
    unread,
    within_picture,
)
from octframe.runs.evaluation.output import FILES, STAMP, write_evaluation
from octframe.runs.evaluation.results import BoundaryEvaluation, Evaluation, Failure, TextureEvaluation
from octframe.runs.evaluation.texture import ScanWindows
from octframe.tasks.learning import Memo, no_memo, prepare
from octframe.tasks.segmentation import segment_prepared
from octframe.tasks.texture_task import classify_windows

T = TypeVar("T")


def evaluate(
    model: Model | PathLike,
    dataset: Sequence[Example] | PathLike,
    out: PathLike | None = None,
    *,
    allow_trained: bool = False,
    progress: Progress = no_progress,
) -> Evaluation:
    """Compare a model's answers with the labels of a data set, and write the results to the folder `out`.

    Subjects that the model was trained on are refused, unless `allow_trained` is set. A scan that fails
    is listed under `failed` and counts as missed.
    """
    loaded = load_model(model)
    examples = load_dataset(dataset) if isinstance(dataset, str | OsPathLike) else dataset
    source = _name(dataset, "the data set")
    if out is not None:
        check_outputs(Path(out), FILES, STAMP, (model, dataset), examples)
    subjects = examples.subjects if isinstance(examples, Dataset) else [one.subject for one in examples]
    trained = known_subjects(loaded, subjects)
    if trained and not allow_trained:
        raise InputError(
            f"{source}: the model was trained on {listing(trained)}, so its figures "
            "would flatter it; evaluate it on other subjects, or pass --allow-trained"
        )
    result = attrs.evolve(score(loaded, examples, progress=progress), trained_subjects=trained)
    if isinstance(result, TextureEvaluation) and len(result.without_windows) == len(result.scans):
        scan, reason = next(iter(result.without_windows.items()))
        raise InputError(f"{source}: no scan gives a window. {scan}: {reason}")
    if isinstance(result, BoundaryEvaluation) and not result.overall.boundaries:
        raise InputError(
            f"{source}: the model finds {', '.join(loaded.boundaries)}, and the labels "
            f"have {', '.join(result.not_in_model) or 'no boundary'}; use labels with the model's names"
        )
    if out is not None:
        write_evaluation(result, Path(out), f"{_name(model, 'A model')} on {source}")
    return result


def score(
    model: Model,
    examples: Sequence[Example],
    *,
    memo: Memo = no_memo,
    progress: Progress = no_progress,
) -> Evaluation:
    """The evaluation of a model on any examples, be they ones that it was trained on."""
    if model.pipeline.task == "texture":
        scans, failed = _each(
            examples,
            lambda one: ScanWindows(one.id, one.subject, classify_windows(model, one, memo)),
            progress,
        )
        return TextureEvaluation(scans, model.classes, tuple(failed), ())

    judged, unreadable = _each(examples, lambda one: _judge(model, one, memo), progress)
    failed = [*unreadable, *(one.failure for one in judged if one.failure)]
    if len(failed) == len(examples):
        raise InputError(f"every scan failed. {failed[0].id}: {failed[0].reason}")
    compared = [one.comparison for one in judged]
    graders: dict[str, list[Comparison]] = {}
    for pair, comparison in (item for one in judged for item in one.graders.items()):
        graders.setdefault(pair, []).append(comparison)
    labelled = dict.fromkeys(name for one in judged for name in one.labelled)
    return BoundaryEvaluation(
        [*compared, *(unread(failure.id, failure.subject, compared) for failure in unreadable)],
        graders,
        tuple(name for name in model.boundaries if name not in labelled),
        tuple(name for name in labelled if name not in model.boundaries),
        tuple(failed),
        (),
    )


def known_subjects(model: Model, subjects: Iterable[str]) -> tuple[str, ...]:
    """Those of `subjects` that a model was trained on, in any letter case."""
    known = {subject.casefold() for subject in model.subjects}
    return tuple(sorted({subject for subject in subjects if subject.casefold() in known}))


def listing(subjects: Sequence[str]) -> str:
    """Some subjects, for a message."""
    more = f" and {len(subjects) - 5} more" if len(subjects) > 5 else ""
    return f"the subject{'s' * (len(subjects) > 1)} {', '.join(subjects[:5])}{more}"


def check_outputs(
    out: Path, names: Iterable[str], stamp: str, inputs: Iterable[object], examples: object
) -> None:
    """Refuse an output folder that is a file, or in which a result would replace an input or a user's file.

    The file `stamp` shows that the same command has written there before.
    """
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: this is a file, and the results need a folder; choose another")
    paths = [Path(source) for source in inputs if isinstance(source, str | OsPathLike)]
    if isinstance(examples, Dataset):
        paths += [Path(path) for source in examples.sources for path in source.files()]
    read = {path.resolve() for path in paths}
    for path in (out / name for name in names):
        if path.resolve() in read:
            raise InputError(f"{path}: this input would be overwritten by a result; choose another folder")
        if path.exists() and not (out / stamp).exists():
            raise InputError(f"{path}: it is not from this command; move it, or name another output folder")


@attrs.frozen
class _Judged:
    comparison: Comparison
    graders: dict[str, Comparison]
    labelled: tuple[str, ...]
    failure: Failure | None


def _judge(model: Model, original: Example, memo: Memo) -> _Judged:
    example, names, found, failure = within_picture(original), model.boundaries, Boundaries(), None
    try:
        working = prepare(model.steps["preprocess"], original, memo=memo)
        found = segment_prepared(model, example.scan, working).boundaries
    except OctframeError as error:
        failure = Failure(example.id, example.subject, str(error))
    graders = {}
    if len(example.gradings) > 1:
        for first, second in combinations(sorted(example.gradings), 2):
            graders[f"grader {second} against grader {first}"] = compare_graders(
                example, second, first, names
            )
        for grader, labels in sorted(example.gradings.items()):
            graders[f"model against grader {grader}"] = compare(example, found, labels, names)
    return _Judged(
        compare(example, found, example.labels, names), graders, example.labels.known_names, failure
    )


def _each(
    examples: Sequence[Example], work: Callable[[Example], T], progress: Progress
) -> tuple[list[T], list[Failure]]:
    """The answers of `work`, and the scans that could not be read or on which it failed."""
    if not examples:
        raise InputError("there is no labelled scan to evaluate on")
    done = count(1)

    def attempt(index: int) -> T | Failure:
        example = _read(examples, index)
        try:
            return example if isinstance(example, Failure) else work(example)
        except OctframeError as error:
            return Failure(example.id, example.subject, str(error))
        finally:
            progress("Evaluating", next(done), len(examples))

    answers = thread_map(attempt, range(len(examples)))
    failed = [answer for answer in answers if isinstance(answer, Failure)]
    if len(failed) == len(answers):
        raise InputError(f"every scan failed. {failed[0].id}: {failed[0].reason}")
    return [answer for answer in answers if not isinstance(answer, Failure)], failed


def _read(examples: Sequence[Example], index: int) -> Example | Failure:
    try:
        example = examples[index]
    except InputError:
        if not isinstance(examples, Dataset):
            raise
        source = examples.sources[index]
        try:
            source.read()
        except InputError as error:
            return Failure(source.id, examples.subjects[index], str(error))
        raise  # the scan is sound, so its labels are wrong: a fault of the data set
    return example if example.id else attrs.evolve(example, id=f"scan {index + 1}")


def _name(source: object, otherwise: str) -> str:
    return str(source) if isinstance(source, str | OsPathLike) else otherwise
