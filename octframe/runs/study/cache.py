"""Doing once what variants and folds share, while charging each job for all that it used."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeVar

import attrs
import numpy as np

from octframe.base.threads import thread_count

T = TypeVar("T")

_ENTRY_BYTES = 1024
_OPAQUE_BYTES = 64 * 2**20  # for an object that cannot be looked into, such as a fitted estimator


class Stopped(BaseException):
    """Ends a job after an interruption. It is no `Exception`, so that no stage takes it for a failure."""


@attrs.frozen
class _Entry:
    """`seconds` has the time of each part that went into the value, by the hash of the part's key."""

    value: Any
    size: int
    seconds: Mapping[int, float]


class Store:
    """Values by key, within a budget of bytes. Of several threads that want a new value, one computes it."""

    def __init__(self, budget: int) -> None:
        self.stop = threading.Event()
        self._free = budget
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()
        self._computing: dict[Hashable, threading.Event] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, compute: Callable[[], _Entry]) -> _Entry:
        while True:
            with self._lock:
                if key in self._entries:
                    self._entries.move_to_end(key)
                    return self._entries[key]
                if (other := self._computing.get(key)) is None:
                    self._computing[key] = threading.Event()
                    break
            other.wait()
        try:
            entry = compute()
            with self._lock:
                self._entries[key] = entry
                self._free -= entry.size
                while self._free < 0:
                    self._free += self._entries.popitem(last=False)[1].size
            return entry
        finally:
            with self._lock:
                self._computing.pop(key).set()


@attrs.define
class _Frame:
    """The parts that some work used, and the time that it spent on getting them."""

    started: float
    parts: dict[int, float] = attrs.field(factory=dict)
    getting: list[float] = attrs.field(factory=list)

    def own(self, now: float) -> float:
        return max(now - self.started - sum(self.getting), 0)


class Cache:
    """One job's `Memo`, made in the job's thread. `seconds` is what the job would have taken alone.

    That is CPU time for a job with one thread, and otherwise wall time multiplied by its threads.
    """

    def __init__(self, store: Store) -> None:
        self.threads = thread_count()
        self._store, self._local = store, threading.local()
        self._root = _Frame(self._clock())

    def __call__(self, key: Hashable, compute: Callable[[], T]) -> T:
        self.check()
        outer, asked = getattr(self._local, "frame", self._root), self._clock()

        def measured() -> _Entry:
            self.check()
            frame = self._local.frame = _Frame(self._clock())
            try:
                value = compute()
            finally:
                self._local.frame = outer
            return _Entry(
                value, _ENTRY_BYTES + _size(value), frame.parts | {hash(key): frame.own(self._clock())}
            )

        entry = self._store.get(key, measured)
        outer.parts.update(entry.seconds)
        outer.getting.append(self._clock() - asked)
        return entry.value

    def check(self, *_: object) -> None:
        """End the job if the study was interrupted. It also serves as a `Progress`."""
        if self._store.stop.is_set():
            raise Stopped

    @property
    def seconds(self) -> float:
        return self._root.own(self._clock()) + sum(self._root.parts.values())

    def _clock(self) -> float:
        return time.thread_time() if self.threads == 1 else time.perf_counter() * thread_count()


def _size(value: Any) -> int:
    if isinstance(value, np.ndarray | np.generic):
        return value.nbytes
    if isinstance(value, bytes | str):
        return len(value)
    if isinstance(value, Mapping):
        return sum(map(_size, value.values()))
    if isinstance(value, tuple | list):
        return sum(map(_size, value))
    if attrs.has(type(value)):
        return sum(_size(getattr(value, field.name)) for field in attrs.fields(type(value)))
    return 0 if value is None or isinstance(value, int | float | slice) else _OPAQUE_BYTES
