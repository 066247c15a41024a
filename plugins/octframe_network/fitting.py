"""Training the network with torch. Only `fit` imports this module."""

from collections.abc import Callable
from typing import Any

import numpy as np

from octframe import Floats, import_extra, thread_count
from octframe_network.architecture import LOGIT_LIMITS, UNLIKELY, Architecture, Convolution, Weights, channels
from octframe_network.loss import loss_gradient
from octframe_network.warping import Labelled

torch = import_extra("torch", "train", "Training a network")
functional = torch.nn.functional

_BATCH = 8
_SAFE_LOGIT, _PULL = LOGIT_LIMITS[1] - 5, 0.05


class _Model:
    """The torch backend."""

    def __init__(
        self, architecture: Architecture, start: Weights | None, random: np.random.Generator
    ) -> None:
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self.layers = architecture.layers()
        self.kernels, self.biases = {}, {}
        kernel: np.ndarray
        bias: np.ndarray
        for name, layer in self.layers.items():
            if start:
                kernel, bias = start[f"{name}.weight"], start[f"{name}.bias"]
            else:
                gain = 0.1 if name == "head" else 0.5 if name.startswith(("same", "context", "lift")) else 1.3
                kernel = random.normal(0, gain / np.sqrt(np.prod(layer.shape[1:])), layer.shape)
                bias = np.full(layer.outputs, UNLIKELY if name == "head" else 0.0)
            # Muon takes matrices. In this order, their four-dimensional views are channels-last.
            self.kernels[name] = self._tensor(kernel.transpose(0, 2, 3, 1).reshape(layer.outputs, -1))
            self.biases[name] = self._tensor(bias)

    def _tensor(self, values: np.ndarray) -> Any:
        return torch.tensor(values, dtype=torch.float32, device=self.device, requires_grad=True)

    def _kernel(self, layer: Convolution) -> Any:
        return self.kernels[layer.name].view(layer.outputs, *layer.kernel, layer.inputs).permute(0, 3, 1, 2)

    def convolve(self, layer: Convolution, value: Any, plus: Any = None, rectify: bool = True) -> Any:
        value = functional.conv2d(
            value, self._kernel(layer), self.biases[layer.name], layer.stride, layer.padding, layer.dilation
        )
        value = value if plus is None else value.add_(plus)
        return functional.relu(value, inplace=True) if rectify else value

    def add(self, first: Any, second: Any) -> Any:
        return first + second

    def double(self, value: Any) -> Any:
        return functional.interpolate(value, scale_factor=2.0)

    def weights(self) -> dict[str, Floats]:
        weights = {f"{name}.weight": self._kernel(layer) for name, layer in self.layers.items()}
        weights |= {f"{name}.bias": bias for name, bias in self.biases.items()}
        return {key: np.ascontiguousarray(value.detach().cpu().numpy()) for key, value in weights.items()}


class _Muon(torch.optim.Optimizer):  # type: ignore[name-defined]
    """Momentum whose matrices are made nearly orthogonal (Jordan et al. 2024).

    torch's own computes in bfloat16, which doubles the time of training on most processors.
    """

    def __init__(self, matrices: list[Any], rate: float) -> None:
        super().__init__(matrices, {"lr": rate})
        self.momenta = [(matrix, torch.zeros_like(matrix)) for matrix in matrices]

    @torch.no_grad()
    def step(self) -> None:
        rate = self.param_groups[0]["lr"]
        for matrix, momentum in self.momenta:
            update = matrix.grad.lerp(momentum.lerp_(matrix.grad, 0.05), 0.95)
            update /= update.norm() + 1e-7
            for _ in range(4):
                gram = update @ update.T
                update = update.addmm(gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), update, beta=3.4445)
            matrix.mul_(1 - 0.05 * rate).sub_(update, alpha=0.2 * rate * max(matrix.shape) ** 0.5)


def fit_network(
    architecture: Architecture,
    draw: Callable[[], Labelled],
    limits: Callable[[Labelled], Floats],
    steps: int,
    rate: float,
    start: Weights | None,
    random: np.random.Generator,
    report: Callable[[int], None],
) -> dict[str, Floats]:
    """The weights after `steps` batches of crops from `draw`, from `start` or from random ones."""
    torch.set_num_threads(thread_count())
    model = _Model(architecture, start, random)
    hidden = [kernel for name, kernel in model.kernels.items() if name not in ("stem", "head")]
    others = [model.kernels["stem"], model.kernels["head"], *model.biases.values()]
    optimisers = [
        _Muon(hidden, rate),
        torch.optim.AdamW(others, rate, (0.9, 0.99), weight_decay=0, fused=True),
    ]
    halved = model.device == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    for step in range(steps):
        batch = [draw() for _ in range(_BATCH)]
        for rows in {len(crop.image) for crop in batch}:
            crops = [crop for crop in batch if len(crop.image) == rows]
            images = torch.from_numpy(np.stack([channels(crop.image) for crop in crops])).to(model.device)
            with torch.autocast("cpu", torch.bfloat16, enabled=halved):
                logits = architecture.logits(model, images.contiguous(memory_format=torch.channels_last))
            odds = logits.detach().contiguous().float().clamp_(*LOGIT_LIMITS).exp_().cpu().numpy()
            truth = zip(*((crop.depths, limits(crop), crop.masks) for crop in crops), strict=True)
            gradient = torch.from_numpy(loss_gradient(odds, *map(np.stack, truth))).to(logits)
            gradient = gradient.contiguous(memory_format=torch.channels_last)
            # Past its limit a logit no longer changes the loss, and would grow without end.
            excess = (logits.detach() - _SAFE_LOGIT).relu_()
            logits.backward(gradient.add_(excess, alpha=_PULL / crops[0].depths.size))
        torch.nn.utils.clip_grad_norm_(hidden + others, 2.0 * _BATCH)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate * min((step + 1) / 40, 1, (steps - step) / (0.7 * steps))
            optimiser.step()
            optimiser.zero_grad()
        report(step + 1)
    return model.weights()
