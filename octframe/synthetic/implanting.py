"""Putting lesions into a B-scan whose boundaries are known, generated or real."""

from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from octframe.data.boundaries import BOUNDARIES, Floats
from octframe.data.regions import REGIONS
from octframe.synthetic.lesions import Lesion
from octframe.synthetic.rendering import Canvas


def implant(
    image: Floats,
    depths: Mapping[str, np.ndarray],
    lesions: Sequence[Lesion],
    places: np.ndarray,
    axial_um: float,
    random: np.random.Generator,
    masks: Mapping[str, np.ndarray] | None = None,
) -> tuple[Floats, dict[str, np.ndarray], dict[str, np.ndarray]]:
    """A diseased copy of a B-scan. Bruch's membrane and all under it stay in place.

    Args:
        image: `(depth, ascan)`, with room above the retina.
        depths: `(ascan,)` rows of at least the nine retinal boundaries, without gaps.
        lesions: What to put in.
        places: `(ascan, 2)`: each A-scan's (x, y) on the fundus, in micrometres.
        axial_um: The distance between rows.
        random: Draws the textures. The boundaries and regions do not depend on it.
        masks: The regions that the B-scan has already, which move with the tissue.

    Returns:
        The image, its boundaries, and the `(depth, ascan)` masks of IRF, SRF and PED.

    ```python
    image, depths, masks = implant(image, depths, [Lesion("SRF")], places, 3.87, np.random.default_rng(0))
    ```
    """
    lateral_um = float(np.hypot(*(places[-1] - places[-2])))
    canvas = Canvas((image.shape[0], image.shape[1]), axial_um, lateral_um, random)
    section = _Section.of(image, depths, canvas)
    for name, mask in (masks or {}).items():
        section.mark(mask, name)
    x, y = places.T
    of_kind: dict[str, list[Lesion]] = {
        kind: [each for each in lesions if each.kind == kind] for kind in {each.kind for each in lesions}
    }

    def heights(kind: str) -> np.ndarray:
        return np.max([0 * x, *(each.heights_um(x, y) for each in of_kind.get(kind, ()))], axis=0) / axial_um

    for lesion in of_kind.get("atrophy", ()):
        _atrophy(section, np.clip((lesion.radius_um - lesion.distance_um(x, y)) / 200, 0, 1))
    for lesion in of_kind.get("IRF", ()):
        _oedema(section, lesion, x, y)
    lifted = heights("PED")
    if lifted.any():
        _detach_rpe(section, lifted, of_kind["PED"][0].wear)
    for kind in ("SHRM", "SRF"):  # the retina drapes over whatever lifts it already
        if (more := np.maximum(heights(kind) - lifted, 0)).any():
            _detach_retina(section, more, of_kind[kind][0].wear, fluid=kind == "SRF")
            lifted = lifted + more
    for lesion in of_kind.get("hole", ()):
        _hole(section, lesion, lesion.distance_um(x, y) - lesion.radius_um)
    masks = {name: section.labels == label for label, name in enumerate(REGIONS, 1)}
    return np.clip(section.image, 0, 1), section.lines, masks


@attrs.define
class _Section:
    """A B-scan being changed, with the textures and grey levels of the healthy one."""

    image: Floats
    lines: dict[str, np.ndarray]
    labels: np.ndarray
    canvas: Canvas
    vitreous: Floats
    grain: Floats
    dark: float
    bright: float

    @classmethod
    def of(cls, image: Floats, depths: Mapping[str, np.ndarray], canvas: Canvas) -> "_Section":
        height, width = image.shape

        def along(rows: np.ndarray) -> Floats:
            return np.take_along_axis(image, np.clip(np.rint(rows), 0, height - 1).astype(int), axis=0)

        above = along(depths["ILM"] - 30 / canvas.axial_um - np.arange(16)[:, None])
        clear = np.flatnonzero(above.mean(axis=0) <= np.percentile(above.mean(axis=0), 70))  # of membranes
        above = above[:, np.resize(clear, width)]
        blocks = [np.roll(above, canvas.random.integers(width), axis=1) for _ in range(height // 16 + 1)]
        inner = along(depths["IPL-INL"] - np.arange(2, 6)[:, None])
        grain = canvas.blur(canvas.random.standard_normal(image.shape, np.float32), 2.2, 4)
        grain *= np.median(np.abs(np.diff(inner, axis=1))) * 1.1 / grain.std()
        bright = float(np.median(along(depths["BM"] - np.arange(2, 6)[:, None])))
        lines = {name: np.array(depth, float) for name, depth in depths.items()}
        labels, vitreous = np.zeros(image.shape, np.uint8), np.concatenate(blocks)[:height]
        return cls(image.copy(), lines, labels, canvas, vitreous, grain, float(above.mean()), bright)

    @property
    def rows(self) -> Floats:
        return np.arange(len(self.image), dtype=np.float32)[:, None]

    def stretch(self, upper: str, lower: str, by: np.ndarray) -> None:
        """Thicken the tissue between two boundaries. What lies above it rises."""
        top, bottom = self.lines[upper], self.lines[lower]
        self._resample(top, bottom, by)
        for name in BOUNDARIES[: BOUNDARIES.index(lower)]:
            share = np.clip((bottom - self.lines[name]) / np.maximum(bottom - top, 1e-6), 0, 1)
            self.lines[name] = self.lines[name] - by * (share if name in _between(upper, lower) else 1)

    def open(self, name: str, by: np.ndarray, fill: Floats, region: str | None, above: float = 0) -> None:
        """Open a gap that rests on a boundary. The tissue parts `above` rows over it."""
        floor = self.lines[name]
        self._resample(floor - above, floor - above, by)
        for upper in BOUNDARIES[: BOUNDARIES.index(name)]:
            self.lines[upper] = self.lines[upper] - by
        self.paint(self.band(floor - above - by, floor - above), fill)
        self.mark((self.rows > floor - by) & (self.rows <= floor), region)

    def band(self, top: np.ndarray, bottom: np.ndarray) -> Floats:
        """The share of each pixel that lies between two lines."""
        top, bottom = top.astype(np.float32), bottom.astype(np.float32)
        return np.maximum(np.minimum(self.rows + 0.5, bottom) - np.maximum(self.rows - 0.5, top), 0)

    def paint(self, cover: np.ndarray, fill: Floats) -> None:
        self.image += self.canvas.blur(cover, self.canvas.random.uniform(2, 4.5), 5) * (fill - self.image)

    def mark(self, mask: np.ndarray, region: str | None) -> None:
        self.labels[mask] = REGIONS.index(region) + 1 if region else 0

    def light(self, under: np.ndarray, gain: np.ndarray) -> None:
        """Brighten or shade all that lies under a line."""
        change = np.clip(self.rows - under.astype(np.float32), 0, 1) * (gain - 1).astype(np.float32)
        self.image += change * (self.image - self.vitreous if gain.min() < 1 else self.image - self.dark)

    def texture(self, level: float | np.ndarray, mottle: float = 0.0) -> Floats:
        """Matter from clear fluid (level 0) to as bright as the RPE (1)."""
        if mottle:
            level = level * (1 + mottle * (self.canvas.field(25, 150) + 0.6 * self.canvas.field(12, 40)))
        solid = np.clip(3 * level, 0, 1)
        return (
            self.vitreous
            + solid * (self.dark + self.grain - self.vitreous)
            + level * (self.bright - self.dark)
        )

    def _resample(self, top: np.ndarray, bottom: np.ndarray, by: np.ndarray) -> None:
        x, last = np.flatnonzero(by), len(self.image) - 1
        top, bottom, by = (values[x].astype(np.float32) for values in (top, bottom, by))
        source = self.rows + by * np.clip((bottom - self.rows) / np.maximum(bottom - top + by, 1e-6), 0, 1)
        source = np.minimum(np.abs(source), last)
        row = source.astype(int)
        part = source - row.astype(np.float32)
        a, b, c, d = (self.image[np.clip(row + step, 0, last), x] for step in range(-1, 3))
        self.image[:, x] = b + part / 2 * (
            c - a + part * (2 * a - 5 * b + 4 * c - d + part * (3 * (b - c) + d - a))
        )
        self.labels[:, x] = self.labels[np.rint(source).astype(int), x]


def _between(upper: str, lower: str) -> tuple[str, ...]:
    return BOUNDARIES[BOUNDARIES.index(upper) + 1 : BOUNDARIES.index(lower)]


def _thin(section: _Section, upper: str, lower: str, share: np.ndarray) -> None:
    section.stretch(upper, lower, -share * (section.lines[lower] - section.lines[upper]))


def _relax(section: _Section, before: np.ndarray, share: float) -> None:
    """Let the retina even out what has just moved its surface, which lay at `before`."""
    lines = section.lines
    risen = (before - lines["ILM"])[None]
    by = share * (section.canvas.blur(risen, 0, 220) - risen)[0]
    section.stretch("RNFL-GCL", "ELM", np.maximum(by, -0.5 * (lines["ELM"] - lines["RNFL-GCL"])))


def _fade_photoreceptors(section: _Section, share: np.ndarray, level: float) -> None:
    cover = section.band(section.lines["ELM"] - 1, section.lines["OS-RPE"]) * share.astype(np.float32)
    section.paint(cover, section.texture(level, 0.15))


def _atrophy(section: _Section, share: np.ndarray) -> None:
    uniform, lines = section.canvas.random.uniform, section.lines
    section.paint(
        section.band(lines["ELM"], lines["BM"] - 1) * share, section.texture(uniform(0.3, 0.6), 0.2)
    )
    surface = lines["ILM"]
    _thin(section, "OPL-ONL", "OS-RPE", 0.85 * share)
    _thin(section, "OS-RPE", "BM", 0.7 * share)
    _relax(section, surface, 1)
    section.light(
        lines["BM"] + 1, 1 + share * uniform(0.3, 0.9) * (1 + 0.3 * np.tanh(section.canvas.wander(60)))
    )


def _detach_rpe(section: _Section, height: np.ndarray, wear: float) -> None:
    random, lines, um = section.canvas.random, section.lines, section.canvas.axial_um
    share = np.tanh(height * um / 60)
    surface = lines["ILM"]
    _thin(section, "OPL-ONL", "OS-RPE", 0.4 * wear * share * np.tanh(height * um / 40))
    _thin(section, "OS-RPE", "BM", 0.5 * wear * share)
    _fade_photoreceptors(section, wear * share, random.uniform(0.2, 0.6))
    serous = height.max() * um > 90 and random.random() < 0.45
    level = random.uniform(0, 0.15) if serous else random.uniform(0.3, 0.75)
    fading = np.exp(-np.maximum(section.rows - (lines["BM"] - height), 0) * um / random.uniform(120, 900))
    fill = section.texture((level * fading).astype(np.float32), random.uniform(0.03, 0.25))
    section.open("BM", height, fill, "PED", above=2 / um)
    _relax(section, surface, min(3 * wear, 1))
    membrane = section.band(lines["BM"] - 6 / um, lines["BM"] + 2 / um) * np.minimum(height / 4, 1)
    section.paint(membrane * min(random.uniform(0, 1.5), 1), section.texture(random.uniform(0.35, 0.75)))
    section.light(lines["BM"] - 8 / um, np.exp(-height * um / random.uniform(150, 1200)))


def _detach_retina(section: _Section, height: np.ndarray, wear: float, fluid: bool) -> None:
    canvas, lines = section.canvas, section.lines
    uniform, share = canvas.random.uniform, np.tanh(height * canvas.axial_um / 20)
    _thin(section, "OS-RPE", "BM", 0.6 * wear * share)
    _fade_photoreceptors(section, share * min(uniform(0.2, 1.4), 1), uniform(0.3, 0.7))
    section.stretch("IS-OS", "OS-RPE", wear * share * 22 / canvas.axial_um)
    level = uniform(0, 0.45) ** 2 if fluid else uniform(0.45, 0.95)
    surface = lines["ILM"]
    section.open("OS-RPE", height, section.texture(level, uniform(0, 0.2)), "SRF" if fluid else None)
    _relax(section, surface, min(2 * wear, 1))
    roof = lines["OS-RPE"] - height  # shed outer segments make it ragged
    ragged = np.minimum(np.abs(canvas.wander(45)) * wear * 9 / canvas.axial_um, height / 3)
    section.paint(section.band(roof - ragged, roof + ragged), section.texture(uniform(0.3, 0.8), 0.3))
    section.light(lines["OS-RPE"] - 1, np.exp(-height * canvas.axial_um / uniform(500, 4000)))


def _oedema(section: _Section, lesion: Lesion, x: np.ndarray, y: np.ndarray) -> None:
    canvas, lines, shapes = section.canvas, section.lines, np.random.default_rng([lesion.seed, 4])
    height, inner = lesion.heights_um(x, y) / canvas.axial_um, shapes.uniform(0.15, 0.5)
    section.stretch("IPL-INL", "INL-OPL", inner * height)
    section.stretch("OPL-ONL", "ELM", (1 - inner) * height)
    swollen = section.band(lines["IPL-INL"], lines["ELM"]) * np.tanh(height / 20).astype(np.float32)
    section.image += swollen * (0.7 * section.grain + 0.015 * canvas.field(50, 40))
    cysts = np.zeros(section.image.shape, bool)
    for upper, lower, size_um in (("IPL-INL", "INL-OPL", 110.0), ("OPL-ONL", "ELM", 230.0)):
        # Cysts are cells of a shaken grid on the fundus, with walls of tissue between them.
        size_um *= shapes.uniform(0.7, 1.5)
        count = int(lesion.radius_um / size_um) + 1
        grid = np.mgrid[-count : count + 1, -count : count + 1].reshape(2, -1).T
        centres = lesion.centre_um + size_um * (grid + shapes.uniform(-0.4, 0.4, grid.shape))
        fullness = shapes.uniform(0.45, 1, len(grid)) * (shapes.random(len(grid)) < shapes.uniform(0.6, 1))
        distances = np.hypot(x[:, None] - centres[:, 0], y[:, None] - centres[:, 1])
        nearest, two = distances.argmin(axis=1), np.partition(distances, 1, axis=1)
        outward = 2 * two[:, 0] / (two[:, 0] + two[:, 1] - 0.12 * size_um)
        room = np.minimum(lines[lower] - lines[upper], 1.3 * height)
        half = 0.5 * room * fullness[nearest] * np.sqrt(np.maximum(1 - outward**4, 0))
        middle = lines[upper] + 1 + room / 2
        cysts |= (np.abs(section.rows - middle) < half) & (half * canvas.axial_um > 7)
    if shapes.random() < 0.5:  # one large cyst under the fovea
        across = lesion.distance_um(x, y) / (lesion.radius_um * shapes.uniform(0.1, 0.3))
        half = 0.48 * (lines["ELM"] - lines["IPL-INL"]) * np.sqrt(np.maximum(1 - across**3, 0))
        cysts[:, across < 1.1] = (np.abs(section.rows - (lines["ELM"] + lines["IPL-INL"]) / 2 + 1) < half)[
            :, across < 1.1
        ]
    cysts &= section.rows < lines["ELM"]
    section.paint(cysts, section.texture(canvas.random.uniform(0, 0.35) ** 2))
    section.mark(cysts, "IRF")
    section.light(lines["ELM"], np.exp(-height * canvas.axial_um / canvas.random.uniform(500, 4000)))


def _hole(section: _Section, lesion: Lesion, outside_um: np.ndarray) -> None:
    lines, um = section.lines, section.canvas.axial_um
    lip = np.clip(outside_um / (130 + lesion.height_um + 0.4 * lesion.radius_um), 0, 1)
    kept, thickness = np.sqrt(1 - (1 - lip) ** 2), lines["OS-RPE"] - lines["ILM"]
    _fade_photoreceptors(
        section, np.clip(1.6 - outside_um / 300, 0, 1), section.canvas.random.uniform(0.2, 0.5)
    )
    _thin(section, "ILM", "OS-RPE", 1 - kept)
    cuff = lesion.height_um / um * np.clip(1 - outside_um / (100 + 2 * lesion.height_um), 0, 1) ** 1.5
    section.open("OS-RPE", (cuff + 0.45 * (1 - kept) * thickness) * (lip > 0), section.vitreous, "SRF")
    gone = (section.rows < lines["OS-RPE"]) & (lip == 0)
    section.paint(gone, section.vitreous)
    section.mark(gone, None)
    section.light(lines["BM"], 1 + (1 - kept) * section.canvas.random.uniform(0, 0.7))
