"""Reading a study file, and finding all of its errors before any work."""

from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

import attrs

from octframe.api.parameters import INVALID
from octframe.api.registry import locate, registry
from octframe.base.errors import PipelineError, suggest
from octframe.base.files import PathLike
from octframe.base.yamlfile import Problems, read_yaml
from octframe.pipeline.definition import FORMAT, Pipeline, check_format, load_pipeline, parse_pipeline
from octframe.runs.study.changes import placed
from octframe.runs.study.entries import Entries
from octframe.runs.study.plan import Axis, Option, Split, Study, StudyStep, Variant

MAX_VARIANTS = 1000
MAX_FOLDS = 1000

_VARYING = ("set", "pipelines", "variants", "grid")
STUDY_KEYS = ("octframe", "description", "seed", "folds", "split", "pipeline", "steps", *_VARYING)
STEP_KEYS = ("name", "description", "split", "pipeline", "best_of", *_VARYING)


def is_study(data: object) -> bool:
    """Whether the content of a YAML file is meant as a study, and not as a pipeline."""
    own = {"steps", "pipeline", "folds", *_VARYING}
    return isinstance(data, Mapping) and any(str(key).lower() in own for key in data)


def load_study(source: "PathLike | Mapping[str, Any] | Study") -> Study:
    """A study from a bundled name, a YAML file or the same content as a mapping.

    Raises `PipelineError` with every problem, each with its file and line.
    """
    if isinstance(source, Study):
        return source
    problems = Problems()
    path = None if isinstance(source, Mapping) else locate(source, registry().studies, PipelineError)
    data, place = (read_yaml(path, problems), f"{path}:1") if path else (source, "study")
    if not isinstance(data, Mapping) or not is_study(data):
        raise PipelineError(
            f"{place}: this is no study; a study has 'pipeline' and 'grid', 'pipelines' or 'steps'"
        )
    top = Entries(data, STUDY_KEYS, "a study", place, problems)
    check_format(top.values.get("octframe"), top.place("octframe"), problems)
    seed, folds = top.whole("seed", 0, range(2**31)), top.whole("folds", 10, range(2, MAX_FOLDS + 1))
    reader = _Reader(path.parent if path else Path(), problems, top.typed("split", Split, "subjects"))
    if "steps" not in top.values:
        reader.add_step(top, path.stem if path else "study", None)
    else:
        for key in (key for key in _VARYING if key in top.values):
            problems.add(top.place(key), f"'{key}' cannot stand beside 'steps'; move it into a step")
        base = (
            reader.pipeline(top.values["pipeline"], top.place("pipeline"))
            if "pipeline" in top.values
            else None
        )
        for number, (_, step, where) in enumerate(top.items("steps", list, "a list of steps"), 1):
            if isinstance(step, Mapping):
                reader.add_step(Entries(step, STEP_KEYS, "a step", where, problems), f"Step {number}", base)
            else:
                problems.add(where, "a step is a mapping, with keys such as 'name' and 'grid'")
    description = top.typed("description", str, "")
    problems.raise_any()
    pipelines = tuple(variant.pipeline for shapes in reader.shapes.values() for variant in shapes.values())
    return Study(
        description=description,
        seed=seed,
        folds=folds,
        steps=tuple(reader.steps),
        pipelines=pipelines,
        files=(*filter(None, [path]), *reader.files),
    )


@attrs.define
class _Reader:
    """Reads steps in order. `shapes` has, for each, one variant of each kind that could win it."""

    folder: Path
    problems: Problems
    split: Split
    steps: list[StudyStep] = attrs.field(factory=list)
    shapes: dict[str, dict[Hashable, Variant]] = attrs.field(factory=dict)
    files: list[Path] = attrs.field(factory=list)
    checked: int = 0
    task: str | None = None

    def pipeline(self, value: Any, place: str) -> Pipeline:
        """A base pipeline, or `INVALID`."""
        if isinstance(value, Mapping):
            data = placed(value)
            if "octframe" not in (str(key).lower() for key in data):
                data["octframe"] = FORMAT
            return parse_pipeline(data, place, self.problems, self.folder.absolute())
        if not isinstance(value, str | Path | Pipeline):
            self.problems.add(place, "a pipeline is a bundled name, a file or a mapping")
            return INVALID
        if isinstance(value, str | Path):
            try:
                self.files.append(value := locate(value, registry().pipelines, PipelineError, self.folder))
            except PipelineError as error:
                self.problems.add(place, str(error))
                return INVALID
        try:
            pipeline = load_pipeline(value)
        except PipelineError as error:
            self.problems.lines += str(error).splitlines()
            return INVALID
        if pipeline.start and pipeline.start not in registry().models:
            return attrs.evolve(pipeline, start=str(Path(pipeline.start).absolute()))
        return pipeline

    def add_step(self, entries: Entries, name: str, base: Pipeline | None) -> None:
        bases = [key for key in ("pipeline", "pipelines", "best_of") if key in entries.values]
        if len(bases) > 1:
            self.problems.add(
                entries.place(bases[1]), f"'{bases[0]}' and '{bases[1]}' both give the base; keep one"
            )
        if "pipeline" in bases:
            base = self.pipeline(entries.values["pipeline"], entries.place("pipeline"))
        elif bases:
            base = None
        elif base is None:
            self.problems.add(entries.start, "there is nothing to vary; name a base under 'pipeline'")
        if isinstance(entries.values.get("best_of"), str):
            entries.values["best_of"] = [entries.values["best_of"]]
        step = StudyStep(
            name=entries.typed("name", str, name),
            description=entries.typed("description", str, ""),
            split=entries.typed("split", Split, self.split),
            base=base,
            best_of=entries.typed("best_of", tuple[str, ...], ()),
            shared=entries.changes(entries.values.get("set"), entries.place("set")),
            axes=entries.axes(self._pipelines(entries)),
            folder=self.folder.absolute(),
            place=entries.start,
        )
        if entries.values.get("best_of") == []:
            self.problems.add(entries.place("best_of"), "'best_of' must name one or more earlier steps")
        if step.name in self.shapes:
            self.problems.add(entries.place("name"), f"two steps are named '{step.name}'; rename one")
        self.shapes[step.name] = self._check(step, entries.place("best_of"))
        self.steps.append(step)

    def _pipelines(self, entries: Entries) -> Axis:
        options = []
        for number, (given, value, place) in enumerate(
            entries.items("pipelines", list | Mapping, "a list"), 1
        ):
            label = given or (Path(value).stem if isinstance(value, str | Path) else f"pipeline {number}")
            if (base := self.pipeline(value, place)) is not INVALID:
                options.append(Option(label, label, base=base))
        return Axis("pipeline", tuple(options))

    def _check(self, step: StudyStep, place: str) -> dict[Hashable, Variant]:
        """Make the step's variants from every base that it could get."""
        winners: dict[Hashable, Variant | None] = {}
        for name in step.best_of:
            if name not in self.shapes:
                self.problems.add(place, f"no earlier step is named '{name}'; {suggest(name, self.shapes)}")
            winners |= self.shapes.get(name, {})
        if len({earlier.split for earlier in self.steps if earlier.name in step.best_of}) > 1:
            self.problems.add(
                place, "these steps are split in different ways, so their figures do not compare"
            )
        if step.base not in (None, INVALID) or (step.axes and step.axes[0].options[0].base):
            winners = {None: None}
        self.checked += step.size * len(winners)
        if self.checked > MAX_VARIANTS:
            raise PipelineError(
                f"{step.place}: the study passes the limit of {MAX_VARIANTS} variants; split it"
            )
        shapes: dict[Hashable, Variant] = {}
        for winner in winners.values():
            found = Problems()
            for variant in step.variants(found, winner.pipeline if winner else None):
                pipeline = variant.pipeline
                self._check_pipeline(pipeline, step)
                labels = tuple(label for _, label, _ in pipeline.stages())
                shapes.setdefault((labels, pipeline.start), variant)
            condition = f" (should '{winner.name}' win)" if winner and len(winners) > 1 else ""
            self.problems.lines += [line + condition for line in found.lines]
        return shapes

    def _check_pipeline(self, pipeline: Pipeline, step: StudyStep) -> None:
        self.task = self.task or pipeline.task
        if pipeline.task != self.task:
            self.problems.add(
                step.place, "the boundaries and texture tasks do not compare; give each its own study"
            )
        if step.split == "subjects":
            return
        if pipeline.task != "texture":
            self.problems.add(step.place, "only the texture task can be split by windows; split by subjects")
            return
        for slot, label, stage in pipeline.stages():
            if slot in ("preprocess", "features") and hasattr(stage, "fit"):
                self.problems.add(
                    step.place, f"stage '{label}' would learn from the test windows; split by subjects"
                )
