"""What a study found: for each variant, for each step, and in all."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean, median

import attrs

from octframe.pipeline.definition import Pipeline
from octframe.runs.evaluation.comparison import Comparison, MethodResult
from octframe.runs.evaluation.methods import Predictor
from octframe.runs.study.data import StudyData, TestSet
from octframe.runs.study.folds import Fold
from octframe.runs.study.jobs import FoldResult
from octframe.runs.study.plan import Study, StudyStep


@attrs.frozen(eq=False, repr=False, kw_only=True)
class VariantResult(MethodResult):
    """A variant's scores on one test set, or else the `error` that stopped it.

    Attributes:
        pipeline: None for a fixed variant.
        folds: The result of each fold, for one seed after the other. The device and a folder have none.
        seeds: The seed of each of `pools`; None is the pipeline's own.
        predictors, files: For each seed, what gives its predictions, and their files by the scan's id.
        failed, without_windows: The reason for each test scan that failed, or that had no window.
    """

    pipeline: Pipeline | None = None
    folds: Sequence[FoldResult] = ()
    seeds: Sequence[int | None] = ()
    predictors: Sequence[Predictor] = ()
    files: Sequence[Mapping[str, Path]] = ()
    failed: Mapping[str, str] = attrs.field(factory=dict)
    without_windows: Mapping[str, str] = attrs.field(factory=dict)

    @property
    def seconds(self) -> float | None:
        """The median time of a fold."""
        return median(fold.seconds for fold in self.folds) if self.folds else None

    @property
    def feature_count(self) -> float:
        """The mean number of features that the classifier took."""
        return fmean([len(fold.features) for fold in self.folds] or [0])

    @property
    def chosen(self) -> Counter[str]:
        """In how many folds the classifier took each feature."""
        return Counter(feature for fold in self.folds for feature in fold.features)


@attrs.frozen(eq=False)
class StepResult:
    """One step's comparison on each test set, or else the `errors` that kept it from running.

    Attributes:
        comparisons: The first is the cross-validation, or with a split by data sets the first test set.
        base: Names the earlier winner that it was built on.
    """

    step: StudyStep
    comparisons: Mapping[TestSet, Comparison[VariantResult]] = attrs.field(factory=dict)
    base: str = ""
    errors: Sequence[str] = ()

    @property
    def comparison(self) -> Comparison[VariantResult]:
        """The first of `comparisons`."""
        return next(iter(self.comparisons.values()), Comparison([]))

    @property
    def tests(self) -> dict[str, Comparison[VariantResult]]:
        """The comparisons on outside test sets and on perturbed scans, by name."""
        return {test.name: comparison for test, comparison in self.comparisons.items() if test.name}

    @property
    def variants(self) -> Sequence[VariantResult]:
        """In the step's order, with the fixed ones last."""
        return self.comparison.methods

    @property
    def best(self) -> VariantResult | None:
        """The variant that ranks first. `comparison.conclusive` tells whether that means much."""
        return self.comparison.best

    @property
    def best_trained(self) -> VariantResult | None:
        """The best variant that is not fixed."""
        return next((variant for variant in self.comparison.ranked if variant.pipeline), None)

    def title(self, test: TestSet) -> str:
        """Names one of its comparisons."""
        joint = " on " if test.dataset else ", "
        return joint.join(filter(None, (self.step.name, test.name)))


@attrs.frozen(eq=False, repr=False, kw_only=True)
class StudyResult:
    """The results of a study, with what it takes to repeat it.

    Attributes:
        reused: How many fold results were found finished on disk.
        edited: The new names of files in the output folder that someone had edited.
    """

    study: Study
    steps: Sequence[StepResult]
    data: StudyData
    versions: Mapping[str, str]
    reused: int
    edited: tuple[Path, ...] = ()

    def __repr__(self) -> str:
        return f"StudyResult({'; '.join(f'{step.step.name}: {step.best}' for step in self.steps)})"

    @property
    def folds(self) -> Mapping[str, Sequence[Fold]]:
        """The folds of each kind of split that is used."""
        return self.data.folds

    @property
    def untested(self) -> tuple[str, ...]:
        """The subjects that a model was trained on before the study. They train every fold, and test none."""
        return self.data.tests[0].untested

    @property
    def failures(self) -> list[str]:
        """A line for each step or variant that failed, and for each scan on which a variant failed."""
        lines: dict[object, str] = {}
        for step in self.steps:
            lines |= {(step, error): f"{step.step.name}: {error}" for error in step.errors}
            for test, comparison in step.comparisons.items():
                for variant in comparison:
                    missed = (f"{scan} counts as missed: {why}" for scan, why in variant.failed.items())
                    for cause in filter(None, (variant.error, *missed)):
                        lines.setdefault(
                            (step, variant.name, cause), f"{step.title(test)}, {variant.name}: {cause}"
                        )
        return list(lines.values())
