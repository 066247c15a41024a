import pytest


@pytest.fixture(autouse=True)
def with_toy_stages(toy_stages):
    """These tests build their pipelines from the toy stages."""
