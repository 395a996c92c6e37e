"""Assembly of each row's timestamp from one or several date and time columns."""

import re
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from localcast.core.array_utils import DatetimeArray, FloatArray
from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.core.time_steps import SECONDS_PER_DAY
from localcast.data.frequency import make_coarse_frequency_error
from localcast.io.column_aliases import normalize_name, parse_month_name
from localcast.io.tabular.date_conflicts import resolve_date_conflicts
from localcast.io.tabular.datetime_parser import (
    MAX_NUMERIC_TIME,
    ParsedTimestamps,
    add_seconds,
    build_dates,
    find_unresolved_zone,
    parse_datetime_column,
    parse_times_of_day,
    to_normalized_text,
)
from localcast.io.tabular.dayfirst import DateFormatHints
from localcast.io.tabular.raw_table import RawTable

_PARTIAL_DATE_PATTERN = (
    r"\d{1,4}(?: ?(?:utc|gmt|z|h|hrs?))?|0?\.\d+|"
    r"\d\d?(st|nd|rd|th)|\d\d?[:.h]\d\d(:[\d.]+)?[ a-z]*([+-][\d:]+)?"
    r"|\d\d? ?[ap]m|\d\d?[-/. ]+[a-z]{3,9}|\d\d?[-/]\d\d?|[a-z]{3,9} \d\d?|1899-12-3.*"
)
"""Matches a day of the month, a time of day, or a date without a year."""


def parse_row_timestamps(
    raw_table: RawTable,
    time_roles: dict[str, int],
    hints: DateFormatHints,
    is_date_explicit: bool = False,
) -> ParsedTimestamps:
    """Parse the rows' timestamps from the columns in `time_roles`, which maps role to index.

    A header is only a hint: "Date" may hold days of the month, and "Day" or "Time" full dates. A
    year or month that no column holds is taken from the title, or the name of the sheet or file.
    Full dates are checked against columns of their components, unless `is_date_explicit` says that
    the user chose the date column.
    """
    columns = {role: raw_table.raw_values[index] for role, index in time_roles.items()}
    headers = " ".join(normalize_name(raw_table.header[index]) for index in time_roles.values())
    if match := re.search(r"(?<!y_)(?<!y)(dd_?mm|mm_?dd)_?yy", headers):
        hints = replace(hints, default_day_first=match[1].startswith("d"))
    hints = replace(hints, is_ordinal=bool(re.search(r"yy_?ddd|yr_?doy", headers)))
    date_roles = (role for role in ("date", "time", "day") if role in columns)
    date_role = next((role for role in date_roles if _has_full_dates(columns[role])), None)
    if date_role is None:
        parsed = _assemble_dates(raw_table, columns, hints)
    else:
        date_values = columns.pop(date_role)
        if "time" in columns and _has_full_dates(columns["time"]):
            date_values = columns.pop("time")
        is_sub_daily = False
        if (time_values := columns.get("time", columns.get("hour"))) is not None:
            date_values = _fill_forward(date_values, time_values)
            has_repeats = date_values.nunique() < len(date_values) / 2
            is_sub_daily = has_repeats and time_values.nunique() > 2
        parse_dates = partial(
            parse_datetime_column,
            date_values,
            source_label=raw_table.label,
            is_sub_daily=is_sub_daily,
        )
        if {"year", "month", "day"} <= columns.keys() and not is_date_explicit:
            parsed = resolve_date_conflicts(
                parse_dates, hints, _combine_components(columns), raw_table, time_roles[date_role]
            )
        else:
            parsed = parse_dates(hints)
    return _add_time_of_day(parsed, columns)


def _add_time_of_day(parsed: ParsedTimestamps, columns: dict[str, pd.Series]) -> ParsedTimestamps:
    """Add the time, or the hour and minute, in `columns` to dates that have no time of day."""
    has_time_of_day = (parsed.naive_times > parsed.naive_times.astype("M8[D]")).mean() > 0.1
    time_values = columns.get("time", columns.get("hour"))
    if time_values is None or has_time_of_day:
        return parsed
    seconds, offsets = _parse_time_column(time_values)
    if np.isnan(seconds).all():
        return parsed
    if "minute" in columns:
        seconds = seconds + np.nan_to_num(_parse_component(columns["minute"])) * 60
    naive_times = add_seconds(parsed.naive_times, seconds)
    day_count, time_count = (
        len(np.unique(times[~np.isnat(times)])) for times in (parsed.naive_times, naive_times)
    )
    if day_count >= 3 and time_count <= 1.2 * day_count:
        return parsed  # The data is daily, so the time of day does not matter and may be blank.
    return replace(
        parsed,
        naive_times=naive_times,
        utc_offsets=parsed.utc_offsets if np.isnan(offsets).all() else offsets,
        zone_text=parsed.zone_text or find_unresolved_zone(to_normalized_text(time_values)),
    )


def _combine_components(columns: dict[str, pd.Series]) -> DatetimeArray:
    codes, distinct_text = pd.factorize(to_normalized_text(columns["month"]))
    months = np.array([_parse_month(text)[1] for text in distinct_text], float)[codes]
    return build_dates(_parse_component(columns["year"]), months, _parse_component(columns["day"]))


def _find_year_and_month(text: str) -> tuple[int | None, int | None]:
    """Return the year and the month in `text`. Each is None unless there is exactly one."""
    years = set(re.findall(r"(?<![\d.])(?:18|19|20)\d\d(?!\d|\.\d{3}| ?m\b)", text))
    months = {parse_month_name(word) for word in re.findall(r"[^\W\d_]+", text)} - {None}
    if match := re.fullmatch(r"\D*(?:\d{4}[-_/. ](\d\d?)|(\d\d?)[-_/. ]\d{4})\D*", text):
        months = {int(match[1] or match[2])}
    return int(years.pop()) if len(years) == 1 else None, months.pop() if len(months) == 1 else None


def _sample_text(raw_values: pd.Series) -> pd.Series:
    """Return the values that contain a digit, from a regular sample of about 500 rows."""
    text = to_normalized_text(raw_values.iloc[:: max(1, len(raw_values) // 500)])
    return text[text.str.contains(r"\d")]


def _has_full_dates(raw_values: pd.Series) -> bool:
    sample = _sample_text(raw_values)
    return bool(len(sample) and sample.str.fullmatch(_PARTIAL_DATE_PATTERN).mean() < 0.5)


def _fill_forward(raw_values: pd.Series, finer_values: pd.Series) -> pd.Series:
    """Forward-fill a date, month or year that is written once, where `finer_values` has a value."""
    is_blank = to_normalized_text(raw_values) == ""
    if not is_blank.any():
        return raw_values
    return (
        raw_values.mask(is_blank).ffill().mask(is_blank & (to_normalized_text(finer_values) == ""))
    )


def _parse_component(raw_values: pd.Series) -> FloatArray:
    """Parse numbers, which may have an ordinal suffix as in "3rd". Other values are NaN."""
    codes, distinct_text = pd.factorize(to_normalized_text(raw_values))
    digits = distinct_text.str.replace(r"^(\d+)(st|nd|rd|th)$", r"\1", regex=True)
    values = pd.to_numeric(digits, errors="coerce").to_numpy(float)
    return np.where(np.abs(values) < MAX_NUMERIC_TIME, values, np.nan)[codes]


def _parse_time_column(raw_values: pd.Series) -> tuple[FloatArray, FloatArray]:
    """Return the seconds since midnight and the UTC offsets, each NaN where unknown.

    Numbers may be HHMM, fractions of a day, HH.MM or decimal hours.
    """
    text = to_normalized_text(raw_values).str.replace(r"^(0 days|1899-12-3\d) ", "", regex=True)
    values = _parse_component(text.str.replace(",", "."))
    if np.isfinite(values).sum() <= (text != "").sum() / 2:
        seconds, offsets = parse_times_of_day(text)
        return np.where(text == "", np.nan, seconds), offsets
    upper_quantile = np.nanquantile(values, 0.99)
    if upper_quantile > 24:
        seconds = values // 100 * 3600 + values % 100 * 60
    elif upper_quantile <= 1 and (values % 1 > 0).any():
        seconds = np.round(values * 1440) * 60
    elif np.isin(np.round(values[values % 1 > 0] % 1, 2), (0.15, 0.3, 0.45)).all():
        seconds = values // 1 * 3600 + np.round(values % 1 * 100) * 60  # 8.30 is 08:30.
    else:
        seconds = values * 3600
    is_valid = (seconds >= 0) & (seconds <= SECONDS_PER_DAY)
    return np.where(is_valid, seconds, np.nan), np.full(len(values), np.nan)


def _assemble_dates(
    raw_table: RawTable, columns: dict[str, pd.Series], hints: DateFormatHints
) -> ParsedTimestamps:
    """Build dates from columns that each hold one component, and from the table's context."""
    candidates = [columns[role] for role in ("day_of_year", "date", "day") if role in columns]
    day_values = next((values for values in candidates if len(_sample_text(values))), None)
    if day_values is None:
        if columns.keys() & {"month", "year"}:
            raise make_coarse_frequency_error(
                raw_table.label, "monthly" if "month" in columns else "yearly"
            )
        raise _make_missing_dates_error(raw_table, "no column of dates")
    context = [_find_year_and_month(text) for text in raw_table.get_context_lines()]
    years = np.full(len(day_values), next((year for year, _ in context if year), np.nan), float)
    months = np.full(len(day_values), next((month for _, month in context if month), np.nan), float)
    if "month" in columns:
        codes, distinct_text = pd.factorize(
            to_normalized_text(_fill_forward(columns["month"], day_values))
        )
        stated_years, months = np.array(list(map(_parse_month, distinct_text)), float)[codes].T
        years = np.where(np.isnan(stated_years), years, stated_years)
    if "year" in columns:
        years = _parse_component(_fill_forward(columns["year"], day_values))
    days = _parse_component(day_values)
    searched = "a column, the title, or the name of the sheet or file"
    if np.nanmedian(np.nan_to_num(days)) > 1700:
        raise make_coarse_frequency_error(raw_table.label, "yearly")
    if np.isnan(years).all():
        raise _make_missing_dates_error(raw_table, f"no year in {searched}")
    if np.isnan(days).mean() > 0.5 and "month" not in columns:
        year_text = pd.Series(years, day_values.index).astype("Int64").astype("str")
        return parse_datetime_column(
            to_normalized_text(day_values) + " " + year_text, hints, raw_table.label
        )
    if "day_of_year" in columns or ("month" not in columns and (days > 31).any()):
        year_starts = build_dates(years, 1, 1)
        times = add_seconds(year_starts, (days - 1) * SECONDS_PER_DAY)
        is_same_year = times.astype("M8[Y]") == year_starts.astype("M8[Y]")
        return ParsedTimestamps(np.where(is_same_year, times, np.datetime64("NaT", "s")))
    if np.isnan(months).all():
        raise _make_missing_dates_error(raw_table, f"no month in {searched}")
    return ParsedTimestamps(build_dates(years, months, days))


def _parse_month(text: str) -> tuple[float | None, float | None]:
    """Return the year and month of "3", "Mar", "Mar-24", "2024-03", "202403" or "2024-03-01"."""
    if re.fullmatch(r"\d\d?", text):
        return None, int(text)
    if match := re.fullmatch(r"(\d{4})-?(\d\d)(-\d\d.*)?", text):
        return int(match[1]), int(match[2])
    if match := re.fullmatch(r"([a-z]+)_(\d\d)", normalize_name(text)):
        return int(match[2]), parse_month_name(match[1])
    return _find_year_and_month(text)


def _make_missing_dates_error(raw_table: RawTable, cause: str) -> InputError:
    headers = ", ".join(filter(None, raw_table.header[:12]))
    return InputError(
        f"{raw_table.label} has {cause}. Its columns are: {headers}. "
        "If one holds the dates, name it with ",
        Option("columns", {"name in file": "time"}),
        ".",
    )
