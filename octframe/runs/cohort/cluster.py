"""The threads of a Dask cluster as workers."""

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

import attrs

from octframe.base.errors import OctframeError, import_extra
from octframe.runs.cohort.jobs import Done, Failed, Job
from octframe.runs.cohort.workers import Pool, work


@attrs.define
class _Cluster:
    client: Any
    executor: Any
    death: type[Exception]

    def width(self) -> int:
        """Twice the threads that it has now, so that none waits for the network."""
        try:
            return 2 * max(sum(self.client.nthreads().values()), 1)
        except (OSError, AttributeError, RuntimeError):  # the next job reports it
            return 1

    def submit(self, job: Job, packed: bytes) -> "Future[Done | Failed]":
        return self.executor.submit(work, job, packed, 1)


@contextmanager
def cluster(address: str) -> Iterator[Pool]:
    """The workers of the scheduler at `address`. They must see the same files as this machine."""
    distributed = import_extra("distributed", "dask", "--scheduler")
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OctframeError(
            f"{address}: no Dask scheduler answers there ({error}); check the address"
        ) from error
    with client:
        yield _Cluster(client, client.get_executor(pure=False), distributed.KilledWorker)
