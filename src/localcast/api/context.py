"""The default execution context, which every function of the public API runs in."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from localcast.core.clock import SystemClock
from localcast.core.dask_cluster import find_active_executor
from localcast.core.executor import ExecutionContext, NullProgress, ProgressReporter
from localcast.reporting.messages.errors import render_diagnostic_errors
from localcast.reporting.text.progress import TerminalProgress

_enclosing_progress: ContextVar[ProgressReporter | None] = ContextVar("progress", default=None)
"""The reporter of the enclosing call in this thread, whose display nested calls share."""


@contextmanager
def open_default_context() -> Iterator[ExecutionContext]:
    """Yield a context with any active Dask client, progress bars and the system clock.

    Bars are shown only for the main thread, and only if stderr is a terminal. A `DiagnosticError`
    leaves the block with its English text.
    """
    progress = _enclosing_progress.get()
    if progress is None:
        is_main_thread = threading.current_thread() is threading.main_thread()
        is_interactive = is_main_thread and sys.stderr and sys.stderr.isatty()
        progress = TerminalProgress() if is_interactive else NullProgress()
    token = _enclosing_progress.set(progress)
    try:
        with render_diagnostic_errors():
            yield ExecutionContext(find_active_executor(), progress, SystemClock())
    finally:
        _enclosing_progress.reset(token)
