"""Features in micrometres and in normalised brightness, so that they carry from one device to another."""

from typing import ClassVar

import attrs
import numpy as np

from octframe import Floats, Prepared, Scan, State, parameter
from octframe_forest.lang_features import rows_below
from octframe_forest.units import pixel_um

_VITREOUS_UM = (-75.0, -15.0)
_RPE_UM = (-55.0, -5.0)
_DARK, _BRIGHT = 0.1, 0.7


@attrs.frozen
class NormaliseRetina:
    """Stretch each B-scan's grey scale so that its vitreous and its RPE have a set brightness."""

    name: ClassVar[str] = "normalise-retina"
    needs: ClassVar[tuple[str, ...]] = ("ILM", "BM")

    def preprocess(self, scan: Scan, learned: State) -> Prepared:
        axial, image = pixel_um(scan)[0], np.zeros(scan.shape, np.float32)
        for index, bscan in enumerate(scan.image):
            dark = _level(bscan, scan.landmarks["ILM"][index], np.divide(_VITREOUS_UM, axial))
            bright = _level(bscan, scan.landmarks["BM"][index], np.divide(_RPE_UM, axial))
            if bright > dark:
                image[index] = np.clip(_DARK + (bscan - dark) * ((_BRIGHT - _DARK) / (bright - dark)), 0, 1)
        return Prepared(image)


def _level(image: Floats, line: Floats, span: np.ndarray) -> float:
    """The median over A-scans of the mean brightness in a span of rows below `line`."""
    rows = np.rint(line + np.linspace(span[0], span[1], 16)[:, None]).astype(np.intp)
    return float(np.median(np.take_along_axis(image, np.clip(rows, 0, len(image) - 1), axis=0).mean(axis=0)))


@attrs.frozen
class RetinaDepth:
    """Where a pixel lies in the coarse retina: under ILM, over BM, as a share, and the thickness there."""

    name: ClassVar[str] = "retina-depth"
    needs: ClassVar[tuple[str, ...]] = ("ILM", "BM")

    def extract(self, scan: Scan, learned: State) -> dict[str, Floats]:
        axial = np.float32(pixel_um(scan)[0])
        rows = np.arange(scan.shape[1], dtype=np.float32)[:, None]
        under, over = ((rows - scan.landmarks[name][:, None]) * axial for name in self.needs)
        thickness = np.maximum(under - over, axial)
        return {"ILM": under, "BM": over, "share": under / thickness, "thickness": thickness}


@attrs.frozen
class GaussianDerivatives:
    """Smoothed brightness with its first and second derivative in depth, at several scales."""

    name: ClassVar[str] = "gaussian-derivatives"

    sigmas_um: tuple[tuple[float, float], ...] = parameter(
        ((2.5, 15.0), (2.5, 50.0), (2.5, 200.0), (6.0, 25.0), (6.0, 100.0), (14.0, 100.0)),
        "The (axial, lateral) Gaussian of each scale, each from 1 to 2000.",
    )

    def __attrs_post_init__(self) -> None:
        if not self.sigmas_um or not all(1 <= sigma <= 2000 for pair in self.sigmas_um for sigma in pair):
            raise ValueError("'sigmas_um' needs at least one pair, with each number from 1 to 2000")

    def extract(self, scan: Scan, learned: State) -> dict[str, Floats]:
        features = {}
        for sigmas in self.sigmas_um:
            smooth, scale = smoothed(scan, sigmas), f"{sigmas[0]:g}x{sigmas[1]:g}"
            up, down = rows_below(smooth, -1), rows_below(smooth, 1)
            rows = np.float32(sigmas[0] / pixel_um(scan)[0])
            features[f"mean {scale}"] = smooth
            features[f"slope {scale}"] = (down - up) * (rows / 2)
            features[f"curvature {scale}"] = (down + up - 2 * smooth) * rows**2
        return features


@attrs.frozen
class Surroundings:
    """Smoothed brightness at set distances above and below a pixel, less the pixel's own."""

    name: ClassVar[str] = "surroundings"

    offsets_um: tuple[float, ...] = parameter(
        (12.0, 24.0, 44.0), "The distances: two features each.", min=1, max=5000
    )
    sigma_um: tuple[float, float] = parameter((5.0, 50.0), "The (axial, lateral) Gaussian.", min=1, max=2000)

    def __attrs_post_init__(self) -> None:
        if not self.offsets_um:
            raise ValueError("it needs at least one offset")

    def extract(self, scan: Scan, learned: State) -> dict[str, Floats]:
        smooth, axial = smoothed(scan, self.sigma_um), pixel_um(scan)[0]
        return {
            f"{side} {offset:g}": rows_below(smooth, sign * round(offset / axial)) - smooth
            for offset in self.offsets_um
            for side, sign in (("above", -1), ("below", 1))
        }


def smoothed(scan: Scan, sigmas_um: tuple[float, float], values: Floats | None = None) -> Floats:
    """The image, or other values of its shape, under an (axial, lateral) Gaussian."""
    from scipy.ndimage import gaussian_filter

    sigmas = np.minimum(np.divide(sigmas_um, pixel_um(scan)), scan.shape[1:])
    return gaussian_filter(scan.image if values is None else values, (0, *sigmas), mode="nearest", truncate=3)
