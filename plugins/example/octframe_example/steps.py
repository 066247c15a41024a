"""A quality check."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

import attrs
import numpy as np

from octframe import Measurement, Reason, Segmented, parameter


@attrs.frozen
class BoundarySteps:
    """Ask for review where a boundary jumps from one A-scan to the next."""

    name: ClassVar[str] = "boundary-steps"
    pixels: float = parameter(8.0, "The largest step that is sound.", min=0)

    def check(self, segmented: Segmented, rows: Sequence[Measurement]) -> Iterator[Reason]:
        for name, depths in segmented.boundaries.depths.items():
            steps = np.nan_to_num(np.abs(np.diff(depths, prepend=depths[:, :1])))
            if steps.max() > self.pixels:
                bscan, ascan = divmod(int(steps.argmax()), steps.shape[1])
                yield Reason(
                    f"{name} jumps by {steps.max():.0f} px in B-scan {bscan} (limit {self.pixels:g} px)",
                    boundaries=name,  # only the values that rest on it
                    where=steps > self.pixels,
                    share=0,  # however little of their region it takes
                    bscan=bscan,
                    ascan=ascan,
                )
