import numpy as np
import pytest
from scipy import stats

from octframe import Boundaries, Geometry, Maps, Scan, Transform
from octframe.synthetic import generate_eye
from octframe_network.architecture import Architecture, channels
from octframe_network.augmentation import Augmenter, Labelled
from octframe_network.columns import ColumnMedian, smooth
from octframe_network.inference import Network
from octframe_network.loss import RANKED_WEIGHT, TARGET_SIGMA, loss_gradient


def random_state(architecture, seed=0):
    random = np.random.default_rng(seed)
    state = {"boundaries": np.array([f"line{index}" for index in range(architecture.boundaries)])}
    for name, layer in architecture.layers().items():
        state[f"{name}.weight"] = random.normal(0, np.prod(layer.shape[1:]) ** -0.5, layer.shape).astype("f4")
        state[f"{name}.bias"] = random.normal(0, 0.1, layer.outputs).astype("f4")
    return state


def refine(values, **parameters):
    names = tuple(f"line{index}" for index in range(len(values)))
    maps = Maps(np.concatenate([values, values[:1] * 0])[:, None].astype("f4"), names)
    return ColumnMedian(**parameters).refine(maps, Boundaries(), Scan(values[0]), {})


def test_onnxruntime_agrees_with_torch():
    torch = pytest.importorskip("torch")
    from octframe_network.fitting import _Model

    architecture = Architecture((4, 6, 8), 3)
    state, image = random_state(architecture), np.random.default_rng(1).random((32, 24), "f4")
    model = _Model(architecture, state, None)
    logits = (
        architecture.logits(model, torch.tensor(channels(image)[None], device=model.device)).detach().cpu()
    )
    odds = logits.view(3, 2, 16, 24).transpose(1, 2).reshape(3, 32, 24).exp().numpy()
    maps = Network.load((4, 6, 8), state).maps(image[None])[:, 0]
    np.testing.assert_allclose(maps, odds / (1 + odds.sum(axis=1, keepdims=True)), rtol=1e-3)


def test_the_written_out_gradient_agrees_with_autograd():
    torch = pytest.importorskip("torch")
    logits = torch.tensor(np.random.default_rng(0).normal(-2, 2, (1, 2, 10, 4)), requires_grad=True)
    depths = np.array([[[7.3, np.nan, -50, 0.2]]], "f4")
    columns, loss = logits.view(2, 10, 4).transpose(0, 1).reshape(20, 4).T, 0
    for column, depth in zip(columns, depths.ravel().tolist(), strict=True):
        if depth < 0:
            loss = loss + torch.log1p(column.exp().sum())
        elif depth > 0:
            offsets = torch.arange(20) - depth
            target = (-0.5 * (offsets / TARGET_SIGMA) ** 2).exp() * (offsets.round().abs() <= 2)
            target = target / target.sum()
            loss = loss + torch.log1p(column.exp().sum()) - (target * column).sum()
            loss = loss + RANKED_WEIGHT * (column.softmax(0) - target).cumsum(0).square().sum()
    (loss / 4).backward()
    ours = loss_gradient(logits.detach().exp().float().numpy(), depths)
    np.testing.assert_allclose(ours, logits.grad, atol=1e-5)


@pytest.mark.parametrize("damage", ["shape", "nan", "missing", "names"])
def test_damaged_weights_are_refused_before_they_run(damage):
    state = random_state(Architecture((4, 4), 2))
    state |= {
        "shape": {"stem.weight": np.zeros((4, 2, 3, 3), "f4")},
        "nan": {"head.bias": np.full(4, np.nan, "f4")},
        "missing": {"up1.bias": b""},
        "names": {"boundaries": np.arange(2)},
    }[damage]
    with pytest.raises(ValueError, match=r"stem|head|up1|boundaries"):
        Network.load((4, 4), state)


def test_depth_and_confidence_are_those_of_the_distribution():
    centres, spread = np.linspace(20.2, 23.7, 12), 1.5
    values = np.diff(stats.norm.cdf(np.arange(49)[:, None] - 0.5, centres, spread), axis=0)
    found = refine(values[None], smoothing=0)
    np.testing.assert_allclose(found["line0"][0], centres, atol=0.02)
    np.testing.assert_allclose(found.confidence["line0"], 2 * stats.norm.cdf(2 / spread) - 1, atol=0.025)


def test_absent_a_scans_and_short_runs_are_unknown():
    values = np.zeros((1, 16, 20))
    values[0, 8] = [1] * 8 + [0.3] * 4 + [1] * 3 + [0] * 5
    found = refine(values)
    np.testing.assert_array_equal(np.isfinite(found["line0"][0]), np.arange(20) < 8)
    assert (found.confidence["line0"][0, 8:] == 0).all()


@pytest.mark.parametrize("seed", range(10))
def test_boundaries_never_cross(seed):
    values = np.random.default_rng(seed).random((6, 30, 40)) ** 30
    depths = refine(values / values.sum(axis=1, keepdims=True)).stack()
    assert (np.diff(depths, axis=0) >= 0).all()


def test_the_smoother_solves_its_normal_equations():
    random = np.random.default_rng(0)
    line, weights = random.normal(size=15).astype("f4"), random.random(15) * (random.random(15) > 0.3)
    second = np.diff(np.eye(15), 2, axis=0)
    expected = np.linalg.solve(np.diag(weights) + 4 * second.T @ second, weights * line)
    smooth(line, weights, 4.0)
    np.testing.assert_allclose(line, expected, atol=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_warped_labels_stay_on_the_warped_picture(seed):
    truth = generate_eye(seed, depth=256, ascans=128).truth.only(["ILM", "BM", "CSI"])
    flat = Transform(Geometry(shift=120 - truth["BM"]), (1, 256, 128)).forward(truth).stack()[:, 0]
    ramp = np.clip(0.5 + (np.arange(256)[:, None] - flat[2]) / 100, 0, 1).astype("f4")  # 0.5 on the CSI
    augmenter = Augmenter(
        shape=(256, 64),
        axial=(0.7, 1.3),
        lateral=(0.6, 1.6),
        bend=3,
        tilt=0.1,
        negatives=0,
        oedema=1,
        stretch=2,
        under=1,
        random=np.random.default_rng(seed),
    )
    image, depths = augmenter._warp(Labelled(ramp, flat))
    at_label = [
        np.interp(depth, np.arange(256), column) for depth, column in zip(depths[2], image.T, strict=True)
    ]
    np.testing.assert_allclose(at_label, 0.5, atol=0.002)
