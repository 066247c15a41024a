"""Quality control after the OSCAR-IB criteria (Tewarie et al. 2012)."""

from octframe import hookimpl
from octframe_quality.lines import Confidence, Plausible


@hookimpl
def octframe_contract() -> int:
    return 1


@hookimpl
def octframe_checks() -> list[type]:
    return [Confidence, Plausible]
