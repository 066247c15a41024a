"""Tiny ONNX networks whose right answer is known: they read each pixel's class from its grey value."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

CLASSES = ("background", "RNFL", "RNFL-GCL to OS-RPE", "RPE", "IRF", "PED")
GREYS = np.array([0.0, 0.8, 0.4, 1.0, 0.2, 0.6], np.float32)


def network(
    path,
    nodes,
    constants=None,
    shape=(1, 1, "rows", "columns"),
    gives=TensorProto.FLOAT,
    takes=TensorProto.FLOAT,
):
    """Write a graph from "x" to "y". A node is (operator, inputs, output, attributes)."""
    graph = helper.make_graph(
        [
            helper.make_node(op, inputs.split(), [output], **dict(*more))
            for op, inputs, output, *more in nodes
        ],
        "test",
        [helper.make_tensor_value_info("x", takes, shape)],
        [helper.make_tensor_value_info("y", gives, None)],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in (constants or {}).items()],
    )
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


def by_grey(path, before=(), after=(), greys=GREYS, constants=None, **options):
    """Logits that are highest for the nearest grey. `before` leads to "grey", and `after` from "logits"."""
    nodes = [
        *(before or [("Identity", "x", "grey")]),
        ("Sub", "grey greys", "off"),
        ("Abs", "off", "far"),
        ("Mul", "far sharp", "logits"),
        *(after or [("Identity", "logits", "y")]),
    ]
    own = {"greys": np.float32(greys).reshape(1, -1, 1, 1), "sharp": np.float32(-60)}
    return network(path, nodes, own | (constants or {}), **options)
