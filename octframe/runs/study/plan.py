"""A study: its steps, and the variants that each step spans."""

from collections.abc import Mapping
from itertools import product
from math import prod
from pathlib import Path
from typing import Literal

import attrs

from octframe.api.metrics import Metric
from octframe.api.parameters import INVALID
from octframe.base.yamlfile import Problems
from octframe.pipeline.definition import Pipeline, parse_pipeline
from octframe.runs.evaluation.methods import Method
from octframe.runs.study.changes import Change, changed
from octframe.runs.study.perturbations import Perturbation

Split = Literal["subjects", "windows", "datasets"]

CURVE = "training subjects"
"""The name of the axis of a learning curve. It is a step's last."""


@attrs.frozen(eq=False)
class Option:
    """One value of an axis: another base, some changes, or a number of training subjects.

    `label` heads its row or column.
    """

    label: str
    name: str
    changes: tuple[Change, ...] = ()
    base: Pipeline | None = None
    subjects: int | None = None


@attrs.frozen(eq=False)
class Axis:
    name: str
    options: tuple[Option, ...]


@attrs.frozen(eq=False)
class Variant:
    """A pipeline under the name that its step gives it. It trains on so many `subjects`, or on all."""

    name: str
    pipeline: Pipeline
    subjects: int | None = None


@attrs.frozen(eq=False, kw_only=True)
class StudyStep:
    """One table of a study.

    Attributes:
        base: What the variants are made from. None where `best_of` or the first axis gives it.
        base_name: Names the base where no axis does.
        shared: The changes that all variants have.
        methods: Fixed variants, which are not trained.
        seeds: Each variant is trained once with each. Without any, once with its pipeline's own seed.
        baseline: The variant that the others are set against, if not the best.
        folder, place: Where the step is written.
    """

    name: str
    description: str
    split: Split
    base: Pipeline | None
    base_name: str
    best_of: tuple[str, ...]
    shared: tuple[Change, ...]
    axes: tuple[Axis, ...]
    methods: tuple[Method, ...]
    seeds: tuple[int, ...]
    baseline: str
    folder: Path
    place: str

    @property
    def has_pipelines(self) -> bool:
        """Whether it has variants other than fixed ones."""
        return bool(self.base or self.best_of or any(axis.options[0].base for axis in self.axes))

    @property
    def size(self) -> int:
        """How many variants it has, apart from the fixed ones."""
        return prod(len(axis.options) for axis in self.axes) if self.has_pipelines else 0

    def names(self) -> list[str]:
        """The names of the variants, apart from the fixed ones. The last axis runs fastest."""
        return [", ".join(one.name for one in options) or self.base_name for options in self._combinations()]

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
                variants.append(Variant(name, pipeline, options[-1].subjects if options else None))
        return variants

    def _combinations(self) -> list[tuple[Option, ...]]:
        return list(product(*(axis.options for axis in self.axes))) if self.has_pipelines else []


@attrs.frozen(eq=False, kw_only=True)
class Study:
    """A validated study.

    Attributes:
        tests: The outside test sets, by name.
        metrics: Those from plugins.
        rank_by: The metric that ranks variants, if not the usual one.
        pipelines: One pipeline for each set of stages and start model that a variant can have.
        files: Its own file, if it has one, and those of its base pipelines.
    """

    description: str
    task: str
    seed: int
    folds: int
    steps: tuple[StudyStep, ...]
    tests: Mapping[str, Path]
    perturbations: tuple[Perturbation, ...]
    metrics: tuple[Metric, ...]
    rank_by: str
    pipelines: tuple[Pipeline, ...]
    files: tuple[Path, ...]

    @property
    def methods(self) -> list[Method]:
        """The fixed variants of all steps."""
        return [method for step in self.steps for method in step.methods]

    def outline(self) -> str:
        """The steps and their variants, as text."""
        lines = [f"A study of the {self.task} task with {self.folds} folds and seed {self.seed}."]
        if self.tests:
            lines.append(f"Outside test sets: {', '.join(self.tests)}")
        if self.perturbations:
            lines.append(f"Perturbations of the test scans: {', '.join(p.name for p in self.perturbations)}")
        for step in self.steps:
            base = f", built on the best of {', '.join(step.best_of)}" if step.best_of else ""
            seeds = f", with the seeds {', '.join(map(str, step.seeds))}" if step.seeds else ""
            names = [*step.names(), *(f"{method.name} (fixed)" for method in step.methods)]
            lines += [f"{step.name} (split by {step.split}{base}{seeds})", *(f"  {name}" for name in names)]
        return "\n".join(lines)
