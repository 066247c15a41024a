import attrs
import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

import octframe
from octframe_forest.trees import RandomForest, _pack

FOREST = RandomForest(trees=4, min_leaf=3)


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    values = random.normal(size=(600, 5)).astype(np.float32)
    labels = np.digitize(values[:, 0] + values[:, 1] ** 2 + random.normal(0, 0.3, 600), [0.5, 1.5]) * 2
    return octframe.Table(values, labels, np.zeros(600, np.intp), tuple("abcde"), tuple("vwxyz"))


@pytest.fixture(scope="module")
def state(table):
    return FOREST.fit(table, octframe.Training())


def test_a_tree_answers_as_in_scikit_learn_also_at_its_thresholds(table):
    tree = DecisionTreeClassifier(min_samples_leaf=3, random_state=0).fit(table.values, table.labels)
    features, thresholds, links, chances = _pack(tree, 5)
    links[links < 0] = ~np.arange(len(chances))
    arrays = {"features": features, "thresholds": thresholds, "links": links, "chances": chances}
    stage = RandomForest(trees=1)
    forest = stage.load({**arrays, "sizes": np.int32([len(links)]), "columns": np.int32(5)})
    values = np.random.default_rng(1).choice(tree.tree_.threshold.astype(np.float32), (5000, 5))
    found = stage.predict(values, forest)
    np.testing.assert_allclose(found[:, ::2], tree.predict_proba(values), atol=1e-3)
    assert not found[:, 1::2].any()


def test_it_learns_and_takes_any_memory_order(table, state):
    forest = FOREST.load(state)
    found = FOREST.predict(table.values, forest)
    assert (found.argmax(axis=1) == table.labels).mean() > 0.8
    np.testing.assert_allclose(found.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_array_equal(found, FOREST.predict(np.asfortranarray(table.values), forest))
    assert FOREST.predict(table.values[:0], forest).shape == (0, 5)


def test_threads_change_nothing_and_the_seed_does(table, state):
    values, answers = np.tile(table.values, (120, 1)), []
    for threads in (1, 3):
        with octframe.limit_threads(threads):
            answers.append(FOREST.predict(values, FOREST.load(FOREST.fit(table, octframe.Training()))))
    np.testing.assert_array_equal(*answers)
    assert not np.array_equal(FOREST.fit(table, octframe.Training(seed=1))["thresholds"], state["thresholds"])


def test_one_class_gives_trees_of_one_leaf(table):
    state = FOREST.fit(attrs.evolve(table, labels=np.ones(600, np.intp)), octframe.Training())
    assert (FOREST.predict(table.values, FOREST.load(state)) == [0, 1, 0, 0, 0]).all()


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("links", 0, "children"),
        ("links", 2**31 - 1, "children"),
        ("links", -(2**31), "leaf"),
        ("features", 5, "feature"),
        ("features", -1, "feature"),
        ("thresholds", np.nan, "threshold"),
        ("sizes", 10**9, "sizes"),
        ("sizes", 0, "trees"),
        ("chances", np.nan, "add up"),
    ],
)
def test_a_doctored_value_is_refused(state, name, value, message):
    doctored = state[name].copy()
    doctored[0] = value
    with pytest.raises(ValueError, match=message):
        FOREST.load({**state, name: doctored})


def test_a_child_in_the_next_tree_is_refused(state):
    links = state["links"].copy()
    links[0] = state["sizes"][0] - 1
    with pytest.raises(ValueError, match="children"):
        FOREST.load({**state, "links": links})


def test_missing_short_and_mistyped_arrays_are_refused(state):
    for name in state:
        for value in (None, b"x", state[name].astype(float), np.atleast_1d(state[name])[:0]):
            with pytest.raises(ValueError):
                FOREST.load({**state, name: value})


def test_fewer_columns_than_in_training_are_refused(table, state):
    with pytest.raises(ValueError, match=r"takes \(sample, 5\)"):
        FOREST.predict(table.values[:, :2], FOREST.load(state))
