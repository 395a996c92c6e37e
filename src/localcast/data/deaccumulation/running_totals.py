"""Totals since a reset: the reset schedule, counter dropouts, and differencing."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from localcast.core.array_utils import BoolArray, FloatArray, IntArray
from localcast.data.deaccumulation.conventions import DAY_SECONDS, HOUR_SECONDS
from localcast.data.deaccumulation.reports import INTERVAL_TOLERANCE, NOISE_MM, PrecipitationReports

_CALENDAR_UNITS = {30 * DAY_SECONDS: "M", 365 * DAY_SECONDS: "Y"}
_PERIODS = (DAY_SECONDS, *(hours * HOUR_SECONDS for hours in (168, 720, 8760, 12, 6, 3, 1)))
"""Of two periods that explain the decreases equally well, the earlier is chosen."""
_MAX_SCORED_REPORTS = 3000
"""Bounds the cost of scoring each candidate schedule."""
_JITTER_MM = 0.6
"""A weighing gauge's total can decrease by this much without a reset."""
_MAX_RESTART_MM = 10.0
"""The largest value after an unscheduled reset that is taken as new precipitation."""
_MAX_RISE_FROM_ZERO_MM = 60.0
"""A counter with no schedule that rises from 0 by more than this is ending a dropout."""


@dataclass(frozen=True)
class ResetSchedule:
    """When a total restarts. The arrays have shape (report,)."""

    period: int
    """Seconds between resets, or 0 if there is no schedule."""
    phase: int
    """The offset into the period at which reports first show a reset."""
    is_reset: BoolArray
    """True for the first report after each reset."""
    elapsed: IntArray
    """Seconds since the first regular report time after the last reset."""


def difference_totals(totals: FloatArray, is_reset: BoolArray) -> FloatArray:
    """Return increments along the last axis. A total that follows a reset is its own increment."""
    increments = np.diff(totals, prepend=totals.dtype.type("nan"))
    return np.where(is_reset, totals, increments)


def find_reset_schedule(
    reports: PrecipitationReports, expects_daily: bool = False
) -> ResetSchedule:
    """Return the periodic schedule that best explains where the totals decrease.

    A schedule scores 1 for each decrease at a reset, and loses 1 for each wet total that a reset
    leaves unchanged. A single decrease does not support a schedule if it could be a dropout.
    """
    indices = np.flatnonzero(reports.follows_wet)[:_MAX_SCORED_REPORTS]
    is_dropout = find_dropouts(reports)
    is_large_decrease = _is_large_decrease(reports.values, reports.previous_values)
    is_decrease = (is_large_decrease & ~np.roll(is_dropout, 1))[indices]
    weights = np.where(
        is_decrease, 1, np.where((reports.is_increase | reports.is_decrease)[indices], -0.25, -1)
    )
    is_certain_decrease = is_decrease & (expects_daily | ~is_dropout[indices])
    best_score, best_schedule = 0.0, None
    for seconds in _iterate_time_bases(reports) if is_decrease.any() else ():
        current, previous = seconds[indices], seconds[indices - 1]
        for period in (period for period in _PERIODS if period > reports.typical_interval):
            for phase in _list_candidate_phases(current[is_decrease], period):
                is_reset = floor_to_period(current - phase, period) > floor_to_period(
                    previous - phase, period
                )
                is_supported = (is_reset & is_decrease).sum() > 1 or (
                    is_reset & is_certain_decrease
                ).any()
                if is_supported and (score := weights[is_reset].sum()) > best_score:
                    best_score, best_schedule = score, (seconds - phase, period, phase)
    if best_schedule is None:
        return ResetSchedule(0, 0, np.zeros_like(reports.is_first), np.zeros_like(reports.seconds))
    seconds, period, phase = best_schedule
    starts = floor_to_period(seconds, period)
    elapsed = seconds - starts
    is_reset = np.where(reports.is_first, elapsed < reports.intervals, starts > np.roll(starts, 1))
    return ResetSchedule(period, phase, is_reset, elapsed)


def find_dropouts(reports: PrecipitationReports, is_reset: BoolArray | None = None) -> BoolArray:
    """Return True for values that leave a counter's level and then jump back to it.

    These are the zeros of a lost radio link, and single spikes.
    """
    is_break = reports.is_first if is_reset is None else reports.is_first | is_reset
    starts = np.flatnonzero(is_break | reports.is_decrease | reports.is_increase)
    lengths = np.diff(starts, append=len(is_break))
    level, value = reports.previous_values[starts], reports.values[starts]
    following = np.roll(value, -1)
    is_enclosed = ~is_break[starts] & ~np.roll(is_break[starts], -1)
    has_returned = is_enclosed & (following >= level - NOISE_MM)
    # A low level can also be reached again by new precipitation after a true reset.
    is_unlikely_reset = (level >= 5) | (lengths <= 3) | ((level > 1) & (following <= level))
    is_dropout = (value < level - _JITTER_MM) & is_unlikely_reset
    is_spike = (level > 0) & (value > following + _MAX_RESTART_MM) & (lengths <= 3)
    return np.repeat(has_returned & (is_dropout | is_spike), lengths)


def deaccumulate_running(
    reports: PrecipitationReports, schedule: ResetSchedule
) -> tuple[FloatArray, IntArray]:
    """Return each report's amount in mm (NaN if unknown), and the seconds that it covers."""
    is_kept = ~find_dropouts(reports, schedule.is_reset)
    totals, seconds = reports.values[is_kept], reports.seconds[is_kept]
    is_first, is_scheduled = reports.is_first[is_kept], schedule.is_reset[is_kept]
    intervals, previous = reports.intervals[is_kept], np.roll(totals, 1)
    is_unscheduled = _is_large_decrease(totals, previous) & ~is_scheduled & ~is_first
    is_reset = is_scheduled | is_unscheduled
    # The running maximum keeps jitter from being counted each time the total recovers.
    levels = pd.Series(totals).groupby(np.cumsum(is_reset | is_first)).cummax().to_numpy()
    increments = np.round(difference_totals(levels, is_reset), 6)
    increments[is_unscheduled & (totals > np.minimum(previous / 2, _MAX_RESTART_MM))] = np.nan
    if not schedule.period:
        increments[(previous == 0) & (increments > _MAX_RISE_FROM_ZERO_MM)] = np.nan
    is_unknown = is_first & ~is_scheduled
    increments[is_unknown] = np.where(totals[is_unknown] == 0, 0, np.nan)
    gaps = np.where(is_first, intervals, np.diff(seconds, prepend=0))
    seconds_since_reset = schedule.elapsed[is_kept] + intervals
    is_truncated = is_scheduled & (gaps > INTERVAL_TOLERANCE * intervals)
    amounts, periods = np.full(len(is_kept), np.nan), reports.intervals.copy()
    amounts[is_kept] = increments
    periods[is_kept] = np.where(is_truncated, np.minimum(gaps, seconds_since_reset), gaps)
    return amounts, periods


def _is_large_decrease(totals: FloatArray, previous: FloatArray) -> BoolArray:
    """Return True where a total decreases by more than a weighing gauge's jitter."""
    return previous - totals > np.clip(previous / 2 - NOISE_MM, NOISE_MM, _JITTER_MM)


def _iterate_time_bases(reports: PrecipitationReports) -> Iterator[IntArray]:
    """Yield the report times, in seconds, in each time base that a reset schedule may follow."""
    yield reports.local_seconds
    if (reports.local_seconds != reports.seconds).any():
        yield reports.seconds
    # Daylight saving time of an unknown zone shows as decreases at two times an hour apart.
    decrease_seconds = np.sort(reports.seconds[reports.is_decrease])
    shifts = decrease_seconds - _find_mode(decrease_seconds % DAY_SECONDS)
    shifts = (shifts + DAY_SECONDS // 2) % DAY_SECONDS - DAY_SECONDS // 2
    shifts = np.round(shifts / HOUR_SECONDS).astype(np.int64)
    decrease_seconds, shifts = decrease_seconds[np.abs(shifts) <= 1], shifts[np.abs(shifts) <= 1]
    if len(shifts) >= 4 and np.ptp(shifts) == 1 and (np.diff(shifts) != 0).mean() < 0.35:
        nearest = np.searchsorted(
            (decrease_seconds[1:] + decrease_seconds[:-1]) // 2, reports.seconds
        )
        yield reports.seconds - shifts[nearest] * HOUR_SECONDS


def _list_candidate_phases(decrease_seconds: IntArray, period: int) -> list[int]:
    """Return the modal offset of the decreases, and the half hour before it for clock drift."""
    phase = _find_mode(decrease_seconds % (DAY_SECONDS if period in _CALENDAR_UNITS else period))
    half_hour = phase - phase % 1800
    return list(dict.fromkeys([phase, half_hour, half_hour + 1]))


def _find_mode(numbers: IntArray) -> int:
    distinct, counts = np.unique(numbers, return_counts=True)
    return int(distinct[counts.argmax()])


def floor_to_period(seconds: IntArray, period: int) -> IntArray:
    """Return the start of each time's period. Periods of 30 and 365 days are calendar ones."""
    if unit := _CALENDAR_UNITS.get(period):
        return seconds.astype("M8[s]").astype(f"M8[{unit}]").astype("M8[s]").astype(np.int64)
    return seconds - seconds % period
