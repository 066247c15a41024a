"""ITK's MetaImage files (.mhd with its .raw, or .mha), as in the RETOUCH data set."""

import re
from functools import partial
from pathlib import Path

import numpy as np

from octframe import InputError
from octframe_formats.voxels import LPS, Grid, beside, load_voxels, place, spacings, three_sizes

_MAX_HEADER_BYTES = 2**20
_SIGNED = {"CHAR": "i1", "SHORT": "i2", "INT": "i4", "LONG": "i4", "LONG_LONG": "i8"}
_TYPES = (
    {"FLOAT": "f4", "DOUBLE": "f8"} | _SIGNED | {f"U{name}": f"u{code[1]}" for name, code in _SIGNED.items()}
)


def is_metaimage(path: Path) -> bool:
    return path.suffix.lower() in (".mhd", ".mha")


def metaimage_grid(path: Path) -> Grid:
    """The header. The format has no unit, and millimetres are ITK's rule."""
    with path.open("rb") as file:
        start = file.read(_MAX_HEADER_BYTES).decode("latin-1")
    if not (last := re.search(r"^ElementDataFile *= *(.*?)[ \r]*(\n|\Z)", start, re.MULTILINE)):
        raise InputError(f"{path}: it has no whole MetaImage header; copy or export it again")
    lines = (line.partition("=") for line in start[: last.start()].splitlines())
    fields = {key.strip(): value.strip() for key, _, value in lines}

    def numbers(*keys: str) -> list[float]:
        return [float(word) for word in next((fields[key] for key in keys if key in fields), "").split()]

    def true(key: str, default: str = "") -> bool:
        return fields.get(key, default).lower()[:1] in ("t", "1")

    sizes = three_sizes(path, tuple(map(int, numbers("DimSize"))))
    kind = _TYPES.get(fields.get("ElementType", "").removeprefix("MET_"))
    plain = kind and true("BinaryData", "true") and numbers("ElementNumberOfChannels") in ([], [1])
    if not plain or last[1].startswith("LIST") or "%" in last[1]:
        raise InputError(f"{path}: its values are not one block of grey voxels; save it again as .mha")
    dtype = (">" if true("BinaryDataByteOrderMSB") or true("ElementByteOrderMSB") else "<") + str(kind)
    count = min(len(numbers("DimSize")), 3)
    steps = (numbers("ElementSpacing", "ElementSize") or [1.0] * 3)[:count]
    turn = numbers("TransformMatrix", "Rotation", "Orientation")
    directions = np.reshape(turn, (count, count)) if len(turn) == count**2 else np.eye(count)
    origin = (numbers("Offset", "Position", "Origin") or [0.0] * 3)[:count]
    name = last[1].encode("latin-1").decode(errors="surrogateescape")
    other = None if name.upper() == "LOCAL" else beside(path, name)
    skipped = int(fields.get("HeaderSize", 0)) if other else 0
    packed = true("CompressedData")
    offset = max(skipped, 0) if other else last.end()
    return Grid(
        sizes,
        spacings(steps, 1000),
        LPS @ place(directions * np.reshape(steps, (-1, 1)), origin),
        partial(load_voxels, other or path, offset, dtype, sizes, packed, min(skipped, 0)),
        np.dtype(dtype).itemsize,
        data_file=other,
    )
