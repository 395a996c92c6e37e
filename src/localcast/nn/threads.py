"""A thread-safe limit on torch's intra-op threads."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock, get_ident

import torch

_lock = Lock()
_original_counts: dict[int, int] = {}
"""For each thread inside the limit, torch's thread count before the first of them entered."""


@contextmanager
def limit_torch_threads(is_worker: bool = False) -> Iterator[None]:
    """Run torch on one thread, so that results do not depend on the number of cores.

    Intra-op threads gain little on these networks, and stall when another process takes a core.

    `torch.set_num_threads` sets both the calling thread's count and the process-wide count that a
    new thread inherits. So each thread sets the limit itself, and restores the count that the first
    one found, since it may have inherited the limit. A pool's thread (`is_worker`) restores the
    count only if it is the last to exit, because each change resizes torch's thread pool.
    """
    thread_id = get_ident()
    if thread_id in _original_counts:
        yield
        return
    with _lock:
        # This also initializes the thread's count, which would otherwise overwrite the limit later.
        current_count = torch.get_num_threads()
        _original_counts[thread_id] = next(iter(_original_counts.values()), current_count)
        torch.set_num_threads(1)
    try:
        yield
    finally:
        with _lock:
            original_count = _original_counts.pop(thread_id)
            if not (is_worker and _original_counts):
                torch.set_num_threads(original_count)
