"""The pages across scans: each eye's course over its visits, and the values of groups."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs
import numpy as np

from octframe.data.pictures import to_png
from octframe.report.pages import write_page

if TYPE_CHECKING:
    from octframe.measure.visits import Change

FOLDER = "visits.d"

_PLOTTED = [
    ("retina", "central", "thickness"),
    *((layer, "etdrs", "thickness") for layer in ("retina", "RNFL", "GCIPL", "INL")),
    ("choroid", "subfoveal", "thickness"),
    *((lesion, "all", "volume") for lesion in ("IRF", "SRF", "PED")),
]
_PLOTTED_OTHERWISE = [
    ("RNFL", "all", "thickness"),
    ("RNFL", "temporal", "thickness"),
    ("retina", "all", "thickness"),
]
_LEAST_SPAN = 0.1  # of the values, so that noise does not fill a plot
_MOST_DOTS = 60
_DIVERGING = ((178, 255, 33), (24, 255, 102), (43, 255, 172))  # red, green and blue at -1, 0 and 1


class Rate(NamedTuple):
    """A slope per year, its 95% confidence interval, and the number of visits in it."""

    slope: float
    low: float | None
    high: float | None
    visits: int


@attrs.frozen
class Trend:
    """One value at each visit of an eye: the number and whether it is `ok`, or None."""

    layer: str
    region: str
    measure: str
    unit: str
    values: Sequence[tuple[float, bool] | None]
    rate: Rate | None


@attrs.frozen
class Course:
    """The scans of one site in one eye.

    Attributes:
        visits, years, ids: For each visit, its name, the time since the first, and its scans.
        pictures: The last visit's change maps by layer, as `change_picture` gives them.
        unmatched: The visits that could not be aligned to the first.
    """

    site: str
    visits: Sequence[str]
    years: Sequence[float | None]
    ids: Sequence[Sequence[str]]
    trends: Sequence[Trend]
    pictures: Mapping[str, tuple[str, float]]
    unmatched: Sequence[str]

    def headlines(self) -> list[Trend]:
        """The values that are plotted. A lesion that the eye never had is not."""
        known = {(t.layer, t.region, t.measure): t for t in self.trends if any(v and v[0] for v in t.values)}
        usual = [known[key] for key in _PLOTTED if key in known]
        gridded = any(trend.region == "etdrs" for trend in usual)
        return usual if gridded else [known[key] for key in _PLOTTED_OTHERWISE if key in known] + usual

    def plot(self, trend: Trend) -> dict[str, Any]:
        """Places from 0 to 1, with y downward: of each point, and of the ends of the fitted line."""
        times = np.array([index if year is None else year for index, year in enumerate(self.years)])
        points = [(x, *value) for x, value in zip(times / times[-1], trend.values, strict=True) if value]
        low, high = _limits([value for _, value, _ in points])
        line = []
        if trend.rate:
            x, y = np.mean([point[:2] for point in points if point[2]], axis=0)
            line = [(high - y - trend.rate.slope * times[-1] * (end - x)) / (high - low) for end in (0, 1)]
        dots = [(x, (high - value) / (high - low), value, ok) for x, value, ok in points]
        return {"dots": dots, "line": line, "low": low, "high": high}


def _limits(values: Sequence[float]) -> tuple[float, float]:
    middle = (max(values) + min(values)) / 2
    half = max(0.6 * (max(values) - min(values)), _LEAST_SPAN * abs(middle) / 2) or 1
    return max(middle - half, 0 if min(values) >= 0 else -np.inf), middle + half


def change_picture(change: "Change", layer: str) -> tuple[str, float]:
    """A layer's change as a picture's address, red for thinning and blue for thickening, and its scale."""
    from PIL import Image, ImageDraw

    values, (left, right, bottom, top) = change.maps[layer], change.extent_um
    known = np.isfinite(values)
    reach = 10 * float(np.ceil(max(np.percentile(np.abs(values[known]), 99) if known.any() else 0, 1) / 10))
    shades = np.stack([np.interp(values / reach, (-1, 0, 1), ends) for ends in _DIVERGING], axis=-1)
    size = 320, max(round(320 * abs((bottom - top) / (right - left))), 1)
    picture = Image.fromarray(np.where(known[..., None], shades, 200).astype(np.uint8)).resize(size)
    if change.centre:
        scale = size[0] / (right - left)
        x, y = (change.centre[0] - left) * scale, (change.centre[1] - top) * scale
        for radius in (500 * scale, 1500 * scale, 3000 * scale):
            ImageDraw.Draw(picture).ellipse((x - radius, y - radius, x + radius, y + radius), outline="#555")
    return "data:image/png;base64," + b64encode(to_png(picture.quantize(64))).decode(), reach


def write_eye_page(
    folder: Path, number: int, subject: str, eye: str, courses: Sequence[Course]
) -> dict[str, Any]:
    """Write one eye's page, and give its line in the list of eyes."""
    page = f"{FOLDER}/{number}-{eye}.html"
    write_page(folder / page, "eye.html", subject=subject, eye=eye, courses=courses)
    sites = [(course.site, course.visits, course.headlines()[:4]) for course in courses]
    return {"page": page, "subject": subject, "eye": eye, "sites": sites}


def write_visits_page(folder: Path, eyes: Sequence[Mapping[str, Any]]) -> None:
    """Write the list of eyes."""
    write_page(folder / "visits.html", "visits.html", eyes=eyes)


def write_groups_page(
    folder: Path, parts: Mapping[tuple[str, str], Mapping[Any, Mapping[str, Sequence[float]]]]
) -> None:
    """Write a plot of each value. `parts` has the subjects' numbers by (column, site), value and group."""
    layers: dict[tuple[str, str], dict[str, list[Any]]] = {part: {} for part in parts}
    for part, values in parts.items():
        for key, groups in values.items():
            if any(any(numbers) for numbers in groups.values()):
                layers[part].setdefault(key.layer, []).append((key, _group_plot(groups)))
    write_page(folder / "groups.html", "groups.html", parts=layers)


def _group_plot(groups: Mapping[str, Sequence[float]]) -> dict[str, Any]:
    """A strip for each group, with places from 0 to 1. A large group is drawn by its quantiles."""
    filled = {name: np.array(numbers) for name, numbers in groups.items() if numbers}
    low, high = _limits([end(numbers) for numbers in filled.values() for end in (np.min, np.max)])
    strips = []
    for name, numbers in filled.items():
        dots = np.quantile(numbers, np.linspace(0, 1, min(len(numbers), _MOST_DOTS)))
        mean, sd = numbers.mean(), numbers.std(ddof=1) if len(numbers) > 1 else None
        bar = np.clip((mean + np.array([-1, 0, 1]) * (sd or 0) - low) / (high - low), 0, 1)
        places = (dots - low) / (high - low)
        strips.append(
            {"name": name, "count": len(numbers), "mean": mean, "sd": sd, "dots": places, "bar": bar}
        )
    return {"strips": strips, "low": low, "high": high}
