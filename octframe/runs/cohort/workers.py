"""Spreading jobs over worker processes, any of which may die."""

import pickle
import signal
import threading
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from importlib import import_module
from typing import Any, Protocol

import attrs

from octframe.api.registry import UNPACKAGED, register, registry
from octframe.base.errors import OctframeError
from octframe.base.threads import limit_threads, thread_count
from octframe.runs.cohort.forking import can_fork, exit_after, in_fork
from octframe.runs.cohort.jobs import Done, Failed, Job, process_scan
from octframe.runs.cohort.settings import Settings

MAX_WORKERS = 60  # each takes several open files; beyond this, the workers get more threads

# Threads come from octframe's own budget, so the libraries get none beside it.
_ONE_THREAD = {
    f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")
} | {"VECLIB_MAXIMUM_THREADS": "1"}


class Pool(Protocol):
    """Workers. A job whose worker died raises `death`."""

    death: type[Exception]

    def width(self) -> int:
        """How many jobs it may have at once."""

    def submit(self, job: Job, packed: bytes) -> "Future[Done | Failed]":
        """Have a worker call `work`."""


def run_jobs(
    jobs: Sequence[Job], settings: Settings, pool: Pool | None, cores: int | None
) -> Generator[Done | Failed, None, None]:
    """Each job's outcome as it comes, from `pool` or from this machine. A crash costs only its own scan."""
    if not jobs:
        return
    if pool:
        yield from _spread(jobs, settings, pool)
    elif len(jobs) == 1 and can_fork():
        attempts = (in_fork(lambda: _alone(jobs[0], settings), _import_writers) for _ in range(2))
        yield next(filter(None, attempts), _died(jobs[0]))
    else:
        with _processes(cores or _cores(), len(jobs)) as local:
            yield from _spread(jobs, settings, local)


def _alone(job: Job, settings: Settings) -> Done | Failed:
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        return process_scan(job, settings)


def _import_writers() -> None:
    """The libraries that write the tables and the cohort's page, while there is nothing else to do."""
    for name in ("xlsxwriter", "jinja2"):
        import_module(name)


def _cores() -> int:
    """The cores that this process may use, within a container's quota too."""
    from loky import cpu_count

    return min(thread_count(), cpu_count())


def _spread(jobs: Sequence[Job], settings: Settings, pool: Pool) -> Iterator[Done | Failed]:
    """A job whose worker died is tried again at the end, alone."""
    packed, suspects = _pack(settings), []
    for job, outcome in _attempts(jobs, packed, pool):
        if outcome:
            yield outcome
        else:
            suspects.append(job)
    for job in suspects:
        [(_, outcome)] = _attempts([job], packed, pool)
        yield outcome or _died(job)


def _died(job: Job) -> Failed:
    return Failed(
        job.source.id,
        f"{job.source.path}: the worker died on it, also when it ran alone; it crashes a reader or a "
        "stage, or needs more memory than there is",
    )


def work(job: Job, packed: bytes, threads: int) -> Done | Failed:
    """What a worker runs."""
    with limit_threads(threads):
        return process_scan(job, _unpack(packed))


def _attempts(jobs: Sequence[Job], packed: bytes, pool: Pool) -> Iterator[tuple[Job, Done | Failed | None]]:
    waiting = list(reversed(jobs))
    running: dict[Future[Done | Failed], Job] = {}
    finished: list[tuple[Job, Done | Failed | None]] = []
    while True:
        for _ in range(min(len(waiting), pool.width() - len(running))):
            job = waiting.pop()
            running[pool.submit(job, packed)] = job
        yield from finished  # only now, so that the workers are busy while the results are written
        if not running:
            return
        finished = []
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            finished.append((running.pop(future), _outcome(future, pool)))


def _outcome(future: "Future[Done | Failed]", pool: Pool) -> Done | Failed | None:
    """None if the worker died. An error here is not the scan's, and ends the run."""
    try:
        return future.result()
    except pool.death:
        return None
    except OctframeError:
        raise
    except CancelledError:
        raise OctframeError("the cluster went away; start it, and run the same command to resume") from None
    except Exception as error:
        raise OctframeError(
            f"a worker cannot run ({type(error).__name__}: {error}); install the same packages for it"
        ) from error


def _pack(settings: Settings) -> bytes:
    """The settings with the classes that this script registered, which no worker has."""
    import cloudpickle

    catalogues = registry().stages, registry().measurements, registry().checks
    own = [each[name] for each in catalogues for name in each if each.package(name) is UNPACKAGED]
    return cloudpickle.dumps((own, settings))


@lru_cache(1)
def _unpack(packed: bytes) -> Settings:
    stages, settings = pickle.loads(packed)
    for stage in stages:
        register(stage)
    return settings.loaded()


@attrs.define
class _Processes:
    """Each worker has an executor to itself. So a death names its job, and costs no other."""

    threads: list[int]
    death: type[Exception]
    lifeline: Any
    executors: dict[int, Any] = attrs.field(factory=dict)
    futures: dict[int, "Future[Done | Failed]"] = attrs.field(factory=dict)

    def width(self) -> int:
        return len(self.threads)

    def submit(self, job: Job, packed: bytes) -> "Future[Done | Failed]":
        from loky import ProcessPoolExecutor

        lane = next(n for n in range(self.width()) if n not in self.futures or self.futures[n].done())
        if lane in self.executors:
            with suppress(self.death):
                self.futures[lane] = self.executors[lane].submit(work, job, packed, self.threads[lane])
                return self.futures[lane]
            self.executors[lane].shutdown()
        self.executors[lane] = ProcessPoolExecutor(
            1, initializer=_follow, initargs=(self.lifeline,), env=_ONE_THREAD
        )
        with _deaf_to_ctrl_c():
            self.futures[lane] = self.executors[lane].submit(work, job, packed, self.threads[lane])
        return self.futures[lane]


@contextmanager
def _processes(cores: int, jobs: int) -> Iterator[Pool]:
    """Workers on this machine that share `cores` between them."""
    from multiprocessing import Pipe

    from loky import BrokenProcessPool

    lifeline, held = Pipe(duplex=False)
    count = min(cores, jobs, MAX_WORKERS)
    pool = _Processes([(cores + lane) // count for lane in range(count)], BrokenProcessPool, lifeline)
    try:
        yield pool
    finally:
        for executor in pool.executors.values():
            executor.shutdown(kill_workers=True)
        held.close()
        lifeline.close()


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """A worker that starts in this block leaves Ctrl-C to its parent, from its first import on."""
    handler = signal.getsignal(signal.SIGINT)
    with ExitStack() as restore:
        if handler and threading.current_thread() is threading.main_thread():
            restore.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN))
        yield


def _follow(lifeline: Any) -> None:
    """Make this worker end with its parent: on any system, a pipe closes when its writer has gone."""
    exit_after(lifeline.recv_bytes)
