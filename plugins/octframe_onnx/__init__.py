"""Stages that run a user's own ONNX network."""

from collections.abc import Iterable

from octframe import hookimpl
from octframe_onnx.lines import OnnxLines
from octframe_onnx.stage import Onnx


@hookimpl
def octframe_contract() -> int:
    return 1


@hookimpl
def octframe_stages() -> Iterable[type]:
    return (Onnx, OnnxLines)
