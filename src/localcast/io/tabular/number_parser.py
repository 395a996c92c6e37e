"""Number parsing that allows for decimal commas, missing-value markers, flags and unit suffixes."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import pandas as pd

from localcast.core.array_utils import BoolArray, FloatArray
from localcast.core.variables import VARIABLES
from localcast.data.units import convert_units, parse_unit

_MISSING_MARKER = re.compile(
    r"[-–—.*?/_x ]*|n\.?/?[adr]\.?|nan|nat|null|none|m|mm|miss(ing)?|no data|#.*|<na>"
    r"|vrb|var(iable)?|静穏"
)
_DRY_MARKER = re.compile(r"t|tr\.?|trace|traces|nil|dry|no rain|ip|< ?[01]?([.,]\d+)? ?(mm)?")
_COMPASS_POINTS: tuple[str, ...] = ("n", "nne", "ne", "ene", "e", "ese", "se", "sse")
_COMPASS_POINTS += ("s", "ssw", "sw", "wsw", "w", "wnw", "nw", "nnw")
_JAPANESE_POINTS = str.maketrans("北東南西", "nesw")
_NUMBER = re.compile(
    r"(?P<sign>[-+(]?) ?(?P<digits>(?:\d{1,3}(?:[ ']\d{3})+|\d|[.,]\d)[\d.,]*(?:[eE][-+]?\d+)?)"
    r"(?P<end>[-)]?) ?(?P<suffix>[^\d]*)"
)
_SIMPLE_DECIMAL = r"\s*-?\d+(\.\d+)?\s*"
_COMMA_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_PRESSURE_VARIABLES = ("pressure", "station_pressure")
"""For these, "1.013" and "1,013" have a thousands separator."""
_MAX_MAGNITUDE = 1e30
"""Larger numbers would overflow in another unit, or in single precision."""


@dataclass(frozen=True)
class ParsedNumbers:
    """A column of raw values as numbers. Each array has shape (row,)."""

    values: FloatArray
    is_unreadable: BoolArray
    """True where the raw value is neither a number nor a missing-value marker."""
    flags: pd.Categorical | None = None
    """The letter or asterisk after each number, or None if no number has one."""
    unit: str | None = None
    """The unit that follows the numbers. Values in other units are converted to it."""


def parse_numbers(
    raw_values: pd.Series, variable: str | None = None, has_flags: bool = False
) -> ParsedNumbers:
    """Parse a column as values of `variable`. Trace precipitation becomes zero.

    With `has_flags`, a letter after a number is a quality flag even if it spells a unit.
    """
    if pd.api.types.is_numeric_dtype(raw_values) and not pd.api.types.is_complex_dtype(raw_values):
        return _mask_overflow(raw_values.to_numpy(float, na_value=np.nan))
    # A column has few distinct strings, and only those that are not simple decimals need a loop.
    codes, unique_texts = pd.factorize(raw_values.astype("str").fillna(""))
    is_simple = unique_texts.str.fullmatch(_SIMPLE_DECIMAL) & unique_texts.str.isascii()
    if variable in _PRESSURE_VARIABLES:
        is_simple &= ~unique_texts.str.fullmatch(r"1\.0\d\d")
    values = np.full(len(unique_texts), np.nan)
    simple_texts = unique_texts[is_simple].str.strip()
    values[is_simple] = simple_texts.astype("float64[pyarrow]").to_numpy(float)
    if is_simple.all():
        return _mask_overflow(values[codes])
    is_unreadable = np.zeros(len(unique_texts), bool)
    suffixes = np.full(len(unique_texts), "", object)
    other_texts = [
        unicodedata.normalize("NFKC", text).strip() for text in unique_texts[~is_simple].tolist()
    ]
    matches = [_NUMBER.fullmatch(re.sub("^'", "", re.sub("[−–]", "-", t))) for t in other_texts]
    comma_numbers = [match["digits"] for match in matches if match and "," in match["digits"]]
    has_points = unique_texts.str.contains(".", regex=False).any()
    has_hundreds = variable is None and unique_texts.str.fullmatch(r"\d{3}").any()
    is_comma_thousands = (has_points or has_hundreds) and all(
        map(_COMMA_THOUSANDS.fullmatch, comma_numbers)
    )
    for index, text, match in zip(np.flatnonzero(~is_simple), other_texts, matches, strict=True):
        if match:
            values[index] = _parse_number_match(match, is_comma_thousands, variable)
            suffixes[index] = match["suffix"].strip("° ")
        else:
            values[index] = _parse_word(text.lower(), variable)
        is_unreadable[index] = np.isnan(values[index]) and not _MISSING_MARKER.fullmatch(
            text.lower()
        )
    is_overflow = np.abs(values) > _MAX_MAGNITUDE
    values[is_overflow], is_unreadable[is_overflow] = np.nan, True
    unit = None
    for suffix in pd.Series(suffixes[suffixes != ""]).value_counts().index:
        has_suffix = suffixes == suffix
        suffix_unit = (
            parse_unit(suffix, variable) if variable in VARIABLES and not has_flags else None
        )
        # A single letter on a minority of the values is a flag. A unit would be on most of them.
        if suffix_unit and (len(suffix) > 1 or suffix == "%" or unit or has_suffix.mean() > 0.5):
            unit = unit or suffix_unit
            values[has_suffix] = convert_units(values[has_suffix], suffix_unit, unit)
            suffixes[has_suffix] = ""
        elif len(suffix.strip("*")) > 1 and variable is not None:
            values[has_suffix], is_unreadable[has_suffix] = np.nan, True
    flags = pd.Categorical(suffixes)[codes] if suffixes.any() else None
    return ParsedNumbers(values[codes], is_unreadable[codes], flags, unit)


def _mask_overflow(values: FloatArray) -> ParsedNumbers:
    is_overflow = np.abs(values) > _MAX_MAGNITUDE
    return ParsedNumbers(np.where(is_overflow, np.nan, values), is_overflow)


def _parse_number_match(
    match: re.Match[str], is_comma_thousands: bool, variable: str | None
) -> float:
    """Convert a match of `_NUMBER`. Parentheses and a trailing minus denote a negative value."""
    digits = re.sub("[ ']", "", match["digits"])
    if variable in _PRESSURE_VARIABLES and re.fullmatch(r"1[.,]0\d\d", digits):
        digits = digits[0] + digits[2:]
    elif is_comma_thousands or digits.rfind(".") > digits.rfind(",") or digits.count(",") > 1:
        digits = digits.replace(",", "")
    else:
        digits = digits.replace(".", "").replace(",", ".")
    try:
        value = float(digits)
    except ValueError:
        return np.nan
    if match["sign"] == "(" and variable == "precip":
        return np.nan
    return -value if match["sign"] in ("-", "(") or match["end"] == "-" else value


def _parse_word(text: str, variable: str | None) -> float:
    """Return the value of a word such as "trace", "calm" or "southwest", or else NaN."""
    if variable == "precip" and _DRY_MARKER.fullmatch(text):
        return 0.0
    if variable == "wind_speed" and text == "calm":
        return 0.0
    if variable == "wind_direction":
        point = re.sub(r"orth|outh|ast|est|[ -]", "", text).translate(_JAPANESE_POINTS)
        if point in _COMPASS_POINTS:
            return 22.5 * _COMPASS_POINTS.index(point)
    return np.nan
