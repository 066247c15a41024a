"""The shape of a healthy eye, in closed form."""

import attrs
import numpy as np
from numpy.typing import ArrayLike

from octframe.data.boundaries import BOUNDARIES
from octframe.data.scan import Eye

DISC_RADIUS_UM = 800.0


@attrs.frozen(kw_only=True)
class Anatomy:
    """Ten surfaces over the fundus. Places are (x, y) in micrometres: x to the right, y down (inferior).

    Attributes:
        pit_um: The half width of the foveal pit.
        bm_um: The depth of BM under the top of the picture, at (0, 0).
        tilt: The slope of BM along x and y.
        curvature: One over the radius of BM's bowl, per micrometre.
        sizes: A factor on the usual thickness of each of the eight retinal layers.
        asymmetry: How much thicker the layers are 3 mm to the nasal and to the superior side, as shares.
        choroid_um: The thickness of the choroid under the fovea.
        ripple: The phases of the slow waves in BM and CSI.
    """

    eye: Eye = "OD"
    fovea_um: tuple[float, float] = (0.0, 0.0)
    pit_um: float = 480.0
    bm_um: float = 850.0
    tilt: tuple[float, float] = (0.0, 0.0)
    curvature: float = 1 / 60_000
    sizes: tuple[float, ...] = (1.0,) * 8
    asymmetry: tuple[float, float] = (0.08, 0.03)
    choroid_um: float = 260.0
    ripple: tuple[float, ...] = (0.0, 1.0, 2.0, 3.0)

    @classmethod
    def random(cls, seed: int, eye: Eye = "OD", height_um: float = 1920.0) -> "Anatomy":
        """A believable eye that fits a picture of this height."""
        uniform = np.random.default_rng([seed, 0]).uniform
        room = min(height_um / 1920, 1.0) ** 2
        choroid = uniform(140, 140 + 260 * room**0.5)
        return cls(
            eye=eye,
            fovea_um=(uniform(-200, 200), uniform(-200, 200)),
            pit_um=uniform(380, 600),
            bm_um=(height_um + 380 - choroid) / 2 - room * uniform(0, 220),
            tilt=(room * uniform(-0.05, 0.05), room * uniform(-0.03, 0.03)),
            curvature=room * uniform(0.2, 1.6) / 60_000,
            sizes=tuple(uniform(0.88, 1.12, 8).tolist()),
            asymmetry=(uniform(0.04, 0.12), uniform(-0.05, 0.05)),
            choroid_um=choroid,
            ripple=tuple(uniform(0, 2 * np.pi, 4).tolist()),
        )

    @property
    def nasal(self) -> int:
        """The sign of x on the nasal side."""
        return 1 if self.eye == "OD" else -1

    @property
    def disc_um(self) -> tuple[float, float]:
        """The centre of the optic disc."""
        return self.fovea_um[0] + 4500 * self.nasal, self.fovea_um[1] - 400

    def disc_distance(self, x: ArrayLike, y: ArrayLike) -> np.ndarray:
        """The distance from the edge of the optic disc; negative inside it, where there are no layers."""
        return np.hypot(np.subtract(x, self.disc_um[0]), np.subtract(y, self.disc_um[1])) - DISC_RADIUS_UM

    def depths_um(self, x: ArrayLike, y: ArrayLike) -> dict[str, np.ndarray]:
        """The depth of each boundary under the top of the picture."""
        x, y = np.broadcast_arrays(np.asarray(x, float), np.asarray(y, float))
        nasal, superior = (x - self.fovea_um[0]) * self.nasal, self.fovea_um[1] - y
        radius, edge = np.hypot(nasal, superior), np.maximum(self.disc_distance(x, y), 0)

        def bump(width: float, at: float = 0.0) -> np.ndarray:
            return np.exp(-(((radius - at) / width) ** 2))

        rim, taper = 1 - bump(self.pit_um), 1 - 0.75 * np.exp(-edge / 220)
        lean = 1 + rim * np.tanh((self.asymmetry[0] * nasal + self.asymmetry[1] * superior) / 3000)
        arcades = 26 * np.tanh((superior / 2200) ** 2) * (1 + 0.6 * np.tanh(nasal / 2500))
        layers = (
            4 + rim * (13 + arcades + 150 * np.exp(-edge / 900)),
            (5 + rim * (38 + 52 * bump(1350, 1050))) * taper,
            (4 + (1 - bump(0.85 * self.pit_um)) * (24 + 16 * bump(1300, 1100))) * taper,
            (7 + (1 - bump(0.8 * self.pit_um)) * (17 + 6 * bump(1200, 900))) * taper,
            (46 + 22 * bump(2000) + 40 * bump(450)) * taper,
            (19 + 8 * bump(600)) * taper,
            19 + 4 * bump(1500) + 13 * bump(350),
            41 + 4 * bump(1500),
        )
        phase = self.ripple
        bm = self.bm_um + self.tilt[0] * x + self.tilt[1] * y - self.curvature * (x**2 + y**2) / 2
        bm = bm + 4 * np.sin(x / 700 + phase[0]) * np.cos(y / 900)
        waves = 0.07 * np.sin(x / 800 + y / 1500 + phase[1]) + 0.035 * np.sin(x / 330 - y / 500 + phase[2])
        waves = waves + 0.015 * np.sin(x / 140 + y / 260 + phase[3])
        choroid = self.choroid_um * (0.7 + 0.3 * bump(3200) + waves) * (1 - 0.8 * np.exp(-edge / 1500))
        depths = [bm + choroid, bm]
        for index in reversed(range(8)):
            depths.append(depths[-1] - layers[index] * self.sizes[index] * (lean if index < 5 else 1))
        return dict(zip(BOUNDARIES, reversed(depths), strict=True))
