"""Choosing the windows of the texture task: as many wholly in the choroid as wholly in the sclera."""

from zlib import crc32

import attrs
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from octframe.data.boundaries import Boundaries, Floats
from octframe.data.scan import Example
from octframe.pipeline.preprocessing import Working
from octframe.pipeline.recipes import WindowSampling

CLASSES = ("choroid", "sclera")


@attrs.frozen(eq=False)
class Sample:
    """The windows of one scan.

    Attributes:
        values: `(window, row, column)`, cut from the preprocessed scan.
        labels: Indices into `CLASSES`.
        bscan, row, column: Each window's centre, in the pixels of the file.
        reason: Why there is no window, if there is none.
    """

    values: Floats
    labels: NDArray[np.intp]
    bscan: NDArray[np.intp]
    row: NDArray[np.float64]
    column: NDArray[np.float64]
    reason: str = ""


def sample_windows(working: Working, example: Example, sampling: WindowSampling, seed: int) -> Sample:
    """Balanced windows on a regular grid of the preprocessed scan, where all graders agree on the class.

    The choroid starts at the landmark BM or the labelled one, whichever is deeper. No window takes in
    the padding that a preprocessor added.
    """
    size, (bscans, depth, ascans) = sampling.size, working.scan.shape
    gradings = [working.forward(labels) for labels in example.gradings.values()]
    edges = {"top": -0.5, "bottom": example.scan.shape[1] - 0.5}
    frame = working.forward(Boundaries({k: np.full(example.scan.shape[::2], y) for k, y in edges.items()}))
    top, bottom = np.maximum(frame["top"], -0.5), np.minimum(frame["bottom"], depth - 0.5)
    marks = [lines["BM"] for lines in (working.scan.landmarks, *gradings) if "BM" in lines]
    bm = np.fmax.reduce([np.full((bscans, ascans), np.nan), *marks])
    high, low = _agreement([labels["CSI"] for labels in gradings if "CSI" in labels], (bscans, ascans))

    choroid = _fitting(np.maximum(bm, top), np.minimum(high, bottom), sampling)
    sclera = _fitting(np.maximum(low, top), bottom, sampling)
    sclera = sclera[sclera[:, 1] - low[sclera[:, 0], sclera[:, 2] + size // 2] <= sampling.sclera]
    count = min(len(choroid), len(sclera), sampling.limit)
    # Seeded by the labels, so that a scan gives the same windows in every fold and under any file name.
    random = np.random.default_rng([seed, crc32(np.nan_to_num(low).round().tobytes())])
    drawn = [
        places[np.sort(random.choice(len(places), count, replace=False))] for places in (choroid, sclera)
    ]
    bscan, row, column = np.concatenate(drawn).T

    span = np.arange(size)
    values = working.scan.image[
        bscan[:, None, None], row[:, None, None] + span[:, None], column[:, None, None] + span
    ]
    centres = working.points_back(bscan, row + (size - 1) / 2, column + (size - 1) / 2)
    reason = "" if count else _why_none(bm, high, len(choroid), size)
    return Sample(values, np.repeat(np.arange(2), count), bscan, *centres, reason)


def _agreement(marks: list[Floats], shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The highest and the lowest CSI of the graders who marked a B-scan; NaN where one of them left a gap."""
    if not marks:
        return np.full(shape, np.nan), np.full(shape, np.nan)
    depths = np.stack(marks)
    absent = np.isnan(depths).all(axis=2, keepdims=True)
    absent &= ~absent.all(axis=0)
    return np.where(absent, np.inf, depths).min(axis=0), np.where(absent, -np.inf, depths).max(axis=0)


def _fitting(upper: np.ndarray, lower: np.ndarray, sampling: WindowSampling) -> NDArray[np.intp]:
    """The (bscan, top row, left column) of the grid's windows whose pixels all lie between two lines."""
    size, stride = sampling.size, sampling.stride
    if upper.shape[1] < size:
        return np.empty((0, 3), np.intp)
    first = sliding_window_view(upper, size, axis=1)[:, ::stride].max(axis=2)
    last = sliding_window_view(lower, size, axis=1)[:, ::stride].min(axis=2) - (size - 1)
    rows = np.arange(0, np.nan_to_num(last).max(), stride)[:, None]
    return np.argwhere((rows > first[:, None]) & (rows < last[:, None])) * np.array([1, stride, stride])


def _why_none(bm: np.ndarray, csi: np.ndarray, in_choroid: int, size: int) -> str:
    if np.isnan(csi).all():
        return "CSI is not labelled"
    thickness = csi - bm
    if np.isnan(thickness).all():
        return "BM is neither labelled nor found by a preprocessor where CSI is labelled"
    if bm.shape[1] < size:
        return (
            f"after preprocessing the scan is only {bm.shape[1]} A-scans wide; lower 'size' under 'sampling'"
        )
    if np.nanmedian(thickness) <= 0:
        return "BM, as found or labelled, lies under the labelled CSI"
    if in_choroid:
        return f"no window of {size} x {size} px fits in the sclera, between CSI and the end of the picture"
    return (
        f"no window of {size} x {size} px fits in the choroid, which after preprocessing is typically "
        f"{np.nanmedian(thickness):.0f} px thick and at most {np.nanmax(thickness):.0f} px; "
        "keep the full scale, flatten to BM, or lower 'size' or 'stride' under 'sampling'"
    )
