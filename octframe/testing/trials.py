"""One way to fit and run a stage of any kind, so that most checks are written once."""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, wraps
from typing import Any

import attrs
import numpy as np

from octframe.api.registry import check_stage_class, kinds_of
from octframe.api.stages import (
    BoundaryRefiner,
    Classifier,
    FeatureExtractor,
    Preprocessor,
    Selector,
    TextureDescriptor,
    Training,
)
from octframe.base.errors import PluginError, StageError
from octframe.data.boundaries import BOUNDARIES, Boundaries
from octframe.pipeline.step import Step
from octframe.testing import samples

Arrays = dict[str, np.ndarray]
Check = Callable[[Any], None]

TRAINING = Training(seed=7, boundaries=BOUNDARIES)


class ConformanceError(AssertionError):
    """A stage or reader breaks its protocol. The message says how, and what to mend."""


@attrs.frozen(eq=False)
class Trial:
    """A stage in the role of one of its kinds."""

    stage: Any
    kind: type

    def require(self, holds: Any, fault: str) -> None:
        """`fault` completes the sentence "the stage ..."."""
        if not holds:
            raise ConformanceError(f"stage '{self.stage.name}' {fault}")

    def training_data(self) -> Any:
        if self.kind in (Classifier, Selector):
            return samples.table(seed=1)
        if self.kind is TextureDescriptor:
            return samples.windows()
        return [samples.example(self.stage, seed=seed, bscans=1) for seed in (1, 2)]

    def fit(self, data: Any) -> Step:
        step = Step(self.stage)
        return step.fit(data, TRAINING) if step.learns else step

    @property
    def step(self) -> Step:
        """The stage with what it learned from `training_data`, which all checks of it share."""
        return _fitted(self.stage, self.kind)

    def arguments(self, case: samples.Case = "usual", bscans: int = 2) -> tuple[Any, ...]:
        """What `run` takes."""
        if self.kind in (Classifier, Selector):
            return (samples.table(case),)
        if self.kind is TextureDescriptor:
            return (samples.windows(case).values,)
        example = samples.example(self.stage, case, bscans=bscans)
        if self.kind is not BoundaryRefiner:
            return (example.scan,)
        found = example.labels if "boundaries" in getattr(self.stage, "needs", ()) else Boundaries()
        return samples.maps(self.stage, example, case), found, example.scan

    def run(self, step: Step, *arguments: Any) -> Arrays:
        """The stage's answer as named arrays, after the checks that every pipeline makes."""
        first = arguments[0]
        if self.kind is Preprocessor:
            scan, _ = step.preprocess(first)
            return {"image": scan.image, **scan.landmarks.depths}
        if self.kind is FeatureExtractor:
            return step.extract(first)
        if self.kind is TextureDescriptor:
            return step.describe(first)
        if self.kind is Selector:
            return {"columns": np.array(step.select(first, TRAINING))}
        if self.kind is Classifier:
            return {"probabilities": step.predict(first.values, len(first.classes))}
        found = step.refine(*arguments).boundaries
        return {
            **found.depths,
            **{f"confidence of {name}": value for name, value in found.confidence.items()},
        }


@lru_cache(4)
def _fitted(stage: Any, kind: type) -> Step:
    trial = Trial(stage, kind)
    return trial.fit(trial.training_data())


def check_of(*kinds: type) -> Callable[[Callable[[Trial], None]], Check]:
    """Turn a function of a `Trial` into a check of a stage or stage class, for these kinds or for all."""

    def decorate(function: Callable[[Trial], None]) -> Check:
        @wraps(function)
        def check(stage: Any) -> None:
            instance = _instance(stage)
            try:
                for kind in kinds_of(type(instance)):
                    if kind in kinds or not kinds:
                        function(Trial(instance, kind))
            except StageError as error:
                raise ConformanceError(str(error)) from error

        vars(check)["kinds"] = kinds
        return check

    return decorate


def _instance(stage: Any) -> Any:
    try:
        name = check_stage_class(stage if isinstance(stage, type) else type(stage))
    except PluginError as error:
        raise ConformanceError(str(error)) from error
    try:
        instance = stage() if isinstance(stage, type) else stage
    except TypeError as error:
        raise ConformanceError(
            f"stage '{name}' has no defaults ({error}); check an instance of it"
        ) from error
    try:
        hash(instance)
    except TypeError as error:
        raise ConformanceError(
            f"stage '{name}' can be changed ({error}); use @attrs.frozen, with tuples in place of lists"
        ) from error
    return instance


def difference(first: Arrays, second: Arrays, tolerance: float = 0.0) -> str | None:
    """The first name whose arrays differ by more than this share of their largest value, if any."""
    for name in {**first, **second}:
        if name not in first or name not in second or first[name].shape != second[name].shape:
            return name
        size = np.abs(first[name][np.isfinite(first[name])]).max(initial=0)
        if not np.allclose(first[name], second[name], 0, tolerance * size, equal_nan=True):
            return name
    return None


def contents(value: Any) -> Iterator[Any]:
    """All that is in a value, in a form that can be compared with `==`."""
    if isinstance(value, np.ndarray):
        yield value.shape, value.tobytes()
    elif attrs.has(type(value)):
        yield from contents(attrs.astuple(value, recurse=False))
    elif isinstance(value, Mapping | list | tuple):
        for item in value.items() if isinstance(value, Mapping) else value:
            yield from contents(item)
    else:
        yield value
