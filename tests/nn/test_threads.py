"""Concurrent torch jobs: the thread limit, cancellation, prefetching and nested core budgets."""

import time
from concurrent.futures import CancelledError, ThreadPoolExecutor
from itertools import count
from threading import Event

import pytest
import torch

from localcast.core import parallel
from localcast.nn.ensemble_training import map_torch_jobs

TIMEOUT_SECONDS = 20


@pytest.fixture
def thread_count():
    """Set torch's thread count to a value other than the limit, and return it."""
    original_count = torch.get_num_threads()
    torch.set_num_threads(3)
    yield 3
    torch.set_num_threads(original_count)


def get_new_thread_count():
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(torch.get_num_threads).result()


def test_overlapping_calls_restore_the_thread_count(thread_count):
    def run_blocking_job(has_started, may_finish):
        def run_job(_):
            has_started.set()
            assert may_finish.wait(TIMEOUT_SECONDS)
            return torch.get_num_threads()

        return map_torch_jobs(run_job, [0]), torch.get_num_threads()

    # The second thread inherits the first one's limit, and exits last.
    with ThreadPoolExecutor(2) as pool:
        calls = []
        for _ in range(2):
            has_started, may_finish = Event(), Event()
            calls.append((pool.submit(run_blocking_job, has_started, may_finish), may_finish))
            assert has_started.wait(TIMEOUT_SECONDS)
        results = []
        for future, may_finish in calls:
            may_finish.set()
            results.append(future.result())
    assert results == [([1], thread_count)] * 2
    assert get_new_thread_count() == thread_count


def test_nested_jobs_run_on_one_torch_thread(thread_count, use_core_count):
    def run_outer_job(_):
        inner_counts = map_torch_jobs(lambda _: torch.get_num_threads(), range(3))
        return [*inner_counts, torch.get_num_threads()]

    use_core_count(4)
    assert map_torch_jobs(run_outer_job, range(2)) == [[1] * 4] * 2
    assert torch.get_num_threads() == get_new_thread_count() == thread_count


def test_failing_job_cancels_running_jobs(thread_count, use_core_count):
    has_started, was_cancelled = Event(), Event()

    def run_job(index):
        if index == 0:
            assert has_started.wait(TIMEOUT_SECONDS)
            raise KeyError
        has_started.set()
        deadline = time.monotonic() + TIMEOUT_SECONDS
        try:
            while time.monotonic() < deadline:
                parallel.raise_if_cancelled()
                time.sleep(0.001)
        except CancelledError:
            was_cancelled.set()

    use_core_count(2)
    with pytest.raises(KeyError):
        map_torch_jobs(run_job, [0, 1])
    assert was_cancelled.is_set()
    assert torch.get_num_threads() == get_new_thread_count() == thread_count


def test_thread_map_prefetches_a_bounded_number_of_items(use_core_count):
    use_core_count(2)
    indices = count()
    results = parallel.imap_threads(abs, (next(indices) for _ in range(1000)))
    assert next(results) == 0
    assert next(indices) == 5
    results.close()


def test_nested_thread_maps_divide_the_core_budget(use_core_count):
    use_core_count(8)
    budgets = parallel.map_threads(lambda _: parallel._task_context.get().core_count, range(2))
    assert budgets == [4, 4]
