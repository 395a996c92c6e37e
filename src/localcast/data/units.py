"""Parsing of unit names, and conversion between units with pint."""

# ruff: noqa: RUF001

import re
import unicodedata
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from localcast.core.variables import VARIABLES

# Each row has a unit's pint name, its symbol, and its aliases reduced to letters and %.
_TEMPERATURE_UNITS = (
    ("degC", "°C", "c oc celsius celcius centigrade с ос 摄氏度"),
    ("degF", "°F", "f of fahrenheit farenheit"),
    ("K", "K", "k kelvin"),
)
_DEPTH_UNITS = (
    (
        "mm",
        "mm",
        "mm mms millimeter millimeters millimetre millimetres kgm lm"
        " milimetros мм मिमी মিমি 毫米 مم ملم",
    ),
    ("cm", "cm", "cm cms centimeter centimeters centimetre centimetres"),
    ("inch", "in", "in ins inch inches"),
    ("m", "m", "m meter meters metre metres"),
)
_FRACTION_UNITS = (
    ("percent", "%", "% percent pct perc percentage %rh"),
    ("okta", "oktas", "okta oktas octa octas eighths"),
    ("dimensionless", "fraction", "fraction dimensionless"),
)
_PRESSURE_UNITS = (
    ("hPa", "hPa", "hpa mb mbar millibar millibars hectopascal hectopascals гпа 百帕"),
    ("kPa", "kPa", "kpa"),
    ("Pa", "Pa", "pa pascal pascals"),
    ("inHg", "inHg", "inhg in inches hg"),
    ("mmHg", "mmHg", "mmhg torr ммртст"),
)
_SPEED_UNITS = (
    ("m/s", "m/s", "ms mps msec meterspersecond metrespersecond meterssecond metressecond мс 米秒"),
    ("km/hour", "km/h", "kmh kph kmph kmhr kmhour kmu кмч"),
    ("mph", "mph", "mph milesperhour mih mileshour"),
    ("knot", "knots", "kn kt kts knot knots"),
    ("km/day", "km/day", "kmday kmd"),
)
_ANGLE_UNITS = (("deg", "°", "deg degree degrees degs gr grad graus"),)
_UNIT_FAMILIES = {
    family[0][0]: family
    for family in (
        _TEMPERATURE_UNITS,
        _DEPTH_UNITS,
        _FRACTION_UNITS,
        _PRESSURE_UNITS,
        _SPEED_UNITS,
        _ANGLE_UNITS,
    )
}
_SYMBOLS = {unit: symbol for family in _UNIT_FAMILIES.values() for unit, symbol, _ in family}
_TENTHS_PATTERN = re.compile(r"0[.,]1(?!\d)|1/10(?!\d)|tenths?(?: of)?(?: an?\b)?")
_RATE_PATTERN = re.compile(
    r"(?P<depth>.+?)(?:[ _]?(?:/|per)[ _]?|[ ._*]+(?=[a-z]+ ?(?:\^|\*\*)?-1$))"
    r"(?P<count>[1-9]\d{0,2})? ?(?P<time>s|sec|second|min|minute|h|hr|hour|d|day)s?"
    r" ?(?:(?:\^|\*\*)?-1)?"
)
_COMPACT_RATE_PATTERN = re.compile(
    r"(?P<depth>mm|in|inch|inches) ?(?P<count>)(?P<time>h|hr|hour|d|day)"
)
_TIME_UNITS = {"s": "s", "m": "min", "h": "hour", "d": "day"}


@cache
def parse_unit(text: str, variable: str) -> str | None:
    """Return the unit of `variable` that `text` names, or None. Tenths have the form "0.1 mm"."""
    text = unicodedata.normalize("NFKC", text).lower().strip()
    text, has_tenths = _TENTHS_PATTERN.subn(
        "", re.sub(r"^in\s+(?!hg)", "", text).replace('"', "in")
    )
    letters = "".join(char for char in text if char == "%" or unicodedata.category(char)[0] in "LM")
    family = _UNIT_FAMILIES[VARIABLES[variable].unit]
    if family is _DEPTH_UNITS:
        stripped = text.strip("()[] ").replace("−", "-")
        if rate := _RATE_PATTERN.fullmatch(stripped) or _COMPACT_RATE_PATTERN.fullmatch(stripped):
            depth = parse_unit(rate["depth"], variable)
            if depth is None or "/" in depth:
                return None
            count = "" if rate["count"] in (None, "1") else rate["count"]
            return f"{'0.1 ' if has_tenths else ''}{depth}/{count}{_TIME_UNITS[rate['time'][0]]}"
        if letters == "kgms":
            return "mm/s"
    if family is _TEMPERATURE_UNITS:
        letters = re.sub(r"^(degrees?|deg|grad|a(?=o?[cf]$))", "", letters)
    if family is _ANGLE_UNITS and text == "°":
        letters = "deg"
    if family is _FRACTION_UNITS and has_tenths and not letters:
        return "0.1 dimensionless"
    if family is _DEPTH_UNITS and re.search(r"\d ?m$", text) and letters == "m":
        return None  # "2 m" is the height of the instrument.
    unit = next((unit for unit, _, aliases in family if letters in aliases.split()), None)
    return f"0.1 {unit}" if unit and has_tenths else unit


def is_unit(text: str) -> bool:
    """Return whether `text` names a unit of any known variable."""
    return any(parse_unit(text, variable) for variable in VARIABLES)


def format_unit_choices(variable: str) -> str:
    """Return the comma-separated units that the `units` option accepts for `variable`."""
    family = _UNIT_FAMILIES[VARIABLES[variable].unit]
    units = [unit for unit, _, _ in family]
    return ", ".join([*units, "mm/h", "mm/s"] if family is _DEPTH_UNITS else units)


def format_unit(unit: str) -> str:
    """Return the display symbol of `unit`, such as "°C" for "degC"."""
    scale, _, base = unit.rpartition(" ")
    return f"{scale} {_SYMBOLS.get(base, base.replace('hour', 'h').replace('inch', 'in'))}".strip()


def convert_units(values: Any, from_unit: str, to_unit: str) -> Any:
    """Convert a number, array, Series or DataArray from `from_unit` to `to_unit`.

    `from_unit` may start with a factor, as in "0.1 degC". Temperatures are absolute; for a
    difference between two, use "delta_degC" and "delta_degF".
    """
    factor, _, unit = from_unit.rpartition(" ")
    if factor:
        values = values * float(factor)
    if unit == to_unit:
        return values
    zero, one = (
        _load_registry().Quantity(value, unit).to(to_unit).magnitude for value in (0.0, 1.0)
    )
    return values * (one - zero) + zero


def is_fahrenheit(values: Any, reference: Any, min_excess: Any, max_error: Any) -> bool:
    """Return whether most `values`, which were read as °C, match `reference` only as °F.

    Such a value exceeds `reference` by more than `min_excess`, and is within `max_error` of it
    after conversion. All arguments are in °C, and broadcast against `values`.
    """
    is_too_high = values - reference > min_excess
    matches_when_converted = np.abs(convert_units(values, "degF", "degC") - reference) < max_error
    return bool(np.mean(is_too_high & matches_when_converted) > 0.5)


def convert_to_standard_unit(values: Any, unit: str, variable: str, step: pd.Timedelta) -> Any:
    """Convert to the standard unit of `variable`. A precipitation rate becomes mm per `step`."""
    definition = VARIABLES[variable]
    if definition.kind == "rain" and "/" in unit:
        unit, period = unit.split("/")
        values = values * (step / pd.Timedelta(period if period[0].isdigit() else f"1{period}"))
    if unit != definition.unit:
        values = np.round(convert_units(values, unit, definition.unit), 6) + 0.0  # Avoids -0.0.
    # Wet sensors read a little over 100%, and models round rain to a little under zero.
    if definition.unit == "percent":
        values = np.where((values > 100) & (values <= 104), 100, values)
    if definition.kind == "rain":
        values = np.where((values < 0) & (values > -0.01), 0, values)
    return values


@cache
def _load_registry() -> Any:
    # Loading pint takes longer than reading most files, and metric files do not need it.
    import pint

    registry: Any = pint.UnitRegistry()
    registry.define("okta = 12.5 percent")
    return registry
