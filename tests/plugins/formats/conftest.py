import numpy as np
import pytest

from octframe import Boundaries, Scan
from octframe.synthetic import write_vol


@pytest.fixture
def volume():
    """Five B-scans of random bytes: any swap, flip or loss shows."""
    return np.random.default_rng(0).integers(0, 256, (5, 24, 16), np.uint8)


@pytest.fixture
def vol(tmp_path, volume):
    """A right eye's raster as .vol, at 4 x 10 x 100 um, whose first B-scan is superior."""
    positions = [[[0, 100 * bscan], [150, 100 * bscan]] for bscan in range(5)]
    layers = Boundaries({"ILM": np.full((5, 16), 4.5), "BM": np.full((5, 16), 15.25)})
    write_vol(tmp_path / "eye.vol", Scan(volume, 4, 10, 100, "OD", positions=positions, quality=30), layers)
    return tmp_path / "eye.vol"
