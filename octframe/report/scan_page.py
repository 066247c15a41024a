"""The page and the pictures of one scan."""

from collections.abc import Iterator, Mapping, Sequence

import attrs
import numpy as np
from PIL import Image, ImageDraw, ImageOps

from octframe.data.boundaries import Boundaries
from octframe.data.pictures import grey, overlay, to_png
from octframe.data.scan import Scan
from octframe.measure import Measured, Measurement
from octframe.measure.regions import AXES, WHOLE_GRID, direction_name, sector_names
from octframe.measure.vascularity import Vessels
from octframe.report.pages import render_page
from octframe.report.viewer import band, shown_bscan, viewer_data

_TABLED = ("thickness", "perpendicular-thickness", "volume")
_ORIGINS = {"given": "as given", "thickness": "found in the layers", "image": "found in the image"}


@attrs.frozen
class _Table:
    """Measurements with a column for each region, and a row for each layer, measure and side."""

    title: str
    rows: dict[tuple[str, str, str], dict[str, Measurement]] = attrs.field(factory=dict)

    @property
    def regions(self) -> list[str]:
        return list(dict.fromkeys(region for cells in self.rows.values() for region in cells))


def scan_report(
    id: str,
    scan: Scan,
    boundaries: Boundaries,
    measured: Measured,
    *,
    doubts: Sequence[str] = (),
    notes: Mapping[str, str] | None = None,
) -> dict[str, bytes]:
    """The files `index.html`, `overlay.png` and, with a choroid, `vessels.png`.

    `doubts` are reasons for review beside the measurements' own, and `notes` are more facts to show.
    """
    reasons = list(dict.fromkeys([*doubts, *measured.doubts]))
    files = {"overlay.png": to_png(overlay(scan.image, boundaries, shown_bscan(scan, measured)))}
    if measured.vessels:
        files["vessels.png"] = to_png(_vessel_picture(scan, boundaries, measured.vessels))
    files["index.html"] = render_page(
        "scan.html",
        id=id,
        doubts=reasons,
        facts=[*_facts(scan, measured), *(notes or {}).items()],
        data=viewer_data(scan, boundaries, measured, whole=bool(reasons)),
        layers=list(measured.thickness),
        sides=[direction_name(*way, scan.eye) for way in AXES],
        tables=_tables(scan, measured),
        others=[row for row in measured.rows if row.measure not in _TABLED],
        vessels=measured.vessels,
    )
    return files


def _vessel_picture(scan: Scan, boundaries: Boundaries, vessels: Vessels) -> Image.Image:
    """The choroid at raised contrast, and again with the lumen red and the subfoveal region marked."""
    rows = slice(*band(boundaries.only(("BM", "CSI")).take([vessels.bscan]), scan.shape[1], 20))
    plain = grey(scan.image[vessels.bscan, rows])
    if vessels.choroid.any():
        plain = ImageOps.autocontrast(plain, 0.5, mask=Image.fromarray(vessels.choroid[rows]))
    picture = Image.new("RGB", (plain.width, 2 * plain.height + 4), "white")
    below = plain.height + 4
    picture.paste(plain, (0, 0))
    picture.paste(plain, (0, below))
    picture.paste("#ff3b30", (0, below), Image.fromarray(vessels.lumen[rows] * np.uint8(110)))
    for x in (vessels.subfoveal.start - 1, vessels.subfoveal.stop) if vessels.subfoveal else ():
        ImageDraw.Draw(picture).line((x, below, x, picture.height), "#f5e642")
    return picture


def _facts(scan: Scan, measured: Measured) -> Iterator[tuple[str, str]]:
    def sourced(name: str, text: str | None) -> str:
        return f"{text} ({scan.origins[name]})" if text and name in scan.origins else text or "unknown"

    yield "scan", "{}, {} x {} x {}".format(scan.pattern, *scan.shape)
    yield "eye", sourced("eye", scan.eye)
    spacings = {"axial_um": "axial spacing", "lateral_um": "lateral spacing", "bscan_um": "B-scan spacing"}
    for name, label in list(spacings.items())[: 3 if scan.pattern == "raster" else 2]:
        yield label, sourced(name, getattr(scan, name) and f"{getattr(scan, name):.4g} µm")
    if scan.quality is not None:
        yield "device quality", f"{scan.quality:.3g}"
    if fovea := measured.fovea:
        yield "fovea", f"B-scan {round(fovea.bscan, 1):g}, A-scan {fovea.ascan:.0f}, {_ORIGINS[fovea.origin]}"
    else:
        yield "fovea", "not found"


def _tables(scan: Scan, measured: Measured) -> list[_Table]:
    main = {"all", "subfoveal", WHOLE_GRID, *sector_names(scan.eye)}
    unit = "µm" if measured.unit == "um" else "px"
    means, steps = _Table(f"Thickness, {unit}"), _Table(f"Thickness at steps from the fovea, {unit}")
    volumes = _Table("Volume, mm³")
    for row in measured.rows:
        if row.measure in _TABLED and row.region in main:
            table = volumes if row.measure == "volume" else means
            table.rows.setdefault((row.layer, row.measure, ""), {})[row.region.replace("-", "\n")] = row
        elif row.measure in _TABLED:
            side, _, distance = row.region.rpartition("-")
            steps.rows.setdefault((row.layer, row.measure, side), {})[distance.replace("um", " µm")] = row
    return [table for table in (means, steps, volumes) if table.rows]
