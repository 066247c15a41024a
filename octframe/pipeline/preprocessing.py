"""Running a pipeline's preprocessors, and carrying results through their changes of geometry."""

from collections.abc import Iterable

import attrs
import numpy as np

from octframe.data.boundaries import Boundaries, Floats
from octframe.data.geometry import Transform
from octframe.data.scan import Example, Scan
from octframe.pipeline.step import Step

_FAR = -1e7  # a boundary that is absent stays outside the picture under any shift and interpolation


@attrs.frozen(eq=False)
class Working:
    """A scan as later stages see it, with the way there from the file's pixels."""

    scan: Scan
    transforms: tuple[Transform, ...] = ()

    def after(self, step: Step) -> "Working":
        scan, transform = step.preprocess(self.scan)
        return Working(scan, (*self.transforms, transform) if transform else self.transforms)

    def forward(self, boundaries: Boundaries) -> Boundaries:
        """Boundaries from the file's pixels to the working ones."""
        for transform in self.transforms:
            boundaries = transform.forward(boundaries)
        return boundaries

    def back(self, boundaries: Boundaries) -> Boundaries:
        """Boundaries from the working pixels to the file's."""
        for transform in reversed(self.transforms):
            boundaries = transform.back(boundaries)
        return boundaries

    def map_back(self, values: Floats, bscan: int) -> Floats:
        """One B-scan's `(depth, ascan)` map from the working pixels to the file's."""
        for transform in reversed(self.transforms):
            values = transform.map_back(values, bscan)
        return values

    def points_back(
        self, bscan: np.ndarray, row: np.ndarray, column: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The (row, column) in the file of points in the working scan."""
        for transform in reversed(self.transforms):
            row, column = transform.points_back(bscan, row, column)
        return row, column

    def example(self, original: Example) -> Example:
        """The example that this scan was made from, in the working pixels."""
        rows, gradings = original.scan.shape[1], original.gradings
        if self.transforms:
            gradings = {grader: self.forward(each.within(rows, _FAR)) for grader, each in gradings.items()}
        regions = original.region_gradings
        for transform in self.transforms:
            regions = {grader: transform.regions_forward(each) for grader, each in regions.items()}
        return attrs.evolve(original, scan=self.scan, gradings=gradings, region_gradings=regions)


def preprocess(steps: Iterable[Step], scan: Scan) -> Working:
    working = Working(scan)
    for step in steps:
        working = working.after(step)
    return working
