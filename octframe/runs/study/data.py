"""The scans of a study: who trains and who tests in each fold, and the sets that variants are tested on."""

from collections.abc import Mapping, Sequence

import attrs

from octframe.api.stages import Progress
from octframe.base.errors import InputError
from octframe.pipeline.model import declared_subjects
from octframe.pipeline.modelfile import load_model
from octframe.runs.evaluation.examples import Examples
from octframe.runs.evaluation.judging import survey
from octframe.runs.evaluation.methods import Method, Predictor
from octframe.runs.evaluation.predictions import stem_of
from octframe.runs.evaluation.tabular import some_subjects
from octframe.runs.provenance import digest
from octframe.runs.study.folds import Fold, assign_folds, without_copies
from octframe.runs.study.perturbations import Perturbation
from octframe.runs.study.plan import Study
from octframe.tasks.overlap import ADVICE, Identity, shared_subjects, trained_subjects


@attrs.frozen(eq=False)
class TestSet:
    """Scans that variants are tested on.

    Attributes:
        dataset: The name of an outside test set, or "" for the scans of the cross-validation.
        digest: Of the scans and labels of its whole data set.
        untested: The subjects that are left out, because a variant has learned from them.
        stored: The results that the device or a folder has for them.
    """

    __test__ = False  # tells pytest that this is no test

    dataset: str
    examples: Examples
    digest: str
    untested: tuple[str, ...]
    stored: Mapping[Method, Predictor]
    perturbation: Perturbation | None = None

    @property
    def name(self) -> str:
        return ", ".join(filter(None, (self.dataset, self.perturbation.name if self.perturbation else "")))

    def perturbed(self, perturbation: Perturbation) -> "TestSet":
        """The device and other tools never saw the perturbed scans, so they have no results for them."""
        examples = attrs.evolve(self.examples, change=perturbation)
        return attrs.evolve(self, examples=examples, stored={}, perturbation=perturbation)


@attrs.frozen(eq=False)
class StudyData:
    """A study's data set, its folds for each kind of split, and its test sets. The first is its own."""

    examples: Examples
    folds: Mapping[str, Sequence[Fold]]
    tests: Sequence[TestSet]


def read_data(
    study: Study, examples: Examples, outside: Mapping[str, Examples], progress: Progress
) -> StudyData:
    """Read every scan, so that a bad one stops the study at once, and keep leaks out of the tests."""
    splits = dict.fromkeys(step.split for step in study.steps)
    if "datasets" in splits and not outside:
        raise InputError("a split by datasets needs a test set; name one under 'test', or with --test")
    tested = [examples] * (set(splits) != {"datasets"}) + list(outside.values())
    own, identities = _test_set(study, "", examples, [], tested, progress)
    tests = [
        own,
        *(_test_set(study, name, one, identities, tested, progress)[0] for name, one in outside.items()),
    ]
    for method in (method for method in study.methods if not method.model):
        if not any(method in test.stored for test in tests):
            raise InputError(method.why_none(tested[0]))
    subjects = set(own.examples.subjects)
    if len(subjects) < max({"subjects": 2, "windows": 1, "datasets": 0}[split] for split in splits):
        known = f" beside {some_subjects(own.untested)}, which a model was trained on" if own.untested else ""
        raise InputError(
            f"{examples.name}: a study needs two or more subjects{known}; it has {len(subjects)}"
        )
    splits |= {"datasets": None} if outside else {}
    folds: dict[str, list[Fold]] = {
        split: assign_folds(subjects, split, study.folds, study.seed) for split in splits
    }
    if "subjects" in folds:
        folds["subjects"] = without_copies(folds["subjects"], identities)
    _check_training(study, examples, folds)
    perturbed = [one for test in tests for one in (test, *map(test.perturbed, study.perturbations))]
    return StudyData(examples, folds, perturbed)


def _test_set(
    study: Study,
    name: str,
    examples: Examples,
    training: Sequence[Identity],
    tested: Sequence[Examples],
    progress: Progress,
) -> tuple[TestSet, Sequence[Identity]]:
    digests = examples.map(digest, "Reading", progress)
    methods = [method for method in study.methods if not method.model and examples in tested]
    found = survey(examples, [_placed(method, name, examples, tested).stored(examples) for method in methods])
    models = [
        *(load_model(start) for start in {pipeline.start for pipeline in study.pipelines} if start),
        *(method.model for method in study.methods if method.model),
    ]
    declared = [Identity(subject) for pipeline in study.pipelines for subject in declared_subjects(pipeline)]
    known = {subject for model in models for subject in trained_subjects(model, found.identities)}
    untested = tuple(sorted(known.union(shared_subjects([*declared, *training], found.identities))))
    rest = examples.of_subjects(set(examples.subjects) - set(untested))
    if name and not rest:
        raise InputError(
            f"{examples.name}: a variant learns from {some_subjects(untested)}, so nobody is left to test "
            f"on; {ADVICE}"
        )
    stored = {method: one for method, one in zip(methods, found.predictors, strict=True) if one}
    return TestSet(name, rest, digest(digests), untested, stored), found.identities


def _placed(method: Method, name: str, examples: Examples, tested: Sequence[Examples]) -> Method:
    """A folder keeps the predictions for an outside test set in a subfolder, or under names of their own."""
    if not method.folder or not name:
        return method
    if (method.folder / name).is_dir():
        return attrs.evolve(method, folder=method.folder / name)
    own = _file_names(examples)
    for twice in (own & _file_names(other) for other in tested if other is not examples):
        if twice:
            raise InputError(
                f"{method.folder}: two data sets have a scan '{min(twice)}'; put the predictions for {name} "
                f"in {method.folder / name}, or make that folder and leave it empty"
            )
    return method


def _file_names(examples: Examples) -> set[str]:
    return {
        *(id.casefold() for id in examples.all_ids),
        *(stem_of(s.path) for s in examples.sources.values()),
    }


def _check_training(study: Study, examples: Examples, folds: Mapping[str, Sequence[Fold]]) -> None:
    subjects = examples.subjects
    for step in (step for step in study.steps if step.has_pipelines):
        fewest = min(
            len({subjects[index] for index in fold.training(subjects)}) for fold in folds[step.split]
        )
        wanted = max((option.subjects or 1 for axis in step.axes for option in axis.options), default=1)
        if not fewest:
            raise InputError(
                f"{examples.name}: its subjects share their B-scans; list each under one subject"
            )
        if wanted > fewest:
            raise InputError(
                f"{examples.name}: '{step.name}' asks for {wanted} training subjects, and a fold has "
                f"{fewest}; ask for fewer, or for 'all'"
            )
