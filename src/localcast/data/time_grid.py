"""The regular time axis to which observations are aligned."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from localcast.core.array_utils import DatetimeArray, IntArray
from localcast.core.errors import InputError
from localcast.core.time_steps import SECONDS_PER_DAY

MAX_STEP_COUNT = 5_000_000
MAX_VALUE_COUNT = 200_000_000
"""The limit on sites times steps times variables."""


@dataclass(frozen=True)
class TimeGrid:
    """The times `index * step_seconds + phase_seconds` since 1970, for every integer index."""

    step_seconds: int
    phase_seconds: int = 0

    @classmethod
    def fit(cls, times: DatetimeArray, step: pd.Timedelta) -> "TimeGrid":
        """Return the grid of spacing `step` whose phase best matches `times`.

        A phase in whole quarter hours is kept, as for hourly reports in India, which fall at half
        past in UTC. Any other, such as 53 minutes past, is rounded to the whole hour.
        """
        seconds = int(step.total_seconds())
        phases, counts = np.unique(times.astype(np.int64) % seconds, return_counts=True)
        phase = int(phases[counts.argmax()])
        if seconds == SECONDS_PER_DAY // 2 and counts.max() < 0.9 * len(times):
            # Two readings a day, such as 09:00 and 15:00, must not fall on one step.
            common_phases = phases[np.argsort(-counts, stable=True)[:2]]
            candidates = [cls(seconds, int(common_phase)) for common_phase in common_phases]
            phase = max(
                candidates, key=lambda grid: len(np.unique(grid.find_nearest_indices(times)))
            ).phase_seconds
        if phases[0] == 0 and counts[0] >= counts.max() / 2:
            return cls(seconds)
        return cls(seconds, phase if phase % 900 == 0 else round(phase / 3600) * 3600 % seconds)

    def find_nearest_indices(self, times: DatetimeArray) -> IntArray:
        """Return the index of the nearest step to each time.

        Ties go to the later step, so that a value is not available before it was observed.
        """
        return (
            times.astype(np.int64) - self.phase_seconds + self.step_seconds // 2
        ) // self.step_seconds

    def get_times(self, indices: IntArray) -> DatetimeArray:
        """Return the time of each step index."""
        return (indices * self.step_seconds + self.phase_seconds).astype("M8[s]")

    def build_time_index(
        self, first_index: int, last_index: int, series_count: int
    ) -> pd.DatetimeIndex:
        """Return the times from `first_index` to `last_index`, inclusive.

        Raises `InputError` if `series_count` series of that length exceed the size limits.
        """
        step_count = last_index - first_index + 1
        if step_count > MAX_STEP_COUNT or step_count * series_count > MAX_VALUE_COUNT:
            start, end = self.get_times(np.array([first_index, last_index])).astype("M8[D]")
            raise InputError(
                f"The data runs from {start} to {end}: {step_count:,} steps for each of "
                f"{series_count:,} series. The limits are {MAX_STEP_COUNT:,} steps and "
                f"{MAX_VALUE_COUNT:,} values. Correct any mistyped date, or keep fewer years, "
                "sites or columns."
            )
        times = self.get_times(np.arange(first_index, last_index + 1))
        return pd.DatetimeIndex(times.astype("M8[ns]"), name="time")
