"""Assigning subjects, or windows, to folds."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence

import attrs
import numpy as np

from octframe.api.stages import Table
from octframe.pipeline.model import Model
from octframe.runs.study.plan import Split
from octframe.tasks.learning import Trainer
from octframe.tasks.overlap import Identity


@attrs.frozen
class Fold:
    """One of `count` folds, numbered from 1.

    Attributes:
        tested: The subjects that it tests on: all their scans, or with a split by windows a part of each.
            With a split by data sets there are none.
        excluded: Other subjects that it does not train on, since they share a B-scan with those.
    """

    split: Split
    number: int
    count: int
    seed: int
    tested: tuple[str, ...]
    excluded: tuple[str, ...] = ()

    def training(self, subjects: Sequence[str], most: int | None = None) -> list[int]:
        """The indices of the training examples, given the subject of each example.

        Each fold has its own order of subjects, so that jobs that share work do not queue for the same scan.
        `most` keeps the first subjects in that order, so a smaller training set lies within a larger one.
        """
        names = sorted(set(subjects) - {*self.excluded, *(self.tested if self.split == "subjects" else ())})
        order = np.random.default_rng([self.seed, self.number]).permutation(len(names))
        ranks = {name: k for name, k in zip(names, order.tolist(), strict=True) if k < (most or len(names))}
        return sorted(
            (i for i, name in enumerate(subjects) if name in ranks), key=lambda i: ranks[subjects[i]]
        )


def assign_folds(subjects: Collection[str], split: Split, count: int, seed: int) -> list[Fold]:
    """Folds that test each subject once. With fewer subjects than `count`, each subject is one fold."""
    names = sorted(set(subjects))
    if split == "datasets":
        return [Fold(split, 1, 1, seed, ())]
    if split == "windows":
        return [Fold(split, number + 1, count, seed, tuple(names)) for number in range(count)]
    shuffled = [names[index] for index in np.random.default_rng(seed).permutation(len(names))]
    count = min(count, len(names))
    return [Fold(split, k + 1, count, seed, tuple(sorted(shuffled[k::count]))) for k in range(count)]


def without_copies(folds: Sequence[Fold], identities: Sequence[Identity]) -> list[Fold]:
    """A B-scan that is listed under two subjects must not train the fold that tests it."""
    owners = defaultdict(set)
    for one in identities:
        for bscan in one.bscans:
            owners[bscan].add(one.subject)
    groups = {frozenset(subjects) for subjects in owners.values() if len(subjects) > 1}

    def excluded(tested: set[str]) -> tuple[str, ...]:
        return tuple(sorted({subject for group in groups if group & tested for subject in group} - tested))

    return [attrs.evolve(fold, excluded=excluded(set(fold.tested))) for fold in folds]


@attrs.define(kw_only=True)
class WindowTrainer(Trainer):
    """Keeps one fold's windows from the selector and the classifier, and then classifies them.

    `held` gets the subject, label and prediction of each of those windows.
    """

    fold: Fold
    held: tuple[np.ndarray, np.ndarray, np.ndarray] = attrs.field(init=False)

    def fit_classifier(self, table: Table | None, regions: Mapping[str, Table] | None = None) -> Model:
        assert table
        labels, subjects, classes = table.labels, table.subjects, table.classes
        owners = np.array(list(self.subjects))[subjects]
        order = np.argsort(owners, kind="stable")  # the same in every fold, unlike the order of the examples
        order = np.random.default_rng(self.fold.seed).permutation(
            order[np.isin(owners[order], self.fold.tested)]
        )
        test = order[np.argsort(labels[order], kind="stable")][self.fold.number - 1 :: self.fold.count]
        rest = np.setdiff1d(np.arange(len(labels)), test)
        model = super().fit_classifier(
            Table(table.values[rest], labels[rest], subjects[rest], table.features, classes)
        )
        values = table.values[test][:, [table.features.index(name) for name in model.features]]
        chances = model.steps["classifier"][0].predict(values, len(classes)) if len(test) else values
        self.held = owners[test], labels[test], chances.argmax(axis=1)
        return model

    def _origin(self, preprocessors: int | None = None) -> Hashable:
        return super()._origin(preprocessors), self.fold
