"""Every stage that comes with octframe keeps its protocol."""

from importlib.util import find_spec

import attrs
import pytest

from octframe.api.registry import registry
from octframe.testing import parametrize_with_checks

STAGES = registry().stages


def quick(cls):
    return cls(steps=2) if "steps" in attrs.fields_dict(cls) else cls()


@parametrize_with_checks(quick(STAGES[name]) for name in STAGES if STAGES.package(name).name == "octframe")
def test_a_built_in_stage_conforms(stage, check):
    if hasattr(stage, "steps") and not find_spec("torch"):
        pytest.skip("training a network needs the train extra")
    check(stage)


def test_every_built_in_plugin_loads():
    assert (registry().broken, registry().clashes()) == ([], [])
