"""Finding the fovea: a pit with a rim on every side, which is not the cup of the optic disc.

All tests are ratios of thicknesses, so they need no axial spacing.
"""

from collections.abc import Iterator
from typing import Literal

import attrs
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from octframe.base.errors import InputError
from octframe.data.boundaries import Boundaries, Floats
from octframe.data.geometry import Geometry, Transform
from octframe.data.scan import Scan
from octframe.data.segmented import Fovea
from octframe.data.spacing import working_spacing
from octframe.measure.layout import Layout
from octframe.measure.smoothing import box_mean

_CELL_UM = 100.0
_RIM_UM = (500, 750, 1000, 1250)
_PIT_UM = 600.0
_TRIES = 5


@attrs.frozen
class _Limits:
    """The most that a pit may have, as shares of the thickness of its rim.

    Attributes:
        floor, floor_on_line: Its floor. The second is stricter, because a line beside the fovea also dips.
        fibres: The RNFL of its rim, which is far thicker around the disc.
    """

    floor: float
    floor_on_line: float
    fibres: float


_INNER = _Limits(0.6, 0.33, 0.55)
_WHOLE = _Limits(0.88, 0.83, 0.2)


@attrs.frozen(eq=False)
class _Cue:
    """`(bscan, ascan)` maps that show the pit.

    Attributes:
        dipping: The thickness in which to look for it.
        retina, fibres: The thickness of the whole retina and of the RNFL; NaN where unknown.
        base: The depth of the retina's underside.
    """

    limits: _Limits
    dipping: Floats
    retina: Floats
    fibres: Floats
    base: Floats
    origin: Literal["thickness", "image"] = "thickness"


def given_fovea(scan: Scan, layout: Layout | None, bscan: float, ascan: float) -> Fovea:
    bscans, _, ascans = scan.shape
    if not (0 <= bscan <= bscans - 1 and 0 <= ascan <= ascans - 1):
        raise InputError(
            f"the fovea (B-scan {bscan:g}, A-scan {ascan:g}) lies outside the scan; "
            f"give a B-scan from 0 to {bscans - 1} and an A-scan from 0 to {ascans - 1}"
        )
    return Fovea(float(bscan), float(ascan), "given", _pair(layout.place(bscan, ascan)) if layout else None)


def find_fovea(scan: Scan, boundaries: Boundaries, layout: Layout | None) -> Fovea | None:
    """The deepest foveal pit, in the scan's area or else on any one of its B-scans."""
    step = working_spacing(scan)[1]
    for cue in _cues(scan, boundaries, step) if scan.pattern != "circle" else ():
        maps = np.stack([box_mean(m, 0, _CELL_UM / 2 / step) for m in (cue.dipping, cue.retina, cue.fibres)])
        for pit in _in_area(cue, maps, layout) if layout else _on_lines(cue, maps, step):
            certain = layout or cue.limits is _INNER or _lacks_inner_layers(scan, cue, pit, step)
            if certain and _is_smooth(maps[0], pit, step) and _has_rpe(scan, cue.base, pit, step):
                return pit
    return None


def _cues(scan: Scan, boundaries: Boundaries, step: float) -> Iterator[_Cue]:
    """The inner layers first, because oedema leaves them thin at the fovea; then the whole retina."""
    found = boundaries.known_names
    base = next((name for name in ("BM", "OS-RPE", "IS-OS") if name in found), "BM")
    top, fibres, inner, bottom = boundaries.stack(("ILM", "RNFL-GCL", "IPL-INL", base))
    retina, fibres = bottom - top, fibres - top
    if "ILM" in found and "IPL-INL" in found:
        yield _Cue(_INNER, inner - top, retina, fibres, bottom)
    if "ILM" in found:
        yield _Cue(_WHOLE, retina, retina, fibres, bottom)
    elif base in found:
        retina = bottom - _inner_surface(scan, bottom, step)
        yield _Cue(_WHOLE, retina, retina, fibres, bottom, "image")


def _inner_surface(scan: Scan, base: Floats, step: float) -> Floats:
    """A rough ILM: where each A-scan, from the top, first stays brighter than the vitreous."""
    height = round(650 / scan.axial_um) if scan.axial_um else scan.shape[1] // 2
    rows = (
        int(np.nanmin(base).clip(0, scan.shape[1])) - height,
        int(np.nanmax(base).clip(0, scan.shape[1])) + 1,
    )
    scale = (min(70 / height, 1), min(step / 50, 1))
    transform = Transform(Geometry(rows=rows, scale=scale), scan.shape)
    small = transform.apply(attrs.evolve(scan, landmarks=Boundaries({"base": base})))
    height = max(round(height * scale[0]), 1)
    bottom = small.landmarks["base"]
    above = np.nan_to_num(bottom).astype(int)[:, None] - np.arange(height)[::-1, None]
    band = np.take_along_axis(small.image, above.clip(0, small.shape[1] - 1), axis=1)
    vitreous = np.median(band[:, : height // 3 + 1], axis=(1, 2), keepdims=True)
    tissue = np.median(band[:, -(height // 3 + 1) :], axis=(1, 2), keepdims=True)
    # The split with the most vitreous above it and the most tissue below it.
    votes = np.clip(3 * (band - vitreous) / np.maximum(tissue - vitreous, 1e-3) - 1, -1, 1)
    surface = bottom - height + 1 + votes.cumsum(axis=1).argmin(axis=1)
    surface = np.median(sliding_window_view(np.pad(surface, ((0, 0), (2, 2)), "edge"), 5, axis=1), axis=2)
    return transform.back(Boundaries({"ILM": surface}))["ILM"]


def _in_area(cue: _Cue, maps: Floats, layout: Layout) -> Iterator[Fovea]:
    places = layout.grid(_CELL_UM)
    cells = np.stack([box_mean(m, 1, 1) for m in layout.sample(maps, places)[0]])
    ways = [(np.sin(angle), np.cos(angle)) for angle in np.arange(4) * np.pi / 4]
    axis = np.linspace(-_PIT_UM, _PIT_UM, 49)
    offsets = np.stack(np.meshgrid(axis, axis), axis=-1)
    offsets = offsets[np.hypot(*offsets.T) <= _PIT_UM]
    for row, column, depth in _pits(cells, ways, cue.limits.floor, cue.limits.fibres):
        place = places[row, column]
        for _ in range(2):
            values = layout.sample(maps[:1], place + offsets)[0][0]
            place = place + _centre(offsets, values, depth)
        partial = np.isnan(values[np.hypot(*offsets.T) <= 250]).mean() > 0.05
        yield Fovea(*layout.index(place), cue.origin, _pair(place), bool(partial))


def _on_lines(cue: _Cue, maps: Floats, step: float) -> Iterator[Fovea]:
    ascans = np.arange(maps.shape[2])
    columns = np.arange(0, len(ascans), _CELL_UM / step).astype(int)
    for bscan, column, depth in _pits(
        maps[:, :, columns], [(0.0, 1.0)], cue.limits.floor_on_line, cue.limits.fibres
    ):
        near = ascans[np.abs(ascans - columns[column]) * step <= _PIT_UM]
        ascan = float(_centre(near, maps[0, bscan, near], depth))
        partial = np.isnan(maps[0, bscan, np.abs(ascans - ascan) * step <= max(250, step)]).mean() > 0.05
        yield Fovea(float(bscan), ascan, cue.origin, None, bool(partial))


def _pits(
    cells: Floats, ways: list[tuple[float, float]], floor: float, fibres: float
) -> Iterator[tuple[int, int, float]]:
    """The row, column and depth of the deepest dips that have a rim on both sides along `ways`."""
    margin = int(_RIM_UM[-1] / _CELL_UM) + 1
    padded = np.pad(cells, ((0, 0), (margin, margin), (margin, margin)), constant_values=np.nan)

    def rim_toward(dy: float, dx: float) -> Floats:
        corners = [(margin + round(dy * r / _CELL_UM), margin + round(dx * r / _CELL_UM)) for r in _RIM_UM]
        return np.fmax.reduce([padded[:, y : y + cells.shape[1], x : x + cells.shape[2]] for y, x in corners])

    sides = np.array([[rim_toward(dy, dx), rim_toward(-dy, -dx)] for dy, dx in ways])
    rim, retina_rim, _ = np.fmin.reduce(sides.min(axis=1))
    thickness, retina, _ = cells
    # The cup of the disc is deeper than any pit, and its rim is thick with nerve fibres.
    cup = (retina < 0.35 * retina_rim) | (np.fmin.reduce(sides[:, :, 2].mean(axis=1)) > fibres * rim)
    depths = np.where((thickness < floor * rim) & ~cup, np.maximum(rim - thickness, 0), 0)
    rows, columns = np.indices(depths.shape)
    for _ in range(_TRIES):
        row, column = map(int, np.unravel_index(depths.argmax(), depths.shape))
        if not depths[row, column]:
            return
        yield row, column, float(depths[row, column])
        depths[np.hypot(rows - row, columns - column) < margin] = 0


def _centre(places: np.ndarray, values: Floats, depth: float) -> np.ndarray:
    """The centre of gravity of the pit's lowest part, which also suits a flat floor."""
    weights = np.nan_to_num(np.maximum(np.fmin.reduce(values) + 0.3 * depth - values, 0))
    return weights @ places / max(weights.sum(), 1e-9)


def _is_smooth(thickness: Floats, pit: Fovea, step: float) -> bool:
    """Whether a dip slopes gently. One that a failed segmentation leaves has cliffs."""
    at = pit.ascan + np.arange(-_RIM_UM[-1], _RIM_UM[-1], 50) / step
    profile = np.interp(at, np.arange(thickness.shape[1]), thickness[round(pit.bscan)])
    depth = np.fmax.reduce(profile) - np.fmin.reduce(profile)
    return not (np.abs(np.diff(profile)) > 0.35 * depth).any()


def _has_rpe(scan: Scan, base: Floats, pit: Fovea, step: float) -> bool:
    """Whether the bright outer bands go on under the pit. In the disc they end."""
    bscan = round(pit.bscan)
    columns = np.flatnonzero(np.isfinite(base[bscan]))
    near = np.abs(columns - pit.ascan) * step <= max(300, step)
    if not near.any():
        return True
    rows = base[bscan, columns].astype(int) + np.arange(-scan.shape[1] // 30, 4)[:, None]
    brightest = scan.image[bscan][rows.clip(0, scan.shape[1] - 1), columns].max(axis=0)
    return bool(np.median(brightest[near]) >= 0.7 * np.percentile(brightest, 75))


def _lacks_inner_layers(scan: Scan, cue: _Cue, pit: Fovea, step: float) -> bool:
    """Whether the upper half of the retina is darker in a dip than on its rim, as only at the fovea."""
    bscan = round(pit.bscan)
    columns = np.flatnonzero(np.isfinite(cue.retina[bscan]))
    retina, away = cue.retina[bscan, columns], (columns - pit.ascan) * step
    rows = (cue.base[bscan, columns] - retina * np.linspace(0.5, 0.92, 12)[:, None]).astype(int)
    brightness = scan.image[bscan][rows.clip(0, scan.shape[1] - 1), columns].mean(axis=0)
    parts = [brightness[np.abs(away - at) <= reach] for at, reach in ((0, 150), (-800, 400), (800, 400))]
    if not all(map(len, parts)):
        return False
    floor, *rims = map(np.median, parts)
    return bool(floor <= 0.96 * min(rims))


def _pair(place: np.ndarray) -> tuple[float, float]:
    return float(place[0]), float(place[1])
