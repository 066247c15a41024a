"""Stretches of A-scans: smoothing along them, finding the long ones, and saying where they are."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from octframe import Mask, Reason, Segmented, find_runs, layout_of

BSCAN_SHARE = 0.01
"""A whole B-scan in doubt marks every value that takes more than this from it."""

_MOST_NAMED = 5
_DISC_MARGIN_UM = 250.0


def running_mean(values: np.ndarray, count: float) -> np.ndarray:
    """The mean of the known values among about `count` around each, along the last axis. NaN stays NaN."""
    known, half = np.isfinite(values), min(int(count / 2), values.shape[-1])
    sums, counts = (_running_sum(part, half) for part in (np.where(known, values, 0), known))
    return np.where(known, sums / np.maximum(counts, 1), np.nan)


def running_median(values: np.ndarray, count: float) -> np.ndarray:
    """As `running_mean`. A slope runs on at the ends, so it stays as it is."""
    half = min(int(count / 2), values.shape[-1] - 1)
    padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(half, half)], "reflect", reflect_type="odd")
    windows = np.sort(sliding_window_view(padded, 2 * half + 1, axis=-1))  # NaN comes last
    middles = np.take_along_axis(windows, np.isfinite(windows).sum(axis=-1, keepdims=True) // 2, axis=-1)
    return np.where(np.isfinite(values), middles[..., 0], np.nan)


def _running_sum(values: np.ndarray, half: int) -> np.ndarray:
    padding = [(0, 0)] * (values.ndim - 1) + [(half + 1, half)]
    sums = np.pad(values, padding).cumsum(axis=-1, dtype=np.float32)
    return sums[..., 2 * half + 1 :] - sums[..., : -2 * half - 1]


def whole_bscans(segmented: Segmented, bscans: Any) -> Mask:
    """The `(bscan, ascan)` mask of all A-scans in some B-scans."""
    mask = np.zeros(segmented.scan.shape[::2], bool)
    mask[bscans] = True
    return mask


def off_the_disc(segmented: Segmented) -> Mask:
    """The A-scans in which layers are expected: all but those in or right beside the optic disc."""
    disc, layout = segmented.disc, segmented.disc and layout_of(segmented.scan)
    if not disc or not layout:
        return whole_bscans(segmented, slice(None))
    return np.hypot(*np.moveaxis(layout.places() - disc.place, -1, 0)) > disc.radius_um + _DISC_MARGIN_UM


def allowed(segmented: Segmented, share: float) -> float:
    """The share of a value that may be in doubt. A volume has three times that of a single B-scan."""
    return min(3 * share, 1) if segmented.scan.pattern in ("raster", "radial") else share


def doubt(what: str, where: Mask, limit: str, **affected: Any) -> Iterator[Reason]:
    """The reason "`what` in the longest stretch of `where` (`limit`)", unless `where` is empty."""
    found = find_runs(where)
    if not len(found):
        return
    bscan, start, stop = found[np.argmax(found[:, 2] - found[:, 1])].tolist()
    places = [f"B-scan {bscan}"] if len(where) > 1 else []
    places += [f"A-scans {start} to {stop - 1}"] if stop - start < where.shape[1] else []
    others = sorted(set(found[:, 0].tolist()) - {bscan})
    text = f"{what}{' in ' if places else ''}{', '.join(places)} ({limit})"
    text += f", and also in B-scan {listed(others)}" if others else ""
    yield Reason(text, where=where, bscan=bscan, ascan=(start + stop) // 2, **affected)


def listed(names: Sequence[object]) -> str:
    """The first few, and how many more there are."""
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(map(str, names[:_MOST_NAMED])) + more
