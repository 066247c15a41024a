"""One budget of threads for the core and all stages, so that nested work never oversubscribes."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from threading import current_thread, main_thread
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_limit: ContextVar[int | None] = ContextVar("octframe_threads", default=None)


@cache
def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count() -> int:
    """How many threads the calling code may use.

    Example:
        >>> thread_count() >= 1
        True
    """
    return _limit.get() or _cores()


@contextmanager
def limit_threads(count: int | None) -> Iterator[None]:
    """Let the block use `count` threads. None leaves the budget as it is.

    Example:
        >>> with limit_threads(3):
        ...     thread_count()
        3
    """
    token = _limit.set(count or _limit.get())
    try:
        yield
    finally:
        _limit.reset(token)


def both(first: Callable[[], T], second: Callable[[], R]) -> tuple[T, R]:
    """What two functions return. They run side by side, if the budget allows."""
    answers: list[Any] = thread_map(lambda function: function(), (first, second))
    return answers[0], answers[1]


def thread_map(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`[function(item) for item in items]`, spread over the budget, which the workers then share.

    Example:
        >>> thread_map(abs, [-1, 2])
        [1, 2]
    """
    jobs = list(items)
    budget = thread_count()
    workers = min(budget, len(jobs))

    def run(job: T) -> R:
        with limit_threads(budget // workers):
            return function(job)

    # BLAS has threads of its own, which would compete. Its limit is the process's, so one thread sets it.
    with (
        _libraries().limit(limits=1, user_api="blas") if current_thread() is main_thread() else nullcontext()
    ):
        if workers <= 1:
            return [function(job) for job in jobs]
        pool = ThreadPoolExecutor(workers)
        try:
            return list(pool.map(run, jobs))
        finally:
            pool.shutdown(cancel_futures=True)


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
