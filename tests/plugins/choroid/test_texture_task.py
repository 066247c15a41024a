from collections import Counter

import attrs
import numpy as np
import pytest

from octframe import Boundaries, Example, InputError, Scan, load_model, load_pipeline, save_model, train
from octframe.synthetic import Anatomy, generate_eye, write_dataset
from octframe.tasks.texture_task import classify_windows
from octframe.testing import parametrize_with_checks
from octframe_choroid import octframe_stages
from octframe_choroid.cooccurrence import Cooccurrence
from octframe_choroid.selectors import Cfs
from octframe_choroid.svm import Svm
from running import octframe


def eye(seed, choroid_um=330, ascans=160):
    return generate_eye(seed, ascans=ascans, anatomy=Anatomy(choroid_um=choroid_um)).example()


@pytest.fixture(scope="module")
def eyes():
    return [attrs.evolve(eye(seed), subject=f"s{seed}", id=f"e{seed}") for seed in range(4)]


@parametrize_with_checks(octframe_stages())
def test_stages_keep_their_protocols(stage, check):
    check(stage)


def test_a_saved_model_classifies_a_new_eye(eyes, tmp_path):
    model = train("choroid-texture", eyes[:3])
    save_model(model, tmp_path / "texture.model")
    result, again = (
        classify_windows(each, eyes[3]) for each in (model, load_model(tmp_path / "texture.model"))
    )
    assert np.mean(result.predicted == result.labels) > 0.9
    assert np.array_equal(result.probability, again.probability)
    assert np.array_equal(result.row > eyes[3].labels["CSI"][0, result.column.astype(int)], result.labels)


def test_the_papers_pipeline_reads_white_exports_with_only_csi_marked():
    def exported(seed):
        example = eye(seed, 400, ascans=512)
        picture = np.hstack([np.full((496, 496), 0.5), 1 - example.scan.image[0]])
        csi = np.r_[np.full(496, np.nan), example.labels["CSI"][0]]
        return Example(Scan(picture), Boundaries({"CSI": csi}), str(seed)), example.labels["BM"][0]

    pipeline = load_pipeline("gonzalez2015")
    pipeline = attrs.evolve(pipeline, sampling=attrs.evolve(pipeline.sampling, limit=40))
    (first, _), (second, _), (fresh, bm) = map(exported, range(3))
    result = classify_windows(train(pipeline, [first, second]), fresh)
    assert np.mean(result.predicted == result.labels) > 0.9
    assert (result.row - 30 > bm[result.column.astype(int) - 496] - 2).all()


def test_after_selection_only_the_chosen_features_are_asked_for(eyes, monkeypatch):
    model = train(attrs.evolve(load_pipeline("choroid-texture"), select=Cfs()), eyes[:3])
    asked, describe = [], Cooccurrence.describe
    monkeypatch.setattr(Cooccurrence, "describe", lambda *given: asked.extend(given[2]) or describe(*given))
    classify_windows(model, eyes[3])
    assert [f"cooccurrence/{name}" for name in asked] == list(model.features) and len(asked) < 28


def test_folds_and_variants_describe_each_scan_once(eyes, monkeypatch):
    kept, calls, describe = {}, Counter(), Cooccurrence.describe
    monkeypatch.setattr(
        Cooccurrence, "describe", lambda *given: calls.update([given[1].tobytes()]) or describe(*given)
    )

    def memo(key, compute):
        if key not in kept:
            kept[key] = compute()
        return kept[key]

    for c, held in ((1.0, 0), (1.0, 1), (2.0, 1)):
        pipeline = attrs.evolve(load_pipeline("choroid-texture"), classifier=Svm(c=(c,)))
        classify_windows(train(pipeline, eyes[:held] + eyes[held + 1 :], memo=memo), eyes[held], memo)
    assert list(calls.values()) == [1] * 4


def test_scans_without_windows_are_named_with_the_reason(eyes, caplog):
    thin = attrs.evolve(eye(9, choroid_um=80), id="thin")
    with pytest.raises(InputError, match="thin: no window of 31 x 31 px fits in the choroid"):
        train("choroid-texture", [thin])
    model = train("choroid-texture", [thin, thin, eyes[0]])
    assert "Only 1 of the 3 training scans give windows" in caplog.text
    result = classify_windows(model, thin)
    assert not len(result.predicted) and "fits in the choroid" in result.reason


def test_the_command_explains_a_choroid_too_thin_for_half_scale(tmp_path):
    dataset = write_dataset(tmp_path, subjects=2, ascans=128, anatomy=Anatomy(choroid_um=150))
    printed = " ".join(octframe("train", "gonzalez2015", dataset, "-o", tmp_path / "m", status=2).split())
    assert "fits in the choroid" in printed and "keep the full scale" in printed
