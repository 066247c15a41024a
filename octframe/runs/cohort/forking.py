"""Running one job in a copy of this process, which costs far less than starting a worker."""

import os
import pickle
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from typing import NoReturn, TypeVar

T = TypeVar("T")


def can_fork() -> bool:
    """A fork is safe on Linux only, and only if no other thread may hold a lock."""
    return sys.platform == "linux" and threading.active_count() == 1


def in_fork(function: Callable[[], T], meanwhile: Callable[[], object]) -> T | None:
    """What the function returns, or None if its process died. That process ends when this one does.

    `meanwhile` is called in this process while the other works.
    """
    results, parent = os.pipe(), os.pipe()
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    with warnings.catch_warnings():  # of the idle threads of BLAS, which looks after them itself
        warnings.simplefilter("ignore", DeprecationWarning)
        child = os.fork()
    if not child:
        _serve(function, results, parent)
    os.close(results[1])
    os.close(parent[0])
    try:
        with os.fdopen(results[0], "rb") as pipe:
            meanwhile()
            return pickle.load(pipe)
    except (EOFError, pickle.UnpicklingError):
        return None
    finally:
        os.close(parent[1])
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)


def _serve(function: Callable[[], object], results: tuple[int, int], parent: tuple[int, int]) -> NoReturn:
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        os.close(results[0])
        os.close(parent[1])
        exit_after(lambda: os.read(parent[0], 1))
        result = function()
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        with os.fdopen(results[1], "wb") as pipe:
            pickle.dump(result, pipe)
    finally:
        os._exit(0)


def exit_after(wait: Callable[[], object]) -> None:
    """End this process as soon as `wait` returns or raises."""

    def watch() -> None:
        try:
            wait()
        finally:
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
