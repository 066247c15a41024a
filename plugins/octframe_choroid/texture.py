"""Texture descriptors of the segmented choroid, as a measurement."""

from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar

import attrs
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from octframe import Measurement, PipelineError, Segmented, Step, TextureDescriptor, parameter
from octframe_choroid.band import choroid_mask, flattened, has_choroid, spread_bscans, support_of
from octframe_choroid.cooccurrence import Cooccurrence


@attrs.frozen(kw_only=True)
class Texture:
    """Each texture feature's mean over overlapping windows that lie wholly in the choroid, flattened to BM.

    In Python, a descriptor that learns is given as a `Step` of a trained model.

    Example:
        >>> Texture(descriptors=[Cooccurrence()], window_px=31).window_px
        31
    """

    name: ClassVar[str] = "texture"

    descriptors: tuple[TextureDescriptor, ...] = parameter((Cooccurrence(),), "The texture descriptors.")
    window_px: int = parameter(25, "The side of a window. 25 fits a choroid of 100 um.", min=5, max=255)
    stride_px: int | None = parameter(
        None, "The step between windows; null is half a window.", min=1, max=255
    )
    windows: int = parameter(400, "The most windows, spread evenly.", min=1, max=20_000)
    bscans: int = parameter(5, "The most B-scans, spread evenly.", min=1, max=1000)

    def __attrs_post_init__(self) -> None:
        steps = self._steps()
        for index, step in enumerate(steps):
            if step.learns and not step.state:
                raise PipelineError(
                    f"the descriptor '{step.label}' must learn first; pass a trained model's step"
                )
            if any(step.label == other.label for other in steps[:index]):
                raise PipelineError(f"the descriptor '{step.label}' is given twice; give it once")

    def measure(self, segmented: Segmented) -> Iterator[Measurement]:
        if not has_choroid(segmented):
            return
        side, stride = self.window_px, self.stride_px or self.window_px // 2
        windows, shares, bscans = [], [], spread_bscans(segmented, self.bscans)
        for bscan in bscans:
            band = flattened(segmented.scan.image[bscan], choroid_mask(segmented, bscan))
            heights = np.isfinite(band).sum(axis=0)
            shares.append((heights >= side).mean())
            if min(band.shape) >= side:
                cut = sliding_window_view(band, (side, side))[::stride, ::stride]
                room = sliding_window_view(heights, side)[::stride].min(axis=1)
                fits = np.arange(len(cut))[:, None] * stride + side <= room
                windows += [cut[row, column] for row, column in np.argwhere(fits)]
        count = min(len(windows), self.windows)
        row = partial(
            Measurement,
            "choroid",
            "all",
            unit="a.u.",
            settings=f"mean of {count} windows of {side} px in B-scan {' '.join(map(str, bscans))}",
            boundaries=("BM", "CSI"),
            support=support_of(segmented, bscans),
        )
        if not count:
            yield from (row(step.label, np.nan, coverage=0) for step in self._steps())
            return
        stack = np.stack([windows[index * len(windows) // count] for index in range(count)])
        for step in self._steps():
            for name, feature in step.describe(stack).items():
                yield row(name, feature.mean(dtype=float), coverage=np.mean(shares))

    def _steps(self) -> list[Step]:
        given: tuple[Any, ...] = self.descriptors
        return [each if isinstance(each, Step) else Step(each) for each in given]
