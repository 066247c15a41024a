"""Checks that the parts of a plugin keep their protocols, in the manner of scikit-learn's estimator checks.

They run on generated eyes. Only `parametrize_with_checks` needs pytest.
"""

from collections.abc import Iterable
from typing import Any

from octframe.testing.reader_checks import check_label_reader, check_scan_reader
from octframe.testing.stage_checks import checks_for
from octframe.testing.trials import ConformanceError

__all__ = [
    "ConformanceError",
    "check_label_reader",
    "check_scan_reader",
    "check_stage",
    "checks_for",
    "parametrize_with_checks",
]


def check_stage(stage: Any) -> None:
    """Run every check on a stage, a measurement, a quality check or a metric.

    Args:
        stage: An instance, or a class to check with its defaults.

    Raises:
        ConformanceError: With all faults, and what to change.

    Example:
        >>> from octframe import load_pipeline
        >>> check_stage(load_pipeline("lang2013").features[0])
    """
    faults = []
    for check in checks_for(stage):
        try:
            check(stage)
        except ConformanceError as fault:
            faults.append(fault)
    if faults:
        raise ConformanceError("\n".join(dict.fromkeys(map(str, faults)))) from faults[0]


def parametrize_with_checks(stages: Iterable[Any]) -> Any:
    """A pytest decorator that makes each check a test of its own.

    Args:
        stages: Instances or classes, as for `check_stage`.

    Example:
        >>> @parametrize_with_checks([])
        ... def test_conforms(stage, check):
        ...     check(stage)
    """
    import pytest

    cases = [
        pytest.param(stage, check, id=f"{getattr(stage, 'name', stage)}-{check.__name__}")
        for stage in stages
        for check in checks_for(stage)
    ]
    return pytest.mark.parametrize(("stage", "check"), cases)
