"""Grids around the fovea."""

from collections.abc import Iterator
from typing import ClassVar

import attrs

from octframe import Measurement, Segmented, ThicknessMaps, etdrs_grid, thickness_maps


@attrs.frozen
class Etdrs:
    """Each layer's mean and volume in the ETDRS grid: circles of 1, 3 and 6 mm, cut on the diagonals."""

    name: ClassVar[str] = "etdrs"
    default: ClassVar[bool] = True

    def measure(self, segmented: Segmented) -> Iterator[Measurement]:
        return self.from_maps(thickness_maps(segmented))

    def from_maps(self, maps: ThicknessMaps) -> Iterator[Measurement]:
        if maps.fovea:
            yield from maps.in_grid(etdrs_grid(maps.fovea, maps.eye))
