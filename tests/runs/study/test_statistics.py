import numpy as np
import pytest
from pytest import approx
from scipy import stats

from octframe.runs.study.folds import deal
from octframe.runs.study.statistics import holm, holm_over_pairs, interval, paired_tests


@pytest.mark.parametrize("seed", range(3))
def test_equal_counts_give_students_interval_and_the_paired_t_test(seed):
    values, counts = np.random.default_rng(seed).random((3, 9)), np.full((3, 9), 40)
    assert interval(40 * values[0], counts[0]) == approx(
        stats.ttest_1samp(values[0], 0).confidence_interval()
    )
    assert paired_tests(40 * values, counts)[0, 2] == approx(stats.ttest_rel(values[0], values[2]).pvalue)


def test_unequal_counts_keep_the_stated_error_rates():
    random, covered, rejected = np.random.default_rng(0), [], []
    for _ in range(1500):
        counts = random.integers(20, 200, 25)
        totals = random.binomial(counts, random.beta(8, 2, 25), (2, 25))
        low, high = interval(totals[0], counts)
        covered.append(low < 0.8 < high)
        rejected.append(paired_tests(totals, [counts, counts])[0, 1] < 0.05)
    assert np.mean(covered) == approx(0.95, abs=0.025)
    assert np.mean(rejected) == approx(0.05, abs=0.02)


def test_equal_variants_and_a_single_subject_prove_nothing():
    assert paired_tests([[3, 4], [3, 4]], [[5, 5], [5, 5]])[0, 1] == 1
    assert paired_tests([[1], [5]], [[5], [5]])[0, 1] == 1
    assert interval([3, 0], [5, 0]) is None


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005]) == approx([0.03, 0.06, 0.06, 0.02])
    p = np.array([[1, 0.01, 0.6], [0.01, 1, 0.04], [0.6, 0.04, 1]])
    assert holm_over_pairs(p)[1] == approx([0.03, 1, 0.08])


@pytest.mark.parametrize("seed", range(10))
def test_folds_test_each_subject_once_and_never_train_on_it(seed):
    random = np.random.default_rng(seed)
    subjects, count = [f"s{k}" for k in random.integers(0, 12, 30)], int(random.integers(2, 15))
    folds = deal(subjects, "subjects", count, seed)
    assert folds == deal(subjects[::-1], "subjects", count, seed)
    assert len(folds) == min(count, len(set(subjects)))
    assert sorted(name for fold in folds for name in fold.tested) == sorted(set(subjects))
    for fold in folds:
        assert sorted(fold.training(subjects)) == [
            i for i, name in enumerate(subjects) if name not in fold.tested
        ]
