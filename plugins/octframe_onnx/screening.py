"""Refusing networks that could read a file, run foreign code or never end."""

from collections.abc import Iterator
from typing import Any

MAX_BYTES = 2**29
MAX_PARTS = 1_000_000
"""Of nodes, attributes, tensors and the like. A large transformer has some tens of thousands."""

_STANDARD = ("", "ai.onnx")
_LOOPS = ("Loop", "Scan", "SequenceMap")


def screened(content: bytes) -> bytes:
    """The network as onnxruntime may see it: nothing but the fields that were checked here.

    Raises:
        ValueError: If it is no ONNX file, or not one of standard operators with its weights inside.
    """
    import onnx
    from google.protobuf.message import DecodeError

    if len(content) > MAX_BYTES:
        raise ValueError(f"the network is larger than the limit of {MAX_BYTES >> 20} MB")
    try:
        model = onnx.ModelProto.FromString(content)
    except DecodeError:
        model = onnx.ModelProto()
    if not model.graph.node:
        raise ValueError("this is no ONNX file; export a PyTorch network with torch.onnx.export first")
    model.DiscardUnknownFields()
    for count, part in enumerate(_parts(model)):
        if count > MAX_PARTS:
            raise ValueError(f"the network has more than the limit of {MAX_PARTS} parts")
        if isinstance(part, onnx.TensorProto) and (part.external_data or part.data_location):
            raise ValueError(
                "the network keeps its weights in another file; export it as one file, in PyTorch with "
                "external_data=False"
            )
        if isinstance(part, onnx.FunctionProto | onnx.SparseTensorProto):
            raise ValueError("the network has local functions or sparse weights; export it without them")
        if isinstance(part, onnx.NodeProto):
            name = f"{part.domain}.{part.op_type}".lstrip(".")[:80]
            if part.domain not in _STANDARD or not onnx.defs.has(part.op_type):
                raise ValueError(f"the network has the custom operator '{name}'; use standard ONNX operators")
            if part.op_type in _LOOPS:
                raise ValueError(f"the network has the operator '{name}', which may never end; unroll it")
    return bytes(model.SerializeToString())


def _parts(model: Any) -> Iterator[Any]:
    """Every message at any depth. A branch of `If`, for example, is a graph within an attribute."""
    waiting = [model]
    while waiting:
        part = waiting.pop()
        yield part
        for field in part.DESCRIPTOR.fields:
            if field.message_type:
                value = getattr(part, field.name)
                waiting += value if hasattr(value, "extend") else [value] * part.HasField(field.name)
