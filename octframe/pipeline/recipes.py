"""The settings of the two fixed recipes that are not stages."""

from typing import Literal

import attrs

from octframe.api.parameters import parameter


@attrs.frozen
class PixelSampling:
    """Which pixels train the classifier of the boundary task."""

    target: Literal["boundaries", "layers"] = parameter(
        "boundaries", "Whether the classes are the boundaries and a background, or the layers."
    )
    bscans: int | None = parameter(
        3,
        "Labelled B-scans taken from a volume: the foveal one and others on both sides. Null takes all.",
        min=1,
    )
    columns: float = parameter(1.0, "The share of labelled A-scans that is used.", min=0.001, max=1)
    background: float = parameter(
        1.0, "Pixels drawn per A-scan from each layer, and from above and below them all.", min=0.01, max=100
    )
    near: float = parameter(
        0.0, "Further pixels drawn per A-scan and layer within 4 pixels of a boundary.", min=0, max=100
    )
    margin: int | None = parameter(
        None, "How many pixels above the first and below the last boundary count. Null is all.", min=1
    )


@attrs.frozen
class WindowSampling:
    """Which windows the texture task classifies as choroid or sclera."""

    size: int = parameter(31, "The side of a window in pixels.", min=3, max=255)
    stride: int = parameter(8, "The step of the grid that windows lie on, in pixels.", min=1, max=1000)
    sclera: int = parameter(50, "How many pixels under the CSI a sclera window may start.", min=1, max=10_000)
    limit: int = parameter(250, "The most windows of each class from one scan.", min=1, max=100_000)


@attrs.frozen
class Review:
    """When a result of the boundary task has the status `review`."""

    answered: float = parameter(
        0.5, "The least share of A-scans in which each boundary is found.", min=0, max=1
    )
    confidence: float = parameter(0.0, "The least mean confidence of a boundary in a B-scan.", min=0, max=1)
