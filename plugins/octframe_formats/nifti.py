"""NIfTI volumes, whose voxel axes are (ascan, depth, bscan)."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from octframe import InputError, Scan, check_size, unit_range
from octframe_formats.layout import raster_positions

_UNITS_UM = {"meter": 1e6, "mm": 1e3, "micron": 1.0}
_USUAL_AXES = (2, 1, 0)


class NiftiReader:
    """A spacing needs a unit in the header, and a value other than the default of 1. The eye is unknown."""

    name = "nifti"

    def accepts(self, path: Path) -> bool:
        return is_nifti(path)

    def series(self, path: Path) -> Sequence[str]:
        return [""]

    def read(self, path: Path, series: str) -> Scan:
        file = _load(path)
        axes = _axes(file)
        image = unit_range(_values(file).transpose(axes))
        bscan_um, axial_um, lateral_um = (_spacings(file)[axis] for axis in axes)
        positions = None
        # Only an affine whose depth runs to the back of the head is taken to mean anatomy.
        across, down, along = (file.affine[:3, axis] for axis in axes)
        oriented = file.header["sform_code"] or file.header["qform_code"]
        if oriented and bscan_um and lateral_um and len(image) > 1 and -down[1] > 0.9 * np.linalg.norm(down):
            steps = (
                -v[[0, 2]] * um / np.linalg.norm(v) for v, um in ((along, lateral_um), (across, bscan_um))
            )
            positions = raster_positions(len(image), image.shape[2], *steps)
        return Scan(
            image,
            axial_um=axial_um,
            lateral_um=lateral_um,
            bscan_um=bscan_um if len(image) > 1 else None,
            positions=positions,
        )


def is_nifti(path: Path) -> bool:
    return path.name.lower().endswith((".nii", ".nii.gz"))


def nifti_mask(path: Path, shape: tuple[int, int, int]) -> np.ndarray:
    """The values of a mask as `(bscan, depth, ascan)`."""
    file = _load(path)
    values = _values(file)
    turned = values.transpose(_axes(file))
    return turned if turned.shape == shape else values.transpose(_USUAL_AXES)


def _load(path: Path) -> Any:
    import nibabel

    file: Any = nibabel.load(path)
    if len(file.shape) < 2 or any(side != 1 for side in file.shape[3:]):
        raise InputError(f"{path}: its shape is {file.shape}; save one volume as (ascan, depth, bscan)")
    check_size(path, file.shape)
    return file


def _values(file: Any) -> np.ndarray:
    return np.asarray(file.dataobj).reshape((*file.shape, 1)[:3], order="F")


def _spacings(file: Any) -> list[float | None]:
    unit = _UNITS_UM.get(file.header.get_xyzt_units()[0])
    sizes = file.header["pixdim"][1:4].tolist()
    return [
        float(f"{size * unit:.7g}") if unit and 0 < size < np.inf and size != 1 else None for size in sizes
    ]


def _axes(file: Any) -> tuple[int, ...]:
    """The voxel axes of B-scan, depth and A-scan.

    Another program's order shows in its spacing: depth is by far the finest, and B-scans lie farthest apart.
    """
    sizes = [size for size in _spacings(file) if size]
    if len(sizes) < 3 or file.header["descrip"].item().startswith(b"octframe"):
        return _USUAL_AXES
    depth = 1 if sizes[1] < 1.25 * min(sizes) else sizes.index(min(sizes))
    ascan, bscan = (axis for axis in range(3) if axis != depth)
    return (ascan, depth, bscan) if sizes[ascan] > 1.25 * sizes[bscan] else (bscan, depth, ascan)
