"""The graph search of Chiu et al. 2010, which needs no training."""

from octframe import hookimpl


@hookimpl
def octframe_contract() -> int:
    return 1
