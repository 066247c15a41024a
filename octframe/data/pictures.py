"""B-scans as pictures, with boundaries and regions drawn on them."""

from io import BytesIO
from typing import TYPE_CHECKING

import numpy as np

from octframe.data.boundaries import BOUNDARIES, Boundaries, Floats
from octframe.data.regions import REGIONS, Regions

if TYPE_CHECKING:
    from PIL.Image import Image


_COLOURS = (
    *("#ff4d4d", "#ffa033", "#f5e642", "#59d959", "#33d6d6"),
    *("#5c9dff", "#c07dff", "#ff73c7", "#00e699", "#ffc966"),
)
_REGION_COLOURS = ("#ff3b6b", "#2e9bff", "#ffd11a", "#3ddc84", "#b86bff", "#ff8c33")


def colours(names: tuple[str, ...]) -> dict[str, str]:
    """A colour for each boundary. A standard boundary has the same one in every picture."""
    return {
        name: _COLOURS[(BOUNDARIES.index(name) if name in BOUNDARIES else index) % len(_COLOURS)]
        for index, name in enumerate(names)
    }


def region_colours(names: tuple[str, ...]) -> dict[str, str]:
    """A colour for each region. A standard region has the same one in every picture."""
    order = [*REGIONS, *(name for name in names if name not in REGIONS)]
    return {name: _REGION_COLOURS[order.index(name) % len(_REGION_COLOURS)] for name in names}


def grey(values: Floats) -> "Image":
    """Values from 0 to 1 as an 8-bit picture."""
    from PIL.Image import fromarray

    return fromarray((np.clip(values, 0, 1) * 255 + 0.5).astype(np.uint8))


def overlay(
    image: Floats,
    boundaries: Boundaries | None = None,
    bscan: int | None = None,
    regions: Regions | None = None,
) -> "Image":
    """A B-scan of `image`, the middle one by default. Lines break where a depth is unknown."""
    from PIL.ImageDraw import Draw

    index = len(image) // 2 if bscan is None else bscan
    picture = grey(image[index]).convert("RGB")
    if regions:
        for name, colour in region_colours(regions.names).items():
            picture.paste(colour, mask=grey(regions[name][index] * np.float32(0.45)))
    if boundaries:
        draw = Draw(picture)
        for name, colour in colours(boundaries.names).items():
            depth = np.ma.masked_invalid(boundaries[name][index])
            for run in np.ma.clump_unmasked(depth):
                points = np.column_stack([np.arange(run.start, run.stop), np.rint(depth.data[run])])
                draw.line(points.ravel().tolist(), fill=colour)
    return picture


def to_png(picture: "Image") -> bytes:
    buffer = BytesIO()
    picture.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()
