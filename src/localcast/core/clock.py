"""The current time, as an object that callers pass in."""

import time
from typing import Protocol

import pandas as pd


class Clock(Protocol):
    """A source of the current time, and of waiting."""

    def get_utc_now(self) -> pd.Timestamp:
        """Return the current time as a naive UTC timestamp."""

    def wait_seconds(self, seconds: float) -> None:
        """Block for `seconds`."""


class SystemClock:
    """The operating system's clock, truncated to the second."""

    def get_utc_now(self) -> pd.Timestamp:
        return pd.Timestamp.now("UTC").tz_localize(None).floor("s")

    def wait_seconds(self, seconds: float) -> None:
        time.sleep(seconds)


SYSTEM_CLOCK = SystemClock()
"""The default value of a `clock` parameter. It has no state."""
