"""Detection of the accumulation convention of a precipitation series, and its deaccumulation.

Step amounts decrease after about half of all wet reports. A running total decreases only at a
reset, and a rolling total stays wet for at least its window. The header supplies a prior, which
the values can override.
"""

from collections.abc import Sequence

import numpy as np

from localcast.core.array_utils import FloatArray, IntArray
from localcast.core.errors import InputError, MessagePart
from localcast.core.options import Option
from localcast.data.deaccumulation.conventions import (
    DAILY,
    DAY_SECONDS,
    HOUR_SECONDS,
    METAR,
    RUNNING,
    STEP,
    Accumulation,
)
from localcast.data.deaccumulation.overlapping_totals import (
    find_routine_reports,
    solve_overlapping_totals,
)
from localcast.data.deaccumulation.reports import (
    INTERVAL_TOLERANCE,
    NOISE_MM,
    WET_MM,
    PrecipitationReports,
)
from localcast.data.deaccumulation.running_totals import (
    ResetSchedule,
    deaccumulate_running,
    find_dropouts,
    find_reset_schedule,
)

_WINDOW_SECONDS = tuple(hours * HOUR_SECONDS for hours in (24, 12, 6, 3, 1))
_REMEDY = ("Set ", Option("accumulation"), " to step, daily, running, or a window such as 24h.")
_MAX_RUN_DAYS = 20
"""Daily series that are on average no longer than this are treated as NWP runs."""
_MIN_WET_REPORTS = 20
"""Without a prior, a convention needs this many reports that follow a wet one."""


class AmbiguousAccumulationError(InputError):
    """The values fit no accumulation convention. The message is a clause without a subject."""

    def add_context(self, subject: str, remedy: Sequence[MessagePart] = _REMEDY) -> InputError:
        """Return the error for users, which names the column or variable `subject`."""
        return InputError(
            f"The period that {subject} covers is unclear: ", *self.parts, ". ", *remedy
        )


def infer_accumulations(
    series: Sequence[PrecipitationReports], prior: Accumulation | None
) -> list[Accumulation | None]:
    """Return the convention of each series, or None where it is undetermined.

    Each series is tested separately. Those that are too short or too dry are pooled. If that is
    inconclusive too, the convention of the nearest earlier series is their prior.
    """
    results = [infer_accumulation(reports, prior) for reports in series]
    undecided = [index for index, result in enumerate(results) if result is None]
    if not undecided or len(series) == 1:
        return results
    pooled = infer_accumulation(
        PrecipitationReports.concatenate([series[i] for i in undecided]), None
    )
    neighbor = next(filter(None, results), None)
    for index, result in enumerate(results):
        neighbor = result or neighbor
        if result is None:
            results[index] = pooled or infer_accumulation(series[index], neighbor)
    return results


def infer_accumulation(
    reports: PrecipitationReports, prior: Accumulation | None
) -> Accumulation | None:
    """Return the convention of `reports`, or None if they are too short or too dry."""
    interval, wet_count = reports.typical_interval, int(reports.follows_wet.sum())
    decrease_count = int((reports.is_decrease & reports.follows_wet).sum())
    if prior and interval >= {DAILY: DAY_SECONDS}.get(prior, prior.window_seconds or np.inf):
        # "Daily rain" in daily rows is a step amount. In coarser rows a window covers only a part.
        return prior if 0 < prior.window_seconds * INTERVAL_TOLERANCE < interval else STEP
    if prior == METAR or _has_special_reports(reports):
        return METAR
    if prior and not wet_count:
        return prior
    if interval >= DAY_SECONDS and decrease_count > max(2, 0.25 * wet_count):
        return STEP
    if prior and prior.kind == "window" and _is_rolling_total(reports, prior.window_seconds, 0.2):
        return prior
    if _is_running_total(reports, prior):
        return DAILY if prior == DAILY else RUNNING
    if window := _find_window(reports):
        return Accumulation("window", window)
    _validate_step_amounts(reports, prior)
    return STEP if prior or decrease_count >= 3 else None


def deaccumulate(
    reports: PrecipitationReports, accumulation: Accumulation
) -> tuple[FloatArray, IntArray]:
    """Return each report's amount in mm (NaN if unknown), and the seconds that it covers."""
    if accumulation.is_running:
        schedule = find_reset_schedule(reports, accumulation == DAILY)
        if accumulation == DAILY and _has_repeated_daily_totals(reports, schedule):
            return _move_totals_to_period_end(reports, schedule)
        return deaccumulate_running(reports, schedule)
    if accumulation == METAR:
        amounts = np.where(find_routine_reports(reports.seconds), reports.values, np.nan)
        return amounts, np.full_like(reports.seconds, HOUR_SECONDS)
    if accumulation.window_seconds > reports.typical_interval:
        return _solve_window(reports, accumulation.window_seconds)[:2]
    if accumulation.window_seconds:
        return reports.values, np.full_like(reports.seconds, accumulation.window_seconds)
    gaps = np.diff(reports.seconds, prepend=0)
    is_contiguous = ~reports.is_first & (gaps <= INTERVAL_TOLERANCE * reports.intervals)
    periods = np.where(is_contiguous, gaps, reports.intervals)
    if accumulation == STEP:
        return reports.values, periods
    return np.round(reports.values * periods / HOUR_SECONDS, 6), periods


def _is_running_total(reports: PrecipitationReports, prior: Accumulation | None) -> bool:
    schedule = find_reset_schedule(reports, prior == DAILY)
    is_dropout = find_dropouts(reports, schedule.is_reset)
    is_tested = reports.follows_wet & ~schedule.is_reset & ~is_dropout & ~np.roll(is_dropout, 1)
    # Jitter is small beside the level of a counter, but not beside a step amount.
    is_decrease = reports.is_decrease & (reports.changes < -0.02 * reports.previous_values)
    count, decrease_count, increase_count = (
        int((is_tested & mask).sum()) for mask in (True, is_decrease, reports.is_increase)
    )
    dropout_count = int((is_dropout & ~np.roll(is_dropout, 1)).sum())
    if decrease_count + dropout_count / 2 > 0.05 * count + (count >= 10) + 0.5:
        return False
    if prior and prior.is_running:
        return count >= 3 or not reports.is_decrease.any() or prior == DAILY
    if decrease_count > 0.3 * increase_count:
        return False
    if reports.typical_interval >= DAY_SECONDS and reports.is_first.mean() < 1 / _MAX_RUN_DAYS:
        # A season's total is constant on dry days. That of a short NWP run need not be.
        constant_count = int((is_tested & (reports.changes == 0)).sum())
        return increase_count >= 5 and count >= _MIN_WET_REPORTS and constant_count > 0.2 * count
    if increase_count:
        # Heavy rain does not repeat its amount exactly, step after step.
        is_constant = is_tested & (reports.changes == 0) & (reports.values >= 1)
        has_plateau = is_constant.sum() >= 5 and reports.values.min() == 0
        return count >= _MIN_WET_REPORTS or (
            not decrease_count and (increase_count >= 10 or has_plateau)
        )
    if count >= _MIN_WET_REPORTS and reports.values.min() >= 20:
        return True
    # Without an increase, the values could be uniform rain. A total's wet spells start at any
    # time, and all end at a reset.
    onset_count = len(
        np.unique(reports.seconds[reports.is_increase & ~schedule.is_reset] % DAY_SECONDS)
    )
    resets_at_midnight = schedule.phase <= reports.typical_interval
    return (
        schedule.period >= DAY_SECONDS
        and count >= _MIN_WET_REPORTS / 2
        and onset_count >= (1 if resets_at_midnight and reports.is_decrease.sum() == 1 else 2)
    )


def _has_repeated_daily_totals(reports: PrecipitationReports, schedule: ResetSchedule) -> bool:
    """Return whether each day's final total is repeated on all the rows of that day."""
    is_change = reports.is_increase | reports.is_decrease
    return bool(
        schedule.period == DAY_SECONDS
        and (reports.is_increase & schedule.is_reset).sum() >= 3
        and not (is_change & ~schedule.is_reset).any()
    )


def _move_totals_to_period_end(
    reports: PrecipitationReports, schedule: ResetSchedule
) -> tuple[FloatArray, IntArray]:
    """Give each repeated total to the report that closes its day, as an amount of 24 hours."""
    opens_at_midnight = (reports.local_seconds - schedule.elapsed) % DAY_SECONDS == 0
    is_closing = schedule.is_reset & opens_at_midnight & (schedule.elapsed == 0)
    totals = np.where(is_closing, reports.previous_values, np.nan)
    is_last = ~opens_at_midnight & (schedule.elapsed + reports.intervals == DAY_SECONDS)
    return np.where(is_last, reports.values, totals), np.full_like(reports.seconds, DAY_SECONDS)


def _find_window(reports: PrecipitationReports) -> int | None:
    """Return the length of a rolling window that the values alone demonstrate."""
    is_wet = reports.values > NOISE_MM
    onsets = np.flatnonzero(is_wet & (reports.previous_values <= NOISE_MM))
    ends = np.flatnonzero(~is_wet & (reports.previous_values > NOISE_MM))
    following = np.searchsorted(ends, onsets)
    onsets, following = onsets[following < len(ends)], following[following < len(ends)]
    if (
        reports.is_first[1:].any()
        or reports.follows_wet.sum() < _MIN_WET_REPORTS
        or not len(onsets)
    ):
        return None
    spell_seconds = reports.seconds[ends[following]] - reports.seconds[onsets - 1]
    shortest = np.quantile(spell_seconds, 0.05, method="lower")
    change_seconds = reports.seconds[reports.is_increase & reports.follows_wet]
    for window in _WINDOW_SECONDS:
        # A coarser total that was divided evenly also fits, but changes at one phase only.
        if (
            2 * reports.intervals.max() < window < shortest
            and len(np.unique(change_seconds % window)) > 1
            and _is_rolling_total(reports, window, 0.03)
        ):
            return window
    return None


def _solve_window(
    reports: PrecipitationReports, window: int
) -> tuple[FloatArray, IntArray, np.ndarray]:
    # Concatenated series are moved apart in time, so that no window spans two of them.
    spacing = (np.ptp(reports.seconds) // window + 3) * window
    seconds = reports.seconds + np.cumsum(reports.is_first) * spacing
    windows = np.full_like(seconds, window)
    resolution = int(np.gcd(int(reports.intervals.min()), window))
    return solve_overlapping_totals(seconds, windows, reports.values, resolution)


def _is_rolling_total(
    reports: PrecipitationReports, window: int, max_contradicted_fraction: float
) -> bool:
    is_contradicted = _solve_window(reports, window)[2]
    wet_count = (reports.values > WET_MM).sum()
    return bool(is_contradicted.sum() <= max_contradicted_fraction * wet_count)


def _has_special_reports(reports: PrecipitationReports) -> bool:
    """Return whether off-schedule reports lead up to hourly ones at a METAR's minute."""
    minutes = reports.seconds % HOUR_SECONDS // 60
    counts = np.bincount(minutes)
    if reports.typical_interval != HOUR_SECONDS or not 0.6 < counts.max() / len(minutes) < 1:
        return False
    follows_special = reports.follows_wet & np.roll(minutes != counts.argmax(), 1)
    follows_special &= np.diff(reports.seconds, prepend=0) < HOUR_SECONDS
    min_count = 2 if counts.argmax() >= 45 else 5
    return bool(
        follows_special.sum() >= min_count and reports.is_decrease[follows_special].mean() <= 0.1
    )


def _validate_step_amounts(reports: PrecipitationReports, prior: Accumulation | None) -> None:
    """Raise an error if sub-daily values decrease too rarely to be step amounts."""
    wet_count = int(reports.follows_wet.sum())
    if reports.typical_interval >= 6 * HOUR_SECONDS or wet_count < 3 * _MIN_WET_REPORTS:
        return
    is_wet_decrease = reports.is_decrease & reports.follows_wet
    increase_count = int((reports.is_increase & reports.follows_wet).sum())
    # Spells of one value that last for hours: a stuck sensor has one or two, a total has many.
    change_indices = np.flatnonzero(reports.is_first | reports.is_decrease | reports.is_increase)
    lengths = (
        np.diff(change_indices, append=len(is_wet_decrease)) * reports.intervals[change_indices]
    )
    spell_values = reports.values[change_indices][lengths >= 8 * HOUR_SECONDS]
    # An evenly divided total has more decimals than a gauge reports.
    is_gauge_value = np.abs(spell_values * 1000 - np.round(spell_values * 1000)) < 1e-3
    long_spell_count = int((is_gauge_value & (spell_values >= 0.5)).sum())
    is_suspect = increase_count >= 2 or (prior is not None and prior != STEP)
    decrease_count = is_wet_decrease.sum()
    has_long_spells = long_spell_count > max(2, decrease_count / 10)
    if is_suspect and decrease_count < 0.2 * wet_count and has_long_spells:
        raise AmbiguousAccumulationError(
            f"its wet values decrease in only {decrease_count / wet_count:.0%} of the rows, unlike "
            "the amounts of single steps, and they fit neither a running nor a rolling total"
        )
