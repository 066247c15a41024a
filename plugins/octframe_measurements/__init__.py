"""Thickness and lesions in the regions that studies report."""

from octframe import hookimpl
from octframe_measurements.macula import Etdrs
from octframe_measurements.thickness import Steps, Thickness


@hookimpl
def octframe_contract() -> int:
    return 1


@hookimpl
def octframe_measurements() -> list[type]:
    return [Thickness, Etdrs, Steps]
