import numpy as np
import pytest
from sklearn import datasets

from octframe import Table, Training
from octframe_choroid.bins import Binned, cut_points
from octframe_choroid.selectors import Cfs, Consistency, Interact, correlation_merit

# From Weka: CfsSubsetEval -L and ConsistencySubsetEval, each with BestFirst.
WEKA = {
    "iris": (([2, 3], 0.887), ([2, 3], 0.973)),
    "wine": (([0, 4, 5, 6, 9, 10, 11, 12], 0.809), ([0, 2, 3, 6, 9], 1)),
    "breast_cancer": (([1, 6, 7, 13, 20, 22, 23, 26, 27], 0.667), ([1, 10, 12, 20, 21, 26, 27, 28], 1)),
}


def table(values, labels):
    names = tuple(map(str, range(values.shape[1])))
    return Table(values.astype(np.float32), labels, np.arange(len(labels)), names, ("a", "b", "c"))


@pytest.mark.parametrize("name", WEKA)
def test_cfs_and_consistency_agree_with_weka(name):
    data = table(*getattr(datasets, f"load_{name}")(return_X_y=True))
    (cfs, merit), (consistent, consistency) = WEKA[name]
    assert Cfs().select(data, Training()) == cfs
    assert Consistency().select(data, Training()) == consistent
    assert correlation_merit(Binned.of(data))(tuple(cfs)) == pytest.approx(merit, abs=5e-4)
    assert 1 - Binned.of(data).inconsistency(consistent) == pytest.approx(consistency, abs=5e-4)


def test_cuts_fall_where_the_class_changes():
    values = np.arange(90.0)
    assert cut_points(values, np.repeat([0, 1, 2], 30)) == [29.5, 59.5]
    assert cut_points(values, np.arange(90) % 2) == []


def test_interact_keeps_what_decides_the_class_and_drops_copies_and_noise():
    random = np.random.default_rng(0)
    first, second, noise = random.integers(2, size=(3, 400))
    labels = first & second
    echo = np.where(random.random(400) < 0.75, labels, noise)
    values = np.column_stack([noise, first, echo, second, 1 - second])
    assert Interact().select(table(values, labels), Training()) in ([1, 3], [1, 4])


@pytest.mark.parametrize("name", WEKA)
def test_interact_loses_no_consistency_and_keeps_nothing_spare(name):
    data = table(*getattr(datasets, f"load_{name}")(return_X_y=True))
    kept, binned = Interact().select(data, Training()), Binned.of(data)
    assert binned.inconsistency(kept) == binned.inconsistency(range(len(data.features)))
    assert all(binned.inconsistency(set(kept) - {one}) > binned.inconsistency(kept) for one in kept)


def test_patterns_of_many_features_stay_apart():
    bins = np.vstack([[0, 1], np.ones((80, 2), int)])
    assert Binned(bins, np.array([0, 1])).inconsistency(range(81)) == 0


@pytest.mark.parametrize("selector", [Cfs(), Consistency(), Interact()])
def test_one_feature_is_kept_when_none_tells_the_class(selector):
    random = np.random.default_rng(1)
    assert len(selector.select(table(random.random((200, 6)), np.arange(200) % 2), Training())) == 1
