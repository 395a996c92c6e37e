"""Parsers for latitudes, longitudes and elevations in free text."""

# ruff: noqa: RUF001

import re
import unicodedata

import numpy as np

_METRES_PER_FOOT = 0.3048
_DECIMAL = r"\d+(?:[.,]\d+)?"
_SEPARATOR = r"(?: ?(?:[°o:'’′\"″-]+|deg|d(?=\d| \d)) ?| )"
_HEMISPHERE = r"(?:north|south|east|west|[NSEW])(?![a-z])"
ANGLE_PATTERN = (
    rf"(?:{_HEMISPHERE} ?)?[-+−]?(?:\d{{1,3}}{_SEPARATOR}[0-5]?\d(?![\d])"
    rf"(?:{_SEPARATOR}[0-5]?\d(?!\d))?"
    rf"(?:[.,]\d+)?|{_DECIMAL})[ °'’′\"″]*(?:{_HEMISPHERE})?"
)
"""Decimal degrees, or degrees and minutes with optional seconds. It needs `re.IGNORECASE`."""


def parse_angle(text: str) -> float:
    """Return signed degrees from "95-15.00 W", "N 46° 30' 10\\"" or "-95,25", or else NaN."""
    text = unicodedata.normalize("NFKC", text).strip()
    if not re.fullmatch(ANGLE_PATTERN, text, re.IGNORECASE):
        return np.nan
    parts = [float(part.replace(",", ".")) for part in re.findall(_DECIMAL, text)]
    degrees = sum(part / 60**index for index, part in enumerate(parts))
    is_negative = re.search(r"(?i)^[a-z ]*[-−]|(?<![a-z])(s|w|south|west)(?![a-z])", text)
    return -degrees if is_negative else degrees


def parse_elevation(text: str) -> float:
    """Return metres from "1,587 m" or "900 feet", or else NaN."""
    match = re.match(r"\s*(-?\d{1,2},\d{3}(?![\d])|-?\d+(?:[.,]\d+)?)", text)
    if match is None:
        return np.nan
    number = re.sub(r"^(-?\d{1,2}),(\d{3})$", r"\1\2", match[1]).replace(",", ".")
    return float(number) * get_length_scale(text)


def get_length_scale(text: str) -> float:
    """Return the metres per unit of a length: those of a foot if `text` names feet, else 1."""
    return _METRES_PER_FOOT if re.search(r"(?i)(?<![a-z])(ft|feet)(?![a-z])", text) else 1
