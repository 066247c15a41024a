"""A stage that runs a user's own ONNX network."""

from octframe import hookimpl


@hookimpl
def octframe_contract() -> int:
    return 1
