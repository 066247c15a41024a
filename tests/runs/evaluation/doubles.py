"""Stages whose answers a test dictates, through the scan's device layers."""

from typing import ClassVar

import attrs
import numpy as np

from octframe import Boundaries, Example, Model, Pipeline, Scan, load_dataset
from octframe.synthetic import write_dataset, write_vol


@attrs.frozen
class Brightness:
    name: ClassVar[str] = "test-brightness"

    def extract(self, scan, learned):
        return {"value": scan.image}


@attrs.frozen
class Uniform:
    name: ClassVar[str] = "test-uniform"

    def fit(self, table, training):
        return {"classes": np.array(len(table.classes))}

    def predict(self, values, learned):
        return np.full((len(values), learned["classes"]), 1 / learned["classes"])


@attrs.frozen
class Dictated:
    """The device's layers, `shift` deeper, with the first `skip` A-scans unanswered. A black scan fails."""

    name: ClassVar[str] = "test-dictated"
    shift: float = 0.0
    skip: int = 0

    def refine(self, maps, found, scan, learned):
        if not scan.image.any():
            raise ValueError("the scan is black")
        depths = scan.device_layers.stack(maps.boundaries) + self.shift
        depths[..., : self.skip] = np.nan
        return Boundaries(dict(zip(maps.boundaries, depths, strict=True)), scan.device_layers.confidence)


def dictated_model(*boundaries, subjects=()):
    pipeline = Pipeline(features=[Brightness()], classifier=Uniform(), refine=[Dictated()])
    states = {Uniform.name: {"classes": np.array(len(boundaries) + 1)}}
    return Model(
        pipeline, states, ("test-brightness/value",), (*boundaries, "background"), boundaries, subjects
    )


def lines(depths, width=10):
    return Boundaries(
        {name: np.broadcast_to(depth, np.shape(depth) or width) for name, depth in depths.items()}
    )


def example(found, labels, subject="a", id="", grey=0.5, confidence=None, **facts):
    """A scan of 60 rows in which the model finds `found`. `labels` has depths, or graders' `Boundaries`."""
    answer = lines(found)
    answer = Boundaries(answer.depths, confidence or {})
    scan = Scan(np.full((answer.shape[0], 60, answer.shape[1]), grey), device_layers=answer, **facts)
    graded = all(isinstance(value, Boundaries) for value in labels.values())
    return Example(scan, labels if graded else lines(labels), subject, id)


def eyes_with_device_layers(folder, subjects, seed=0, ascans=64):
    """A generated data set whose files hold the true boundaries as the device's."""
    dataset = write_dataset(folder, subjects, seed=seed, depth=256, ascans=ascans)
    for example in load_dataset(dataset):
        write_vol(folder / "scans" / f"{example.id}.vol", example.scan, example.labels)
    return dataset
