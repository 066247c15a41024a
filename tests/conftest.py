import os
from pathlib import Path

import pytest

import octframe
from toys import TOYS, pipeline, registered, stripes


@pytest.fixture(scope="session")
def data():
    """The folder of real scans."""
    folder = os.environ.get("OCTFRAME_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("real scans are not here: set OCTFRAME_DATA to their folder")
    return Path(folder).resolve()


@pytest.fixture
def toy_stages():
    with registered(*TOYS):
        yield


@pytest.fixture
def model(toy_stages):
    return octframe.train(pipeline(), [stripes(1), stripes(2)])
