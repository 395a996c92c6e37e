"""Inference and validation of the sampling frequency of timestamps."""

import numpy as np
import pandas as pd

from localcast.core.array_utils import BoolArray, DatetimeArray, IntArray
from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.core.time_steps import SECONDS_PER_DAY, format_step

_STANDARD_STEP_SECONDS = 60 * np.array(
    [1, 2, 5, 10, 15, 20, 30, 60, 120, 180, 240, 360, 480, 720, 1440]
)


class CoarseFrequencyError(InputError):
    """The data is less frequent than daily, such as weekly, monthly or yearly."""


def make_coarse_frequency_error(
    source_label: str, frequency_name: str = "monthly"
) -> CoarseFrequencyError:
    """Return the error for data that is less frequent than daily."""
    return CoarseFrequencyError(
        f"{source_label} holds {frequency_name} values. Forecasts need daily or more frequent "
        "observations, so get the daily record of this site."
    )


def make_step_too_short_error(
    requested_step: pd.Timedelta, native_step: pd.Timedelta
) -> InputError:
    """Return the error for a `requested_step` that is shorter than the data's `native_step`."""
    return InputError(
        Option("step"),
        f" asks for a value every {format_step(requested_step)}, but the data has one "
        f"every {format_step(native_step)}. Leave out ",
        Option("step"),
        ", or give a longer one.",
    )


def compute_intervals(site_codes: IntArray, times: DatetimeArray) -> IntArray:
    """Return the seconds between each site's successive distinct times, concatenated."""
    keys = np.left_shift(site_codes, 40, dtype=np.int64)
    keys += times.astype("M8[s]", copy=False).view(np.int64)
    keys.sort()
    intervals = np.diff(keys)
    return intervals[(intervals > 0) & (intervals < 1 << 39)]


def count_duplicate_rows(sites: pd.Categorical, times: DatetimeArray) -> int:
    """Return the number of rows that have the site and time of an earlier row."""
    return len(times) - len(compute_intervals(sites.codes, times)) - len(sites.categories)


def infer_frequency(site_codes: IntArray, times: DatetimeArray) -> pd.Timedelta | None:
    """Return the typical interval between reports, at most a day. None if no site has two."""
    intervals = compute_intervals(site_codes, times)
    if not len(intervals):
        return None
    lengths, counts = np.unique(intervals, return_counts=True)
    mode = int(lengths[counts.argmax()])
    if counts.max() > 0.9 * len(intervals) and mode % 60 == 0 and SECONDS_PER_DAY % mode == 0:
        return pd.Timedelta(seconds=mode)
    bin_edges = np.sqrt(_STANDARD_STEP_SECONDS[1:] * _STANDARD_STEP_SECONDS[:-1])
    step = _STANDARD_STEP_SECONDS[np.bincount(np.searchsorted(bin_edges, lengths), counts).argmax()]
    if 6 * 3600 <= step < SECONDS_PER_DAY and len(intervals) > 10:
        # For a few readings a day at uneven hours, such as 08:30 and 17:30, use the mean interval.
        mean_interval = intervals[intervals < SECONDS_PER_DAY].mean()
        step = _STANDARD_STEP_SECONDS[np.searchsorted(bin_edges, mean_interval)]
    return pd.Timedelta(seconds=int(step))


def infer_exact_step(site_codes: IntArray, times: DatetimeArray) -> pd.Timedelta | None:
    """Return the step that represents readings at fixed, unevenly spaced hours without moving them.

    None if the readings have no such pattern, or the step would be under 30 minutes.
    """
    lengths, counts = np.unique(compute_intervals(site_codes, times), return_counts=True)
    is_common = (counts > 0.2 * counts.sum()) & (lengths < SECONDS_PER_DAY)
    if is_common.sum() < 2 or counts[is_common].sum() < 0.7 * counts.sum():
        return None
    seconds = int(np.gcd.reduce(lengths[is_common], initial=SECONDS_PER_DAY))
    return pd.Timedelta(seconds=seconds) if seconds >= 1800 else None


def compute_common_step(times: DatetimeArray) -> pd.Timedelta | None:
    """Return the greatest common divisor of a day and the intervals of the distinct `times`.

    None if there is only one time.
    """
    intervals = np.diff(times.astype("M8[s]").astype(np.int64))
    if not len(intervals):
        return None
    return pd.Timedelta(seconds=int(np.gcd.reduce(intervals, initial=SECONDS_PER_DAY)))


def find_outlier_dates(times: DatetimeArray) -> BoolArray:
    """Return True for mistyped years: one or two dates at either end, over a year from the rest."""
    days = times.astype("M8[D]")
    distinct_days = np.sort(pd.unique(days[~np.isnat(days)]).astype("M8[D]"))
    if len(distinct_days) < 3 or len(times) < 20:
        return np.zeros(len(times), bool)
    split_indices = np.flatnonzero(np.diff(distinct_days) > np.timedelta64(366, "D")) + 1
    segments = [
        segment
        for segment in np.split(distinct_days, split_indices)
        if len(segment) > 2 or np.isin(days, segment).sum() > len(times) / 10
    ]
    if not segments:
        return np.zeros(len(times), bool)
    return (days < segments[0][0]) | (days > segments[-1][-1])


def validate_daily_frequency(site_codes: IntArray, days: DatetimeArray, source_label: str) -> None:
    """Raise `CoarseFrequencyError` if `days` are regularly two or more days apart."""
    interval_days = compute_intervals(site_codes, days) / SECONDS_PER_DAY
    median_days = np.median(interval_days) if len(interval_days) >= 2 else 0
    is_monthly = 28 <= median_days <= 31
    is_inconclusive = len(interval_days) < 5 and not is_monthly
    if median_days < 2 or (interval_days == 1).mean() > 0.1 or is_inconclusive:
        return
    if is_monthly:
        raise make_coarse_frequency_error(source_label, "monthly")
    if 365 <= median_days <= 366:
        raise make_coarse_frequency_error(source_label, "yearly")
    raise make_coarse_frequency_error(
        source_label, "weekly" if median_days == 7 else f"{median_days:.0f}-day"
    )
