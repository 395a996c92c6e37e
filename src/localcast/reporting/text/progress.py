"""Progress bars on stderr."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from rich.console import Console
from rich.progress import Progress, TaskID

from localcast.core.executor import ProgressCallback


class TerminalProgress:
    """A `ProgressReporter` whose nested bars share one display, which ends with the last bar."""

    def __init__(self) -> None:
        self._display: Progress | None = None

    @contextmanager
    def track_task(self, label: str, indeterminate: bool = False) -> Iterator[ProgressCallback]:
        with ExitStack() as stack:
            if self._display is None:
                console = Console(stderr=True)
                display = Progress(console=console, transient=True, redirect_stdout=False)
                self._display = stack.enter_context(display)
                stack.callback(setattr, self, "_display", None)
            task_id = self._display.add_task(label, total=None if indeterminate else 1)
            stack.callback(self._display.remove_task, task_id)
            yield _BarCallback((self._display, task_id))


class _BarCallback:
    """Advances a bar by a fraction. It is pickled as a no-op, so Dask workers can receive it."""

    def __init__(self, bar: tuple[Progress, TaskID] | None = None) -> None:
        self.bar = bar

    def __call__(self, fraction: float) -> None:
        if self.bar is not None:
            display, task_id = self.bar
            display.advance(task_id, fraction)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(self), ()
