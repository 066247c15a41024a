"""One job of a study: training a variant on one fold, and keeping its predictions for the test scans."""

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from octframe.base.errors import OctframeError
from octframe.base.files import write_atomically
from octframe.data.boundaries import Boundaries
from octframe.data.regions import Regions
from octframe.data.scan import Example
from octframe.data.segmented import Segmented
from octframe.pipeline.definition import Pipeline
from octframe.pipeline.model import Model, untrained_model
from octframe.pipeline.modelfile import load_model
from octframe.runs.cohort.arrays import read_npz, to_npz
from octframe.runs.evaluation.examples import Examples, Failure
from octframe.runs.evaluation.judging import judge_texture
from octframe.runs.evaluation.methods import model_predictor
from octframe.runs.provenance import checksum, digest
from octframe.runs.study.cache import Cache
from octframe.runs.study.data import TestSet
from octframe.runs.study.folds import Fold, WindowTrainer
from octframe.tasks import texture_task
from octframe.tasks.learning import Memo
from octframe.tasks.training import train


@attrs.frozen
class Tested:
    """What a job keeps of one test set, beside its files of predictions. Each is by the id of a scan.

    Attributes:
        failed, without_windows: The reason for each scan that failed, or that had no window.
        windows: In the texture task, the subject, the windows that were right, and all windows.
    """

    failed: Mapping[str, str] = attrs.field(factory=dict)
    without_windows: Mapping[str, str] = attrs.field(factory=dict)
    windows: Mapping[str, Sequence[Any]] = attrs.field(factory=dict)


@attrs.frozen
class FoldResult:
    """What one variant achieved on one fold, with one seed.

    Attributes:
        number: That of the fold.
        features: Those that the classifier took.
        boundaries, regions: Those that the model finds.
        seconds: What training and the first test would have taken alone, with `threads` threads.
        tests: By the name of the test set.
    """

    number: int
    features: Sequence[str]
    boundaries: Sequence[str]
    regions: Sequence[str]
    seconds: float
    threads: int
    tests: Mapping[str, Tested]


@attrs.frozen(eq=False)
class Job:
    """A pipeline to train, or a fixed model, with one fold.

    Attributes:
        folder: Has its predictions. It is named by a digest of all that decides them.
        tests: The part of each test set that is this fold's.
    """

    folder: Path
    method: Pipeline | Model
    fold: Fold
    training: Examples
    tests: Sequence[TestSet]

    @property
    def _record(self) -> Path:
        return self.folder.with_suffix(".json")

    def finished(self) -> FoldResult | None:
        """The result of an earlier run, unless there is none or it is damaged."""
        try:
            record = json.loads(self._record.read_bytes())
            if record.pop("predictions") != self._checksum():
                return None
            return FoldResult(**record | {"tests": {k: Tested(**one) for k, one in record["tests"].items()}})
        except (OSError, ValueError, TypeError, KeyError, AttributeError):
            return None

    def run(self, cache: Cache) -> FoldResult:
        """Train and test. A job in which a scan failed is not marked finished, since that may pass."""
        shutil.rmtree(self.folder, ignore_errors=True)
        training, tests = attrs.evolve(self.training, memo=cache), {}
        if self.fold.split == "windows":
            model, tests[""] = self._by_windows(training, cache)
        elif isinstance(self.method, Model):
            model = self.method
        elif self.method.learns:
            model = train(self.method, training, progress=cache.check, memo=cache)
        else:
            model = untrained_model(self.method)
        seconds = cache.seconds
        for test in self.tests if self.fold.split != "windows" else ():
            tests[test.name] = self._test(model, test, cache)
            seconds = cache.seconds if len(tests) == 1 else seconds
        result = FoldResult(
            self.fold.number, model.features, model.boundaries, model.regions, seconds, cache.threads, tests
        )
        if not any(tested.failed for tested in tests.values()):
            write_atomically(
                self._record, json.dumps(attrs.asdict(result) | {"predictions": self._checksum()})
            )
        return result

    def prediction(self, test: TestSet, id: str) -> Path:
        """The file of one scan's prediction."""
        return self.folder / f"{digest(test.name, id)[:32]}.npz"

    def _test(self, model: Model, test: TestSet, cache: Cache) -> Tested:
        examples = attrs.evolve(test.examples, memo=cache)
        memo: Memo = (lambda key, compute: cache((test.name, key), compute)) if test.name else cache
        if model.pipeline.task == "texture":
            found = judge_texture(model, examples, memo, cache.check)
            windows = {one.id: (one.subject, *one.sums[0].tolist()) for one in found.pool.scans}
            return Tested({one.id: one.reason for one in found.failed}, found.without_windows, windows)
        predict = model_predictor(model, memo).predict

        def keep(example: Example) -> Failure | None:
            try:
                found = predict(example) or Segmented(example.scan)
            except OctframeError as error:
                return Failure(example.id, example.subject, str(error))
            arrays = {**found.boundaries.depths, **found.regions.masks}
            write_atomically(self.prediction(test, example.id), to_npz(arrays))
            return None

        failed = [failure for failure in examples.each(keep, "", cache.check) if failure]
        return Tested({failure.id: failure.reason for failure in failed})

    def _by_windows(self, training: Examples, cache: Cache) -> tuple[Model, Tested]:
        assert isinstance(self.method, Pipeline)
        start = load_model(self.method.start) if self.method.start else None
        trainer = WindowTrainer(self.method, training, start, cache.check, cache, fold=self.fold)
        model = texture_task.train(trainer)
        owners, labels, predicted = trainer.held
        names, which, counts = np.unique(owners, return_inverse=True, return_counts=True)
        rows = zip(
            names.tolist(), np.bincount(which, labels == predicted).tolist(), counts.tolist(), strict=True
        )
        return model, Tested(windows={f"{row[0]}, fold {self.fold.number}": row for row in rows})

    def _checksum(self) -> str:
        return checksum([self.folder]) if self.folder.is_dir() else ""


def read_prediction(path: Path, example: Example) -> Segmented:
    """What a job kept for a scan."""
    arrays = read_npz(path, path.read_bytes())
    lines, masks = ({name: one for name, one in arrays.items() if one.ndim == axes} for axes in (2, 3))
    return Segmented(example.scan, Boundaries(lines), Regions(masks))
