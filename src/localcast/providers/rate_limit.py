"""A rate limiter for Open-Meteo's free per-minute and hourly quotas, shared by all its services."""

import json
import logging
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pandas as pd

from localcast.core.clock import Clock

if TYPE_CHECKING:
    from localcast.providers.disk_cache import DiskCache

logger = logging.getLogger(__name__)

CALLS_PER_MINUTE = 600
CALLS_PER_HOUR = 5_000
CALLS_PER_DAY = 10_000
QUOTA_DESCRIPTION = (
    f"The free quota is {CALLS_PER_HOUR:,} weighted calls per hour and {CALLS_PER_DAY:,} per day"
)
REQUEST_LOG_KEY = "open_meteo_request_log"
_MINUTE_WINDOW_SECONDS = 61
_HOUR_SECONDS = 3600

RequestLog = list[tuple[float, float]]
"""The time, in seconds since 1970, and weight of each recent request, in ascending order."""


def compute_request_weight(variable_count: int, day_count: int) -> float:
    """Return the number of API calls that Open-Meteo counts for one request."""
    return max(1, variable_count / 10 * max(1, day_count / 14))


@dataclass
class RateLimiter:
    """Paces the requests of all threads and processes that share `storage`.

    If `storage` is unusable, only this instance's requests are counted.
    """

    storage: "DiskCache"
    clock: Clock
    _request_log: RequestLog = field(default_factory=list, init=False)
    _resume_seconds: float = field(default=0, init=False)
    """The end of the last wait, which bounds the current time even if `clock` is set back."""

    def acquire_quota(self, weight: float) -> None:
        """Block until a request of `weight` calls fits within the quotas, and record it."""
        # After a wait, another process may have taken the free capacity.
        while True:
            with self.storage.lock_writes():
                now = max(self.clock.get_utc_now().timestamp(), self._resume_seconds)
                request_log = self._load_request_log(now)
                hourly_start = _find_hourly_start(request_log, weight, now)
                start = max(hourly_start, _find_minutely_start(request_log, weight, now))
                self._request_log = [*request_log, (now, weight)] if start <= now else request_log
                self.storage.store_bytes(REQUEST_LOG_KEY, json.dumps(self._request_log).encode())
            if start <= now:
                return
            if hourly_start > now:
                logger.warning(
                    "Open-Meteo's free quota for this hour is exhausted. Waiting until %s UTC.",
                    f"{pd.Timestamp(hourly_start, unit='s'):%H:%M}",
                )
            self.clock.wait_seconds(start - now)
            self._resume_seconds = start

    def _load_request_log(self, now: float) -> RequestLog:
        """Return the requests of the current quota hour.

        Times after `now`, which a clock that was set back leaves, are replaced by `now`.
        """
        request_log = self._request_log
        with suppress(ValueError, TypeError):
            entries = json.loads(self.storage.load_bytes(REQUEST_LOG_KEY) or b"")
            request_log = [(float(seconds), float(weight)) for seconds, weight in entries]
        hour_start = _get_quota_hour(now)
        return [
            (min(seconds, now), weight) for seconds, weight in request_log if seconds >= hour_start
        ]


def _get_quota_hour(now: float) -> float:
    """Return the start of the clock hour whose counter applies at `now`.

    The service resets that counter at some time during the first minute of the next hour.
    """
    return (now - _MINUTE_WINDOW_SECONDS) // _HOUR_SECONDS * _HOUR_SECONDS


def _find_hourly_start(request_log: RequestLog, weight: float, now: float) -> float:
    """Return the earliest time from `now` on at which `weight` fits within `CALLS_PER_HOUR`."""
    if request_log and sum(calls for _, calls in request_log) + weight > CALLS_PER_HOUR:
        return _get_quota_hour(now) + _HOUR_SECONDS + _MINUTE_WINDOW_SECONDS
    return now


def _find_minutely_start(request_log: RequestLog, weight: float, now: float) -> float:
    """Return the earliest time from `now` on at which `weight` fits within `CALLS_PER_MINUTE`."""
    minute_calls = weight
    for seconds, calls in reversed(request_log):
        minute_calls += calls
        if minute_calls > CALLS_PER_MINUTE:
            return max(now, seconds + _MINUTE_WINDOW_SECONDS)
    return now
