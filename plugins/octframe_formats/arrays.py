"""NumPy files: a scan as .npy, and boundaries and regions as .npz. Pickled objects in them are refused."""

from collections.abc import Iterator, Sequence
from io import BytesIO
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import attrs
import numpy as np

from octframe import REGIONS, UNIONS, Boundaries, InputError, Regions, Scan, check_size
from octframe_formats.linear import scan_of
from octframe_formats.streams import read_array, read_at

MAX_ARRAYS = 256
_MAX_HEADER_BYTES = 10_000  # NumPy's own limit
_KNOWN = ".known"
_STANDARD = {name.casefold(): name for name in (*REGIONS, *UNIONS)}


class NpyReader:
    """An array `(bscan, depth, ascan)` or `(depth, ascan)`."""

    name = "npy"

    def accepts(self, path: Path) -> bool:
        return path.suffix.lower() == ".npy"

    def series(self, path: Path) -> Sequence[str]:
        return [""]

    def read(self, path: Path, series: str) -> Scan:
        with path.open("rb") as file:
            shape, fortran, dtype, offset = _header(file)
        if len(shape) not in (2, 3) or min(shape[-2:]) <= 4:
            raise InputError(f"{path}: its shape is {shape}; save it in grey, as (bscan, depth, ascan)")
        if dtype.kind not in "buif":
            raise InputError(f"{path}: it holds {dtype.name} values, not intensities; save plain numbers")
        check_size(path, shape)
        values = read_at(path, offset, dtype, shape[::-1] if fortran else shape)
        return scan_of(values.T if fortran else values)


class NpzLabels:
    """An array `(bscan, ascan)` per boundary, and a boolean one `(bscan, depth, ascan)` per region.

    An array `NAME.known`, `(bscan, ascan)`, tells in which A-scans that region was labelled.
    """

    name = "npz"

    def accepts(self, path: Path) -> bool:
        return path.suffix.lower() == ".npz"

    def read_labels(self, path: Path, shape: tuple[int, int, int], legend: Path | None) -> Boundaries:
        depths = {}
        for array in _arrays(path):
            if not (array.is_region(shape) or array.name.endswith(_KNOWN)):
                depths[array.name] = array.load(shape[::2], "uif", "each boundary as (bscan, ascan)")
        if not depths:
            raise InputError(f"{path}: it has no boundary; give a file of regions as regions, not as labels")
        return Boundaries(depths)

    def read_regions(self, path: Path, shape: tuple[int, int, int], legend: Path | None) -> Regions:
        masks, known = {}, {}
        for array in _arrays(path):
            stem = array.name.removesuffix(_KNOWN)
            name = _STANDARD.get(stem.casefold(), stem)
            if stem != array.name:
                known[name] = array.load(shape[::2], "bui", "it as (bscan, ascan)") != 0
            elif array.dtype.kind == "b" or (1, *array.shape)[-2:] != shape[::2] or len(array.shape) > 2:
                values = array.load(shape, "buif", "each region as booleans, (bscan, depth, ascan)")
                if name in masks:
                    raise InputError(f"{path}: it has {name} twice; remove one")
                masks[name] = values.astype(bool, copy=False)
                if values.dtype.kind != "b" and (values != masks[name] * values.max()).any():
                    raise InputError(f"{path}: '{name}' has several values; save each region as booleans")
        if not masks:
            raise InputError(f"{path}: it has no region; give a file of boundaries as labels, not as regions")
        return Regions(masks, {name: columns for name, columns in known.items() if name in masks})


@attrs.frozen
class _Array:
    """An array of an .npz file, of which only the header has been read."""

    path: Path
    name: str
    file: IO[bytes]
    shape: tuple[int, ...]
    fortran: bool
    dtype: np.dtype

    def is_region(self, scan: tuple[int, int, int]) -> bool:
        flat = (1, *self.shape) == scan and self.shape != scan[::2]
        return self.shape == scan or flat or (self.dtype.kind == "b" and len(self.shape) > 1)

    def load(self, shape: tuple[int, ...], kinds: str, advice: str) -> np.ndarray:
        """The values, if they have `shape`. A single B-scan needs no axis of its own."""
        if shape not in (self.shape, (1, *self.shape)) or self.dtype.kind not in kinds:
            rows = f"{shape[1]} rows and " if len(shape) == 3 else ""
            raise InputError(
                f"{self.path}: '{self.name}' holds {self.dtype.name} values of shape {self.shape}, and the "
                f"scan has {shape[0]} B-scans of {rows}{shape[-1]} A-scans; save {advice}"
            )
        values = read_array(self.path, self.file, self.dtype, self.shape[:: -1 if self.fortran else 1])
        return (values.T if self.fortran else values).reshape(shape)


def _arrays(path: Path) -> Iterator[_Array]:
    with ZipFile(path) as archive:
        if len(archive.infolist()) > MAX_ARRAYS:
            raise InputError(f"{path}: it has more than the limit of {MAX_ARRAYS} arrays; keep the labels")
        for member in archive.infolist():
            if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # others cannot be unpacked in parts
                raise InputError(f"{path}: it is not packed as NumPy packs; save it with numpy.savez")
            with archive.open(member) as file:
                *header, offset = _header(file)
                file.seek(offset)
                yield _Array(path, member.filename.removesuffix(".npy"), file, *header)


def _header(file: IO[bytes]) -> tuple[Any, ...]:
    """The shape, order, type and offset of an array. NumPy would read a header of any stated length."""
    start = BytesIO(file.read(_MAX_HEADER_BYTES))
    old = np.lib.format.read_magic(start) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
    return *read(start), start.tell()
