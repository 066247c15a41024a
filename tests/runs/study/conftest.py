import pytest

from octframe import register
from octframe.api.registry import registry


@pytest.fixture
def registered():
    """Registers stages for one test."""
    names = []

    def add(*stages):
        names.extend(register(stage).name for stage in stages)

    yield add
    for name in names:
        registry().stages.remove(name)


@pytest.fixture
def no_report(monkeypatch):
    """Saves the time that plots take."""
    monkeypatch.setattr("octframe.runs.study.run.write_study", lambda *_: None)
