"""NumPy files: a scan as .npy, and boundaries as .npz. Pickled objects in them are refused."""

from collections.abc import Sequence
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from octframe import Boundaries, InputError, Scan, check_size, unit_range

MAX_ARRAYS = 64


class NpyReader:
    """An array `(bscan, depth, ascan)` or `(depth, ascan)`."""

    name = "npy"

    def accepts(self, path: Path) -> bool:
        return path.suffix.lower() == ".npy"

    def series(self, path: Path) -> Sequence[str]:
        return [""]

    def read(self, path: Path, series: str) -> Scan:
        values = np.lib.format.open_memmap(path, "r")
        if values.ndim not in (2, 3) or min(values.shape[-2:]) <= 4:
            raise InputError(
                f"{path}: its shape is {values.shape}; save it in grey, as (bscan, depth, ascan)"
            )
        check_size(path, values.shape)
        return Scan(unit_range(values))


class NpzLabels:
    """One array `(bscan, ascan)` per boundary, as in `boundaries.npz`."""

    name = "npz"

    def accepts(self, path: Path) -> bool:
        return path.suffix.lower() == ".npz"

    def read_labels(self, path: Path, shape: tuple[int, int, int], legend: Path | None) -> Boundaries:
        bscans, _, ascans = shape
        depths = {}
        with ZipFile(path) as archive:
            if len(archive.namelist()) > MAX_ARRAYS:
                raise InputError(
                    f"{path}: it has more than the limit of {MAX_ARRAYS} arrays; keep the boundaries"
                )
            for member in archive.namelist():
                name = member.removesuffix(".npy")
                with archive.open(member) as file:
                    old = np.lib.format.read_magic(file) == (1, 0)
                    header = (
                        np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
                    )
                    size, _, dtype = header(file)
                    if (1, *size)[-2:] != (bscans, ascans) or len(size) > 2 or dtype.kind not in "uif":
                        raise InputError(
                            f"{path}: '{name}' holds {dtype.name} values of shape {size}, and the scan has "
                            f"{bscans} B-scans of {ascans} A-scans; save each boundary as (bscan, ascan)"
                        )
                    file.seek(0)
                    depths[name] = np.lib.format.read_array(file, allow_pickle=False)
        return Boundaries(depths)
