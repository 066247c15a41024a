import numpy as np
import pytest
from sklearn.datasets import load_wine, make_circles
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from octframe import Table, Training, limit_threads
from octframe_choroid.svm import Svm, _inner_folds


def fitted(svm, values, labels, classes=2, subjects=7):
    names = tuple(map(str, range(values.shape[1])))
    table = Table(
        np.float32(values), labels, np.arange(len(labels)) % subjects, names, tuple("abcd"[:classes])
    )
    return svm.fit(table, Training())


def chances(state, values):
    return Svm().predict(np.float32(values), Svm().load(state))


def circles(count=300, seed=0):
    values, labels = make_circles(count, noise=0.15, factor=0.5, random_state=seed)
    return values * [1000, 0.001] + 5, labels


def test_log_odds_are_the_margins_of_scikit_learn():
    (values, labels), (fresh, _) = circles(), circles(seed=1)
    state = fitted(Svm(c=(3.0,), gamma=(0.8,)), values, labels)
    oracle = make_pipeline(StandardScaler(), SVC(C=3, gamma=0.8 / 2)).fit(values, labels)
    odds, margins = np.diff(np.log(chances(state, fresh)))[:, 0], oracle.decision_function(fresh)
    assert odds / np.median(odds / margins) == pytest.approx(margins, abs=0.01)
    assert np.median(odds / margins) > 0


def test_the_search_finds_the_gamma_that_works_and_honest_probabilities():
    state = fitted(Svm(c=(1.0,), gamma=(1e-5, 1.0, 1e5)), *circles())
    fresh, labels = circles(1000, seed=1)
    answer = chances(state, fresh)
    accuracy = np.mean(answer.argmax(axis=1) == labels)
    assert state["gamma"] == 1 and accuracy > 0.9
    assert answer.max(axis=1).mean() == pytest.approx(accuracy, abs=0.04)


def test_three_classes_and_one_without_samples():
    values, labels = load_wine(return_X_y=True)
    labels = np.array([0, 1, 3])[labels]
    answer = chances(fitted(Svm(), values[::2], labels[::2], classes=4), values[1::2])
    assert np.mean(answer.argmax(axis=1) == labels[1::2]) > 0.93
    assert answer[:, 2].max() == 0 and answer.sum(axis=1) == pytest.approx(1)


def test_a_big_table_is_thinned_and_keeps_its_rare_class():
    values, labels = circles(50_000)
    values[:3], labels[:3] = [9000, 5], 2
    state = fitted(Svm(c=(30.0,), samples=400, search_samples=200), values, labels, classes=3)
    answer = chances(state, values).argmax(axis=1)
    assert len(state["vectors"]) <= 403 and np.mean(answer == labels) > 0.9 and answer[0] == 2


def test_the_same_seed_gives_the_same_machine_on_any_number_of_threads():
    states = []
    for threads in (1, 3):
        with limit_threads(threads):
            states.append(fitted(Svm(samples=200, search_samples=100), *circles()))
    assert all(np.array_equal(states[0][name], states[1][name]) for name in states[0])


def test_inner_folds_keep_subjects_whole():
    random = np.random.default_rng(0)
    subjects = random.integers(8, size=200) * 3
    folds = _inner_folds(subjects, 3, random)
    assert set(folds) == {0, 1, 2} and len(set(zip(subjects, folds, strict=True))) == 8


@pytest.mark.parametrize("labels", [[1], [1, 1, 1], [0, 1], [0, 1, 1, 0]])
def test_tiny_tables_of_one_subject(labels):
    values = np.column_stack([labels, np.ones(len(labels))])
    assert (
        chances(fitted(Svm(), values, np.array(labels), subjects=1), values).argmax(axis=1).tolist() == labels
    )


@pytest.mark.parametrize(
    "damage", [{"weights": np.zeros((1, 2))}, {"vectors": np.zeros(3)}, {"mean": np.full(2, np.nan)}]
)
def test_a_damaged_state_is_refused(damage):
    with pytest.raises(ValueError):
        Svm().load(fitted(Svm(), *circles(60)) | damage)
