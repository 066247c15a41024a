"""Boundaries in a DICOM height map segmentation (PS3.3 A.91): a frame per surface, a row per B-scan."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from octframe import BOUNDARIES, Floats, InputError
from octframe_formats.dicom_files import frame_count, guarded, load, pixels
from octframe_formats.dicom_frames import attribute
from octframe_formats.heidelberg import BY_NAME

SURFACES = {
    "ILM": ("280677004", "SCT", "ILM - Internal limiting membrane"),
    "RNFL-GCL": ("128289", "DCM", "Outer surface of RNFL"),
    "IPL-INL": ("128291", "DCM", "Outer surface of IPL"),
    "INL-OPL": ("128292", "DCM", "Outer surface of INL"),
    "OPL-ONL": ("128293", "DCM", "Outer surface of OPL"),
    "ELM": ("76710003", "SCT", "ELM - External limiting membrane"),
    "IS-OS": ("128295", "DCM", "Surface between Inner and Outer Segments of the photoreceptors"),
    "OS-RPE": ("128297", "DCM", "Anterior surface of the RPE"),
    "BM": ("128300", "DCM", "Outer surface of the BM"),
    "CSI": ("128301", "DCM", "Surface of the choroid-sclera interface"),
}
"""The code of each boundary (PS3.16, CID 4273)."""

OWN_SCHEME = "99OCTFRAME"
MAX_FRAMES = 2**14

_BY_CODE = {code[0]: name for name, code in SURFACES.items()} | {"T-AA62D": "ILM", "T-AA650": "ELM"}
_BY_LABEL = BY_NAME | {name: name for name in BOUNDARIES}

Place = tuple[str, int]
"""The instance of a scan, and a frame of it counted from 0."""

Heights = dict[str, dict[Place, Floats]]


def read_heights(path: Path, shape: tuple[int, int, int]) -> Heights:
    """Each boundary's rows, by the frame that each belongs to. The file counts from the top edge."""
    with guarded(path):
        data = load(path, pixels=True)
        if data.Columns != shape[2] or frame_count(data) > MAX_FRAMES:
            raise InputError(
                f"{path}: its surfaces are {data.Columns} A-scans wide, and the scan is {shape[2]}; "
                "use the height map that was made from this scan"
            )
        values = pixels(path, data).astype(np.float32)
        padding = [data.get(f"FloatPixelPadding{end}") for end in ("Value", "RangeLimit")]
        limits = [limit for limit in padding if limit is not None] or [np.nan]
        known = (values >= 0) & (values <= shape[1]) & ~((values >= min(limits)) & (values <= max(limits)))
        names = {segment.SegmentNumber: _name(segment) for segment in data.SegmentSequence}
        heights: Heights = {}
        for index, frame in enumerate(np.where(known, values - 0.5, np.nan)):
            number = attribute(data, index, "SegmentIdentificationSequence", "ReferencedSegmentNumber")
            if name := names[number or list(names)[index]]:
                heights.setdefault(name, {}).update(zip(_places(data, index), frame, strict=True))
        return heights


def heights_on(heights: Heights, places: Sequence[Place]) -> dict[str, Floats]:
    """`(bscan, ascan)` depths for the frames at `places`, of the boundaries that have any of them."""
    return {
        name: np.array([rows.get(place, np.nan * next(iter(rows.values()))) for place in places])
        for name, rows in heights.items()
        if not rows.keys().isdisjoint(places)
    }


def _name(segment: Any) -> str | None:
    """By its code, or without a standard code by its label. A surface that is no boundary has none."""
    code = (segment.get("SegmentedPropertyTypeCodeSequence") or [{}])[0]
    label = str(segment.get("SegmentLabel") or "").strip()
    if code.get("CodingSchemeDesignator") == OWN_SCHEME:
        return label
    if code.get("CodeValue") in _BY_CODE or str(code.get("CodeValue")).startswith(("12829", "12830")):
        return _BY_CODE.get(code.get("CodeValue"))
    return _BY_LABEL.get(label.upper())


def _places(data: Any, index: int) -> list[Place]:
    """The frame of the scan for each row. Without numbers, rows follow the stored order of frames."""
    sources = attribute(data, index, "DerivationImageSequence", "SourceImageSequence") or [{}]
    places = []
    for source in sources:
        numbers = source.get("ReferencedFrameNumber") or range(1, data.Rows // len(sources) + 1)
        uid = str(source.get("ReferencedSOPInstanceUID") or "")
        places += [(uid, int(number) - 1) for number in np.ravel(numbers)]
    return places
