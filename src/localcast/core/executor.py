"""The execution context of a workflow: its executor, its progress reporter and its clock."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Protocol

from localcast.core.clock import Clock
from localcast.core.parallel import ItemT, ResultT

ProgressCallback = Callable[[float], None]
"""Takes each completed fraction of a task. It may be pickled and called on another machine."""


class Executor(Protocol):
    """A lazy, ordered `map`, such as `imap_threads` or a `DaskExecutor`.

    `function` and its closure may be pickled and run on another machine. Prefetching is bounded, so
    memory use does not grow with the number of items.
    """

    def __call__(
        self, function: Callable[[ItemT], ResultT], items: Iterable[ItemT], /
    ) -> Iterator[ResultT]: ...


class ProgressReporter(Protocol):
    """A receiver of the progress of tasks, which may be nested."""

    def track_task(
        self, label: str, indeterminate: bool = False
    ) -> AbstractContextManager[ProgressCallback]:
        """Return a context that spans the task. An `indeterminate` task reports no fractions."""


class NullProgress:
    """A `ProgressReporter` that discards all progress."""

    def track_task(
        self, label: str, indeterminate: bool = False
    ) -> AbstractContextManager[ProgressCallback]:
        return nullcontext(discard_progress)


def discard_progress(fraction: float) -> None:
    """A `ProgressCallback` that does nothing."""


@dataclass(frozen=True)
class ExecutionContext:
    """The services that a workflow takes from its caller, in place of process-wide state."""

    executor: Executor
    progress: ProgressReporter
    clock: Clock
