"""Deaccumulation hints in column headers, such as "Daily rain" or "Rain rate (mm/h)"."""

import re
from collections.abc import Sequence

from localcast.data.deaccumulation.conventions import (
    DAILY,
    DURATION_PATTERN,
    LAST_HOUR,
    RATE,
    RUNNING,
    STEP,
    Accumulation,
    parse_accumulation,
)
from localcast.data.units import parse_unit
from localcast.io.column_aliases import (
    VariableMatch,
    find_unit,
    match_variable,
    normalize_name,
    strip_brackets,
)

_HEADER_WORDS = {
    word: accumulation
    for accumulation, words in {
        LAST_HOUR: "hourly hour",
        DAILY: "daily day today midnight",
        RUNNING: "accum accumulated accumulation acc cum cumulative cumul running counter since"
        " weekly week monthly month yearly year annual season seasonal ytd mtd lifetime event"
        " storm",
        RATE: "rate intensity",
    }.items()
    for word in words.split()
}
_QUALIFIERS = re.compile(
    rf"\b(?:{DURATION_PATTERN.pattern}|{'|'.join(sorted(_HEADER_WORDS, key=len, reverse=True))}"
    r"|rolling|last|past|previous|so far|to date|this|reset|(run )?start|of run|\d\d? ?[ap]m)\b"
)
_PRIORITY = ("step", "daily", "running", "window", "rate")


def parse_accumulation_hint(header: str) -> Accumulation | None:
    """Return the convention that the words of a column header suggest, if any."""
    words = _split_words(header)
    hints = {_HEADER_WORDS.get(word) for word in words}
    if DAILY not in hints and RATE not in hints:
        durations = DURATION_PATTERN.finditer(" ".join(_split_words(strip_brackets(header))))
        if (match := next(durations, None)) and int(match[1]):
            return parse_accumulation(match[0])
    return next((hint for hint in (RATE, DAILY, RUNNING, LAST_HOUR) if hint in hints), None)


def parse_precipitation_header(header: str) -> VariableMatch | None:
    """Return the variable match of a header that names precipitation and its accumulation.

    Examples are "Rain rate (mm/h)" and "yearlyrainin". The rank orders such columns by how exactly
    they give the amount of each step.
    """
    name = _QUALIFIERS.sub(" ", " ".join(_split_words(strip_brackets(header))))
    match = match_variable(" ".join(name.split()))
    if match is None or match.variable != "precip":
        return None
    bracketed = header.removeprefix(strip_brackets(header)).strip()
    unit = parse_unit(bracketed, "precip") or match.unit
    if bracketed and not unit and not parse_accumulation_hint(bracketed):
        return None
    return VariableMatch("precip", unit, 4 + rank_precipitation_header(header))


def rank_precipitation_header(header: str, precipitation_headers: Sequence[str] = ()) -> int:
    """Return a lower number for a column from which step amounts follow more exactly.

    "Total" means a running total if any of the table's `precipitation_headers` is one.
    """
    hint = parse_accumulation_hint(header)
    if "/" in (find_unit(header, "precip") or ""):
        hint = RATE
    elif hint is None and "total" in header.lower():
        has_totals = any(
            (parse_accumulation_hint(name) or STEP).is_running for name in precipitation_headers
        )
        hint = RUNNING if has_totals else None
    return _PRIORITY.index((hint or STEP).kind)


def _split_words(header: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z\d])|(?i:(?<=ly)(?=rain|precip))", " ", header)
    spaced = re.sub(r"(?i)(?<=rain)(?=rate|today)|(?<=total|event)(?=rain)", " ", spaced)
    return normalize_name(spaced).split("_")
