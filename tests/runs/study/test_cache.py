import time

import numpy as np
import pytest

from octframe import limit_threads, thread_map
from octframe.runs.study.cache import Cache, Stopped, Store


def test_threads_that_want_one_value_compute_it_once():
    store, calls = Store(2**20), []

    def compute():
        calls.append(time.sleep(0.02))
        return 7

    with limit_threads(4):
        assert thread_map(lambda _: Cache(store)("key", compute), range(4)) == [7] * 4
    assert len(calls) == 1


def test_the_value_used_longest_ago_makes_room():
    memo, made = Cache(Store(250_000)), []
    for key in "abacab":
        memo(key, lambda key=key: made.append(key) or np.zeros(100_000, np.uint8))
    assert made == list("abcb")
    assert memo("large", lambda: np.zeros(10**6)).size == 10**6


def test_a_failure_is_not_kept():
    memo = Cache(Store(2**20))
    with pytest.raises(ZeroDivisionError):
        memo("key", lambda: 1 / 0)
    assert memo("key", lambda: 2) == 2


def test_each_job_is_charged_once_for_all_that_it_used(monkeypatch):
    clock, store = [0], Store(2**20)
    monkeypatch.setattr(Cache, "_clock", lambda _: clock[0])

    def spend(seconds):
        clock[0] += seconds

    def job(own, deep):
        cache = Cache(store)
        for _ in range(2):
            cache("prepared", lambda: spend(100))
            if deep:
                cache("features", lambda: (cache("prepared", pytest.fail), spend(10)))
        spend(own)
        return cache.seconds

    assert [job(1, True), job(2, True), job(3, False)] == [111, 112, 103]


def test_jobs_end_after_an_interruption():
    store = Store(2**20)
    store.stop.set()
    with pytest.raises(Stopped):
        Cache(store)("key", pytest.fail)
