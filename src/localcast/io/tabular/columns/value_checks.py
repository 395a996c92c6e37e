"""Checks that a column's values are plausible for the variable that its header suggests."""

import re

import numpy as np

from localcast.core.diagnostics import Diagnostic
from localcast.core.variables import AIR_TEMPERATURES, VARIABLES, get_variable
from localcast.io.column_aliases import normalize_name
from localcast.io.tabular.parsed_table import ParsedColumn, ParsedTable

_MIN_VALUE_COUNT = 10
_PLAUSIBLE_RANGES = {
    "temperature": (-900, 1400),
    "precip": (-1, 20_000),
    "humidity": (0, 105),
    "cloud_cover": (0, 105),
    "pressure": (15, 110_000),
    "station_pressure": (8, 110_000),
    "wind_speed": (0, 1500),
    "wind_direction": (0, 360),
}
"""The limits of each variable in any supported unit, tenths included."""


def has_plausible_values(column: ParsedColumn) -> bool:
    """Return False for values that are out of range in every unit, or that count or label rows."""
    values = column.values[np.isfinite(column.get_valid_values())]
    if len(values) < _MIN_VALUE_COUNT:
        return True
    is_temperature = get_variable(column.name).kind == "temperature"
    minimum, maximum = _PLAUSIBLE_RANGES["temperature" if is_temperature else column.name]
    if ((values < minimum) | (values > maximum)).mean() > 0.5:
        return False
    if len(values) > 60 and (np.diff(values) == 1).all():
        return False
    is_label = (values % 1 == 0).all() and len(np.unique(values[:1000])) <= 2
    return not (is_temperature and is_label)


def is_rain_indicator(column: ParsedColumn) -> bool:
    """Return whether a column named "Rain" is a binary indicator and not an amount."""
    if (
        column.name != "precip"
        or column.unit
        or "rain" not in normalize_name(column.header).split("_")
    ):
        return False
    values = column.values[np.isfinite(column.get_valid_values())]
    if not 5 <= values.sum() < len(values) or not np.isin(values, (0, 1)).all():
        return False
    return not column.raw_values.astype("str").str.contains(".", regex=False).any()


def check_missing_air_temperature(tables: list[ParsedTable]) -> Diagnostic | None:
    """If no air temperature was found, list the custom columns that could hold it."""
    columns = [column for table in tables for column in table.columns]
    if any(column.name in AIR_TEMPERATURES for column in columns):
        return None
    headers = dict.fromkeys(
        column.header
        for column in columns
        if column.name not in VARIABLES and _is_temperature_candidate(column)
    )
    if not headers:
        return None
    return Diagnostic("air_temperature_not_found", candidate_headers=list(headers))


def _is_temperature_candidate(column: ParsedColumn) -> bool:
    values = column.values[np.isfinite(column.values)]
    if not len(values) or re.search(r"%|/", column.header):
        return False
    median = np.median(values)
    is_in_range = -70 < median < 120 or 200 < median < 330
    is_counter = len(values) > _MIN_VALUE_COUNT and len(np.unique(np.diff(values))) == 1
    return bool(is_in_range and (values == 0).mean() < 0.3 and not is_counter)
