"""Arrays in the small forms that the pages' scripts read. `viewer/unpacking.js` is the other half."""

import zlib
from base64 import b64encode
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_CODES = 2**16 - 3


def packed(values: NDArray[Any], step: float) -> dict[str, Any]:
    """Values to the nearest half `step`, which should be a power of two. It grows if the range needs it.

    Each value has a 16-bit code, or 0 if it is unknown. The differences between neighbouring codes, plus
    128, are compressed as all the low bytes and then all the high bytes.
    """
    flat = np.asarray(values, np.float32).ravel()
    known = np.isfinite(flat)
    low = float(np.floor(flat.min(where=known, initial=0)))
    while float(flat.max(where=known, initial=0)) - low > _CODES * step:
        step *= 2
    codes = np.where(known, (flat - low) / step + 1, 0).astype("<u2")
    changes = np.diff(codes, prepend=np.uint16(0)) + np.uint16(128)
    deflate = zlib.compressobj(1, strategy=zlib.Z_RLE)
    content = deflate.compress(changes.view(np.uint8).reshape(-1, 2).T.tobytes()) + deflate.flush()
    return {"low": low, "step": step, "codes": b64encode(content).decode()}


def runs(mask: NDArray[np.bool_]) -> list[int]:
    """The lengths of the runs of a flattened mask: outside, inside, outside, and so on to the last inside."""
    if not mask.any():
        return []
    edges = np.flatnonzero(np.diff(mask.ravel(), prepend=False, append=False))
    return np.diff(edges, prepend=0).tolist()


def jpeg_address(picture: Image.Image, quality: int) -> str:
    """An address that holds the picture itself."""
    buffer = BytesIO()
    picture.save(buffer, "JPEG", quality=quality)
    return "data:image/jpeg;base64," + b64encode(buffer.getvalue()).decode()
