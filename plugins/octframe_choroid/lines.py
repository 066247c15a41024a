"""Smoothing a path of whole pixels, for the active contour and the choroid's refiner."""

import numpy as np


def smoothed(line: np.ndarray, sigma: float) -> np.ndarray:
    """Take the steps of whole pixels out of a line, and keep its slope at both ends."""
    from scipy.ndimage import gaussian_filter1d

    margin = int(4 * sigma) + 1
    padded = np.pad(line.astype(float), margin, mode="reflect", reflect_type="odd")
    return gaussian_filter1d(padded, sigma)[margin:-margin]
