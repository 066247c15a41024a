"""What a file may state about how a scan was taken, beside its spacing."""

import attrs
from numpy.typing import ArrayLike

from octframe.data.boundaries import Floats, read_only


@attrs.frozen
class Circle:
    """A ring scan. Angles are in degrees, clockwise from straight up (superior) in a fundus picture.

    Attributes:
        diameter_um: None if the file gives no scale.
        start_deg: Where the first A-scan lies; 270 is the left of the picture.
        clockwise: Whether the A-scans run clockwise.
        fovea_deg: The direction from the disc to the fovea, if the file has it.
        centre: (x, y) in micrometres, like `Scan.positions`.
    """

    diameter_um: float | None = None
    start_deg: float | None = None
    clockwise: bool | None = None
    fovea_deg: float | None = None
    centre: tuple[float, float] | None = None


def _picture(values: ArrayLike) -> Floats:
    return read_only(values)


@attrs.frozen(eq=False)
class Fundus:
    """The fundus picture of a scan.

    Attributes:
        image: `(row, column)`, from 0 to 1.
        pixel_um: The (x, y) size of a pixel.
        origin: The (x, y) of its top left corner in micrometres, like `Scan.positions`.
    """

    image: Floats = attrs.field(converter=_picture)
    pixel_um: tuple[float, float]
    origin: tuple[float, float] = (0.0, 0.0)
