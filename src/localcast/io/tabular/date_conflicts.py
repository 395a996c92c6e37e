"""Reconciliation of a date column with the year, month and day columns of the same table."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from localcast.core.array_utils import DatetimeArray
from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.io.tabular.datetime_parser import ParsedTimestamps, build_dates
from localcast.io.tabular.dayfirst import DateFormatHints
from localcast.io.tabular.raw_table import RawTable

_MAX_CONFLICT_FRACTION = 0.02


def resolve_date_conflicts(
    parse_dates: Callable[[DateFormatHints], ParsedTimestamps],
    hints: DateFormatHints,
    component_dates: DatetimeArray,
    raw_table: RawTable,
    column_index: int,
) -> ParsedTimestamps:
    """Return the times in the column at `column_index`, checked against `component_dates`.

    Where day and month are swapped, as spreadsheets do, `component_dates` are used. A few other
    conflicts become NaT, and many raise `InputError`.
    """
    has_components = ~np.isnat(component_dates)
    if has_components.mean() < 0.9:
        return parse_dates(hints)
    try:
        parsed = parse_dates(hints)
    except InputError:
        # The order of day and month is ambiguous or mixed, and the components resolve it.
        if len(np.unique(component_dates)) < 0.9 * raw_table.raw_values[column_index].nunique():
            parsed = parse_dates(replace(hints, default_day_first=True))
        else:
            return ParsedTimestamps(component_dates)
    days = parsed.naive_times.astype("M8[D]").astype("M8[s]")
    actual, expected = pd.DatetimeIndex(days), pd.DatetimeIndex(component_dates)
    is_conflict = has_components & ~np.isnat(days) & (days != component_dates)
    swapped_days = build_dates(actual.year, actual.day, actual.month)
    is_swapped = is_conflict & (swapped_days == component_dates)
    is_conflict &= ~is_swapped
    # The components may be in another time zone than the timestamp, or count hydrological years.
    if (parsed.naive_times > days).any():
        is_conflict &= np.abs(days - component_dates) > np.timedelta64(1, "D")
    is_other_year = (actual.month == expected.month) & (actual.day == expected.day)
    is_other_year &= is_conflict & (np.abs(actual.year - expected.year) == 1)
    if is_other_year.sum() > 3:
        is_conflict &= ~is_other_year
    header = raw_table.header[column_index]
    if is_conflict.sum() > max(3, _MAX_CONFLICT_FRACTION * len(component_dates)):
        row = is_conflict.argmax()
        raise InputError(
            f'"{header}" in {raw_table.label} contradicts the year, month and day columns in '
            f"{is_conflict.sum():,} rows: {actual[row]:%Y-%m-%d} against {expected[row]:%Y-%m-%d} "
            f"in row {raw_table.raw_values.index[row]}. Give ",
            Option("columns", {header: "ignore"}),
            " to use those columns, or ",
            Option("columns", {header: "date"}),
            " to use this one.",
        )
    times = np.where(is_swapped, component_dates + (parsed.naive_times - days), parsed.naive_times)
    parsed = replace(parsed, naive_times=np.where(is_conflict, np.datetime64("NaT", "s"), times))
    if not is_swapped.any():
        return parsed
    diagnostic = Diagnostic(
        "swapped_dates_repaired", column=header, source=raw_table.label, row_count=is_swapped.sum()
    )
    return replace(parsed, day_first=None, diagnostics=(diagnostic,))
