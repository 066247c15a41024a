"""Segmentations and corrections as .npz files."""

from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo
from zlib import error as ZlibError

import numpy as np
from numpy.typing import NDArray

from octframe.base.errors import InputError
from octframe.data.boundaries import Boundaries
from octframe.data.correction import Correction, Points
from octframe.data.regions import Regions

BOUNDARIES, CONFIDENCE, REGIONS = "boundaries.npz", "confidence.npz", "regions.npz"

Arrays = dict[str, NDArray[Any]]

_KNOWN = ".known"


def to_npz(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    """Arrays by any names, even those that `numpy.savez` has for its own parameters. Masks are compressed."""
    buffer = BytesIO()
    with ZipFile(buffer, "w", compresslevel=1) as archive:
        for name, array in arrays.items():
            archive.compression = ZIP_STORED if array.dtype.kind == "f" else ZIP_DEFLATED
            with archive.open(
                f"{name}.npy" if archive.compression else ZipInfo(f"{name}.npy"), "w"
            ) as member:
                np.save(member, array)
    return buffer.getvalue()


def read_npz(path: Path, content: bytes | None = None) -> Arrays:
    """The arrays of one of octframe's own files, or none if there is no such file."""
    if content is None and not path.exists():
        return {}
    try:
        with np.load(path if content is None else BytesIO(content)) as arrays:
            return dict(arrays)
    except (BadZipFile, ZlibError, EOFError, ValueError) as error:
        raise InputError(f"{path}: it is damaged; restore it, or move it out of its folder") from error


def result_files(boundaries: Boundaries, regions: Regions) -> dict[str, bytes]:
    """The content of `boundaries.npz`, and of `confidence.npz` and `regions.npz` if there is any."""
    masks = {**regions.masks, **{name + _KNOWN: known for name, known in regions.known.items()}}
    files = {
        name: to_npz(arrays)
        for name, arrays in ((CONFIDENCE, boundaries.confidence), (REGIONS, masks))
        if arrays
    }
    return files | {BOUNDARIES: to_npz(boundaries.depths)}


def read_boundaries(folder: Path) -> Boundaries:
    """The boundaries in a scan's folder, with their confidence."""
    return Boundaries(read_npz(folder / BOUNDARIES), read_npz(folder / CONFIDENCE))


def read_regions(folder: Path) -> Regions:
    """The regions in a scan's folder."""
    arrays = read_npz(folder / REGIONS)
    known = {name.removesuffix(_KNOWN): array for name, array in arrays.items() if array.ndim == 2}
    return Regions({name: array for name, array in arrays.items() if array.ndim == 3}, known)


def pack_segmentation(boundaries: Boundaries, regions: Regions) -> Arrays:
    """A segmentation as arrays for one file. Masks are stored as bits."""
    groups = {"depths": boundaries.depths, "confidence": boundaries.confidence, "known": regions.known}
    groups["bits"] = {name: np.packbits(mask) for name, mask in regions.masks.items()}
    arrays = {f"{group}:{name}": array for group in groups for name, array in groups[group].items()}
    return arrays | {"region shape": np.array(regions.shape, np.int64)}


def unpack_segmentation(arrays: Arrays) -> tuple[Boundaries, Regions]:
    shape = arrays.get("region shape", ())
    masks = {
        name: np.unpackbits(bits, count=int(np.prod(shape))).view(bool).reshape(shape)
        for name, bits in group_of(arrays, "bits").items()
    }
    boundaries = Boundaries(group_of(arrays, "depths"), group_of(arrays, "confidence"))
    return boundaries, Regions(masks, group_of(arrays, "known"))


def pack_correction(correction: Correction) -> Arrays:
    arrays: Arrays = {"shape": np.array(correction.shape), "fovea": np.array(correction.fovea or (), float)}
    for kind, named in (("boundary", correction.boundaries), ("region", correction.regions)):
        for name, points in named.items():
            steps = np.diff(points.index, prepend=0).astype(np.int32)  # they compress well
            arrays |= {f"{kind} steps:{name}": steps, f"{kind} values:{name}": points.values}
    return arrays


def unpack_correction(arrays: Arrays) -> Correction:
    boundaries, regions = (
        {
            name: Points(np.cumsum(steps, dtype=np.int64), arrays[f"{kind} values:{name}"])
            for name, steps in group_of(arrays, f"{kind} steps").items()
        }
        for kind in ("boundary", "region")
    )
    return Correction(
        tuple(arrays["shape"].tolist()), boundaries, regions, tuple(arrays["fovea"].tolist()) or None
    )


def group_of(arrays: Arrays, group: str) -> Arrays:
    return {key.partition(":")[2]: array for key, array in arrays.items() if key.startswith(f"{group}:")}
