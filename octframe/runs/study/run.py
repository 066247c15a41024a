"""`run_study`: from a study and its data sets to its results."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import attrs

from octframe.api.stages import Progress, no_progress
from octframe.base.errors import InputError
from octframe.base.files import PathLike
from octframe.runs.evaluation.examples import load_examples
from octframe.runs.evaluation.report import REPORT
from octframe.runs.output import output_folder
from octframe.runs.study.cache import Cache, Store
from octframe.runs.study.data import read_data
from octframe.runs.study.designs import Data, OutsideSets, with_tests
from octframe.runs.study.loading import load_study
from octframe.runs.study.output import FILES, write_study
from octframe.runs.study.plan import Study
from octframe.runs.study.results import StudyResult
from octframe.runs.study.running import Runner

FINISHED = "finished"
"""The subfolder with each finished fold of a variant."""


def run_study(
    study: Study | Mapping[str, Any] | PathLike,
    dataset: Data,
    out: PathLike,
    *,
    test: OutsideSets = (),
    memory_gb: float = 2.0,
    progress: Progress = no_progress,
) -> StudyResult:
    """Run a study, and write its results.

    A variant that fails is listed under `failures`, and the others go on.

    Args:
        study: A bundled name, a YAML file, or the same content as a mapping.
        dataset: Labelled scans, or the path of a data set. The variants train on it.
        out: The folder for the results. What an earlier run finished there is reused, if it still holds.
        test: Outside test sets beside the study's own: paths, or a mapping from names to paths or scans.
        memory_gb: For the work that variants share.
        progress: Is told each task's name, its steps done and its steps in all.

    Example:
        >>> from octframe.synthetic import write_dataset
        >>> eyes = write_dataset("eyes", subjects=2, depth=256, ascans=64)
        >>> run_study({"octframe": 1, "pipelines": ["chiu2010"]}, eyes, "study").steps[0].best.name
        'chiu2010'
    """
    from threadpoolctl import threadpool_limits

    plan, store = load_study(study), Store(int(memory_gb * 2**30))
    sources = {"": dataset, **with_tests(plan.tests, test)}
    outside = {name: attrs.evolve(load_examples(one), memo=Cache(store)) for name, one in sources.items()}
    inputs = [*plan.files, *(path for one in outside.values() for path in one.files())]
    inputs += [path for method in plan.methods for path in method.files()]
    examples = outside.pop("")

    import_module("sklearn")  # here, with SciPy: threads that import them at the same time can deadlock
    data = read_data(plan, examples, outside, progress)
    with output_folder(out, "study", FILES, inputs) as output, threadpool_limits(1, "blas"):
        runner = Runner(plan, data, output.root / FINISHED, store, progress)
        runner.provenance.core()
        steps = [runner.step(step) for step in plan.steps]
        versions = dict(sorted(runner.provenance.versions.items(), key=lambda item: item[0].lower()))
        result = StudyResult(study=plan, steps=steps, data=data, versions=versions, reused=runner.reused)
        if not any(step.comparison.finished for step in steps):
            raise InputError(f"{examples.name}: every variant failed. {result.failures[0]}")
        with output.replacing(last=REPORT) as staged:
            write_study(staged, result)
        return attrs.evolve(result, edited=tuple(output.edited))
