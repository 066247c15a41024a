import numpy as np
import pytest

from measure.maculae import AXIAL, raster, row_of, traced
from octframe import Boundaries, Scan, measure_scan
from octframe.synthetic import Anatomy


@pytest.mark.parametrize("degrees", [0, 12, -25])
def test_a_rotated_choroid_keeps_its_perpendicular_thickness(degrees):
    along = np.linspace(-5000, 5000, 2001)
    true = 250 + 40 * np.sin(along / 900)
    cos, sin, x = np.cos(np.radians(degrees)), np.sin(np.radians(degrees)), (np.arange(401) - 200) * 10.0
    csi = np.interp(x, along * cos - true * sin, along * sin + true * cos)
    lines = Boundaries({"BM": (1000 + x * sin / cos) / AXIAL, "CSI": (1000 + csi) / AXIAL})
    measured = measure_scan(Scan(np.zeros((600, 401)), AXIAL, 10.0, eye="OD"), lines, (0, 200))
    for region, at in (("subfoveal", 0), ("nasal-1000um", 1000), ("temporal-1500um", -1500)):
        row = row_of(measured, "choroid", region, "perpendicular-thickness")
        assert row.value == pytest.approx(np.interp(at / cos, along, true), abs=0.1)
        assert "perpendicular to BM" in row.settings
        row = row_of(measured, "choroid", region)
        assert row.value == pytest.approx(np.interp(at, x, csi) - at * sin / cos, abs=0.01)
        assert row.settings == "along the A-scan"


def test_a_volume_has_steps_on_both_axes():
    anatomy = Anatomy.random(3, "OS")
    measured = measure_scan(*traced(anatomy, raster(49)))
    offsets = {
        "subfoveal": (0, 0),
        "nasal-500um": (-500, 0),
        "superior-1500um": (0, -1500),
        "temporal-3000um": (3000, 0),
    }
    for region, offset in offsets.items():
        depths = anatomy.depths_um(*np.add(anatomy.fovea_um, offset))
        assert measured.value("choroid", region) == pytest.approx(depths["CSI"] - depths["BM"], abs=1)
