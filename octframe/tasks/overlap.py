"""Telling whether a model has learned from the subjects that it is to be tested on."""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np

from octframe.data.scan import Example
from octframe.pipeline.model import Model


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


def trained_subjects(model: Model, examples: Iterable[Example]) -> list[str]:
    """The subjects among `examples` that the model has learned from.

    A subject counts if the model knows one of its B-scans, or its name within the same data set. Where the
    model's data set has no name, or the examples hold a B-scan that the model knows, the name alone counts.
    """
    scans = set(model.scans)
    tested = [(each.subject, each.dataset, bool(scans and scans & bscan_digests(each))) for each in examples]
    copied = {dataset for _, dataset, known in tested if known}
    everyone = _folded(model.subjects)
    named = {dataset.casefold(): _folded(subjects) for dataset, subjects in model.datasets.items()}
    unnamed = named.pop("", set()) | everyone.difference(*named.values())
    return sorted(
        {
            subject
            for subject, dataset, known in tested
            if known
            or subject.casefold()
            in (everyone if dataset in copied else named.get(dataset.casefold(), set()) | unnamed)
        }
    )


def _folded(names: Iterable[str]) -> set[str]:
    return {name.casefold() for name in names}
