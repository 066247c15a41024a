import numpy as np
import pytest

from octframe import Boundaries, Example, Scan, load_study, run_study


def test_labels_unrelated_to_the_picture_give_chance_with_every_selector(tmp_path):
    random = np.random.default_rng(0)
    labels = Boundaries({"BM": np.full(180, 4.5), "CSI": np.full(180, 49.5)})
    noise = [Example(Scan(random.random((100, 180))), labels, f"s{n}", f"s{n}") for n in range(6)]
    pipeline = {
        "octframe": 1,
        "task": "texture",
        "sampling": {"size": 9, "stride": 9},
        "features": [{"use": "cooccurrence", "levels": 8}, "markov-field", "wavelet"],
        "classifier": {"use": "svm", "search_samples": 150},
    }
    grid = {"select": [None, "interact", "cfs", "consistency"]}
    result = run_study({"octframe": 1, "folds": 3, "pipeline": pipeline, "grid": grid}, noise, tmp_path)
    assert [variant.metrics["accuracy"] for variant in result.steps[0].variants] == pytest.approx(
        [0.5] * 4, abs=0.05
    )


def test_the_bundled_study_has_the_papers_tables():
    outline = load_study("gonzalez2015-tables").outline()
    assert all(name in outline for name in ("Baseline", "Table 1", "Table 2", "Table 3", "Table 4"))


def test_cooccurrence_reaches_the_papers_accuracy_by_subject(data, tmp_path):
    result = run_study(
        {"octframe": 1, "pipeline": "choroid-texture"}, data / "mgu-choroid/dataset.csv", tmp_path
    )
    assert result.steps[0].best.metrics["accuracy"] >= 0.9397
