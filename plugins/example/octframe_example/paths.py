"""A boundary refiner."""

from typing import ClassVar

import attrs
import numpy as np

from octframe import Boundaries, Maps, Scan, State, best_path, order_surfaces, parameter


@attrs.frozen
class BestPath:
    """Trace each boundary as the likeliest path across its map, and centre it between the rows."""

    name: ClassVar[str] = "best-path"
    needs: ClassVar[tuple[str, ...]] = ("boundary maps",)
    stiffness: float = parameter(0.5, "The cost of a step, per square pixel.", min=0, max=100)
    step: int = parameter(4, "The largest step between two A-scans, in pixels.", min=1, max=50)
    threshold: float = parameter(0.02, "Less probability around the path gives no answer.", min=0, max=1)

    def refine(self, maps: Maps, found: Boundaries, scan: Scan, learned: State) -> Boundaries:
        from scipy.ndimage import uniform_filter1d

        chances = maps.values[:-1]
        rows = np.array(
            [[best_path(-np.log(one + 1e-3), self.step, self.stiffness) for one in each] for each in chances]
        )
        around = np.clip(rows[:, :, None] + np.arange(-2, 3)[:, None], 0, chances.shape[2] - 1)
        weights = np.take_along_axis(chances, around, axis=2) + 1e-6
        depths = order_surfaces((around * weights).sum(axis=2) / weights.sum(axis=2))
        confidence = np.clip(uniform_filter1d(weights.max(axis=2), 15), 0, 1)
        depths[confidence < self.threshold] = np.nan
        return Boundaries(*(dict(zip(maps.boundaries, each, strict=True)) for each in (depths, confidence)))
