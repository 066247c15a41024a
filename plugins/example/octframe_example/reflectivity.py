"""A measurement."""

from collections.abc import Iterator
from typing import ClassVar

import attrs
import numpy as np

from octframe import Map, Measurement, Segmented, parameter


@attrs.frozen
class BandReflectivity:
    """The brightness of the band under one boundary, as a share of that of the band over Bruch's membrane.

    With the defaults, it compares the ellipsoid zone with the retinal pigment epithelium.
    """

    name: ClassVar[str] = "band-reflectivity"
    boundary: str = parameter("IS-OS", "The top of the band.")
    rows: int = parameter(4, "The height of both bands, in pixels.", min=1, max=50)

    def measure(self, segmented: Segmented) -> Iterator[Measurement | Map]:
        lines, image = segmented.boundaries, segmented.scan.image
        if self.boundary not in lines or "BM" not in lines:
            return
        known = np.isfinite(lines[self.boundary] + lines["BM"])
        band, reference = (self._mean(image, top) for top in (lines[self.boundary], lines["BM"] - self.rows))
        ratio = np.where(known & (reference > 0), band / np.maximum(reference, 1e-6), np.nan)
        if (coverage := np.isfinite(ratio).mean()) > 0:
            yield Measurement(
                f"under {self.boundary}",
                "all",
                "reflectivity",
                np.nanmedian(ratio),
                "ratio",
                coverage,
                settings=f"median, {self.rows} rows",
                boundaries=(self.boundary, "BM"),  # so that a doubt about either marks this row
            )
            yield Map(f"reflectivity under {self.boundary}", ratio, "ratio")

    def _mean(self, image: np.ndarray, top: np.ndarray) -> np.ndarray:
        """The `(bscan, ascan)` mean of the rows under a line."""
        rows = np.ceil(np.nan_to_num(top))[:, None] + np.arange(self.rows)[:, None]
        return np.take_along_axis(image, rows.clip(0, image.shape[1] - 1).astype(int), axis=1).mean(axis=1)
