"""Drawing one B-scan of an anatomy: reflectivity, vessels, shadows, attenuation and speckle."""

import attrs
import numpy as np

from octframe.data.boundaries import Floats
from octframe.synthetic.anatomy import Anatomy


@attrs.frozen(kw_only=True)
class Optics:
    """How an eye looks to a device. Brightness is on the fourth-root scale of a displayed scan.

    Attributes:
        speckle: The standard deviation of the logarithm of the raw intensity.
        noise: The brightness of the background.
        blur_um: The standard deviation of the axial point spread.
        stroma: The brightness of the top of the choroid.
        lumen: The brightness of its vessels, as a share of that.
        sclera: The brightness of the sclera, as a share of that.
        haze_um: How far the edges of the choroid's vessels, and its outer edge, are blurred.
        reach_um: The depth under BM at which the brightness has fallen to 1/e.
    """

    speckle: float = 0.4
    noise: float = 0.085
    blur_um: float = 3.5
    stroma: float = 0.45
    lumen: float = 0.5
    sclera: float = 1.0
    haze_um: float = 5.0
    reach_um: float = 560.0

    @classmethod
    def random(cls, seed: int) -> "Optics":
        """A well averaged scan in which the sclera can be seen."""
        uniform = np.random.default_rng([seed, 1]).uniform
        return cls(
            speckle=uniform(0.3, 0.5),
            noise=uniform(0.07, 0.1),
            blur_um=uniform(3.0, 4.2),
            stroma=uniform(0.4, 0.5),
            lumen=uniform(0.42, 0.58),
            sclera=uniform(0.9, 1.1),
            reach_um=uniform(480, 700),
        )


@attrs.frozen
class Canvas:
    """A B-scan's grid, and the random numbers that go on it."""

    shape: tuple[int, int]
    axial_um: float
    lateral_um: float
    random: np.random.Generator

    @property
    def z(self) -> Floats:
        return np.arange(self.shape[0], dtype=np.float32)[:, None] * np.float32(self.axial_um)

    def blur(self, image: np.ndarray, axial_um: float, lateral_um: float) -> Floats:
        from scipy.ndimage import gaussian_filter

        sigma = (axial_um / self.axial_um, lateral_um / self.lateral_um)
        return gaussian_filter(image.astype(np.float32), sigma, truncate=3)

    def wander(self, length_um: float) -> Floats:
        """A smooth random value for each A-scan, of deviation about 1."""
        return self.field(np.inf, length_um, rows=1)[0]

    def field(self, axial_um: float, lateral_um: float, rows: int | None = None) -> Floats:
        """Smooth random values of deviation about 1, with blobs of this size."""
        from PIL import Image

        height, width = rows or self.shape[0], self.shape[1]
        knots = (int(height * self.axial_um / axial_um) + 1, int(width * self.lateral_um / lateral_um) + 2)
        coarse = Image.fromarray(self.random.standard_normal(knots, np.float32))
        return np.asarray(coarse.resize((width, height), Image.Resampling.BICUBIC))

    def bands(self, edges: list[np.ndarray], levels: list[np.ndarray | float]) -> Floats:
        """Each level from its edge down to the next, with partly covered pixels mixed exactly."""
        steps = np.zeros((self.shape[0] + 2, self.shape[1]), np.float32)
        columns = np.arange(self.shape[1])
        for edge, level, above in zip(edges, levels, [0.0, *levels[:-1]], strict=True):
            at = np.clip(edge / self.axial_um + 0.5, 0, self.shape[0])
            row = at.astype(int)
            steps[row, columns] += (level - above) * (row + 1 - at)
            steps[row + 1, columns] += (level - above) * (at - row)
        return steps.cumsum(axis=0)[:-2]


def render(
    anatomy: Anatomy,
    optics: Optics,
    places: np.ndarray,
    depth: int,
    spacing: tuple[float, float],
    random: np.random.Generator,
) -> tuple[Floats, np.ndarray]:
    """The image and its choroidal vessels under `(ascan, 2)` places, at an (axial, lateral) spacing."""
    canvas = Canvas((depth, len(places)), *spacing, random)
    x, y = places.T
    lines = anatomy.depths_um(x, y)
    from_fovea = np.hypot(x - anatomy.fovea_um[0], y - anatomy.fovea_um[1])
    lumen = _choroidal_vessels(canvas, lines["BM"], lines["CSI"])
    image = _retina(canvas, lines, from_fovea) + _under_bm(canvas, optics, lines, lumen)
    image *= _retinal_vessels(canvas, lines, from_fovea)
    inside = -anatomy.disc_distance(x, y)
    if (disc := inside > 0).any():
        image[:, disc] = _disc(canvas, lines["ILM"], inside)[:, disc]
        lumen[:, disc] = False
    image = canvas.blur(image * (1 + 0.04 * canvas.wander(900)), optics.blur_um, 7)

    grain = canvas.blur(random.standard_normal(canvas.shape, np.float32), 2.2, 5)
    raw = np.square(np.square(image)) * np.exp(optics.speckle / grain.std() * grain)
    raw += optics.noise**4 * (0.9 + random.standard_normal(canvas.shape, np.float32))
    return np.sqrt(np.sqrt(np.clip(raw, 0, 1))), lumen


def _retina(canvas: Canvas, lines: dict[str, np.ndarray], from_fovea: np.ndarray) -> Floats:
    ilm, nfl, ipl, inl, opl, elm, ez, tips, bm, _ = lines.values()
    gap = 0.16 * np.exp(-((from_fovea / 400) ** 2))  # long outer segments darken the foveal centre
    bands = (
        (ilm, 0.42 + 0.26 * np.tanh((nfl - ilm) / 35)),
        (nfl, 0.33),
        ((nfl + ipl) / 2, 0.39),
        (ipl, 0.26),
        (inl, 0.38),
        (opl, 0.21),
        (elm, 0.37),
        (elm + 0.35 * (ez - elm), 0.25),
        (ez, 0.9),
        (ez + np.minimum(13, 0.7 * (tips - ez)), 0.5 - gap),
        (tips, 0.74),
        (tips + 0.33 * (bm - tips), 0.6),
        (tips + 0.52 * (bm - tips), 0.82),
    )
    levels = [level * (1 + 0.04 * canvas.wander(500)) for _, level in bands]
    return canvas.bands([*(edge for edge, _ in bands), bm], [*levels, 0.0])


def _retinal_vessels(canvas: Canvas, lines: dict[str, np.ndarray], from_fovea: np.ndarray) -> Floats:
    """A factor that brightens each vessel in the inner retina and shades what is under it."""
    factor = np.ones(canvas.shape, np.float32)
    along, random = np.arange(canvas.shape[1]) * canvas.lateral_um, canvas.random
    for column in random.integers(canvas.shape[1], size=random.poisson(along[-1] / 1100)):
        radius = random.uniform(10, 22) * min(from_fovea[column] / 1200, 2.2)
        near = np.flatnonzero(np.abs(along - along[column]) < 2.5 * radius)
        if from_fovea[column] > 600:
            across = np.exp(-(((along[near] - along[column]) / radius) ** 2))
            below = (canvas.z - lines["RNFL-GCL"][column] - 0.5 * radius) / radius
            shade = random.uniform(0.25, 0.55) * np.clip((below - 1) / 2, 0, 1)
            factor[:, near] *= 1 + across * (0.35 * np.exp(-(below**2)) - shade)
    return factor


def _choroidal_vessels(canvas: Canvas, bm: np.ndarray, csi: np.ndarray) -> np.ndarray:
    """Rows of oval vessels: small ones under BM, and large ones that rest on the sclera."""
    random, thickness = canvas.random, csi - bm
    share = (canvas.z - bm.astype(np.float32)) / thickness.astype(np.float32)
    along = np.arange(canvas.shape[1], dtype=np.float32) * canvas.lateral_um + 14 * canvas.field(45, 90)
    bent = share + 0.022 * canvas.field(50, 70)
    lumen = np.zeros(canvas.shape, bool)
    for centre, sizes, gap in (
        (None, (0.13, 0.27), 0.25),
        (0.42, (0.08, 0.16), 0.45),
        (0.17, (0.04, 0.09), 0.8),
    ):
        start = -random.uniform(0, 150)
        while start < canvas.shape[1] * canvas.lateral_um:
            column = max(int(start / canvas.lateral_um), 0)
            half_height = random.uniform(*sizes)
            half_width = max(half_height * thickness[column] * (1 + random.exponential(0.9)), 14)
            middle = 1 - half_height if centre is None else centre + random.normal(0, 0.5 * half_height)
            rows = slice(
                max(int(bm[column] / canvas.axial_um) - 30, 0), int(csi[column] / canvas.axial_um) + 30
            )
            box = (
                rows,
                slice(max(column - 3, 0), max(int((start + 2 * half_width) / canvas.lateral_um), 0) + 4),
            )
            across, down = (along[box] - start) / half_width - 1, (bent[box] - middle) / half_height
            lumen[box] |= np.abs(across) ** 2.4 + np.abs(down) ** 2.4 < 1
            start += 2 * half_width + random.uniform(0.2, 1.8) * gap * half_height * thickness[column] + 8
    return lumen & (share > 0.05) & (share < 1)


def _under_bm(canvas: Canvas, optics: Optics, lines: dict[str, np.ndarray], lumen: np.ndarray) -> Floats:
    choroid = canvas.bands([lines["BM"], lines["CSI"]], [1.0, 0.0])
    sclera = canvas.bands([lines["CSI"]], [1.0])
    lamellae = 1 + 0.025 * canvas.field(30, 500) + 0.025 * canvas.field(200, 110)
    tissue = canvas.blur(
        1 + (optics.lumen - 1) * lumen + (optics.sclera - 1) * sclera, optics.haze_um, 2 * optics.haze_um
    )
    grains = 0.15 * canvas.field(16, 38) * np.exp(-np.maximum(canvas.z - lines["BM"], 0) / 250)
    tissue *= choroid * (1 + grains * (1 - 0.6 * lumen)) + sclera * lamellae
    # Behind the sclera lies the mottled fat of the orbit, which shows only where the light gets that far.
    behind = canvas.bands([lines["CSI"] + canvas.random.uniform(300, 900) + 40 * canvas.wander(1500)], [1.0])
    tissue *= 1 + canvas.blur(behind, 15, 0) * 0.35 * np.abs(canvas.field(70, 350))
    # Stroma weakens the light more than blood does, which streaks the sclera.
    path = np.cumsum(choroid * (1.3 - 0.6 * lumen) + 1.7 * sclera, axis=0) * canvas.axial_um
    return optics.stroma * tissue * np.exp(-canvas.blur(path, 0, 22) / optics.reach_um)


def _disc(canvas: Canvas, ilm: np.ndarray, inside: np.ndarray) -> Floats:
    """Nerve tissue without layers, under a cup."""
    surface = ilm + canvas.random.uniform(100, 550) * np.sin(np.clip(inside / 600, 0, 1) * np.pi / 2) ** 2
    fade = np.exp(-np.maximum(canvas.z - surface, 0) / (520 * np.exp(0.3 * canvas.wander(90))))
    return canvas.bands([surface], [0.52]) * fade * (1 + 0.12 * canvas.field(70, 60))
