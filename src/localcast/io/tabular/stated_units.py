"""Extraction of units from a table's preamble and footer."""

import re

from localcast.core.variables import get_variable
from localcast.data.units import parse_unit
from localcast.io.column_aliases import find_first_unit, find_mentioned_variable

_UNIT_PATTERNS = {
    "temperature": r"(?:°|\bdeg(?:rees?)?\.? ?)[CF]\b|celsius|fahrenheit|kelvin",
    "precip": r"\binches\b|(?<=in )mm\b(?!/)|\(mm\)|millimet\w+",
    "wind_speed": r"\b(?:km/hr?|kph|kmh|mph|knots|m/s)\b",
    "pressure": r"\b(?:inHg|mmHg|hPa|kPa|mbar)\b",
}
_CLAUSE = re.compile(
    r"(?i)([^\W\d_][\w .]*?)\s*(?:[(\[]([^)\]\n]+)[)\]]|(?:[:=]| in )\s*([^,;\t\n]+))"
)
_CUSTOMARY = re.compile(r"(?i)\bunits?\W+(?:imperial|english|us|customary)\b|\bimperial units")
_CUSTOMARY_UNITS = {"temperature": "degF", "precip": "inch", "wind_speed": "mph"}


def find_legend_unit(text: str, header: str, variable: str) -> str | None:
    """Return the unit on a line that explains one column: "PS  Surface Pressure (kPa)"."""
    line = re.search(rf"(?m)^\W*{re.escape(header)}[\s:].*", text)
    return find_first_unit(re.findall(r"\(([^)]*)\)", line[0]), variable) if line else None


def find_general_unit(text: str, variable: str) -> str | None:
    """Return the one unit that `text` states for all variables of the kind of `variable`.

    A clause that names the quantity, as in "RAIN (in)", outranks a unit that stands alone.
    """
    if not text or re.search(r"(?i)tenth|(?<![\d.,])0[.,]1\b", text):
        return None
    family = _get_unit_family(variable)
    named_units = {
        parse_unit(bracketed or trailing, variable)
        for subject, bracketed, trailing in _CLAUSE.findall(re.sub(r"\s{2,}", "\t", text))
        if (match := find_mentioned_variable(subject))
        and _get_unit_family(match.variable) == family
    } - {None}
    unit_words = re.findall(_UNIT_PATTERNS.get(family, r"(?!)"), text, re.IGNORECASE)
    candidates = named_units or {parse_unit(word, variable) for word in unit_words}
    if not candidates and _CUSTOMARY.search(text):
        return _CUSTOMARY_UNITS.get(family)
    return candidates.pop() if len(candidates) == 1 else None


def _get_unit_family(variable: str) -> str:
    is_temperature = get_variable(variable).kind == "temperature"
    return "temperature" if is_temperature else variable.removeprefix("station_")
