"""A study: its steps, and the variants that each step spans."""

from itertools import product
from math import prod
from pathlib import Path
from typing import Literal

import attrs

from octframe.api.parameters import INVALID
from octframe.base.yamlfile import Problems
from octframe.pipeline.definition import Pipeline, parse_pipeline
from octframe.runs.study.changes import Change, changed

Split = Literal["subjects", "windows"]


@attrs.frozen(eq=False)
class Option:
    """One value of an axis: another base, or some changes. `label` heads its row or column."""

    label: str
    name: str
    changes: tuple[Change, ...] = ()
    base: Pipeline | None = None


@attrs.frozen(eq=False)
class Axis:
    name: str
    options: tuple[Option, ...]


@attrs.frozen(eq=False)
class Variant:
    """A pipeline under the name that its step gives it."""

    name: str
    pipeline: Pipeline


@attrs.frozen(eq=False, kw_only=True)
class StudyStep:
    """One table of a study.

    Attributes:
        base: What the variants are made from. None where `best_of` or the first axis gives it.
        shared: The changes that all variants have.
        folder, place: Where the step is written.
    """

    name: str
    description: str
    split: Split
    base: Pipeline | None
    best_of: tuple[str, ...]
    shared: tuple[Change, ...]
    axes: tuple[Axis, ...]
    folder: Path
    place: str

    @property
    def size(self) -> int:
        """How many variants it has."""
        return prod(len(axis.options) for axis in self.axes)

    def names(self) -> list[str]:
        """The names of the variants. The last axis runs fastest."""
        return [", ".join(option.name for option in options) or self.name for options in self._combinations()]

    def variants(self, problems: Problems, winner: Pipeline | None = None) -> list[Variant]:
        """The variants that are sound, after recording the others' problems. `winner` is for `best_of`."""
        variants = []
        for name, options in zip(self.names(), self._combinations(), strict=True):
            base = next(filter(None, (*(option.base for option in options), self.base, winner)))
            changes = [*self.shared, *(change for option in options for change in option.changes)]
            before = len(problems.lines)
            data = changed(base.to_dict(), changes, problems)
            pipeline = parse_pipeline(
                data, changes[-1].place if changes else self.place, problems, self.folder
            )
            if pipeline is not INVALID and len(problems.lines) == before:
                variants.append(Variant(name, pipeline))
        return variants

    def _combinations(self) -> list[tuple[Option, ...]]:
        return list(product(*(axis.options for axis in self.axes)))


@attrs.frozen(eq=False, kw_only=True)
class Study:
    """A validated study.

    Attributes:
        pipelines: One pipeline for each set of stages and start model that a variant can have.
        files: Its own file, if it has one, and those of its base pipelines.
    """

    description: str
    seed: int
    folds: int
    steps: tuple[StudyStep, ...]
    pipelines: tuple[Pipeline, ...]
    files: tuple[Path, ...]

    def outline(self) -> str:
        """The steps and their variants, as text."""
        lines = [
            f"A study of the {self.pipelines[0].task} task with {self.folds} folds and seed {self.seed}."
        ]
        for step in self.steps:
            base = f", built on the best of {', '.join(step.best_of)}" if step.best_of else ""
            lines += [f"{step.name} (split by {step.split}{base})", *(f"  {name}" for name in step.names())]
        return "\n".join(lines)
