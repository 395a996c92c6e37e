"""An executor that runs on a Dask cluster."""

import logging
import pickle
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from localcast.core.errors import ResourceError, require_extra
from localcast.core.executor import Executor
from localcast.core.options import Option
from localcast.core.parallel import (
    ItemT,
    ResultT,
    imap_threads,
    is_serial_execution,
    limit_blas_threads,
    raise_if_cancelled,
    use_serial_execution,
)

logger = logging.getLogger(__name__)

CONNECT_TIMEOUT_SECONDS = 10
WORKER_TIMEOUT_SECONDS = 60
"""The longest time for which the cluster may have no worker."""
POLL_INTERVAL_SECONDS = 5


@dataclass(frozen=True)
class DaskExecutor:
    """An `Executor` on the cluster of `client`. Each worker receives the function once."""

    client: Any

    def __call__(
        self, function: Callable[[ItemT], ResultT], items: Iterable[ItemT], /
    ) -> Iterator[ResultT]:
        return _map_on_cluster(self.client, function, items)

    def __reduce__(self) -> tuple[Callable[[], Executor], tuple[()]]:
        """Unpickle as local threads, so that a job on a worker submits no further jobs."""
        return _get_local_executor, ()


def find_active_executor() -> Executor:
    """Return an executor on the active Dask client's cluster, or else on local threads."""
    # A process that has a Dask client has already imported the package.
    if "distributed" in sys.modules and not is_serial_execution():
        with suppress(ValueError):
            return DaskExecutor(sys.modules["distributed"].default_client())
    return imap_threads


def _get_local_executor() -> Executor:
    return imap_threads


@contextmanager
def use_dask_scheduler(address: str | None) -> Iterator[None]:
    """Make a client of the Dask scheduler at `address` the active one. None does nothing."""
    if address is None:
        yield
        return
    require_extra("distributed", "dask", "Connecting to a Dask scheduler")
    from distributed import Client

    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS)
    except (OSError, ValueError) as error:
        raise ResourceError(
            f"Cannot connect to a Dask scheduler at {address} ({error}). Start one with "
            "`dask scheduler`, or omit ",
            Option("scheduler"),
            ".",
        ) from None
    logger.info("Connected to the Dask scheduler at %s.", address)
    with client:
        yield


def _map_on_cluster(
    client: Any, function: Callable[[ItemT], ResultT], items: Iterable[ItemT]
) -> Iterator[ResultT]:
    """Submit one task per item, passing all data as task arguments.

    The scheduler retains task arguments, so it can repeat the tasks of a lost worker. It cannot do
    that for scattered data.
    """
    import cloudpickle
    import dask
    from distributed import wait

    def submit_task(*arguments: Any) -> Any:
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            return client.submit(*arguments, pure=False)

    def wait_for_result(future: Any) -> ResultT:
        while not future.done():
            raise_if_cancelled()
            try:
                wait(future, timeout=POLL_INTERVAL_SECONDS)
            except TimeoutError:
                _wait_for_workers(client)
        return future.result()

    max_pending, futures = 2 * _wait_for_workers(client), deque[Any]()
    function_future = submit_task(pickle.loads, cloudpickle.dumps(function))
    try:
        for item in items:
            futures.append(submit_task(_run_task, function_future, cloudpickle.dumps(item)))
            if len(futures) >= max_pending:
                yield wait_for_result(futures.popleft())
        while futures:
            yield wait_for_result(futures.popleft())
    finally:
        client.cancel(list(futures))


def _wait_for_workers(client: Any) -> int:
    """Wait until the cluster has a worker, and return its total number of threads."""
    try:
        client.wait_for_workers(1, timeout=WORKER_TIMEOUT_SECONDS)
    except TimeoutError:
        raise ResourceError(
            f"The Dask scheduler has had no worker for {WORKER_TIMEOUT_SECONDS} seconds. Start one "
            "with `dask worker`, or omit ",
            Option("scheduler"),
            ".",
        ) from None
    return max(sum(client.nthreads().values()), 1)


def _run_task(function: Callable[[ItemT], ResultT], pickled_item: bytes) -> ResultT:
    with use_serial_execution(), limit_blas_threads():
        return function(pickle.loads(pickled_item))
