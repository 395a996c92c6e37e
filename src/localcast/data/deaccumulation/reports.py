"""Precipitation values in time order, and the logging interval of each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from localcast.core.array_utils import BoolArray, FloatArray, IntArray

NOISE_MM = 0.011
"""Packing and unit conversion change a total by less than this."""
WET_MM = 0.05
"""A value above this counts as precipitation when conventions are inferred."""
INTERVAL_TOLERANCE = 1.5
"""A time difference up to this multiple of the logging interval is jitter, not a missing row."""
_MIN_REGIME_LENGTH = 6
"""A time difference must repeat this often in succession to count as a logging interval."""


@dataclass(frozen=True)
class PrecipitationReports:
    """One or more series (sites, grid cells or NWP runs), concatenated. All shapes are (report,).

    Within a series, times are distinct and ascending.
    """

    values: FloatArray
    """Finite, in mm."""
    seconds: IntArray
    """Unix time."""
    local_seconds: IntArray
    """The same instants in local time, which may include daylight saving time."""
    intervals: IntArray
    """The logging interval in seconds."""
    is_first: BoolArray
    """True at the start of each series."""

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        return cls(
            values=np.concatenate([part.values for part in parts]),
            seconds=np.concatenate([part.seconds for part in parts]),
            local_seconds=np.concatenate([part.local_seconds for part in parts]),
            intervals=np.concatenate([part.intervals for part in parts]),
            is_first=np.concatenate([part.is_first for part in parts]),
        )

    @cached_property
    def previous_values(self) -> FloatArray:
        """The value before each one, NaN at the start of a series."""
        return np.where(self.is_first, np.nan, np.roll(self.values, 1))

    @cached_property
    def changes(self) -> FloatArray:
        return self.values - self.previous_values

    @cached_property
    def follows_wet(self) -> BoolArray:
        """True after a wet value. Only these reports distinguish one convention from another."""
        return self.previous_values > WET_MM

    @cached_property
    def is_decrease(self) -> BoolArray:
        return self.changes < -NOISE_MM

    @cached_property
    def is_increase(self) -> BoolArray:
        return self.changes > NOISE_MM

    @cached_property
    def typical_interval(self) -> int:
        return int(np.median(self.intervals))


def find_regular_gaps(seconds: IntArray) -> FloatArray:
    """Return the time since the previous report where it repeats several times, else NaN."""
    gaps = np.diff(seconds, prepend=seconds[:1])
    minutes = (gaps + 30) // 60
    regime_ids = np.cumsum(np.diff(minutes, prepend=-1) != 0)
    is_regular = (np.bincount(regime_ids)[regime_ids] >= _MIN_REGIME_LENGTH) & (minutes > 0)
    return np.where(is_regular, minutes * 60.0, np.nan)


def estimate_intervals(seconds: IntArray, default_interval: int) -> IntArray:
    """Return the logging interval at each of one site's ascending times.

    Rows between two regimes take the earlier interval, so a missing row lengthens no period.
    """
    regular_gaps = pd.Series(find_regular_gaps(seconds))
    return regular_gaps.ffill().bfill().fillna(default_interval).to_numpy(np.int64)
