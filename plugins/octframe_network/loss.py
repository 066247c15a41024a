"""The training loss: cross-entropy plus the ranked probability score, down each labelled A-scan.

Regions have the cross-entropy of each pixel. All are proper scores, so the network's probabilities stay
honest. The gradient is written out because autograd takes as long for it as for the forward pass.
"""

import numpy as np

from octframe import Floats, compiled

TARGET_SIGMA = 0.6
RANKED_WEIGHT = 0.5
REGION_WEIGHT = 0.6


def loss_gradient(odds: Floats, depths: Floats, limits: Floats, masks: Floats) -> Floats:
    """The gradient of the crops' summed losses by the logits, from the odds in the network's layout.

    Args:
        depths: `(n, boundary, columns)`. A depth outside the rows teaches absence.
        limits: `(n, 2, boundary, columns)`: the first and last row that a boundary of depth NaN may take.
        masks: `(n, region, rows, columns)`. NaN teaches nothing.
    """
    gradient, split = np.empty_like(odds), 2 * depths.shape[1]
    _gradient(odds, depths, limits, gradient)
    chances = odds[:, split:] / (1 + odds[:, split:])
    paired = masks.reshape(*masks.shape[:2], odds.shape[2], 2, odds.shape[3]).swapaxes(2, 3)
    error = chances - paired.reshape(chances.shape)
    gradient[:, split:] = np.where(np.isnan(error), 0, error) * (REGION_WEIGHT / depths[0].size)
    return gradient


@compiled
def _gradient(odds: Floats, depths: Floats, limits: Floats, out: Floats) -> None:
    rows, width, scale = 2 * odds.shape[2], odds.shape[3], np.float32(1 / depths[0].size)
    chance, target, ahead = (
        np.empty((rows, width), np.float32),
        np.empty((rows, width), np.float32),
        np.empty((rows, width), np.float32),
    )
    total, running, pull, mean = (
        np.empty(width, np.float32),
        np.empty(width, np.float32),
        np.empty(width, np.float32),
        np.empty(width, np.float32),
    )
    present, surplus = np.empty(width, np.float32), np.empty(width, np.float32)
    for n in range(len(odds)):
        for k in range(depths.shape[1]):
            total[:], running[:], pull[:], mean[:], target[:] = 0, 0, 0, 0, 0
            for row in range(rows):
                source = odds[n, 2 * k + row % 2, row // 2]
                for x in range(width):
                    chance[row, x] = source[x]
                    total[x] += source[x]
            for x in range(width):
                depth = depths[n, k, x]
                present[x] = -0.5 <= depth <= rows - 0.5
                surplus[x] = 0 if np.isnan(depth) else total[x] / (1 + total[x]) - present[x]
                if present[x]:
                    first, last, mass = max(round(depth) - 2, 0), min(round(depth) + 3, rows), 0.0
                    for row in range(first, last):
                        target[row, x] = np.exp(-0.5 * ((row - depth) / TARGET_SIGMA) ** 2)
                        mass += target[row, x]
                    for row in range(first, last):
                        target[row, x] /= mass
                elif np.isnan(depth) and (limits[n, 0, k, x] > 0 or limits[n, 1, k, x] < rows - 1):
                    first, last = int(max(limits[n, 0, k, x], 0)), int(min(limits[n, 1, k, x], rows - 1)) + 1
                    if first < last:  # the likelihood of the interval
                        target[first:last, x] = chance[first:last, x] / chance[first:last, x].sum()
                        present[x] = 1
                        surplus[x] = -1 / (1 + total[x]) if first > 0 and last < rows else 0
            # The ranked score is the sum of squares of `running`, the gap between the two cumulative
            # distributions. Its slope by a row's chance is a constant less twice `pull`, their sum so far.
            for row in range(rows):
                for x in range(width):
                    chance[row, x] /= total[x]
                    ahead[row, x] = pull[x]
                    mean[x] += chance[row, x] * pull[x]
                    running[x] += chance[row, x] - target[row, x]
                    pull[x] += running[x]
            for row in range(rows):
                line = out[n, 2 * k + row % 2, row // 2]
                for x in range(width):
                    ranked = np.float32(2 * RANKED_WEIGHT) * chance[row, x] * (mean[x] - ahead[row, x])
                    place = chance[row, x] - target[row, x] + ranked
                    line[x] = scale * (surplus[x] * chance[row, x] + present[x] * place)
