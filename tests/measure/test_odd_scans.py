"""Whatever the shape of a scan and however faulty its lines, it is measured and checked without an error."""

import re

import attrs
import numpy as np
import pytest

from octframe import Boundaries, Regions, Scan, measure_scan
from octframe.synthetic import Lesion, generate_eye

AXIAL_UM = 8


class Odd:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        pick, ascans = self.pick, self.pick(2, 3, 9, 64, 64, 96)
        self.eye = generate_eye(
            seed,
            pattern=pick("line", "raster", "raster", "radial", "circle"),
            bscans=pick(1, 2, 3, 4, 9),
            depth=pick(16, 96, 128),
            ascans=ascans,
            axial_um=AXIAL_UM,
            lateral_um=pick(12, 90) if ascans < 20 else None,
            lesions=pick((), [Lesion("SRF"), Lesion("PED")], [Lesion("IRF")], [Lesion("hole")]),
        )
        self.shape = self.eye.truth.shape

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def some(self, names, share):
        return [name for name in names if self.random.random() < share]

    def scan(self):
        scan = self.eye.scan
        stated = self.some(("axial_um", "lateral_um", "bscan_um", "eye"), 0.5)
        bare = Scan(scan.image, pattern=scan.pattern, **{name: getattr(scan, name) for name in stated})
        blank = attrs.evolve(scan, image=np.full(scan.shape, self.pick(0, 0.5, 1), np.float32))
        return self.pick(scan, scan, scan, bare, bare, blank)

    def line(self, name):
        line, depth = self.eye.truth[name], self.eye.scan.shape[1]
        gaps = (True, self.random.random((self.shape[0], 1)) < 0.3, self.random.random(self.shape) < 0.6)
        faults = (0 * line, line + 1000, self.random.uniform(0, depth - 1, self.shape))
        return self.pick(*[line] * 5, *(np.where(gap, np.nan, line) for gap in gaps), *faults)

    def boundaries(self):
        names = self.some(self.eye.truth, self.pick(0, 0.2, 0.6, 1, 1))
        lines = {self.pick(*[name] * 19, f"my {name}"): self.line(name) for name in names}
        return Boundaries(lines, {name: self.random.random(self.shape) for name in self.some(lines, 0.5)})

    def regions(self):
        lumen, masks = self.eye.lumen, {}
        for name in self.some(("IRF", "SRF", "PED", "fluid", "scar"), 0.5):
            masks[name] = self.pick(
                *[self.eye.regions.masks.get(name, lumen)] * 2, lumen & False, lumen | True
            )
        known = {name: self.random.random(self.shape) < self.pick(0, 0.5) for name in self.some(masks, 0.2)}
        return Regions(masks, known)

    def fovea(self):
        last = np.subtract(self.shape, 1)
        return self.pick(None, None, tuple(last), tuple(self.random.uniform(0, last)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("first", range(0, 300, 50))
def test_no_odd_value_is_ok_and_no_reason_has_an_odd_number(first):
    for seed in range(first, first + 50):
        odd = Odd(seed)
        measured = measure_scan(odd.scan(), odd.boundaries(), odd.fovea(), regions=odd.regions())
        assert not any(np.isinf(row.value) for row in measured.rows), seed
        assert not any(row.value < -AXIAL_UM for row in measured.rows if row.status == "ok"), seed
        assert not re.search(r"\b(nan|inf)\b", " ".join(measured.doubts)), seed


def test_a_volume_that_is_upside_down_is_for_review():
    eye = generate_eye(bscans=5, depth=128, ascans=64, axial_um=AXIAL_UM)
    flipped = Boundaries({name: 127 - eye.truth[name] for name in eye.truth})
    assert "ILM crosses RNFL-GCL" in " ".join(measure_scan(eye.scan, flipped).doubts)
