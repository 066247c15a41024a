"""Co-occurrence features at distance 3 and 32 levels, against scikit-image with mahotas."""

import time

import numpy as np
from mahotas.features.texture import haralick_features
from skimage.feature import graycomatrix

from octframe import load_pipeline
from octframe.pipeline.step import Step
from octframe.synthetic import generate_eye
from octframe.tasks.learning import prepare
from octframe.tasks.windows import sample_windows
from octframe_choroid.cooccurrence import STATISTICS, Cooccurrence
from octframe_choroid.neighbourhood import offsets

STAGE = Cooccurrence(distance=3, levels=32)
THIRTEEN = [f"{name}-{kind}" for kind in ("mean", "range") for name in STATISTICS[:13]]


def choroid_windows():
    pipeline, example = load_pipeline("choroid-texture"), generate_eye(0).example()
    working = prepare([Step(stage) for stage in pipeline.preprocess], example, pipeline.given)
    return sample_windows(working, example, pipeline.sampling, 0).values


def theirs(windows):
    polar = [([np.hypot(*step)], [np.arctan2(*step)]) for step in offsets(STAGE.distance)]
    rows = []
    for grey in np.minimum(windows * STAGE.levels, STAGE.levels - 1).astype(np.uint8):
        matrices = [graycomatrix(grey, *step, STAGE.levels, symmetric=True)[:, :, 0, 0] for step in polar]
        rows.append(haralick_features(matrices, use_x_minus_y_variance=True, return_mean_ptp=True))
    return np.array(rows)


def microseconds(describe, windows):
    """Processor time per window: the best of five runs."""
    times = []
    for _ in range(5):
        start = time.process_time()
        describe(windows)
        times.append(time.process_time() - start)
    return min(times) / len(windows) * 1e6


def compare(title, windows):
    ours = STAGE.describe(windows, THIRTEEN, {})
    np.testing.assert_allclose(np.transpose([ours[name] for name in THIRTEEN]), theirs(windows), atol=1e-7)
    baseline = microseconds(theirs, windows)
    print(f"{title}: scikit-image and mahotas take {baseline:.0f} us a window for 13 statistics")
    for count, wanted in ((13, THIRTEEN), (14, None)):
        own = microseconds(lambda values, wanted=wanted: STAGE.describe(values, wanted, {}), windows)
        print(f"  {count} statistics: {own:.0f} us, {baseline / own:.1f} times faster")


if __name__ == "__main__":
    compare("Choroid and sclera of a generated eye", choroid_windows())
    compare("Noise over all 32 levels", np.random.default_rng(0).random((200, 31, 31), np.float32))
