"""Layers as masks, in the forms that image editors open and the label readers take back."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import attrs
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor

from octframe.data.boundaries import BOUNDARIES, Boundaries, layers_between
from octframe.data.pictures import colours, grey
from octframe.data.scan import Scan


@attrs.frozen
class Layer:
    """A layer between two successive boundaries, with its number and colour in a mask."""

    name: str
    upper: str
    lower: str
    value: int
    colour: str


def mask_layers(names: tuple[str, ...]) -> list[Layer]:
    """The layers from the top. Among standard boundaries, a layer has the same number in every mask."""
    named = {pair: name for name, pair in layers_between(names).items()}
    standard, palette = set(names) <= set(BOUNDARIES), colours(names)
    layers: list[Layer] = []
    for index, (upper, lower) in enumerate(pairwise(names)):
        colour = int(palette[upper][1:], 16)
        while any(layer.colour == f"#{colour:06x}" for layer in layers):
            colour -= 0x080808
        value = (BOUNDARIES.index(upper) if standard else index) + 1
        layers.append(Layer(named[upper, lower], upper, lower, value, f"#{colour:06x}"))
    return layers


def legend_rows(layers: list[Layer]) -> Iterator[tuple[int | str, str]]:
    """Each layer by number and by colour, since a paint program may save either."""
    yield from ((layer.value, layer.name) for layer in layers)
    yield from ((layer.colour, layer.name) for layer in layers)


def to_mask(boundaries: Boundaries, depth: int, layers: list[Layer]) -> NDArray[np.uint8]:
    """`(bscan, depth, ascan)` layer numbers, with 0 outside the layers and where one is unknown."""
    bscans, ascans = boundaries.shape
    mask, rows = np.zeros((bscans, depth, ascans), np.uint8), np.arange(depth, dtype=np.float32)[:, None]
    for layer in layers:
        mask[(rows > boundaries[layer.upper][:, None]) & (rows <= boundaries[layer.lower][:, None])] = (
            layer.value
        )
    return mask


def write_pngs(images: Path, masks: Path, scan: Scan, mask: NDArray[np.uint8], layers: list[Layer]) -> None:
    """A folder of grey B-scans and one of palette masks, with the same file names."""
    palette = np.zeros((256, 3), np.uint8)
    for layer in layers:
        palette[layer.value] = ImageColor.getrgb(layer.colour)
    images.mkdir()
    masks.mkdir()
    for index, (image, values) in enumerate(zip(scan.image, mask, strict=True)):
        grey(image).save(images / f"{index:04}.png", compress_level=1)
        picture = Image.fromarray(values)
        picture.putpalette(palette.tobytes())
        picture.save(masks / f"{index:04}.png")


def write_nifti(path: Path, scan: Scan, values: NDArray[np.generic]) -> None:
    """`(bscan, depth, ascan)` values as voxels `(ascan, depth, bscan)`, in the scan's place."""
    import nibabel

    image = nibabel.Nifti1Image(values.transpose(2, 1, 0), _affine(scan))
    image.header.set_xyzt_units("mm" if scan.axial_um or scan.lateral_um or scan.bscan_um else "unknown")
    image.header["descrip"] = "octframe"
    image.set_qform(image.affine, code="aligned")
    image.to_filename(path)


def _affine(scan: Scan) -> NDArray[np.float64]:
    """From voxels to millimetres to the right, anterior and superior. An unknown spacing is exactly 1."""
    bscans, _, ascans = scan.shape
    volume = scan.pattern == "raster" and bscans > 1
    along, across = np.array([1.0, 0.0]), np.array([0.0, -1.0])  # in the fundus picture: right, and up
    if volume and scan.positions is not None and ascans > 1:
        along = scan.positions[0, 1] - scan.positions[0, 0]
        along = along / np.hypot(*along)
        across = np.array([along[1], -along[0]])  # square to it, since viewers refuse a sheared volume
        across *= np.copysign(1, across @ (scan.positions[-1, 0] - scan.positions[0, 0]))
    sizes = [um / 1000 if um else 1.0 for um in (scan.lateral_um, scan.axial_um, volume and scan.bscan_um)]
    affine = np.eye(4)
    affine[:3, :3] = np.array([[-along[0], 0, -across[0]], [0, -1, 0], [-along[1], 0, -across[1]]]) * sizes
    return affine
