"""Stages and scans so simple that the right answer is known, for tests of the core."""

from contextlib import contextmanager
from typing import ClassVar, Literal

import attrs
import numpy as np

from octframe import Boundaries, Example, Geometry, Prepared, Scan, parameter, register
from octframe.api.registry import kinds_of, registry


def stripes(seed=0, bscans=1, noise=0.0, pattern=None):
    """Black, grey under ILM and white under BM, each edge between two rows."""
    random = np.random.default_rng(seed)
    wave = np.round(3 * np.sin(np.arange(24) / 5 + random.uniform(0, 6, (bscans, 1))))
    ilm, bm = wave + 11.5, wave + 23.5
    rows = np.arange(48)[:, None]
    image = 0.5 * (rows > ilm[:, None]) + 0.5 * (rows > bm[:, None])
    image = np.clip(image + random.normal(0, noise, image.shape), 0, 1)
    scan = Scan(image, **({"pattern": pattern} if pattern else {}))
    return Example(scan, Boundaries({"ILM": ilm, "BM": bm}), f"subject{seed}", f"scan{seed}")


@attrs.frozen
class Level:
    """Brings the first bright row of each A-scan to row 8."""

    name: ClassVar[str] = "toy-level"
    gives: ClassVar[tuple[str, ...]] = ("top",)
    columns: tuple[int, int] | None = parameter(None, "The A-scans to keep.")
    mirror: bool = parameter(False, "Swap left and right.")

    def preprocess(self, scan, learned):
        top = (scan.image > 0.25).argmax(axis=1)
        geometry = Geometry(8 - top, (0, 32), self.columns, mirror=self.mirror)
        return Prepared(landmarks=Boundaries({"top": top}), geometry=geometry)


@attrs.frozen
class Grey:
    """The intensity, averaged over neighbouring B-scans."""

    name: ClassVar[str] = "toy-grey"
    reach: int = parameter(0, "B-scans on either side.", min=0, max=9)
    gains: tuple[float, ...] = parameter((1.0,), "One feature for each.", min=0)
    mode: Literal["plain", "squared"] = parameter("plain", "What is done to it.")

    @property
    def neighbours(self):
        return self.reach

    def extract(self, scan, learned):
        grey = across(scan.image, self.reach) ** (2 if self.mode == "squared" else 1)
        return {f"times {gain:g}": gain * grey for gain in self.gains}


@attrs.frozen
class Below:
    """The distance under the landmark `top`."""

    name: ClassVar[str] = "toy-below"
    needs: ClassVar[tuple[str, ...]] = ("top",)

    def extract(self, scan, learned):
        return {"rows": (np.arange(scan.shape[1])[:, None] - scan.landmarks["top"][:, None]) / 1000}


@attrs.frozen
class Spread:
    """A window's standard deviation."""

    name: ClassVar[str] = "toy-spread"

    def describe(self, windows, wanted, learned):
        return {"sd": windows.std(axis=(1, 2))}


@attrs.frozen
class First:
    """The first column."""

    name: ClassVar[str] = "toy-first"

    def select(self, table, training):
        return [0]


@attrs.frozen
class Nearest:
    """The class with the nearest mean."""

    name: ClassVar[str] = "toy-nearest"
    sharpness: float = parameter(200.0, "How quickly the probability falls.", min=0)

    def fit(self, table, training):
        means = np.full((len(table.classes), table.values.shape[1]), 1e3)
        for label in np.unique(table.labels):
            means[label] = table.values[table.labels == label].mean(axis=0)
        return {"means": means, "started": b"warm" if training.start else b"cold"}

    def load(self, state):
        if state["means"].ndim != 2:
            raise ValueError("the means are no table")
        return state["means"]

    def predict(self, values, learned):
        distances = ((values[:, None] - learned) ** 2).sum(axis=2)
        weights = np.exp(-self.sharpness * (distances - distances.min(axis=1, keepdims=True)))
        return weights / weights.sum(axis=1, keepdims=True)


@attrs.frozen
class Count:
    """Counts the pixels above each boundary."""

    name: ClassVar[str] = "toy-count"
    needs: ClassVar[tuple[str, ...]] = ("layer maps",)

    def refine(self, maps, found, scan, learned):
        depths = np.cumsum(maps.values[:-1].sum(axis=2), axis=0) - 0.5
        return Boundaries(dict(zip(maps.boundaries, depths, strict=True)))


@attrs.frozen
class Blend:
    """Averages the boundaries over neighbouring B-scans."""

    name: ClassVar[str] = "toy-blend"
    needs: ClassVar[tuple[str, ...]] = ("boundaries",)
    neighbours: ClassVar[int] = 1

    def refine(self, maps, found, scan, learned):
        return Boundaries({name: across(found[name], 1) for name in found})


def across(values, reach):
    return np.stack([values[max(b - reach, 0) : b + reach + 1].mean(axis=0) for b in range(len(values))])


TOYS = (Level, Grey, Below, Spread, First, Nearest, Count, Blend)


def pipeline(**changes):
    return {
        "octframe": 1,
        "sampling": {"target": "layers"},
        "features": ["toy-grey"],
        "classifier": "toy-nearest",
        "refine": ["toy-count"],
    } | changes


def stage(name, base=object, /, **body):
    """A stage class with these methods and attributes."""
    return attrs.frozen(type("Odd", (base,), {"name": name, "__doc__": "Made for one test.", **body}))


@contextmanager
def registered(*classes):
    for cls in classes:
        register(cls)
    try:
        yield
    finally:
        for cls in classes:
            registry().catalogue_of(kinds_of(cls)[0]).remove(cls.name)
