import numpy as np
import pytest
import pywt
from mahotas.features.texture import haralick_features
from scipy.ndimage import gaussian_filter
from skimage.feature import graycomatrix

from octframe import PipelineError
from octframe_choroid import cooccurrence
from octframe_choroid.brightness import MeanBrightness
from octframe_choroid.cooccurrence import STATISTICS, Cooccurrence, haralick
from octframe_choroid.markov import MarkovField, fit_field
from octframe_choroid.neighbourhood import offsets
from octframe_choroid.spectrum import spectral_radius
from octframe_choroid.wavelet import Wavelet


def textures(count=3, shape=(31, 31), seed=0):
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=(count, *shape)), (0, 0.7, 1.5))
    return np.clip(0.55 + 0.4 * noise, 0, 1).astype(np.float32)


def counted(grey, step, levels):
    angle = np.arctan2(*step)
    return graycomatrix(grey, [np.hypot(*step)], [angle], levels, symmetric=True)[:, :, 0, 0].astype(np.int32)


@pytest.mark.parametrize("distance", range(1, 8))
def test_offsets_are_half_of_the_square_ring(distance):
    half = offsets(distance)
    ring = {*half, *((-y, -x) for y, x in half)}
    assert len(half) == 4 * distance and len(ring) == 8 * distance
    assert {max(abs(y), abs(x)) for y, x in ring} == {distance}


def test_haralicks_own_example():
    image = np.array([[[0, 0, 1, 1], [0, 0, 1, 1], [0, 2, 2, 2], [2, 2, 3, 3]]])
    expected = [0.145833, 0.583333, 0.719533, 1.039931, 0.808333, 2.583333, 3.576389]
    expected += [2.459148, 3.022055, 0.409722, 1.188722, -0.427479, 0.898115, 0.864842]
    assert haralick(image, [(0, 1)])[0, 0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("distance", "levels", "shape"), [(1, 8, (9, 14)), (3, 32, (31, 31)), (2, 256, (31, 20))]
)
def test_13_statistics_agree_with_scikit_image_and_mahotas(distance, levels, shape):
    windows = textures(2, shape)
    features = Cooccurrence(distance, levels).describe(windows, None, {})
    assert len(features) == 28
    for index, window in enumerate(windows):
        grey = np.minimum(window * levels, levels - 1).astype(np.uint8)
        matrices = [counted(grey, step, levels) for step in offsets(distance)]
        expected = haralick_features(matrices, use_x_minus_y_variance=True)
        for name, values in zip(STATISTICS[:13], expected.T, strict=True):
            assert features[f"{name}-mean"][index] == pytest.approx(values.mean(), rel=1e-7), name
            assert features[f"{name}-range"][index] == pytest.approx(np.ptp(values), abs=1e-7), name


def test_the_14th_statistic_agrees_with_haralicks_definition():
    stripes = np.tile([3, 20], (31, 16))[:, :31] + np.random.default_rng(0).integers(3, size=(31, 31))
    for grey in (*(textures() * 31).astype(np.uint8), stripes.astype(np.uint8)):
        p = counted(grey, (0, 1), 32).astype(float)
        p = p[p.any(axis=1)][:, p.any(axis=0)]
        q = (p / p.sum(axis=1, keepdims=True)) @ (p / p.sum(axis=0)).T
        expected = np.sqrt(np.sort(np.linalg.eigvals(q).real)[-2])
        assert haralick(grey[None], [(0, 1)], ["maximal-correlation"]).item() == pytest.approx(expected)


@pytest.mark.parametrize("size", [1, 2, 3, 10, 32, 256])
def test_the_spectral_radius_agrees_with_lapack(size):
    random = np.random.default_rng(size)
    axes = np.linalg.qr(random.normal(size=(size, size)))[0]
    for values in (random.uniform(-1, 1, size), random.choice([-0.5, 0, 0.25], size), np.zeros(size)):
        for matrix in (axes * values @ axes.T, np.diag(values)):
            expected = np.abs(np.linalg.eigvalsh(matrix)).max()
            assert spectral_radius(matrix) == pytest.approx(expected, abs=1e-10)


def test_cooccurrence_does_not_depend_on_orientation():
    windows = textures()
    upright, turned = (
        Cooccurrence().describe(w, None, {}) for w in (windows, np.rot90(windows, axes=(1, 2)))
    )
    for name in upright:
        assert turned[name] == pytest.approx(upright[name], abs=1e-9)


def test_unselected_statistics_are_not_computed(monkeypatch):
    windows, asked = textures(), []
    whole = Cooccurrence().describe(windows, None, {})
    for name in whole:
        assert Cooccurrence().describe(windows, [name], {})[name] == pytest.approx(whole[name])
    monkeypatch.setattr(
        cooccurrence, "_describe", lambda *arguments: asked.extend(arguments[2]) or arguments[4].fill(0)
    )
    Cooccurrence().describe(windows, ["contrast-mean", "entropy-range"], {})
    assert [STATISTICS[index] for index in asked] == ["contrast", "entropy"]


def test_the_markov_fit_recovers_the_weights_of_a_known_field():
    theta, side = [0.25, -0.05, 0.1, 0.03], 256
    y, x = np.meshgrid(*[2 * np.pi * np.fft.fftfreq(side)] * 2, indexing="ij")
    spectrum = 1 / (
        1 - 2 * sum(t * np.cos(y * dy + x * dx) for t, (dy, dx) in zip(theta, offsets(1), strict=True))
    )
    noise = np.random.default_rng(0).normal(size=(side, side))
    field = np.fft.ifft2(np.fft.fft2(noise) * np.sqrt(spectrum)).real
    assert fit_field(field[None], 1)[0][0] == pytest.approx(theta, abs=0.01)


def test_markov_features_are_the_directional_variances():
    window = textures(1, (15, 19))
    image = window[0] - window.mean(dtype=float)
    inner = np.s_[2:-2, 2:-2]
    pairs = [
        (np.roll(image, (y, x), (0, 1)) + np.roll(image, (-y, -x), (0, 1)))[inner] for y, x in offsets(2)
    ]
    theta = np.linalg.lstsq(np.reshape(pairs, (8, -1)).T, image[inner].ravel())[0]
    expected = [np.mean((image[inner] - t * pair) ** 2) for t, pair in zip(theta, pairs, strict=True)]
    assert np.ravel([*MarkovField(2).describe(window, None, {}).values()]) == pytest.approx(
        expected, rel=1e-5
    )


@pytest.mark.parametrize(
    ("name", "known"), [("haar", "haar"), ("daub4", "db2"), ("daub6", "db3"), ("daub8", "db4")]
)
@pytest.mark.filterwarnings("ignore:Level value")
def test_wavelet_features_agree_with_pywavelets(name, known):
    windows = textures()
    features = Wavelet(name, 4).describe(windows, None, {})
    assert len(features) == 2 + 5 * 4
    for scale in range(1, 5):
        low, details, *_ = pywt.wavedec2(windows[1].astype(float), known, level=scale)
        expected = [low.mean(), np.abs(low - low.mean()).mean(), *(np.mean(band**2) for band in details)]
        assert [values[1] for key, values in features.items() if str(scale) in key] == pytest.approx(expected)


def test_haar_features_of_horizontal_stripes():
    stripes = np.tile(np.float32([[0.25], [0.75]]), (1, 4, 8))
    features = {name: value.item() for name, value in Wavelet("haar", 1).describe(stripes, None, {}).items()}
    nonzero = {"mean": 0.5, "deviation": 0.25, "ll1-mean": 1, "lh1-energy": 0.25}
    assert features == pytest.approx(dict.fromkeys(features, 0) | nonzero)


@pytest.mark.parametrize("descriptor", [Cooccurrence(), MarkovField(3), Wavelet(), MeanBrightness()])
def test_flat_windows_and_no_windows_have_finite_features(descriptor):
    flat = np.float32([0, 0.3, 1])[:, None, None] * np.ones((31, 31), np.float32)
    assert np.isfinite([*descriptor.describe(flat, None, {}).values()]).all()
    assert {values.shape for values in descriptor.describe(flat[:0], None, {}).values()} == {(0,)}


@pytest.mark.parametrize("descriptor", [Cooccurrence(7), MarkovField(4)])
def test_a_distance_beyond_the_window_is_refused(descriptor):
    with pytest.raises(PipelineError, match="lower the distance"):
        descriptor.describe(textures(1, (7, 7)), None, {})
