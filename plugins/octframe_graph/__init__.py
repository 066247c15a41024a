"""The graph search of Chiu et al. 2010, which needs no training."""

from collections.abc import Iterable

from octframe import hookimpl
from octframe_graph.search import GraphSearch


@hookimpl
def octframe_contract() -> int:
    return 1


@hookimpl
def octframe_stages() -> Iterable[type]:
    return (GraphSearch,)
