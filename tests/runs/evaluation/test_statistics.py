import numpy as np
import pytest
from pytest import approx
from scipy import stats

from octframe.runs.evaluation.statistics import differences, holm, holm_over_pairs, over_seeds, ratio


def estimate(totals, counts=None):
    return ratio(
        [f"s{k}" for k in range(len(totals))], totals, np.ones(len(totals)) if counts is None else counts
    )


def p_of(first, second):
    return differences([first], [second]).p[0, 0]


@pytest.mark.parametrize("seed", range(3))
def test_equal_counts_give_students_interval_and_the_paired_t_test(seed):
    values, counts = np.random.default_rng(seed).random((2, 9)), np.full(9, 40)
    first, second = (estimate(40 * row, counts) for row in values)
    assert first.interval() == approx(stats.ttest_1samp(values[0], 0).confidence_interval())
    found, expected = differences([first], [second]), stats.ttest_rel(*values)
    assert found.p[0, 0] == approx(expected.pvalue)
    assert (found.low[0, 0], found.high[0, 0]) == approx(expected.confidence_interval())


def test_unequal_counts_keep_the_stated_error_rates():
    random, covered, rooted, rejected = np.random.default_rng(0), [], [], []
    for _ in range(1000):
        counts = random.integers(20, 200, 25)
        first, second = (
            estimate(row, counts) for row in random.binomial(counts, random.beta(8, 2, 25), (2, 25))
        )
        covered.append(np.searchsorted(first.interval(), 0.8) == 1)
        rooted.append(np.searchsorted(first.root().interval(), 0.8**0.5) == 1)
        rejected.append(p_of(first, second) < 0.05)
    assert (np.mean(covered), np.mean(rooted)) == approx((0.95, 0.95), abs=0.025)
    assert np.mean(rejected) == approx(0.05, abs=0.02)


def test_lucky_seeds_do_not_make_a_difference():
    """Each training is better or worse on all subjects at once, which the subjects alone do not show."""
    random, rejected = np.random.default_rng(0), []
    for _ in range(500):
        subjects = random.normal(1, 0.2, 12)
        first, second = (
            over_seeds(
                [estimate(subjects + random.normal(0, 0.05) + random.normal(0, 0.01, 12)) for _ in range(3)]
            )
            for _ in range(2)
        )
        rejected.append(p_of(first, second) < 0.05)
    assert np.mean(rejected) < 0.07
    assert over_seeds([estimate([1, 3]), estimate([3, 5])]).spread == approx(2**0.5)


def test_equal_methods_and_a_single_subject_prove_nothing():
    assert p_of(estimate([3, 4]), estimate([3, 4])) == 1
    assert p_of(estimate([1]), estimate([5])) == 1
    assert estimate([3, 0], [5, 0]).interval() is None


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005]) == approx([0.03, 0.06, 0.06, 0.02])
    p = np.array([[1, 0.01, 0.6], [0.01, 1, 0.04], [0.6, 0.04, 1]])
    assert holm_over_pairs(p)[1] == approx([0.03, 1, 0.08])
