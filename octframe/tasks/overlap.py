"""Telling whether a model has learned from the subjects that it is to be tested on."""

from collections.abc import Iterable, Sequence
from functools import cache
from hashlib import blake2b

import attrs
import numpy as np

from octframe.api.registry import registry
from octframe.data.scan import Example
from octframe.pipeline.model import Model
from octframe.pipeline.modelfile import load_model

ADVICE = (
    "subjects are known by the content of a B-scan or by their name, so if only the names are the same, name "
    "each data set in a column 'dataset'"
)


def bscan_digests(example: Example) -> set[str]:
    """A digest of each labelled B-scan's content, the same under any file name and in any lossless format."""
    labelled = np.zeros(len(example.scan.image), bool)
    for depths in example.labels.depths.values():
        labelled |= np.isfinite(depths).any(axis=1)
    for name in example.regions:
        labelled |= example.regions.known_at(name).any(axis=1)
    pictures = (
        np.rint(example.scan.image[bscan] * 255).astype(np.uint8) for bscan in np.flatnonzero(labelled)
    )
    return {blake2b(each.tobytes(), digest_size=8).hexdigest() for each in pictures if np.ptp(each)}


@attrs.frozen
class Identity:
    """Whose a scan is, and the digests of its labelled B-scans."""

    subject: str
    dataset: str = ""
    bscans: frozenset[str] = frozenset()


def identify(example: Example) -> Identity:
    return Identity(example.subject, example.dataset, frozenset(bscan_digests(example)))


def trained_subjects(model: Model, tested: Sequence[Identity]) -> list[str]:
    """The subjects among `tested` that the model has learned from, by the rule of `shared_subjects`."""
    unnamed = _folded(model.subjects).difference(*map(_folded, model.datasets.values()))
    learned = [Identity(subject, name) for name, subjects in model.datasets.items() for subject in subjects]
    return shared_subjects([*learned, *map(Identity, unnamed)], tested, model.scans)


@cache
def _public_datasets() -> frozenset[str]:
    """Those of the bundled models. A user's own subjects often have the same plain names."""
    return frozenset(name.casefold() for model in registry().models for name in load_model(model).datasets)


def shared_subjects(
    learned: Sequence[Identity], tested: Sequence[Identity], bscans: Iterable[str] = ()
) -> list[str]:
    """The subjects among `tested` that are also among `learned`. `bscans` are further digests of those.

    A subject counts if one of its B-scans is known, or its name within the same data set. Where either data
    set has no name, or the tested one holds a known B-scan, the name alone counts. But an unnamed data set
    is not taken for a public one that a bundled model learned from.
    """
    known = set(bscans).union(*(one.bscans for one in learned))
    copies = {one for one in tested if known & one.bscans}
    copied = {one.dataset for one in copies}
    names = _folded(one.subject for one in learned)
    pairs = {(one.dataset.casefold(), one.subject.casefold()) for one in learned}

    def is_shared(one: Identity) -> bool:
        name = one.subject.casefold()
        if one.dataset in copied:
            return one in copies or name in names
        if not one.dataset and name in names:
            return any(name == other and dataset not in _public_datasets() for dataset, other in pairs)
        return (one.dataset.casefold(), name) in pairs or ("", name) in pairs

    return sorted({one.subject for one in tested if is_shared(one)})


def _folded(names: Iterable[str]) -> set[str]:
    return {name.casefold() for name in names}
