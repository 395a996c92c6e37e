"""Inclusive date ranges, and their division into cacheable requests."""

from dataclasses import dataclass
from datetime import timedelta

import pandas as pd

from localcast.providers.http_client import CACHE_FOREVER, NO_CACHE

ONE_DAY = pd.Timedelta(days=1)
_REVISION_WINDOW = 100 * ONE_DAY
"""Reanalyses replace their preliminary values within about three months."""
_MAX_PROVIDER_DELAY = 31 * ONE_DAY
"""A provider that lacks only this much recent data is delayed, which is not an error."""


@dataclass(frozen=True)
class DateRange:
    """The dates from `start` through `end`, both inclusive."""

    start: pd.Timestamp
    end: pd.Timestamp

    @property
    def day_count(self) -> int:
        return (self.end - self.start).days + 1

    def is_final(self, now: pd.Timestamp) -> bool:
        """Return whether the range is old enough that a provider no longer revises its values."""
        return self.end < now - _REVISION_WINDOW

    def get_cache_max_age(self, now: pd.Timestamp) -> timedelta:
        """Return the time for which a response for this range stays valid."""
        return CACHE_FOREVER if self.is_final(now) else NO_CACHE

    def may_be_empty(self, now: pd.Timestamp) -> bool:
        """Return whether the range is so recent that a provider may have no values for it yet."""
        return self.start > now - _MAX_PROVIDER_DELAY

    def split_by_years(self, year_count: int) -> list["DateRange"]:
        """Split the range at 1 January of each year that is divisible by `year_count`.

        The boundaries are fixed, so that later and longer fetches reuse the cached responses.
        """
        boundaries = [
            pd.Timestamp(year, 1, 1)
            for year in range(self.start.year + 1, self.end.year + 1)
            if year % year_count == 0
        ]
        starts = [self.start, *boundaries]
        ends = [*(boundary - ONE_DAY for boundary in boundaries), self.end]
        return [DateRange(start, end) for start, end in zip(starts, ends, strict=True)]

    def __str__(self) -> str:
        return f"{self.start:%Y-%m-%d} to {self.end:%Y-%m-%d}"
