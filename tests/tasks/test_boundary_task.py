import attrs
import numpy as np
import pytest

from octframe import (
    Boundaries,
    Example,
    InputError,
    limit_threads,
    probability_maps,
    segment,
    train,
)
from octframe.pipeline.recipes import PixelSampling
from octframe.tasks.pixels import choose_bscans, choose_pixels
from toys import Grey, across, pipeline, registered, stage, stripes


def test_results_come_back_in_the_pixels_of_the_file():
    level = {"use": "toy-level", "columns": [2, 20], "mirror": True}
    model = train(pipeline(preprocess=[level], features=["toy-grey", "toy-below"]), [stripes(1), stripes(2)])
    example = stripes(3, bscans=2)
    expected = example.labels.stack().copy()
    expected[..., :2] = expected[..., 20:] = np.nan
    np.testing.assert_allclose(segment(example.scan, model).boundaries.stack(), expected, atol=1e-3)


@pytest.mark.parametrize("bscans", [1, 2, 8, 9, 10, 27])
@pytest.mark.parametrize("threads", [1, 3])
def test_streaming_with_neighbours_equals_the_whole_volume_at_once(bscans, threads, monkeypatch):
    recipe = pipeline(
        features=[{"use": "toy-grey", "reach": 2}], refine=["toy-count", "toy-blend", "toy-blend"]
    )
    model, scan = train(recipe, [stripes(1)]), stripes(2, bscans, noise=0.1).scan
    chances = model.steps["classifier"][0].predict(across(scan.image, 2).reshape(-1, 1), 3)
    expected = across(across(chances[:, 0].reshape(scan.shape).sum(axis=1) - 0.5, 1), 1)
    monkeypatch.setattr("octframe.tasks.tracing._CHUNK_PIXELS", 1)
    with limit_threads(threads):
        np.testing.assert_allclose(segment(scan, model).boundaries["ILM"], expected, atol=1e-4)


def test_a_refiner_without_neighbours_sees_each_bscan_once(monkeypatch):
    seen = []

    def refine(self, maps, found, scan, learned):
        seen.append(len(scan.image))
        return found

    with registered(stage("spy", refine=refine)):
        model = train(pipeline(refine=["toy-count", "spy", "toy-blend", "spy"]), [stripes()])
    seen.clear()
    monkeypatch.setattr("octframe.tasks.tracing._CHUNK_PIXELS", 1)
    with limit_threads(2):
        segment(stripes(bscans=20).scan, model)
    assert sum(seen) == 2 * 20 + 2  # each thread also needs one B-scan of the other's


def test_only_a_few_bscans_are_in_a_stage_at_once(monkeypatch):
    seen = []

    def extract(self, scan, learned):
        seen.append(len(scan.image))
        return {"grey": scan.image}

    with registered(stage("spy", extract=extract)):
        model = train(pipeline(features=["spy"]), [stripes()])
    seen.clear()
    monkeypatch.setattr("octframe.tasks.tracing._CHUNK_PIXELS", 3 * 48 * 24)
    segment(stripes(bscans=20).scan, model)
    assert (max(seen), sum(seen)) == (3, 20)


def test_unrelated_bscans_are_not_mixed():
    recipe = pipeline(features=[{"use": "toy-grey", "reach": 1}], refine=["toy-count", "toy-blend"])
    model, example = train(recipe, [stripes(1)]), stripes(2, bscans=4, pattern="line")
    np.testing.assert_allclose(
        segment(example.scan, model).boundaries.stack(), example.labels.stack(), atol=1e-3
    )


def test_threads_and_names_do_not_change_a_model_but_the_seed_does():
    examples = [stripes(seed, bscans=5, noise=0.1) for seed in range(3)]

    def means(data, threads=1, **changes):
        with limit_threads(threads):
            return train(pipeline(**changes), data).states["toy-nearest"]["means"].tolist()

    renamed = [attrs.evolve(example, id=f"other-{example.id}") for example in examples]
    assert means(examples) == means(examples, 4) == means(renamed) != means(examples, seed=1)


def test_a_stage_whose_features_were_not_selected_is_not_run():
    calls = []
    spy = stage("spy", extract=lambda self, scan, learned: calls.append(1) or Grey().extract(scan, learned))
    with registered(spy):
        model = train(pipeline(features=["toy-grey", "spy"], select="toy-first"), [stripes()])
    calls.clear()
    assert segment(stripes().scan, model).status == "ok"
    assert (model.features, calls) == (("toy-grey/times 1",), [])


def test_scans_may_have_different_boundaries_and_gaps():
    first, second = stripes(1), stripes(2)
    ilm = first.labels["ILM"].copy()
    ilm[:, 5:15] = np.nan
    examples = [
        Example(first.scan, Boundaries({"ILM": ilm, "BM": first.labels["BM"]}), "a", "a"),
        Example(second.scan, second.labels.only(["BM"]), "b", "b"),
        Example(second.scan, Boundaries(), "c", "c"),
    ]
    np.testing.assert_array_equal(
        train(pipeline(), examples).states["toy-nearest"]["means"], [[0], [0.5], [1]]
    )


@pytest.mark.parametrize(
    ("changes", "examples", "message"),
    [
        ({}, [], "no labelled scan"),
        ({"boundaries": ["ILM", "ELM"]}, [stripes()], "labels for ELM; they have: ILM, BM"),
        ({}, [Example(stripes().scan, Boundaries(), "a")], "any boundary"),
    ],
)
def test_missing_labels_are_named(changes, examples, message):
    with pytest.raises(InputError, match=message):
        train(pipeline(**changes), examples)


def test_a_boundary_that_is_cropped_away_is_not_learned(caplog):
    example = stripes()
    deep = attrs.evolve(example, gradings=Boundaries({**example.labels.depths, "CSI": np.full(24, 46)}))
    model = train(pipeline(preprocess=["toy-level"]), [deep])
    assert "leaves out CSI" in caplog.text
    np.testing.assert_allclose(
        segment(example.scan, model).boundaries.stack(), example.labels.stack(), atol=1e-3
    )
    with pytest.raises(InputError, match="labels of CSI lie outside"):
        train(pipeline(preprocess=["toy-level"], boundaries=["BM", "CSI"]), [deep])


def test_probability_maps_show_the_layers(model):
    example = stripes(4, bscans=3)
    seen, maps = probability_maps(example.scan, model, 2)
    np.testing.assert_array_equal(maps.values.argmax(axis=0), 2 * example.scan.image[2:])
    np.testing.assert_array_equal(seen.image, example.scan.image[2:])
    with pytest.raises(InputError, match="B-scans 0 to 2"):
        probability_maps(example.scan, model, 3)


@pytest.mark.parametrize("target", ["boundaries", "layers"])
@pytest.mark.parametrize("seed", range(10))
def test_no_pixel_gets_a_label_that_the_labels_do_not_prove(target, seed):
    random = np.random.default_rng(seed)
    truth = np.cumsum(random.uniform(0, 14, (4, 50)), axis=0) - 3
    depths = np.where(random.random(truth.shape) < 0.25, np.nan, truth).astype(np.float32)
    rows, columns, labels = choose_pixels(depths, 40, PixelSampling(target, background=3, near=2), random)
    assert 0 <= rows.min() <= rows.max() < 40
    lines = np.floor(truth + 0.5)
    on_line = labels < 4 if target == "boundaries" else np.zeros(len(labels), bool)
    assert (rows[on_line] == lines[labels[on_line], columns[on_line]]).all()
    rows, columns, labels = rows[~on_line], columns[~on_line], labels[~on_line]
    assert (rows != lines[:, columns]).all()
    if target == "layers":
        np.testing.assert_array_equal(labels, (rows > truth[:, columns]).sum(axis=0))


def test_sampling_settings_decide_how_many_pixels_and_where():
    depths, random = np.repeat([[20], [40]], 1000, axis=1).astype(np.float32), np.random.default_rng(0)
    rows, columns, labels = choose_pixels(
        depths, 80, PixelSampling(columns=0.5, background=2, margin=5), random
    )
    used = len(set(columns))
    assert 450 < used < 550
    assert np.bincount(labels).tolist() == [used, used, 6 * used]
    assert (rows.min(), rows.max()) == (15, 45)


def test_the_foveal_bscan_is_among_those_taken():
    depths = np.stack([np.full((49, 30), 10.0), np.full((49, 30), 90.0)])
    depths[0, 29, 15], depths[:, 8] = 40, np.nan
    before, fovea, after = choose_bscans(depths, 3)
    assert before < 16 < fovea == 29 < after
    assert choose_bscans(depths, None) == [b for b in range(49) if b != 8]
