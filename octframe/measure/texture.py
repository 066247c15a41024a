"""Texture descriptors of the segmented choroid."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from octframe.api.parameters import structure_stage
from octframe.api.results import Measurement
from octframe.api.stages import TextureDescriptor
from octframe.base.errors import PipelineError
from octframe.base.yamlfile import Problems
from octframe.data.boundaries import Boundaries
from octframe.data.scan import Scan
from octframe.measure.vascularity import chosen_bscans, flattened
from octframe.pipeline.step import Step

WINDOW = 25  # pixels; it fits a choroid of 100 um on most devices
_MOST_WINDOWS = 400

Descriptor = str | TextureDescriptor | Step


def texture_steps(descriptors: Sequence[Descriptor]) -> list[Step]:
    """Descriptors ready to run, from their names, the stages themselves, or a model's fitted steps."""
    steps: dict[str, Step] = {}
    for descriptor in descriptors:
        problems = Problems()
        if isinstance(descriptor, str):
            descriptor = structure_stage(descriptor, TextureDescriptor, "texture", problems)
        problems.raise_any()
        step = descriptor if isinstance(descriptor, Step) else Step(descriptor)
        if step.learns and not step.state:
            raise PipelineError(
                f"the descriptor '{step.label}' must learn first; pass a trained model's step"
            )
        if steps.setdefault(step.label, step) is not step:
            raise PipelineError(f"the descriptor '{step.label}' is given twice; give it once, or relabel one")
    return list(steps.values())


def measure_texture(scan: Scan, boundaries: Boundaries, steps: Sequence[Step]) -> Iterator[Measurement]:
    """Each feature's mean over overlapping windows that lie wholly in the choroid, flattened to BM."""
    windows, shares, bscans = [], [], chosen_bscans(scan)
    for bscan in bscans:
        values = flattened(scan, boundaries, bscan)[0]
        shares.append((np.isfinite(values).sum(axis=0) >= WINDOW).mean())
        if min(values.shape) >= WINDOW:
            cut = sliding_window_view(values, (WINDOW, WINDOW))[:: WINDOW // 2, :: WINDOW // 2]
            windows += list(cut[np.isfinite(cut).all(axis=(2, 3))])
    count = min(len(windows), _MOST_WINDOWS)
    settings = f"mean of {count} windows of {WINDOW} px in B-scan {' '.join(map(str, bscans))}"
    if not count:
        yield from (Measurement("choroid", "all", step.label, np.nan, "a.u.", 0, settings) for step in steps)
        return
    stack = np.stack([windows[index * len(windows) // count] for index in range(count)])
    for step in steps:
        for name, feature in step.describe(stack).items():
            yield Measurement(
                "choroid", "all", name, feature.mean(dtype=float), "a.u.", np.mean(shares), settings
            )
