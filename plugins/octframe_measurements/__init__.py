"""Thickness and lesions in the regions that studies report."""

from octframe import hookimpl


@hookimpl
def octframe_contract() -> int:
    return 1
