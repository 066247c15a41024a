"""The few messages of onnx.proto that a network needs. Importing the onnx package would take a second."""

from collections.abc import Sequence

import numpy as np

from octframe import Floats

_FLOAT, _STRING, _INTS = 1, 3, 7  # of TensorProto.DataType, and of AttributeProto.AttributeType
_IR_VERSION, _OPSET = 8, 17


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + _varint(number // 128)


def _field(tag: int, *values: int | str | bytes) -> bytes:
    """Each value as the field with this number. Integers must not be negative."""
    parts = []
    for value in values:
        if isinstance(value, int):
            parts += [_varint(8 * tag), _varint(value)]
        else:
            data = value.encode() if isinstance(value, str) else value
            parts += [_varint(8 * tag + 2), _varint(len(data)), data]
    return b"".join(parts)


def tensor(name: str, values: Floats) -> bytes:
    """A TensorProto."""
    data = np.asarray(values, "<f4").tobytes()
    return _field(1, *values.shape) + _field(2, _FLOAT) + _field(8, name) + _field(9, data)


def node(operator: str, inputs: Sequence[str], output: str, **attributes: str | Sequence[int]) -> bytes:
    """A NodeProto."""
    encoded = (
        _field(1, name)
        + (
            _field(4, value) + _field(20, _STRING)
            if isinstance(value, str)
            else _field(8, *value) + _field(20, _INTS)
        )
        for name, value in sorted(attributes.items())
    )
    return _field(1, *inputs) + _field(2, output) + _field(4, operator) + _field(5, *encoded)


def value(name: str, shape: Sequence[int | str]) -> bytes:
    """A ValueInfoProto of floats. Sizes that vary have names."""
    sizes = _field(1, *(_field(1 if isinstance(size, int) else 2, size) for size in shape))
    return _field(1, name) + _field(2, _field(1, _field(1, _FLOAT) + _field(2, sizes)))


def model(nodes: Sequence[bytes], tensors: Sequence[bytes], given: bytes, answer: bytes) -> bytes:
    """A ModelProto of a graph with one input and one output."""
    graph = (
        _field(1, *nodes)
        + _field(2, "octframe")
        + _field(5, *tensors)
        + _field(11, given)
        + _field(12, answer)
    )
    return _field(1, _IR_VERSION) + _field(7, graph) + _field(8, _field(1, "") + _field(2, _OPSET))
