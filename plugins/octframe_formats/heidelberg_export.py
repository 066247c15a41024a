"""Pictures as the Heidelberg software exports them: beside a fundus panel, and perhaps black on white."""

from typing import ClassVar

import attrs

from octframe import Geometry, Prepared, Scan, State
from octframe_formats.frames import heidelberg_frame, is_on_white


@attrs.frozen
class HeidelbergExport:
    """Crop the B-scan out of a Heidelberg export. Any other scan passes unchanged.

    An export has a square fundus panel of 496 or 768 pixels on the left of the B-scan, with or without a
    strip of text below: 1264 x 596 or 1520 x 496, for example. It is told from a B-scan of the same size
    by its content. Any other frame that the reader found is cropped too.
    """

    name: ClassVar[str] = "heidelberg-export"

    def preprocess(self, scan: Scan, learned: State) -> Prepared:
        frame = scan.frame
        if not frame and not scan.device_layers:
            frame = heidelberg_frame(scan.image[len(scan.image) // 2])
        return Prepared(geometry=Geometry(rows=frame[:2], columns=frame[2:])) if frame else Prepared()


@attrs.frozen
class Invert:
    """Turn a black-on-white scan into white on black. Any other scan passes unchanged."""

    name: ClassVar[str] = "invert"

    def preprocess(self, scan: Scan, learned: State) -> Prepared:
        steps = tuple(
            slice(size // count // 2, None, size // count + 1)
            for size, count in zip(scan.shape, (3, 48, 48), strict=True)
        )
        return Prepared(image=1 - scan.image) if is_on_white(scan.image[steps]) else Prepared()
