"""Layers and regions as masks, in the forms that image editors open and the label readers take back."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import attrs
import numpy as np
from numpy.typing import NDArray

from octframe.data.boundaries import BOUNDARIES, Boundaries, layers_between
from octframe.data.pictures import colours, grey, region_colours
from octframe.data.regions import REGIONS, Mask, Regions, in_order
from octframe.data.scan import Scan


@attrs.frozen
class Label:
    """A layer or a region, with its number and colour in a mask."""

    name: str
    value: int
    colour: str


def mask_layers(names: tuple[str, ...]) -> list[Label]:
    """The layers from the top. Among standard boundaries, a layer has the same number in every mask."""
    named = {pair: name for name, pair in layers_between(names).items()}
    standard, palette = set(names) <= set(BOUNDARIES), colours(names)
    layers: list[Label] = []
    for index, (upper, lower) in enumerate(pairwise(names)):
        value = (BOUNDARIES.index(upper) if standard else index) + 1
        layers.append(Label(named[upper, lower], value, _unused(palette[upper], layers)))
    return layers


def region_labels(names: tuple[str, ...]) -> list[Label]:
    """The regions. IRF, SRF and PED are 1, 2 and 3 in every mask, as in the RETOUCH challenge."""
    order, labels = in_order((*REGIONS, *names)), list[Label]()
    for name, colour in region_colours(names).items():
        labels.append(Label(name, order.index(name) + 1, _unused(colour, labels)))
    return labels


def _unused(colour: str, labels: list[Label]) -> str:
    while any(label.colour == colour for label in labels):
        colour = f"#{int(colour[1:], 16) - 0x080808:06x}"
    return colour


def legend_rows(layers: list[Label]) -> Iterator[tuple[int | str, str]]:
    """Each layer or region by number and by colour, since a paint program may save either."""
    yield from ((layer.value, layer.name) for layer in layers)
    yield from ((layer.colour, layer.name) for layer in layers)


def to_mask(boundaries: Boundaries, depth: int, layers: list[Label]) -> NDArray[np.uint8]:
    """`(bscan, depth, ascan)` layer numbers, with 0 outside the layers and where one is unknown."""
    bscans, ascans = boundaries.shape
    mask, rows = np.zeros((bscans, depth, ascans), np.uint8), np.arange(depth, dtype=np.float32)[:, None]
    for layer, (upper, lower) in zip(layers, pairwise(boundaries), strict=True):
        mask[(rows > boundaries[upper][:, None]) & (rows <= boundaries[lower][:, None])] = layer.value
    return mask


def shows(boundaries: Boundaries, name: str, depth: int) -> Mask:
    """Where a mask of the layers shows a boundary: inside the picture, at the edge of a layer with pixels."""
    edged = np.zeros(boundaries.shape, bool)
    for upper, lower in (pair for pair in pairwise(boundaries) if name in pair):
        edged |= np.floor(boundaries[lower]) > np.floor(boundaries[upper])
    return edged & (boundaries[name] >= 0) & (boundaries[name] < depth - 1)


def regions_to_mask(regions: Regions) -> NDArray[np.uint8]:
    """`(bscan, depth, ascan)` region numbers. Where regions overlap, the first one is shown."""
    mask = np.zeros(regions.shape, np.uint8)
    for label in reversed(region_labels(regions.names)):
        mask[regions[label.name]] = label.value
    return mask


def without_overlaps(regions: Regions) -> Regions:
    """The regions as their mask shows them."""
    mask = regions_to_mask(regions)
    return Regions({label.name: mask == label.value for label in region_labels(regions.names)})


def write_images(folder: Path, scan: Scan) -> None:
    """A folder of grey B-scans."""
    folder.mkdir()
    for index, image in enumerate(scan.image):
        grey(image).save(folder / f"{index:04}.png", compress_level=1)


def write_pngs(masks: Path, mask: NDArray[np.uint8], layers: list[Label]) -> None:
    """A folder of palette masks, with the same file names as the B-scans."""
    from PIL import Image, ImageColor

    palette = np.zeros((256, 3), np.uint8)
    for layer in layers:
        palette[layer.value] = ImageColor.getrgb(layer.colour)
    masks.mkdir()
    for index, values in enumerate(mask):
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
