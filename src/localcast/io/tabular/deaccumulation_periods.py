"""Accumulation periods that a table states in a separate column or by markers in its values."""

import re

import numpy as np
import pandas as pd

from localcast.core.array_utils import IntArray
from localcast.data.deaccumulation.conventions import DAY_SECONDS, HOUR_SECONDS
from localcast.io.column_aliases import normalize_name
from localcast.io.tabular.number_parser import parse_numbers
from localcast.io.tabular.raw_table import RawTable

_PERIOD_HEADER = re.compile(
    r"period_over_which_rain|days_of_accumulation(?!.*temp)"
    r"|^(?:(?:rain|rainfall|precip|precipitation|prcp)_)?accum\w*_(?:days|hours|period)"
    r"|^(?:rain|rainfall|precip|precipitation|prcp)_(?:period|interval)|^period_days$"
)
_DEFERRED_MARKER = r"(?i)s|acc\.?|accum\w*|-+>|[→↓]"
"""Matches a value whose precipitation is included in the next amount."""
_MULTI_DAY_REMARK = (
    r"(?i).*(?:\b(?:[2-9]|multi)[- ]?days?(?: rain\w*)? (?:total|accum)|\baccumulated\b).*"
)


def find_period_column(header: list[str]) -> int | None:
    """Return the index of the column that holds the length of each precipitation period."""
    if {"RRR", "tR"} <= set(header):
        return header.index("tR")
    return next(
        (i for i, name in enumerate(header) if _PERIOD_HEADER.search(normalize_name(name))), None
    )


def read_stated_periods(
    raw_table: RawTable, raw_values: pd.Series, has_provider_flags: bool
) -> IntArray | None:
    """Return the seconds that each raw value covers, 0 where unstated, or None if all are.

    A total that is only marked as covering several days is given two days. A letter after a
    number is such a mark, unless `has_provider_flags`.
    """
    if (index := find_period_column(raw_table.header)) is not None:
        words = normalize_name(raw_table.header[index]).split("_")
        is_hours = {"hours", "hour", "h", "hr", "tr"} & {*words}
        is_minutes = {"minutes", "min"} & {*words}
        unit_seconds = HOUR_SECONDS if is_hours else 60 if is_minutes else DAY_SECONDS
        counts = np.nan_to_num(parse_numbers(raw_table.raw_values[index]).values).clip(0, 100_000)
        return (counts * unit_seconds).astype(np.int64)
    is_multi_day = _match_raw_values(raw_values, r"[\d.,]+ ?[Aa]") & (not has_provider_flags)
    is_multi_day[1:] |= _match_raw_values(raw_values, _DEFERRED_MARKER)[:-1]
    for index, name in enumerate(raw_table.header):
        if re.search(r"(?i)remark|note|comment|flag", name):
            is_multi_day |= _match_raw_values(raw_table.raw_values[index], _MULTI_DAY_REMARK)
    return is_multi_day * 2 * DAY_SECONDS if is_multi_day.any() else None


def _match_raw_values(raw_values: pd.Series, pattern: str) -> np.ndarray:
    if pd.api.types.is_numeric_dtype(raw_values):
        return np.zeros(len(raw_values), bool)
    codes, spellings = pd.factorize(raw_values, use_na_sentinel=False)
    is_match = [bool(re.fullmatch(pattern, str(value).strip())) for value in spellings.tolist()]
    return np.array(is_match, bool)[codes]
