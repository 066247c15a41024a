"""Scans and masks in the volume formats of medical imaging: NIfTI, MetaImage and NRRD."""

from collections.abc import Callable, Sequence
from itertools import permutations, product
from math import prod
from pathlib import Path

import attrs
import numpy as np

from octframe import InputError, Scan
from octframe_formats.layout import raster_positions
from octframe_formats.linear import scan_of
from octframe_formats.metaimage import is_metaimage, metaimage_grid
from octframe_formats.nifti import is_nifti, nifti_grid
from octframe_formats.nrrd import is_nrrd, nrrd_grid
from octframe_formats.streams import check_packing
from octframe_formats.voxels import LPS, USUAL_AXES, Grid

_EXPORTED_IMAGE = "image.nii.gz"
_TURNED = (
    "by its affine, its rows run from the choroid to the vitreous, as after reorienting it to RAS; use the "
    "file as it was before"
)


@attrs.frozen
class VolumeReader:
    """Voxel axes are `(ascan, depth, bscan)`, unless the spacing shows another order. The eye is unknown."""

    name: str
    has_suffix: Callable[[Path], bool]
    grid: Callable[[Path], Grid]

    def accepts(self, path: Path) -> bool:
        retouch_labels = path.name == "reference.mhd" and path.with_name("oct.mhd").exists()
        return self.has_suffix(path) and not retouch_labels and not path.name.lower().endswith(".seg.nrrd")

    def companions(self, path: Path) -> list[Path]:
        return data_files(path)

    def series(self, path: Path) -> Sequence[str]:
        return [""]

    def read(self, path: Path, series: str) -> Scan:
        grid = self.grid(path)
        stored = (grid.data_file or path).stat().st_size
        if stored < (needed := prod(grid.sizes) * grid.value_bytes):
            check_packing(path, stored, needed)
        image = grid.load().transpose(grid.axes)
        bscan_um, axial_um, lateral_um = (grid.spacings_um[axis] for axis in grid.axes)
        positions = None
        if bscan_um and lateral_um and len(image) > 1 and _shows_anatomy(path, grid):
            across, _, along = (-_directions(grid)[[0, 2], axis] for axis in grid.axes)
            positions = raster_positions(len(image), image.shape[2], along * lateral_um, across * bscan_um)
        return scan_of(
            image,
            axial_um=axial_um,
            lateral_um=lateral_um,
            bscan_um=bscan_um if len(image) > 1 else None,
            positions=positions,
            warnings=[_TURNED] if _runs_outward(grid) else [],
        )


VOLUME_READERS = (
    VolumeReader("nifti", is_nifti, nifti_grid),
    VolumeReader("metaimage", is_metaimage, metaimage_grid),
    VolumeReader("nrrd", is_nrrd, nrrd_grid),
)


def is_volume(path: Path) -> bool:
    return any(reader.has_suffix(path) for reader in VOLUME_READERS)


def data_files(path: Path) -> list[Path]:
    """The file that holds the values of a header such as .mhd, if there is one."""
    other = path.suffix.lower() in (".mhd", ".nhdr", ".mha", ".nrrd") and _grid(path).data_file
    return [other] if other else []


def mask_on_scan(path: Path, shape: tuple[int, int, int], scan: Path | None) -> np.ndarray:
    """A mask's values as `(bscan, depth, ascan)`, turned by its affine to lie on its scan."""
    mask = _grid(path)
    if sorted(mask.sizes) != sorted(shape) or mask.value_bytes > 8:
        raise InputError(
            f"{path}: the mask is {' x '.join(map(str, mask.sizes))} voxels, and the scan is "
            f"{' x '.join(map(str, shape[::-1]))}; use the mask that was drawn on this scan"
        )
    references = [file for file in (scan, path.with_name(_EXPORTED_IMAGE)) if file and is_volume(file)]
    grids = [grid for file in references if file.is_file() and (grid := _grid(file)).affine is not None]
    values = mask.load()
    if mask.affine is not None:
        for grid in grids:
            axes, flips = _turn(mask, grid)
            if np.abs(np.linalg.solve(mask.affine, grid.affine[:, 3])[:3] - _corner(mask, flips)).max() < 1:  # type: ignore[index]
                return np.flip(values, flips).transpose(axes)
        if grids and not mask.own and any(mask.spacings_um):
            axes, flips = _turn(mask, grids[0])
            if flips or axes != grids[0].axes:
                raise _elsewhere(path)
        elif turn := _from_export(mask, shape):
            return np.flip(values, turn[1]).transpose(turn[0])
        elif not grids and mask.affine[:3, 3].any() and not _is_default(mask):
            raise _elsewhere(path)
    turns = (values.transpose(axes) for axes in (*(grid.axes for grid in grids), mask.axes))
    return next((turned for turned in turns if turned.shape == shape), values.transpose(USUAL_AXES))


def _grid(path: Path) -> Grid:
    grid = next(reader for reader in VOLUME_READERS if reader.has_suffix(path)).grid(path)
    usable = grid.affine is not None and np.isfinite(grid.affine).all() and np.linalg.det(grid.affine)
    return grid if usable else attrs.evolve(grid, affine=None)


def _directions(grid: Grid) -> np.ndarray:
    """The unit vector of each voxel axis, as columns."""
    assert grid.affine is not None
    steps = grid.affine[:3, :3]
    return steps / np.maximum(np.linalg.norm(steps, axis=0), 1e-30)


def _is_default(grid: Grid) -> bool:
    """Whether the axes run as nibabel or ITK write them when nobody states any."""
    return any(np.allclose(_directions(grid), default[:3, :3]) for default in (np.eye(4), LPS))


def _shows_anatomy(path: Path, grid: Grid) -> bool:
    """Only axes whose depth runs to the back of the head do. In ITK's default it does so by chance."""
    if grid.affine is None or (_is_default(grid) and not is_nifti(path)):
        return False
    return bool(-_directions(grid)[1, grid.axes[1]] > 0.9)


def _runs_outward(grid: Grid) -> bool:
    """Whether the depth was reversed. Its direction alone does not say so, since a default affine has it."""
    if grid.affine is None:
        return False
    depth = grid.axes[1]
    step, origin = grid.affine[1, [depth, 3]]
    return bool(step > 0 and np.isclose(-origin / step, grid.sizes[depth] - 1, atol=0.5))


def _turn(mask: Grid, scan: Grid) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The mask's axes along the scan's B-scans, depth and A-scans, and those that run the other way."""
    cosines = _directions(scan)[:, list(scan.axes)].T @ _directions(mask)
    axes = max(permutations(range(3)), key=lambda axes: np.abs(cosines[range(3), axes]).sum())
    return axes, tuple(axis for row, axis in enumerate(axes) if cosines[row, axis] < 0 < mask.sizes[axis] - 1)


def _corner(mask: Grid, flips: tuple[int, ...]) -> np.ndarray:
    return np.array([size - 1 if axis in flips else 0 for axis, size in enumerate(mask.sizes)])


def _from_export(mask: Grid, shape: tuple[int, int, int]) -> tuple[tuple[int, ...], tuple[int, ...]] | None:
    """The turn back to octframe's export, whose first voxel is at the origin and whose depth is posterior."""
    assert mask.affine is not None
    first, directions = np.linalg.solve(mask.affine, [0, 0, 0, 1])[:3], _directions(mask)
    depth = int(np.abs(directions[1]).argmax())
    for reverse in product((False, True), repeat=3):
        flips = tuple(np.flatnonzero(reverse).tolist())
        if np.abs(first - _corner(mask, flips)).max() < 0.5 and (directions[1, depth] > 0) == reverse[depth]:
            others = sorted({0, 1, 2} - {depth}, key=lambda axis: (mask.spacings_um[axis] or np.inf, axis))
            for ascan, bscan in (others, others[::-1]):
                if tuple(mask.sizes[axis] for axis in (bscan, depth, ascan)) == shape:
                    return (bscan, depth, ascan), flips
    return None


def _elsewhere(path: Path) -> InputError:
    return InputError(
        f"{path}: by its orientation (affine) it does not lie on its scan, so left and right could be "
        "swapped; save it with the orientation and origin of the scan that it was drawn on"
    )
