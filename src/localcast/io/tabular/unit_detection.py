"""Heuristics that detect the unit of a column that states none.

The default is metric. If the values make that unlikely but identify no other unit, detection raises
`UnitResolutionError`, which asks for the `units` option.
"""

import re

import numpy as np
import pandas as pd

from localcast.core.array_utils import FloatArray, concatenate_chunks
from localcast.core.options import Option
from localcast.core.time_steps import SECONDS_PER_DAY
from localcast.core.unit_basis import UnitBasis
from localcast.core.variables import AIR_TEMPERATURES, VARIABLES
from localcast.io.tabular.formats.registry import CANONICAL_FORMAT
from localcast.io.tabular.parsed_table import ParsedColumn, ParsedTable
from localcast.io.unit_selection import UnitResolutionError

ColumnGroup = list[tuple[ParsedTable, ParsedColumn]]
"""Columns that share one unit, each with its table."""
DetectedUnit = tuple[str, UnitBasis]

_MAX_AIR_TEMPERATURE = 57
"""In °C. No higher air temperature has been measured."""
_MAX_UPPER_QUARTILES = {
    "tmin": 32.5,
    "temp": 39.5,
    "tmax": 46.5,
    "dewpoint": 30.0,
    "skin_temp": 55.0,
}
"""In °C. Only a desert's summer spends a quarter of its time above these."""
_DAILY_CHANGE_KNOTS = (-8, 4, 12, 20, 26, 32)
_MAX_DAILY_CHANGES = {
    "tmin": (9.5, 6.5, 5.7, 5.0, 3.9, 3.3),
    "temp": (8.0, 6.0, 5.3, 4.8, 4.4, 4.2),
    "tmax": (8.0, 6.3, 6.2, 6.5, 6.5, 6.0),
}
"""In °C. The mean change between days that stations almost never exceed, by their 90th percentile
(`_DAILY_CHANGE_KNOTS`). From windows of 30 and 120 days at about 2,000 NOAA stations."""
PRESSURE_RANGES: dict[str, tuple[float, float]] = {
    "inHg": (15, 33),
    "kPa": (45, 110),
    "hPa": (450, 1100),
    "0.1 hPa": (4500, 11_000),
    "Pa": (30_000, 110_000),
}
_WIND_RESOLUTIONS = (
    ("km/hour", 1.852, UnitBasis.KNOT_RESOLUTION),
    ("km/hour", 1.609344, UnitBasis.MPH_RESOLUTION),
    ("m/s", 0.514444, UnitBasis.KNOT_RESOLUTION),
    ("m/s", 0.44704, UnitBasis.MPH_RESOLUTION),
)
"""The spacing, in each metric unit, of speeds that were converted from whole knots or mph."""
_HURRICANE_FORCE = 33
"""In m/s."""


def select_detection_values(group: ColumnGroup) -> FloatArray:
    """Return the valid values of the first year of `group`, or all if it has under 250 days.

    A year covers every season, and later values then cannot change how the past is read.
    """
    if not group:
        return np.empty(0)
    values = concatenate_chunks([column.values for _, column in group])
    is_valid = np.isfinite(values) & (
        concatenate_chunks([column.quality_flags for _, column in group]) == 0
    )
    if not is_valid.any():
        return np.empty(0)
    times = concatenate_chunks([table.times for table, _ in group])
    seconds = times.astype("M8[s]", copy=False).view(np.int64)
    is_first_year = is_valid & (seconds < seconds[is_valid].min() + 366 * SECONDS_PER_DAY)
    day_count = len(pd.unique(seconds[is_first_year] // SECONDS_PER_DAY))
    return values[is_first_year if day_count >= 250 else is_valid]


def detect_unit(
    variable: str, group: ColumnGroup, temperature_unit: str | None, previous_unit: str | None
) -> DetectedUnit:
    """Return the unit of the columns in `group`, and the rule that determined it.

    Args:
        variable: The columns' variable, or "temp" for any temperatures.
        temperature_unit: The unit of the air temperatures in the same tables, if known.
        previous_unit: The unit of these columns in the inferred schema of an earlier file.
    """
    standard_unit, values = VARIABLES[variable].unit, select_detection_values(group)
    table = group[0][0]
    is_clean = table.file_format is CANONICAL_FORMAT
    if not len(values):
        return standard_unit, UnitBasis.NO_VALUES
    if variable == "temp":
        return _detect_temperature_unit(group, temperature_unit, previous_unit)
    if "pressure" in variable and (is_clean or previous_unit != "mmHg"):
        unit, basis = detect_pressure_unit(values)
        return unit, UnitBasis.CLEAN_TABLE if is_clean and unit == standard_unit else basis
    if is_clean and temperature_unit == "degC":
        return standard_unit, UnitBasis.CLEAN_TABLE
    if is_clean and previous_unit not in (None, standard_unit) and temperature_unit is None:
        symptom = f"may be in {standard_unit}, as in a clean table, or as before"
        raise _make_ambiguous_unit_error(group, symptom, standard_unit, previous_unit)
    if previous_unit:
        return previous_unit, UnitBasis.INFERRED_SCHEMA
    if is_clean and temperature_unit is None:
        return standard_unit, UnitBasis.CLEAN_TABLE
    if variable == "precip":
        return _detect_precipitation_unit(group, values, temperature_unit)
    if variable == "wind_speed":
        if temperature_unit == "degF":
            return "mph", UnitBasis.FAHRENHEIT_SYSTEM
        if temperature_unit == "0.1 degC" and table.file_format.supports_tenths:
            return "0.1 m/s", UnitBasis.TENTHS_SYSTEM
        return _detect_wind_unit(group, values, table.is_guidance)
    if standard_unit == "percent" and len(np.unique(values)) > 5:
        high = np.quantile(values, 0.99)
        if high <= 1.05:
            return "dimensionless", UnitBasis.FRACTION_RANGE
        if variable == "cloud_cover" and high <= 10 and len(values) >= 60:
            return "okta" if high <= 9 else "0.1 dimensionless", UnitBasis.CLOUD_SCALE_RANGE
    return standard_unit, UnitBasis.METRIC_DEFAULT


def detect_pressure_unit(values: FloatArray) -> DetectedUnit:
    """Detect a pressure unit from the median of `values`, since the units' ranges are disjoint."""
    median = np.median(values)
    for unit, (low, high) in PRESSURE_RANGES.items():
        if low < median < high and unit not in ("hPa", "Pa"):
            return unit, UnitBasis.PRESSURE_RANGE
    return ("Pa", UnitBasis.PRESSURE_RANGE) if median > 30000 else ("hPa", UnitBasis.METRIC_DEFAULT)


def is_quantized(values: FloatArray, scale: int = 1) -> bool:
    """Return whether nearly all `values` are multiples of 1 / `scale`."""
    return bool((np.abs(values * scale - np.round(values * scale)) < 1e-4).mean() > 0.98)


def _detect_temperature_unit(
    group: ColumnGroup, temperature_unit: str | None, previous_unit: str | None
) -> DetectedUnit:
    group = [(table, column) for table, column in group if column.name in AIR_TEMPERATURES] or group
    table, values = group[0][0], select_detection_values(group)
    if not len(values):
        return temperature_unit or "degC", UnitBasis.METRIC_DEFAULT
    low, median, high = np.quantile(values, (0.01, 0.5, 0.99), method="nearest")
    provider, is_integer = table.file_format, is_quantized(values)
    has_resolved_temperature = any(
        column.name in AIR_TEMPERATURES and column.unit is not None
        for member_table, _ in group
        for column in member_table.columns
    )
    may_be_tenths = provider.supports_tenths and is_integer and previous_unit != "degF"
    if may_be_tenths and _is_tenths_format(table, high, low):
        return "0.1 degC", UnitBasis.PROVIDER_TENTHS
    if median > 135 or np.quantile(values, 0.9) > 135 or np.quantile(values, 0.1) < -90:
        if previous_unit in ("K", "0.1 degC", "0.1 degF"):
            return previous_unit, UnitBasis.INFERRED_SCHEMA
        if low > 180 and high < 345 and not is_integer:
            return "K", UnitBasis.KELVIN_RANGE
        symptom = f"runs from {low:g} to {high:g}, too wide for °C"
        raise _make_ambiguous_unit_error(group, symptom, "0.1 degC", "K")
    if previous_unit == "0.1 degC" and is_integer:
        return previous_unit, UnitBasis.INFERRED_SCHEMA
    # Spikes and missing-value codes have few distinct values, while real heat in °F has many.
    excessive = values[(values > _MAX_AIR_TEMPERATURE) & (values < 135)]
    is_skin = group[0][1].name == "skin_temp"
    is_varied = len(np.unique(excessive)) >= min(4, len(values) / 4)
    is_often_excessive = len(excessive) > 0.02 * len(values) and is_varied and not is_skin
    if median > _MAX_AIR_TEMPERATURE or is_often_excessive:
        return "degF", UnitBasis.FAHRENHEIT_RANGE
    if has_resolved_temperature and temperature_unit in ("degC", "degF"):
        return temperature_unit, UnitBasis.OTHER_TEMPERATURE_COLUMN
    if provider is CANONICAL_FORMAT and previous_unit in (None, "degC"):
        return "degC", UnitBasis.CLEAN_TABLE
    if provider is CANONICAL_FORMAT:
        symptom = "may be in °C, as in a clean table, or as before"
        raise _make_ambiguous_unit_error(group, symptom, "degC", previous_unit)
    if provider.supports_customary_units and not is_integer and previous_unit == "degF":
        return "degC", UnitBasis.PROVIDER_DECIMAL_CELSIUS
    may_be_customary = provider.supports_customary_units and is_integer
    if previous_unit in ("degC", "degF") and not may_be_customary:
        return previous_unit, UnitBasis.INFERRED_SCHEMA
    indicator = _find_fahrenheit_statistic(group) or _find_customary_column(table, high)
    if may_be_customary:
        is_in_us = any(str(site).startswith(("US", "72", "70")) for site in table.sites.categories)
        has_inches = _has_hundredths(_select_wet_amounts(table))
        if indicator or is_in_us or previous_unit == "degF" or has_inches:
            return "degF", UnitBasis.PROVIDER_INTEGER_FAHRENHEIT
    if indicator:
        symptom = f"{indicator}: odd for °C, but ordinary for °F"
        raise _make_ambiguous_unit_error(group, symptom, "degF", "degC")
    return "degC", UnitBasis.METRIC_DEFAULT


def _select_wet_amounts(table: ParsedTable) -> FloatArray:
    """Return the positive precipitation values of `table`, if their unit is not stated."""
    values = select_detection_values(
        [
            (table, column)
            for column in table.columns
            if column.name == "precip" and column.unit is None
        ]
    )
    return values[values > 0]


def _is_tenths_format(table: ParsedTable, high: float, low: float) -> bool:
    """Return whether `table` has NOAA's archive format, in which precipitation is integer too."""
    amounts = _select_wet_amounts(table)
    has_integer_amounts = len(amounts) and is_quantized(amounts) and amounts.max() > 2
    return bool(high > 135 or low < -85 or has_integer_amounts)


def _has_hundredths(values: FloatArray) -> bool:
    """Return whether the resolution of `values` is 0.01, as is usual for inches."""
    return bool(len(values)) and is_quantized(values, 100) and not is_quantized(values, 10)


def _find_customary_column(table: ParsedTable, high: float) -> str | None:
    """Return a symptom if precipitation or pressure in `table` suggests US customary units.

    `high` is the 99th percentile of the table's temperatures.
    """
    amounts = _select_wet_amounts(table)
    has_few_small_amounts = 4 <= len(amounts) < 20 and amounts.max() < 3
    if high > 30 and not table.is_sub_daily and has_few_small_amounts and _has_hundredths(amounts):
        return f"reaches {high:g} beside rain in hundredths below 3"
    if any(column.unit == "inch" for column in table.columns):
        return "stands beside rain in inches"
    pressures = select_detection_values(
        [(table, column) for column in table.columns if "pressure" in column.name]
    )
    may_lack_summer = np.ptp(table.times) < np.timedelta64(300, "D")
    is_inhg = len(pressures) and detect_pressure_unit(pressures)[0] == "inHg"
    if high > 25 and may_lack_summer and is_inhg:
        return f"reaches {high:g} beside pressure in inHg"
    return None


def _find_fahrenheit_statistic(group: ColumnGroup) -> str | None:
    """Return a symptom if temperatures that are each possible in °C are jointly implausible."""
    for name in dict.fromkeys(column.name for _, column in group):
        members = [(table, column) for table, column in group if column.name == name]
        values, limit = select_detection_values(members), _MAX_UPPER_QUARTILES[name]
        if len(values) and (upper_quartile := np.quantile(values, 0.75)) > limit:
            return f"has a quarter of its {name} values above {upper_quartile:g}"
        low, high = np.quantile(values, (0.05, 0.95)) if len(values) else (0, 0)
        if high > limit - 2 and high - low > (46 if name == "tmax" else 38):
            return f"often runs from {low:.0f} to {high:.0f}"
        table = members[0][0]
        if len(values) >= 10 and not table.is_sub_daily and len(table.sites.categories) == 1:
            # Hot climates are steady, and cold ones vary from day to day.
            median_change = np.median(np.abs(np.diff(values)))
            if median_change > 4.5 and np.quantile(values, 0.9) > limit - 12:
                return (
                    f"reaches {values.max():g} and changes by {median_change:.0f} on a typical day"
                )
        if not table.is_guidance and (symptom := _find_large_daily_change(members, name)):
            return symptom
    return None


def _find_large_daily_change(group: ColumnGroup, name: str) -> str | None:
    """Return a symptom if the mean day-to-day change exceeds `_MAX_DAILY_CHANGES`."""
    table, column = group[0]
    is_first_site = table.sites.codes == table.sites.codes[0]
    seconds = table.times[is_first_site].astype("M8[s]").astype(np.int64)
    values = pd.Series(column.get_valid_values()[is_first_site], seconds)
    is_first_year = seconds < seconds.min() + 366 * SECONDS_PER_DAY
    values = values[is_first_year & values.between(-90, _MAX_AIR_TEMPERATURE)]
    values = values[~values.index.duplicated()]
    daily_means = values.groupby(values.index // SECONDS_PER_DAY).mean()
    # Only readings at one time of day are compared, and a day's mean change needs several.
    differences = (values - values.reindex(values.index - SECONDS_PER_DAY).to_numpy()).dropna()
    by_day = differences.groupby(differences.index // SECONDS_PER_DAY)
    changes = by_day.mean()[by_day.count() >= (4 if table.is_sub_daily else 1)].abs().to_numpy()
    if name not in _MAX_DAILY_CHANGES or len(changes) < 20:
        return None
    limit = np.interp(daily_means.quantile(0.9), _DAILY_CHANGE_KNOTS, _MAX_DAILY_CHANGES[name])
    # Observers write whole degrees Fahrenheit, but tenths of a degree Celsius.
    if np.minimum(changes, 20).mean() <= limit * (0.85 if is_quantized(values.to_numpy()) else 1):
        return None
    return f"reaches {values.max():g} and changes by {changes.mean():.0f} on an average day"


def _detect_wind_unit(group: ColumnGroup, values: FloatArray, is_guidance: bool) -> DetectedUnit:
    if np.median(values) > 9:
        return "km/hour", UnitBasis.WIND_SPEED_RANGE
    distinct = np.unique(values[values > 0])
    if len(distinct) >= 8:
        for unit, resolution, basis in _WIND_RESOLUTIONS:
            residuals = np.abs(distinct - np.round(distinct / resolution) * resolution)
            if (residuals < 0.06).mean() > 0.95:
                return unit, basis
    gusts = select_detection_values(
        [
            (table, column)
            for table, _ in group
            for column in table.columns
            if re.search("gust|hi_speed", column.name) and not column.unit
        ]
    )
    if len(values) >= 24 and len(gusts) >= 24 and np.quantile(gusts, 0.95) > _HURRICANE_FORCE:
        return "km/hour", UnitBasis.GUST_RANGE
    is_implausible = np.median(values) > 7.2 or np.quantile(values, 0.98) > 22
    if is_implausible and len(distinct) >= 12 and not is_guidance:
        symptom = f"is typically {np.median(values):.1f}: high for m/s, but ordinary for km/h"
        raise _make_ambiguous_unit_error(group, symptom, "km/h", "m/s")
    return "m/s", UnitBasis.METRIC_DEFAULT


def _detect_precipitation_unit(
    group: ColumnGroup, values: FloatArray, temperature_unit: str | None
) -> DetectedUnit:
    table, amounts = group[0][0], values[values > 0]
    provider = table.file_format
    if temperature_unit == "0.1 degC" and provider.supports_tenths:
        return "0.1 mm", UnitBasis.TENTHS_SYSTEM
    if temperature_unit == "degF":
        if len(amounts) >= 10 and np.quantile(amounts, 0.9) > 4:
            symptom = "is too high for the inches that go with °F"
            raise _make_ambiguous_unit_error(group, symptom, "mm", "inch")
        return "inch", UnitBasis.FAHRENHEIT_SYSTEM
    if provider.supports_customary_units and len(amounts):
        if temperature_unit is None and _has_hundredths(amounts):
            return "inch", UnitBasis.PROVIDER_INCH_RESOLUTION
        is_integer = len(amounts) >= 10 and is_quantized(amounts)
        if temperature_unit is None and provider.supports_tenths and is_integer:
            return "0.1 mm", UnitBasis.PROVIDER_TENTHS
        return "mm", UnitBasis.METRIC_DEFAULT
    if temperature_unit == "0.1 degC" and is_quantized(values):
        symptom = "may be in tenths, like the temperatures"
        raise _make_ambiguous_unit_error(group, symptom, "0.1 mm", "mm")
    if len(amounts) >= 10 and amounts.max() < 0.3 and not is_quantized(amounts, 100):
        raise _make_ambiguous_unit_error(group, f"never exceeds {amounts.max():.3g}", "m", "mm")
    high = np.quantile(amounts, 0.95) if len(amounts) >= 20 else np.inf
    if high < (0.5 if table.is_sub_daily else 2.5) and _has_hundredths(amounts):
        symptom = f"is in hundredths and seldom above {high:.2f}"
        raise _make_ambiguous_unit_error(group, symptom, "inch", "mm")
    if len(amounts) >= 30 and is_quantized(amounts) and np.median(amounts) > 45:
        symptom = f"is {np.median(amounts):g} on a typical wet day"
        raise _make_ambiguous_unit_error(group, symptom, "0.1 mm", "mm")
    return "mm", UnitBasis.METRIC_DEFAULT


def _make_ambiguous_unit_error(
    group: ColumnGroup, symptom: str, likely_unit: str, other_unit: str | None
) -> UnitResolutionError:
    table, column = group[0]
    return UnitResolutionError(
        f'"{column.header}" in {table.raw_table.label} states no unit, and {symptom}.',
        " Say which it is with ",
        Option("units", {column.name: likely_unit}),
        " or ",
        Option("units", {column.name: other_unit}),
        ".",
    )
