from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pandas as pd
import pytest

from localcast.providers.disk_cache import DiskCache
from localcast.providers.rate_limit import REQUEST_LOG_KEY, RateLimiter, compute_request_weight


class SimulatedClock:
    """A clock that advances only by waiting."""

    def __init__(self, start="2025-03-10 07:10"):
        self.start = pd.Timestamp(start)
        self.elapsed_seconds = 0

    def get_utc_now(self):
        return self.start + pd.Timedelta(seconds=self.elapsed_seconds)

    def wait_seconds(self, seconds):
        self.elapsed_seconds += seconds


def acquire_in_new_session(directory, clock, weight):
    """Return the elapsed seconds of `clock` at which a new limiter admits the request."""
    with closing(DiskCache(directory)) as storage:
        RateLimiter(storage, clock).acquire_quota(weight)
    return clock.elapsed_seconds


def test_request_weight_scales_with_variables_and_days():
    assert compute_request_weight(10, 10957) == pytest.approx(783, abs=0.5)


def test_successive_sessions_share_the_minute_quota(tmp_path):
    clock = SimulatedClock()
    times = [acquire_in_new_session(tmp_path, clock, 200) for _ in range(7)]
    assert times == [0, 0, 0, 61, 61, 61, 122]


def test_concurrent_sessions_share_the_minute_quota(tmp_path):
    with ThreadPoolExecutor(6) as executor:
        futures = [
            executor.submit(acquire_in_new_session, tmp_path, SimulatedClock(), 200)
            for _ in range(6)
        ]
    assert [future.result() for future in futures].count(0) == 3


def test_exhausted_hourly_quota_applies_through_the_first_minute_of_the_next_hour(tmp_path):
    acquire_in_new_session(tmp_path, SimulatedClock(), 5000)
    assert acquire_in_new_session(tmp_path, SimulatedClock("2025-03-10 08:00:30"), 1) == 31


def test_clock_that_was_set_back_delays_by_one_window(tmp_path):
    acquire_in_new_session(tmp_path, SimulatedClock(), 600)
    assert acquire_in_new_session(tmp_path, SimulatedClock("2025-03-01 07:10"), 1) == 61


def test_session_is_paced_without_a_usable_cache(tmp_path):
    (tmp_path / "file").touch()
    clock = SimulatedClock()
    limiter = RateLimiter(DiskCache(tmp_path / "file"), clock)
    for _ in range(7):
        limiter.acquire_quota(200)
    assert clock.elapsed_seconds == 122


@pytest.mark.parametrize("content", [b"\xff", b"5", b'[["soon", 600]]', b"[[1]]"])
def test_corrupt_request_log_is_empty(tmp_path, content):
    with closing(DiskCache(tmp_path)) as storage:
        storage.store_bytes(REQUEST_LOG_KEY, content)
    assert acquire_in_new_session(tmp_path, SimulatedClock(), 600) == 0
