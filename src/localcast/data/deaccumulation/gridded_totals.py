"""Deaccumulation of precipitation arrays of shape (cell, time).

`tp` covers one hour in ERA5, the time since 00 UTC in ERA5-Land, and the time since the start of
the run in a forecast.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from localcast.core.array_utils import DatetimeArray, FloatArray
from localcast.core.diagnostics import Diagnostic
from localcast.data.deaccumulation.conventions import (
    DAILY,
    DAY_SECONDS,
    LAST_HOUR,
    RUNNING,
    STEP,
    Accumulation,
)
from localcast.data.deaccumulation.reports import WET_MM, PrecipitationReports
from localcast.data.deaccumulation.running_totals import (
    difference_totals,
    find_reset_schedule,
    floor_to_period,
)

_SUFFICIENT_WET_STEPS = 200
"""The search for the wettest cell stops at this many wet steps, to avoid reading all cells."""
_NEGATIVE_NOISE_MM = 0.1
"""Packing can make a total decrease by this much. A larger decrease is an unscheduled reset."""


@dataclass(frozen=True)
class GridAccumulation:
    """The convention of some files. A running total restarts every `period` seconds, or never."""

    accumulation: Accumulation
    period: int = 0
    phase: int = 0
    """The first value after a reset is the first at or after this offset into the period."""

    def deaccumulate(
        self, values: FloatArray, times: DatetimeArray, step: pd.Timedelta
    ) -> FloatArray:
        """Return the amount of each step. `values` has shape (cell, time), at regular `times`."""
        if not self.accumulation.is_running:
            return values
        is_reset = np.zeros(len(times), bool)
        if self.period:
            seconds = times.astype("M8[s]").astype(np.int64) - self.phase
            is_reset = floor_to_period(seconds, self.period) > seconds - step.total_seconds()
        amounts = difference_totals(values, is_reset)
        return np.where(amounts < -_NEGATIVE_NOISE_MM, np.nan, np.maximum(amounts, 0))

    def check_step_coverage(
        self, first_time: pd.Timestamp, step: pd.Timedelta
    ) -> Diagnostic | None:
        """Return a diagnostic if the values do not determine the full amount of each step."""
        window = pd.Timedelta(seconds=self.accumulation.window_seconds)
        if self.period == DAY_SECONDS and first_time != first_time.floor(step):
            return Diagnostic("grid_precipitation_lacks_midnight")
        if self.accumulation == LAST_HOUR and step > window:
            return Diagnostic("grid_hourly_precipitation_subsampled", step=step)
        if window and step != window:
            return Diagnostic("grid_precipitation_window_mismatch", window=window, step=step)
        return None


def sample_wettest_cell(
    chunks: Iterable[FloatArray], times: DatetimeArray, step: pd.Timedelta
) -> PrecipitationReports:
    """Return the series of the cell with the most wet steps. Each chunk has shape (cell, time).

    Neighboring cells share their weather, so several would not be independent samples.
    """
    wettest, wet_count = np.full(len(times), np.nan), -1
    for chunk in chunks:
        counts = (chunk > WET_MM).sum(axis=1) + np.isfinite(chunk).any(axis=1)
        if counts.max() > wet_count:
            wettest, wet_count = chunk[counts.argmax()], counts.max()
        if wet_count >= min(_SUFFICIENT_WET_STEPS, len(times) / 2):
            break
    is_valid = np.isfinite(wettest)
    seconds = times[is_valid].astype("M8[s]").astype(np.int64)
    intervals = np.full(len(seconds), int(step.total_seconds()))
    is_first = np.arange(len(seconds)) == 0
    return PrecipitationReports(
        wettest[is_valid].astype(float), seconds, seconds, intervals, is_first
    )


def find_grid_schedule(
    reports: PrecipitationReports, accumulation: Accumulation
) -> GridAccumulation:
    """Return `accumulation` with the reset schedule of `reports`, by default that of ERA5-Land."""
    if not accumulation.is_running:
        return GridAccumulation(STEP if accumulation.kind == "rate" else accumulation)
    schedule = find_reset_schedule(reports, expects_daily=True)
    if schedule.period:
        kind = DAILY if schedule.period == DAY_SECONDS else RUNNING
        return GridAccumulation(kind, schedule.period, schedule.phase)
    is_first_of_day = (reports.seconds - 1) % DAY_SECONDS < reports.intervals
    midnight_carryover_count = (is_first_of_day & reports.follows_wet & ~reports.is_decrease).sum()
    if accumulation == DAILY and midnight_carryover_count < 2:
        return GridAccumulation(DAILY, DAY_SECONDS, reports.typical_interval)
    return GridAccumulation(RUNNING)
