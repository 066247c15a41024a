"""Pictures as the Heidelberg software exports them: beside a fundus panel, and perhaps black on white."""

from typing import ClassVar

import attrs
import numpy as np

from octframe import Floats, Geometry, Prepared, Scan, State

_PANELS = (496, 768)  # the sides of the square fundus panel
_STRIP = 100  # the height of the text under both panels
_NARROWEST = 256  # of a B-scan
_BLOCK = 16


@attrs.frozen
class HeidelbergExport:
    """Crop the B-scan out of a Heidelberg export. Any other scan passes unchanged.

    An export has a square fundus panel of 496 or 768 pixels on the left of the B-scan, with or without a
    strip of text below: 1264 x 596 or 1520 x 496, for example. It is told from a B-scan of the same size
    by its content.
    """

    name: ClassVar[str] = "heidelberg-export"

    def preprocess(self, scan: Scan, learned: State) -> Prepared:
        bscans, height, width = scan.shape
        for side in _PANELS:
            fits = height in (side, side + _STRIP) and width >= side + _NARROWEST
            if fits and not scan.device_layers and _starts_with_fundus(scan.image[bscans // 2, :side]):
                return Prepared(geometry=Geometry(rows=(0, side), columns=(side, width)))
        return Prepared()


@attrs.frozen
class Invert:
    """Turn a black-on-white scan into white on black. Any other scan passes unchanged."""

    name: ClassVar[str] = "invert"

    def preprocess(self, scan: Scan, learned: State) -> Prepared:
        steps = tuple(
            slice(size // count // 2, None, size // count + 1)
            for size, count in zip(scan.shape, (3, 48, 48), strict=True)
        )
        return Prepared(image=1 - scan.image) if _is_on_white(scan.image[steps]) else Prepared()


def _is_on_white(pixels: Floats) -> bool:
    """Whether the background is light. Wedges that registration filled with white or black do not count."""
    light, dark = pixels > 0.6, pixels < 0.4
    if light.mean() <= 0.5:
        return False
    measured = (pixels > 0.01) & (pixels < 0.99)
    return bool(dark.mean() < 0.2 or (light & measured).sum() > (dark & measured).sum())


def _starts_with_fundus(picture: Floats) -> bool:
    """Whether the left square is filled to its very edge, where the empty background of a B-scan starts."""
    side, width = picture.shape
    lines = picture[_BLOCK // 2 :: _BLOCK, : width - width % _BLOCK]
    blocks = lines.reshape(len(lines), -1, _BLOCK).mean(axis=2)
    if _is_on_white(lines[:, side::4]):
        blocks = 1 - blocks
    seam = side // _BLOCK
    right = np.sort(blocks[:, seam:], axis=None)
    background, tissue = right[len(right) // 5], right[-len(right) // 100]
    filled = np.abs(blocks - background) > 0.06
    fundus = filled[:, :seam] & (np.abs(blocks[:, :seam] - 0.5) < 0.49)
    step = fundus[:, -4:].mean() - filled[:, seam : seam + 4].mean()
    return bool(fundus.mean() > 0.7 and step > 0.2 and tissue > background + 0.1)
