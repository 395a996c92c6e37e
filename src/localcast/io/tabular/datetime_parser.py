"""Parsing of dates and times of day in the formats that people and programs write.

A column is parsed as a whole, because a single value cannot show the order of day and month.
"""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.compute
from numpy.typing import ArrayLike

from localcast.core.array_utils import DatetimeArray, FloatArray
from localcast.core.diagnostics import Diagnostic
from localcast.core.time_steps import SECONDS_PER_DAY
from localcast.data.frequency import make_coarse_frequency_error
from localcast.io.column_aliases import parse_month_name
from localcast.io.tabular.dayfirst import (
    DateFormatHints,
    count_consecutive_days,
    infer_first_component,
)
from localcast.io.zone_abbreviations import ZONE_ABBREVIATION_PATTERN, resolve_abbreviation_offsets

YEAR_RANGE = (1700, 2200)
MAX_NUMERIC_TIME = 1e20
"""No larger number encodes a time, and arithmetic on one may overflow."""

_TO_ASCII_DIGITS = {
    code: str(unicodedata.decimal(chr(code)))
    for code in range(0x660, 0x1100)
    if chr(code).isdecimal()
}
"""A translation table for the digits of the Arabic and Indic scripts."""
_WEEKDAY_PATTERN = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+)?"
_COMPONENT_PATTERN = r"(?:\d{1,4}(?:st|nd|rd|th)?|[a-zéûä]{3,10})"
_SEPARATOR_PATTERN = r"(?: de | of |[-/., _'年月년월]+)"
_DATE_PATTERN = r"\d{8}|\d{1,2}[a-z]{3}\d{2,4}|" + _SEPARATOR_PATTERN.join([_COMPONENT_PATTERN] * 3)
_DATETIME_PATTERN = rf"^{_WEEKDAY_PATTERN}(?P<date>{_DATE_PATTERN})(?P<time>.*)$"
_TIME_FIRST_PATTERN = r"^(\d{1,2}:\d\d(?::\d\d)?(?: ?[ap]m)?),? (.*\d)$"
_TIME_PATTERN = re.compile(
    r"[-t_,.:日일 ]*(?:at )?"
    r"(?:(?P<hour>\d\d?)(?:[:.h]?(?P<minute>\d\d)(?::?(?P<second>\d\d)(?:[.,]\d+)?)?)?)?"
    r" ?(?:h|hrs?|uhr)? ?(?P<meridiem>[ap])?(?(meridiem)(?:\.?m\.?|$)) ?(?P<zone>[a-z]{1,5})? ?"
    r"(?:(?P<sign>[+-])(?P<offset_hour>\d\d?):?(?P<offset_minute>\d\d)?)?(?: utc)?"
)
_YEAR_MONTH_PATTERN = (
    r"\d{4}[-/. m](\d\d?|[a-z]{3,9})|(\d\d?|[a-z]{3,9})[-/. ]+\d{4}|[a-z]{3,9}[-' ]\d\d"
)
_COMPONENT_INDICES = {"day": (2, 1, 0), "month": (2, 0, 1), "year": (0, 1, 2)}
"""For each possible first component, the indices of the year, the month and the day."""


@dataclass(frozen=True)
class ParsedTimestamps:
    """The timestamps of a table's rows, before any conversion to UTC."""

    naive_times: DatetimeArray
    """The naive times as written, NaT where a row has none."""
    utc_offsets: FloatArray | None = None
    """The UTC offsets in seconds, where the values state them."""
    day_first: bool | None = None
    """The order of day and month, if the format left it to be inferred."""
    zone_text: str | None = None
    """A time zone abbreviation in the values that has several meanings."""
    has_time_of_day: bool = False
    """Whether the date column includes a time of day."""
    is_end_of_day: bool = False
    """Whether that time of day is always 24:00."""
    diagnostics: tuple[Diagnostic, ...] = ()


@lru_cache(4096)
def is_date_text(raw_value: str) -> bool:
    """Return whether `raw_value` is a date, or a year and a month."""
    text = re.sub(_TIME_FIRST_PATTERN, r"\2 \1", raw_value.lower().translate(_TO_ASCII_DIGITS))
    if match := re.match(_DATETIME_PATTERN, text):
        return not np.isnan(_split_date(match["date"])[0] + _parse_time_of_day(match["time"])[0])
    return bool(re.fullmatch(r"\d{4}-\d\d", text))


def to_normalized_text(raw_values: pd.Series) -> pd.Series:
    """Convert values of any type to stripped lower-case text, with "" for a missing value."""
    text = raw_values.astype("str").fillna("").str.strip().str.lower()
    if not text.str.isascii().all():
        text = text.str.normalize("NFKC").str.translate(_TO_ASCII_DIGITS)
    return text.str.replace(r"^(\d+)\.0+$", r"\1", regex=True)


def build_dates(year: ArrayLike, month: ArrayLike, day: ArrayLike) -> DatetimeArray:
    """Return the dates of broadcast components, with NaT for an invalid one.

    A two-digit year is taken from the hundred years that end with next year.
    """
    years, months, days = np.broadcast_arrays(
        *(np.asarray(component, float) for component in (year, month, day))
    )
    centuries = np.where(years <= pd.Timestamp.now().year % 100 + 1, 2000, 1900)
    years = np.where(years < 100, years + centuries, years)
    is_valid = (years >= YEAR_RANGE[0]) & (years <= YEAR_RANGE[1])
    is_valid &= (months >= 1) & (months <= 12) & (days >= 1) & (days <= 31)
    is_valid &= (years % 1 == 0) & (months % 1 == 0) & (days % 1 == 0)
    # `pd.to_datetime` has a fixed cost per call that slows reading many small files by a fifth.
    month_indices = np.where(is_valid, (years - 1970) * 12 + months - 1, 0)
    month_starts = month_indices.astype("int64").astype("M8[M]")
    day_offsets = np.where(is_valid, days - 1, 0).astype("int64").astype("m8[D]")
    result = month_starts.astype("M8[D]") + day_offsets
    is_valid &= result.astype("M8[M]") == month_starts
    return np.where(is_valid, result, np.datetime64("NaT", "s")).astype("M8[s]")


def add_seconds(times: DatetimeArray, seconds: FloatArray) -> DatetimeArray:
    """Return `times` plus `seconds`, with NaT where those are NaN or out of range."""
    is_valid = np.abs(seconds) < 1e11
    shifted = times + np.where(is_valid, np.round(seconds), 0).astype("int64").astype("m8[s]")
    return np.where(is_valid, shifted, np.datetime64("NaT", "s"))


def parse_times_of_day(text: pd.Series) -> tuple[FloatArray, FloatArray]:
    """Return each value's seconds since midnight, and its UTC offset in seconds or NaN."""
    codes, distinct_text = pd.factorize(text)
    zone_hours = resolve_abbreviation_offsets(_find_abbreviations(distinct_text)) | {"z": 0}
    rows = [_parse_time_of_day(value, zone_hours) for value in distinct_text.tolist()]
    parsed = np.array(rows, float).reshape(-1, 2)
    return parsed[codes, 0], parsed[codes, 1]


def find_unresolved_zone(text: pd.Series) -> str | None:
    """Return an abbreviation in `text` whose offset `parse_times_of_day` cannot resolve."""
    abbreviations = _find_abbreviations(pd.unique(text))
    return min(abbreviations - resolve_abbreviation_offsets(abbreviations).keys(), default=None)


def parse_datetime_column(
    raw_values: pd.Series, hints: DateFormatHints, source_label: str, is_sub_daily: bool = False
) -> ParsedTimestamps:
    """Parse a column of dates, with or without times of day.

    `is_sub_daily` is True if another column holds several times of day.
    """
    if pd.api.types.is_datetime64_any_dtype(raw_values):
        naive_times = raw_values.dt.tz_localize(None).dt.round("s")
        naive_times = naive_times.where(naive_times.dt.year.between(*YEAR_RANGE))
        if raw_values.dt.tz is None:
            return ParsedTimestamps(naive_times.to_numpy("M8[s]"))
        offsets = raw_values.dt.tz_localize(None) - raw_values.dt.tz_convert(None)
        return ParsedTimestamps(
            naive_times.to_numpy("M8[s]"), offsets.dt.total_seconds().to_numpy()
        )
    codes, distinct_values = pd.factorize(raw_values, use_na_sentinel=False)
    parsed = _parse_text(
        to_normalized_text(pd.Series(distinct_values)), hints, source_label, is_sub_daily
    )
    offsets = None if parsed.utc_offsets is None else parsed.utc_offsets[codes]
    return replace(parsed, naive_times=parsed.naive_times[codes], utc_offsets=offsets)


def _find_abbreviations(values: Iterable[str]) -> set[str]:
    return set(re.findall(ZONE_ABBREVIATION_PATTERN, " ".join(values)))


def _parse_text(
    text: pd.Series, hints: DateFormatHints, source_label: str, is_sub_daily: bool
) -> ParsedTimestamps:
    """Parse the distinct values of a date column, as normalized text."""
    with_digits = text[text.str.contains(r"\d")]
    if len(with_digits):
        if with_digits.str.fullmatch(_YEAR_MONTH_PATTERN).mean() > 0.9:
            raise make_coarse_frequency_error(source_label)
        is_numeric = with_digits.str.fullmatch(r"\d+([.,]\d+)?(e\+?\d+)?").mean() > 0.9
        if is_numeric and (parsed := _parse_numeric_times(text, source_label, hints.is_ordinal)):
            return parsed
    text = text.str.replace(_TIME_FIRST_PATTERN, r"\2 \1", regex=True)
    matches = pyarrow.compute.extract_regex(pyarrow.array(text), _DATETIME_PATTERN)
    date_text, time_text = (
        pyarrow.compute.struct_field(matches, group).fill_null("").to_pandas() for group in (0, 1)
    )
    seconds, offsets = parse_times_of_day(time_text)
    codes, distinct_dates = pd.factorize(date_text)
    is_sub_daily |= len(np.unique(seconds)) > 2
    days, day_first = _parse_dates(distinct_dates.tolist(), is_sub_daily, hints, source_label)
    naive_times = add_seconds(days[codes], seconds)
    is_dated = ~np.isnat(naive_times)
    return ParsedTimestamps(
        naive_times,
        None if np.isnan(offsets).all() else offsets,
        day_first,
        find_unresolved_zone(time_text),
        has_time_of_day=bool(time_text.str.contains(r"\d").any()),
        is_end_of_day=bool(is_dated.any() and (seconds[is_dated] == SECONDS_PER_DAY).all()),
    )


def _parse_numeric_times(
    text: pd.Series, source_label: str, is_ordinal: bool
) -> ParsedTimestamps | None:
    """Parse ordinal dates (YYYYDDD), spreadsheet serials, YYMMDD or Unix times.

    Returns None for numbers such as 20240131, which the date patterns match.
    """
    values = pd.to_numeric(text.str.replace(",", "."), errors="coerce").to_numpy(float)
    values = np.where(np.abs(values) < MAX_NUMERIC_TIME, values, np.nan)
    if np.isnan(values).all():
        return None
    median = np.nanmedian(values)

    def is_mostly_valid(times: DatetimeArray) -> bool:
        return bool((~np.isnat(times)).sum() > 0.9 * np.isfinite(values).sum())

    if (
        is_ordinal
        or YEAR_RANGE[0] <= median // 1000 <= YEAR_RANGE[1]
        or _is_short_ordinal(text, values)
    ):
        year_starts = build_dates(values // 1000, 1, 1)
        is_valid = (values % 1000 >= 1) & (values % 1000 <= 366)
        day_offsets = np.where(is_valid, values % 1000 - 1, np.nan)
        return ParsedTimestamps(add_seconds(year_starts, day_offsets * SECONDS_PER_DAY))
    if YEAR_RANGE[0] <= median <= YEAR_RANGE[1] and len(np.unique(values)) < 150:
        raise make_coarse_frequency_error(source_label, "yearly")
    if 3_000 < median < 80_000:
        serial_days = np.where(values < 100_000, values, np.nan)
        minutes = np.round(serial_days * 1440)
        return ParsedTimestamps(add_seconds(np.array("1899-12-30", "M8[s]"), minutes * 60))
    if 1e5 <= median < 1e6 and is_mostly_valid(build_dates(values // 100, values % 100, 1)):
        raise make_coarse_frequency_error(source_label)
    if 1e5 <= median < 1e6:
        return ParsedTimestamps(build_dates(values // 10_000, values // 100 % 100, values % 100))
    if median > 1e8:
        prefixes = values // 10 ** (len(str(int(median))) - 8)
        prefix_dates = build_dates(prefixes // 10_000, prefixes // 100 % 100, prefixes % 100)
        if not is_mostly_valid(prefix_dates):
            seconds = values / (1000 if median > 1e11 else 1)
            seconds = np.where(seconds < 7e9, seconds, np.nan)
            return ParsedTimestamps(
                add_seconds(np.array(0, "M8[s]"), seconds), np.zeros(len(values))
            )
    return None


def _is_short_ordinal(text: pd.Series, values: FloatArray) -> bool:
    """Return whether `values` are ordinal dates (YYDDD), and not spreadsheet serials."""
    distinct = np.unique(values[np.isfinite(values)])
    days = distinct % 1000
    if distinct[-1] >= 100_000 or (distinct % 1).any() or not ((days >= 1) & (days <= 366)).all():
        return False
    crosses_year = ((days[:-1] >= 365) & (days[1:] == 1)).any()
    # As a serial, 25569 is 1970, and few spreadsheets of earlier years start on such a number.
    starts_year = days[0] == 1 and 3000 < distinct[0] < 25569
    return bool(crosses_year or starts_year or text.str.fullmatch(r"0\d{4}").any())


def _parse_time_of_day(
    text: str, zone_hours: Mapping[str, float] | None = None
) -> tuple[float, float]:
    """Return the seconds since midnight and the UTC offset in seconds, each NaN if unknown."""
    match = _TIME_PATTERN.fullmatch(re.sub(r"^ ?(\d\d\d)$", r"0\1", text))
    if not match:
        return np.nan, np.nan
    hour, minute, second = (int(match[group] or 0) for group in ("hour", "minute", "second"))
    if match["meridiem"]:
        hour = hour % 12 + (12 if match["meridiem"] == "p" else 0)
    offset = (zone_hours or {}).get(match["zone"], np.nan) * 3600
    if match["sign"]:
        magnitude = int(match["offset_hour"]) * 3600 + int(match["offset_minute"] or 0) * 60
        offset = int(match["sign"] + "1") * magnitude
    seconds = hour * 3600 + minute * 60 + second
    return (seconds if seconds <= SECONDS_PER_DAY and minute < 60 else np.nan), offset


def _split_date(text: str) -> tuple[float, float, float, bool]:
    """Return a date's three components, and whether they are known to be year, month and day."""
    tokens = re.findall(r"\d+|[^\W\d_]{3,}", text)
    if len(tokens) == 1 and len(text) == 8 and text.isdecimal():
        if YEAR_RANGE[0] <= int(text[:4]) <= YEAR_RANGE[1] and 1 <= int(text[4:6]) <= 12:
            return int(text[:4]), int(text[4:6]), int(text[6:]), True
        if (
            YEAR_RANGE[0] <= int(text[4:]) <= YEAR_RANGE[1]
            and max(int(text[:2]), int(text[2:4])) <= 31
        ):
            return int(text[:2]), int(text[2:4]), int(text[4:]), False
    digits = [token for token in tokens if token.isdecimal()]
    if len(tokens) == len(digits) == 3 and len(digits[1]) <= 2:
        return int(digits[0]), int(digits[1]), int(digits[2]), len(digits[0]) == 4
    months = [parse_month_name(token) for token in tokens if not token.isdecimal()]
    if len(digits) == 2 and len(months) == 1 and months[0]:
        year, day = digits if len(digits[0]) == 4 else reversed(digits)
        return int(year), months[0], int(day), True
    return np.nan, np.nan, np.nan, True


def _parse_dates(
    date_text: list[str], is_sub_daily: bool, hints: DateFormatHints, source_label: str
) -> tuple[DatetimeArray, bool | None]:
    """Return the date of each distinct text, and whether the day is first if that was inferred."""
    components = np.array([_split_date(text) for text in date_text], float).reshape(-1, 4)
    days = build_dates(*components.T[:3])
    is_ambiguous = components[:, 3] == 0
    if not is_ambiguous.any():
        return days, None
    candidates = {
        first_component: build_dates(*components[is_ambiguous].T[list(indices)])
        for first_component, indices in _COMPONENT_INDICES.items()
    }
    ambiguous_text = np.array(date_text)[is_ambiguous]
    first = infer_first_component(candidates, ambiguous_text, is_sub_daily, hints, source_label)
    days[is_ambiguous] = candidates[first]
    # A spreadsheet set to the other order converts the dates that it can, wrongly, and leaves
    # those after the 12th as text. The dates are then consecutive only when swapped back.
    if (~is_ambiguous).any() and not (components[~is_ambiguous, 2] > 12).any():
        swapped = build_dates(components[:, 0], components[:, 2], components[:, 1])
        swapped = np.where(is_ambiguous, days, swapped)
        if count_consecutive_days(swapped) > count_consecutive_days(days):
            days = swapped
    return days, None if first == "year" else first == "day"
