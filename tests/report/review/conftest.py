import shutil

import pytest

from reviewing import write_cohort


@pytest.fixture(scope="session")
def segmented_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("review")
    eye = write_cohort(folder)
    shutil.copytree(folder / "out", folder / "untouched")
    return folder, eye


@pytest.fixture
def out(segmented_once):
    """A results folder as `segment` left it."""
    folder, _ = segmented_once
    shutil.rmtree(folder / "out")
    return shutil.copytree(folder / "untouched", folder / "out")


@pytest.fixture
def truth(segmented_once):
    """The right boundaries of the scan `faulty`."""
    return segmented_once[1].truth
