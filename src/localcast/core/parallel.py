"""An ordered thread-pool `map` with nested core budgets and cooperative cancellation."""

import math
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import chain, islice
from threading import Event, Lock
from typing import Any, NamedTuple, TypeVar

from threadpoolctl import ThreadpoolController

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")

MAX_CORES = 8


def _count_available_cores() -> int:
    """Count the cores in the CPU affinity mask, which a batch scheduler may have restricted."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class _TaskContext(NamedTuple):
    """The core budget of the current task, and the cancellation event of each enclosing pool."""

    core_count: int = min(_count_available_cores(), MAX_CORES)
    cancel_events: tuple[Event, ...] = ()
    is_serial: bool = False


_ROOT_CONTEXT = _TaskContext()
_task_context = ContextVar("task_context", default=_ROOT_CONTEXT)
_blas_limiters: list[Any] = []
_blas_lock = Lock()


def imap_threads(function: Callable[[ItemT], ResultT], items: Iterable[ItemT]) -> Iterator[ResultT]:
    """Lazily apply `function` to `items` on a thread pool, and yield the results in order.

    NumPy and torch release the GIL while they compute. About two items per thread are prefetched.
    A nested call uses only its task's fraction of the cores.
    """
    context, remaining = _task_context.get(), iter(items)
    core_count = context.core_count
    prefetched = list(islice(remaining, 2 * core_count))
    # Three tasks finish sooner on two cores if they all start at once.
    thread_count = len(prefetched) if len(prefetched) < 2 * core_count else core_count
    remaining = chain(iter(prefetched), remaining)
    del prefetched
    if thread_count < 2:
        yield from map(function, remaining)
        return
    cancel_event = Event()
    worker_context = context._replace(
        core_count=math.ceil(core_count / thread_count),
        cancel_events=(*context.cancel_events, cancel_event),
    )
    pool = ThreadPoolExecutor(
        thread_count, initializer=_task_context.set, initargs=(worker_context,)
    )
    futures: deque[Future[ResultT]] = deque()
    try:
        for item in remaining:
            futures.append(pool.submit(function, item))
            if len(futures) > 2 * thread_count:
                yield futures.popleft().result()
        while futures:
            yield futures.popleft().result()
    finally:
        cancel_event.set()
        pool.shutdown(cancel_futures=True)


def map_threads(function: Callable[[ItemT], ResultT], items: Iterable[ItemT]) -> list[ResultT]:
    """Return the results of `imap_threads` as a list."""
    return list(imap_threads(function, items))


def raise_if_cancelled() -> None:
    """Raise `CancelledError` if the caller of an enclosing pool has failed or been interrupted.

    A long task must call this regularly, because a running thread cannot be terminated.
    """
    if any(event.is_set() for event in _task_context.get().cancel_events):
        raise CancelledError


@contextmanager
def use_serial_execution() -> Iterator[None]:
    """Run nested `map` calls in the current thread, as a task on a Dask worker must."""
    token = _task_context.set(_TaskContext(core_count=1, is_serial=True))
    try:
        yield
    finally:
        _task_context.reset(token)


def is_serial_execution() -> bool:
    """Return True inside `use_serial_execution`."""
    return _task_context.get().is_serial


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread.

    The matrices here are small. When another process occupies a core, BLAS threads wait for each
    other tens of times longer than the computation takes. The limit is process-wide, so the last
    thread to exit the context restores the original value.
    """
    with _blas_lock:
        if _blas_limiters:
            _blas_limiters.append(None)
        else:
            _blas_limiters.append(_get_threadpool_controller().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _blas_lock:
            if limiter := _blas_limiters.pop():
                limiter.restore_original_limits()


@cache
def _get_threadpool_controller() -> ThreadpoolController:
    return ThreadpoolController()
