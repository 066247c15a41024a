"""The U-shaped network, described once for both torch and onnxruntime.

It gives each boundary a distribution down each A-scan. The distribution has one more outcome than there
are rows, with a fixed logit of 0, which means that the boundary is not in this A-scan. Each region has
a logit at each pixel.
"""

from collections.abc import Mapping
from itertools import takewhile
from typing import Protocol, TypeVar

import attrs
import numpy as np

from octframe import Floats

T = TypeVar("T")

Weights = Mapping[str, Floats]
"""`<layer>.weight` and `<layer>.bias` for each convolution."""

MAX_LEVELS = 5

LOGIT_LIMITS = (-25, 30)
"""They keep every sum and quotient of odds clear of overflow, and of slow subnormal numbers."""

UNLIKELY = -4.0
"""The logit of an output that has learned nothing yet."""


@attrs.frozen
class Convolution:
    name: str
    inputs: int
    outputs: int
    kernel: tuple[int, int] = (3, 3)
    stride: tuple[int, int] = (1, 1)
    dilation: int = 1

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return self.outputs, self.inputs, *self.kernel

    @property
    def padding(self) -> tuple[int, int]:
        return (self.kernel[0] - 1) // 2 * self.dilation, (self.kernel[1] - 1) // 2 * self.dilation


class Backend(Protocol[T]):
    def convolve(self, layer: Convolution, value: T, plus: T | None = None, rectify: bool = True) -> T:
        """The layer's answer, with `plus` added before the rectifier."""

    def add(self, first: T, second: T) -> T: ...

    def double(self, value: T) -> T:
        """Repeat each row and column."""


@attrs.frozen
class Architecture:
    """`widths` are the channels at each level. The first level has half the rows and all the columns."""

    widths: tuple[int, ...]
    outputs: int

    @classmethod
    def of(cls, weights: Weights, outputs: int) -> "Architecture":
        """The one that these weights have the widths of."""
        names = takewhile(weights.__contains__, (f"same{level}.bias" for level in range(MAX_LEVELS)))
        if not (widths := tuple(int(np.size(weights[name])) for name in names)):
            raise ValueError("it holds no network")
        return cls(widths, outputs)

    @property
    def multiple(self) -> tuple[int, int]:
        """What the rows and columns of an input must divide by."""
        return 2 ** len(self.widths), 2 ** (len(self.widths) - 1)

    def layers(self) -> dict[str, Convolution]:
        first, last = self.widths[0], self.widths[-1]
        layers = [Convolution("stem", 2, first, (6, 3), (2, 1)), Convolution("same0", first, first, (3, 1))]
        for level, (upper, width) in enumerate(zip(self.widths, self.widths[1:], strict=False), 1):
            layers += [
                Convolution(f"down{level}", upper, width, stride=(2, 2)),
                Convolution(f"same{level}", width, width, (3, 1) if level == 1 else (3, 3)),
                Convolution(f"lift{level}", width, upper, (1, 1)),
                Convolution(f"up{level}", upper, upper),
            ]
        layers += [
            Convolution("context", last, last, dilation=2),
            Convolution("head", first, 2 * self.outputs, (3, 1)),
        ]
        return {layer.name: layer for layer in layers}

    def logits(self, backend: Backend[T], value: T) -> T:
        """From `(n, 2, rows, columns)` to `(n, 2 * output, rows / 2, columns)`: even row, then odd."""
        layers, skips = self.layers(), []
        for level in range(len(self.widths)):
            value = backend.convolve(layers[f"down{level}" if level else "stem"], value)
            value = backend.convolve(layers[f"same{level}"], value, value)
            skips.append(value)
        value = backend.convolve(layers["context"], value, value)
        for level in range(len(self.widths) - 1, 0, -1):
            lifted = backend.double(backend.convolve(layers[f"lift{level}"], value, rectify=False))
            value = backend.convolve(layers[f"up{level}"], backend.add(lifted, skips[level - 1]))
        return backend.convolve(layers["head"], value, rectify=False)

    def check(self, weights: Weights) -> None:
        """Raise `ValueError` unless these are finite weights of this architecture."""
        for name, layer in self.layers().items():
            for key, shape in ((f"{name}.weight", layer.shape), (f"{name}.bias", layer.shape[:1])):
                array = weights.get(key)
                if not isinstance(array, np.ndarray) or array.shape != shape or array.dtype != np.float32:
                    raise ValueError(
                        f"'{key}' is not a float32 array of shape {shape}, as widths {self.widths} need"
                    )
                if not np.isfinite(array).all():
                    raise ValueError(f"'{key}' is not finite")


def channels(image: Floats, multiple: tuple[int, int] = (1, 1)) -> Floats:
    """The network's `(2, rows, columns)` input: a B-scan and its logarithm, which opens up dark tissue.

    Each is standardised, and its last row and column are repeated up to a multiple of `multiple`.
    """
    rows, columns = image.shape
    both = np.empty((2, rows + -rows % multiple[0], columns + -columns % multiple[1]), np.float32)
    for out, values in zip(both, (image, np.log(np.maximum(image, 0) + np.float32(0.06))), strict=True):
        centred = values - values.mean()
        deviation = np.sqrt(np.square(centred).mean())
        np.multiply(centred, 1 / (deviation + 0.01), out=out[:rows, :columns])
    both[:, :rows, columns:] = both[:, :rows, columns - 1 : columns]
    both[:, rows:] = both[:, rows - 1 : rows]
    return both
