"""DICOM ophthalmic tomography (PS3.3 A.52). No attribute that names the patient is looked at."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from octframe import InputError, Scan, check_size, unit_range
from octframe_formats.colours import grey
from octframe_formats.layout import EYES, Layout, lay_out, micrometres, normal

_TOMOGRAPHY = "1.2.840.10008.5.1.4.1.1.77.1.5.4"
_NOMINAL = "file's slice thickness (nominal)"


class DicomReader:
    """Takes .dcm files, and DICOM files without a suffix. Photographs and reports are not scans."""

    name = "dicom"

    def accepts(self, path: Path) -> bool:
        if path.suffix.lower() not in (".dcm", ".dicom"):
            if path.name.upper() == "DICOMDIR" or (path.suffix and not path.suffix[1:].isdigit()):
                return False
            with path.open("rb") as file:
                if file.read(132)[128:] != b"DICM":
                    return False
        import pydicom

        try:
            header = pydicom.dcmread(path, stop_before_pixels=True, specific_tags=["SOPClassUID", "Modality"])
            return header.get("SOPClassUID") == _TOMOGRAPHY or header.get("Modality") in (None, "OPT", "OCT")
        except Exception:
            return True

    def series(self, path: Path) -> Sequence[str]:
        return [""]

    def read(self, path: Path, series: str) -> Scan:
        import pydicom

        try:
            return _scan(path, pydicom.dcmread(path))
        except InputError:
            raise
        except Exception as error:  # pydicom's messages may quote values from the header
            cause = type(error).__name__
            raise InputError(
                f"{path}: it is no DICOM file, or a damaged or truncated one ({cause}); export it again"
            ) from None


def _scan(path: Path, data: Any) -> Scan:
    bscans, ascans = int(data.get("NumberOfFrames") or 1), data.Columns
    check_size(path, (bscans, data.Rows, ascans))
    if len(data.get("PerFrameFunctionalGroupsSequence") or ()) not in (0, bscans):
        raise InputError(f"{path}: it does not describe each of its {bscans} frames; export it again")
    spacings = np.array(_each(data, "PixelMeasuresSequence", "PixelSpacing") or [[0, 0]], float)
    if not np.allclose(spacings, spacings[0], rtol=0.01):
        raise InputError(f"{path}: its frames differ in pixel spacing; export each scan pattern by itself")
    axial_um, lateral_um = map(micrometres, spacings[0])  # between rows, then between columns
    layout, origins = _layout(path, data, bscans, lateral_um), {}
    if layout.pattern == "raster" and layout.bscan_um is None:
        thickness = _each(data, "PixelMeasuresSequence", "SliceThickness") or [None]
        layout, origins = attrs.evolve(layout, bscan_um=micrometres(thickness[0])), {"bscan_um": _NOMINAL}
    sides = [data.get("ImageLaterality"), *_each(data, "FrameAnatomySequence", "FrameLaterality")]
    eyes = {EYES.get(side) for side in sides if side} or {EYES.get(data.get("Laterality"))}
    image = unit_range(_frames(path, data, bscans))
    return Scan(
        1 - image if data.get("PhotometricInterpretation") == "MONOCHROME1" else image,
        axial_um=axial_um,
        lateral_um=lateral_um,
        bscan_um=layout.bscan_um,
        eye=eyes.pop() if len(eyes) == 1 else None,
        pattern=layout.pattern,
        positions=layout.positions,
        origins=origins,
    )


def _frames(path: Path, data: Any, bscans: int) -> np.ndarray:
    from pydicom.pixels import get_decoder

    syntax = data.file_meta.TransferSyntaxUID
    if not get_decoder(syntax).is_available:
        raise InputError(
            f"{path}: pydicom cannot unpack '{syntax.name}' as installed; export it uncompressed, "
            "or run: pip install python-gdcm"
        )
    colours = () if data.get("SamplesPerPixel", 1) == 1 else (3,)
    frames = data.pixel_array.reshape(bscans, data.Rows, data.Columns, *colours)
    return np.stack([grey(frame) for frame in frames]) if colours else frames


def _each(data: Any, macro: str, keyword: str) -> list[Any]:
    """An attribute of every frame, or its one shared value. Older files have it at the top level."""
    for name in ("PerFrameFunctionalGroupsSequence", "SharedFunctionalGroupsSequence"):
        values = [(group.get(macro) or [{}])[0].get(keyword) for group in data.get(name) or ()]
        if values and all(value not in (None, "") for value in values):
            return values
    return [] if data.get(keyword) in (None, "") else [data.get(keyword)]


def _layout(path: Path, data: Any, bscans: int, lateral_um: float | None) -> Layout:
    """Places on the fundus picture tell the pattern best, and patient coordinates the distance."""
    corners = 1000 * np.array(_each(data, "PlanePositionSequence", "ImagePositionPatient"), float)
    moving = len(corners) == bscans > 1 and np.diff(corners, axis=0).any(axis=1).all()
    step = micrometres((_each(data, "PixelMeasuresSequence", "SpacingBetweenSlices") or [None])[0])
    if moving:
        step = float(np.linalg.norm(corners[-1] - corners[0])) / (bscans - 1) or None
    layout = _on_fundus(path, data, bscans, lateral_um)
    if layout is None:
        layout = _in_patient(data, corners, lateral_um) if moving else None
        return layout or (Layout("raster", None, step) if bscans > 1 else Layout("line"))
    if step and layout.bscan_um and layout.positions is not None:
        sideways = normal(layout.positions)
        offsets = (layout.positions.mean(axis=1) @ sideways)[:, None, None] * sideways
        return Layout("raster", layout.positions + offsets * (step / layout.bscan_um - 1), step)
    return attrs.evolve(layout, bscan_um=step) if step and layout.pattern == "raster" else layout


def _on_fundus(path: Path, data: Any, bscans: int, lateral_um: float | None) -> Layout | None:
    """From the Ophthalmic Frame Location macro: (row, column) pairs for the ends, or for every A-scan."""
    if "TRANSVERSE" in _each(data, "OphthalmicFrameLocationSequence", "OphthalmicImageOrientation"):
        raise InputError(f"{path}: its frames are en face pictures; export the B-scans")
    located = _each(data, "OphthalmicFrameLocationSequence", "ReferenceCoordinates")
    if len(located) != bscans:
        return None
    tracks = [np.reshape(points, (-1, 2))[:, ::-1] for points in located]
    lengths = np.array([np.linalg.norm(np.diff(track, axis=0), axis=1).sum() for track in tracks])
    ends = np.array([track[[0, -1]] for track in tracks])
    chords = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1)
    if (chords < 0.95 * lengths).any():
        return Layout("circle" if (chords < 0.1 * lengths).all() else "line")
    return lay_out(ends, data.Columns, lateral_um, None)


def _in_patient(data: Any, corners_um: np.ndarray, lateral_um: float | None) -> Layout | None:
    """From patient coordinates, whose axes run to the patient's left, back and head."""
    cosines = np.array(_each(data, "PlaneOrientationSequence", "ImageOrientationPatient"), float)
    if not len(cosines) or not lateral_um or (np.abs(cosines[:, 4]) < 0.9).any():
        return None
    ends = np.stack([corners_um, corners_um + cosines[:, :3] * lateral_um * (data.Columns - 1)], axis=1)
    return lay_out(ends[..., [0, 2]] * [1, -1], data.Columns, lateral_um, 1)
