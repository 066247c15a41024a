"""A user's network in onnxruntime: one picture in, one array out, whatever its axes and types."""

from functools import cache
from threading import BoundedSemaphore
from typing import Any

import numpy as np

from octframe import Floats, ModelError, import_onnxruntime
from octframe_onnx.screening import screened

MAX_MEMORY = 2**33
"""What the running networks of one process may take together."""

_RUNS = BoundedSemaphore(8)  # so that many threads stay within that
_TYPES = {"float": np.float32, "float16": np.float16, "double": np.float64, "uint8": np.uint8}
_GREY_OR_COLOUR = (1, 3)


class Network:
    """A checked network, ready to run from any number of threads.

    Attributes:
        size: The (rows, columns) that its input must have. Either is None if it may vary.
        channels: 1 for grey pictures, or 3 for colour.
    """

    def __init__(self, content: bytes, output: str | None = None) -> None:
        self._arguments = content, output
        self._session = _session(screened(content))
        inputs, outputs = self._session.get_inputs(), [each.name for each in self._session.get_outputs()]
        if len(inputs) != 1:
            raise ValueError(f"the network has {len(inputs)} inputs; export it with one, the B-scan")
        if not outputs or output not in (None, *outputs):
            raise ValueError(f"the network has no output '{output}'; it has: {', '.join(outputs)}")
        self._input, self._output = inputs[0].name, output or outputs[0]
        self._type = _TYPES.get(inputs[0].type.removeprefix("tensor(").removesuffix(")"))
        shape = [size if isinstance(size, int) and size > 0 else None for size in inputs[0].shape]
        self._axes = len(shape)
        self._channels_last = (
            self._axes == 4 and shape[1] not in _GREY_OR_COLOUR and shape[3] in _GREY_OR_COLOUR
        )
        if self._channels_last:
            shape = [shape[0], shape[3], shape[1], shape[2]]
        if self._axes == 3:
            shape.insert(1, 1)
        if (
            self._type is None
            or len(shape) != 4
            or (shape[1] or 1) not in _GREY_OR_COLOUR
            or (shape[0] or 1) > 1
        ):
            raise ValueError(
                f"the network takes {inputs[0].type} of the shape {inputs[0].shape}; export it for one "
                "B-scan of floats, as (1, 1 or 3 channels, rows, columns)"
            )
        self.channels, self.size = shape[1] or 1, (shape[2], shape[3])

    def __reduce__(self) -> tuple[Any, ...]:
        return Network, self._arguments

    def run(self, picture: Floats) -> np.ndarray:
        """The output for `(channel, row, column)` values, without its batch axis and with channels first."""
        given = np.moveaxis(picture, 0, -1) if self._channels_last else picture
        given = np.rint(given).clip(0, 255) if self._type is np.uint8 else given
        batch = np.ascontiguousarray(given[None] if self._axes == 4 else given, self._type)
        try:
            with _RUNS:
                (answer,) = self._session.run([self._output], {self._input: batch})
        except Exception as error:  # onnxruntime's errors share no other base
            raise ModelError(
                f"the network failed on a picture of {picture.shape[1]} x {picture.shape[2]} pixels; check "
                f"'size' and 'multiple', and that it needs under {MAX_MEMORY >> 30} GB ({str(error)[:300]})"
            ) from error
        if not isinstance(answer, np.ndarray) or answer.dtype.kind not in "biuf" or answer.shape[:1] != (1,):
            raise ModelError(f"the network's output '{self._output}' is not an array for one B-scan")
        return np.moveaxis(answer[0], -1, 0) if self._channels_last and answer.ndim == 4 else answer[0]


def _session(content: bytes) -> Any:
    onnxruntime = import_onnxruntime()
    _limit_memory()
    options = onnxruntime.SessionOptions()  # with one thread, since the core spreads the B-scans
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    options.add_session_config_entry("session.load_model_format", "ONNX")
    options.add_session_config_entry("session.use_env_allocators", "1")
    try:
        return onnxruntime.InferenceSession(
            content,
            options,
            providers=["CPUExecutionProvider"],
            disabled_optimizers=["ConstantFolding"],  # it would run operators outside the limit of memory
            enable_fallback=False,
        )
    except Exception as error:
        raise ValueError(f"onnxruntime cannot run the network: {str(error)[:300]}") from error


@cache
def _limit_memory() -> None:
    """Register an arena of a bounded size. Only sessions that ask for it use it."""
    runtime = import_onnxruntime()
    memory = runtime.OrtMemoryInfo(
        "Cpu", runtime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, runtime.OrtMemType.DEFAULT
    )
    runtime.create_and_register_allocator(memory, runtime.OrtArenaCfg({"max_mem": MAX_MEMORY}))
