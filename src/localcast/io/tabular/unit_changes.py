"""Change-point detection for columns whose unit changes partway through a time series."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from localcast.core.array_utils import BoolArray, FloatArray, IntArray, concatenate_chunks
from localcast.core.options import Option
from localcast.core.unit_basis import UnitBasis
from localcast.core.variables import get_variable
from localcast.data.units import convert_units
from localcast.io.tabular.parsed_table import ParsedColumn
from localcast.io.tabular.unit_detection import PRESSURE_RANGES, ColumnGroup, is_quantized
from localcast.io.unit_selection import UnitResolutionError

UnitChange = tuple[int, tuple[str, str]]
"""The day of a change, counted from 1970, and the names of the two units."""

_WINDOW_DAYS = 15
_MIN_RUN_LENGTH = 10
_WIND_FACTORS = ((1.85, 2.4, 330), (2.9, 4.6, _WINDOW_DAYS))
"""The range of each conversion factor (knots or mph, then km/h), and the days that it needs on
each side. Seasons alone can double the wind."""


def convert_disjoint_units(column: ParsedColumn) -> None:
    """Convert, in place, long runs in a unit whose range does not overlap that of the others.

    This applies to pressure, and to percentages that are written as fractions.
    """
    rows = np.flatnonzero(np.isfinite(column.get_valid_values()))
    values = column.values[rows]
    if "pressure" in column.name:
        ranges = PRESSURE_RANGES
    elif get_variable(column.name).unit == "percent" and len(np.unique(values[values < 1])) > 5:
        ranges = {"dimensionless": (0, 1.05), "percent": (1.05, 105)}
    else:
        return
    in_range = {unit: (values > low) & (values <= high) for unit, (low, high) in ranges.items()}
    runs = {unit: _find_long_runs(mask, values) for unit, mask in in_range.items()}
    runs = {unit: mask for unit, mask in runs.items() if mask.any()}
    if len(runs) < 2:
        return
    standard_unit = get_variable(column.name).unit
    for unit, mask in runs.items():
        column.values[rows[mask]] = convert_units(values[mask], unit, standard_unit)
    column.unit = standard_unit
    column.unit_basis = UnitBasis.CONVERTED_RUNS
    column.unit_basis_names = tuple(runs)


def check_unit_changes(group: ColumnGroup) -> None:
    """Raise `UnitResolutionError` if one variable's columns change by a unit conversion."""
    table, column = group[0]
    find_change = {
        "temperature": _find_temperature_change,
        "precip": _find_precipitation_change,
        "wind_speed": _find_wind_change,
        "cloud_cover": _find_cloud_change,
    }.get("temperature" if get_variable(column.name).kind == "temperature" else column.name)
    if find_change is None:
        return
    for days, values in _iter_site_series(group):
        if change := find_change(days, values):
            day, (first_unit, second_unit) = change
            raise UnitResolutionError(
                f'"{column.header}" in {table.raw_table.label} seems to change its unit near '
                f"{np.datetime64(day, 'D')}: it is in {first_unit} in one part and in "
                f"{second_unit} at other times.",
                " Put each unit in its own file, with the unit in the header; or, if it is all one "
                "unit, give it with ",
                Option("units", {column.name: "UNIT"}),
                ".",
            )


def _iter_site_series(group: ColumnGroup) -> Iterator[tuple[IntArray, FloatArray]]:
    """Yield each site's days since 1970 and valid values, in time order."""
    site_codes, days, values = concatenate_chunks(
        [
            (
                table.sites.codes,
                table.times.astype("M8[D]").astype(np.int64),
                column.get_valid_values(),
            )
            for table, column in group
        ]
    )
    order = np.argsort(np.left_shift(site_codes, 40, dtype=np.int64) + days, stable=True)
    order = order[np.isfinite(values[order])]
    for start, stop in pairwise(np.flatnonzero(np.diff(site_codes[order], prepend=-1, append=-1))):
        yield days[order[start:stop]], values[order[start:stop]]


def _compute_daily_means(days: IntArray, values: FloatArray) -> tuple[IntArray, FloatArray]:
    starts = np.flatnonzero(np.diff(days, prepend=days[0] - 1))
    return days[starts], np.add.reduceat(values, starts) / np.diff(starts, append=len(days))


def _find_temperature_change(days: IntArray, values: FloatArray) -> UnitChange | None:
    """Look for a jump between adjacent weeks, or between the same months of different years."""
    days, means = _compute_daily_means(days, values)
    is_jump = (np.abs(np.diff(means)) > 14) & (np.diff(days) <= _WINDOW_DAYS)
    candidates = np.flatnonzero(is_jump) + 1
    padded = np.pad(means, _WINDOW_DAYS, constant_values=np.nan)
    windows = np.lib.stride_tricks.sliding_window_view(padded, _WINDOW_DAYS)
    jumps = np.abs(
        np.nanmean(windows[candidates], 1) - np.nanmean(windows[candidates + _WINDOW_DAYS], 1)
    )
    for index in candidates[jumps > 20]:
        segments = means[max(0, index - _WINDOW_DAYS) : index], means[index : index + _WINDOW_DAYS]
        is_cold_first = np.median(segments[0]) < np.median(segments[1])
        cold, warm = segments if is_cold_first else segments[::-1]
        cold_year = means[:index][-365:] if is_cold_first else means[index:][:365]
        celsius, fahrenheit = np.median(cold), np.median(warm)
        # A cold wave in °F also fits, so a colder jump needs longer and better separated segments.
        min_length, min_margin = (_WINDOW_DAYS, 15) if fahrenheit < 35 else (7, 10)
        if (
            min(len(cold), len(warm)) >= (3 if fahrenheit > 50 else min_length)
            and len(np.unique(warm)) > 2
            and np.quantile(warm, 0.1) - np.quantile(cold, 0.9) > min_margin
            and abs(convert_units(celsius, "degC", "degF") - fahrenheit) < 16
            and celsius > -12
            and np.quantile(cold_year, 0.98) < 47
            and np.abs(np.diff(cold_year)).mean() < 5
        ):
            return int(days[index]), ("°C", "°F")
    if means.max() <= 55:
        return None
    months = days.astype("M8[D]").astype("M8[M]").astype(np.int64)
    monthly = (
        pd.Series(means).groupby(months).agg(["median", "count"]).query("count >= 10")["median"]
    )
    warmest = monthly.groupby(monthly.index % 12).transform("max")
    converted_errors = convert_units(monthly, "degC", "degF") - warmest
    is_celsius = (warmest > 55) & (warmest - monthly > 28) & (converted_errors.abs() < 9)
    is_celsius = is_celsius.rolling(3).sum() == 3
    if not is_celsius.any() or np.quantile(means[months == is_celsius.idxmax()], 0.9) > 45:
        return None
    return int(days[np.searchsorted(months, is_celsius.idxmax())]), ("°C", "°F")


def _find_change_point(
    logarithms: FloatArray, min_length: int
) -> tuple[int, FloatArray, FloatArray] | None:
    """Return the CUSUM change point, the segment with the lower mean, and the other segment."""
    if len(logarithms) < 2 * min_length:
        return None
    counts = np.arange(1, len(logarithms))
    deviations = np.cumsum(logarithms - logarithms.mean())[:-1]
    statistic = np.abs(deviations) / np.sqrt(counts * counts[::-1])
    index = min_length + int(statistic[min_length - 1 : len(logarithms) - min_length].argmax())
    low, high = sorted(np.split(logarithms, [index]), key=np.mean)
    return index, low, high


def _find_precipitation_change(days: IntArray, values: FloatArray) -> UnitChange | None:
    """Look for a change of both scale and resolution, since seasons also change the scale."""
    changes = np.diff(values, prepend=0)
    is_new = (values > 0) & (changes != 0)
    days, amounts = days[is_new], values[is_new]
    is_running_total = (changes < 0).sum() < 0.1 * len(amounts)
    if is_running_total or not (split := _find_change_point(np.log(amounts), 6)):
        return None
    index, small, large = split[0], np.exp(split[1]), np.exp(split[2])
    factor = np.exp(split[2].mean() - split[1].mean())
    # The change point can miss by a few values.
    is_hundredths = np.abs(small * 10 - np.round(small * 10)) > 0.01
    is_tenths = np.abs(large * 10 - np.round(large * 10)) < 0.01
    if (
        factor > 9
        and is_hundredths.mean() > 0.5
        and is_tenths.mean() > 0.8
        and is_quantized(small, 100)
    ):
        return int(days[index]), ("mm", "inches")
    is_decimal = np.abs(small - np.round(small)) > 0.01
    is_integer = np.abs(large - np.round(large)) < 0.01
    if factor > 6 and len(large) >= 20 and is_decimal.mean() > 0.6 and is_integer.mean() > 0.9:
        return int(days[index]), ("mm", "tenths of mm")
    return None


def _find_wind_change(days: IntArray, values: FloatArray) -> UnitChange | None:
    days, means = _compute_daily_means(days, values)
    days, logarithms = days[means > 0], np.log(means[means > 0])
    if not (split := _find_change_point(logarithms, _WINDOW_DAYS)):
        return None
    index, low, high = split
    factor = np.exp(np.median(high) - np.median(low))
    adjacent = logarithms[max(0, index - _WINDOW_DAYS) : index], logarithms[index:][:_WINDOW_DAYS]
    adjacent_factor = np.exp(abs(np.median(adjacent[0]) - np.median(adjacent[1])))
    for min_factor, max_factor, day_count in _WIND_FACTORS:
        is_long = min(len(low), len(high)) >= day_count
        # Weak winds change by large factors when a sensor is replaced.
        if (
            is_long
            and min_factor <= factor <= max_factor
            and adjacent_factor > 0.75 * min_factor
            and np.exp(np.median(high)) > 5
        ):
            return int(days[index]), ("m/s", "km/h" if min_factor > 2 else "knots or mph")
    return None


def _find_cloud_change(days: IntArray, values: FloatArray) -> UnitChange | None:
    """Look for a first or last segment that uses every okta and never exceeds 10."""
    percent_indices = np.flatnonzero(values > 10)
    if len(percent_indices) < 3 * _MIN_RUN_LENGTH:
        return None
    first, last = percent_indices[[0, -1]]
    for segment, index in ((values[:first], first), (values[last + 1 :], last)):
        is_long = len(segment) >= 3 * _MIN_RUN_LENGTH
        if is_long and (segment >= 6).mean() > 0.25 and (segment == 8).any():
            return int(days[index]), ("%", "oktas")
    return None


def _find_long_runs(is_member: BoolArray, values: FloatArray) -> BoolArray:
    """Return True within long runs of `is_member`, unless `values` are constant, as a code is."""
    run_ids = np.cumsum(np.diff(is_member, prepend=False))
    change_counts = np.bincount(run_ids, np.diff(values, prepend=np.nan) != 0)
    return is_member & (change_counts[run_ids] >= _MIN_RUN_LENGTH)
