"""Matching of column headers, worksheet names and file names to variables and column roles.

A header matches a variable only if every word in it is known. "Max air temp" is `tmax`, while
"apparent temperature", "wind gust" and "next Tmax" each have a word that denotes another quantity.
"""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache

from localcast.core.variables import VARIABLES
from localcast.data.units import is_unit, parse_unit
from localcast.io.header_vocabulary import (
    CONCEPT_BY_WORD,
    MONTH_NAMES,
    OTHER_QUANTITIES,
    ROLE_BY_WORD,
    STOP_WORDS,
    TIME_QUALIFIERS,
    TIME_ROLES,
    UNIT_DEPENDENT_ALIASES,
    VARIABLE_BY_ABBREVIATION,
    VARIABLE_BY_CONCEPTS,
    normalize_letters,
)
from localcast.io.zone_abbreviations import UTC_OFFSET_PATTERN, ZONE_NAME_PATTERN

_AGGREGATION_SUFFIX = re.compile(r"([_ ]+(Avg|Tot|Smp|WVc))+$")
"""The end of a data logger's header, which states how the value was aggregated."""
_LOGGER_SUBSTITUTIONS = (
    (r"^Ch ?: ?\d+ ?- ?", ""),
    (r"(?i)^AirT(?:emp)?([CF])(?![a-z])", r"Air temp_\1"),
    (r"_(S|D1)_WVT", ""),
    (r"(?i)^([\w ]+_[a-z]+)_(max|min)(?![a-z])", r"\2 \1"),
    (r"(?<=\)) (Max|Min)$", r" (\1)"),
    (r"(?i)dry[ _-]bulb|bulbo seco", "drybulb"),
    (r"(?i) na hora ant\b\.?", ""),
    (r"\(° \(gr\)\)", ""),
)
"""Rewrites the headers of HOBO, Campbell and INMET files in the conventional word order."""
_BRACKETS = re.compile(r"[(\[{]([^)\]}]*)[)\]}]")
_AMBIGUOUS_CONCEPTS = ({"rain"}, {"max"}, {"min"}, {"wind"}, {"direction"})
"""A rain column can exclude snow, and "Max" alone can be the maximum of any quantity."""


@dataclass(frozen=True)
class VariableMatch:
    """The variable that a header denotes, and the unit that it states."""

    variable: str
    unit: str | None = None
    rank: int = 1
    """Of two columns for one variable, the lower rank wins.

    It is 0 for the canonical name, 1 for a full name, 2 for an abbreviation and 3 or more for an
    ambiguous name. The file format and the `columns` option give negative ranks.
    """


@cache
def normalize_name(name: str) -> str:
    """Return `name` in snake case without accents: "Max. Temp (°C)" becomes "max_temp_c"."""
    # Vowel signs, as in Devanagari, are in the Unicode category of marks and not of letters.
    letters = (c if unicodedata.category(c)[0] in "LMN" else " " for c in normalize_letters(name))
    return "_".join("".join(letters).split())


def strip_brackets(name: str) -> str:
    """Return `name` without its bracketed parts."""
    return _BRACKETS.sub(" ", name).strip()


def get_header_key(header: str) -> str:
    """Return `header` normalised and without brackets, as file formats list their columns."""
    return normalize_name(strip_brackets(header))


@cache
def get_column_role(name: str) -> str | None:
    """Return the role of a column that holds no variable: a value of `ROLE_BY_WORD`, or None."""
    normalized = normalize_name(
        re.sub(rf"(?i){UTC_OFFSET_PATTERN}|{ZONE_NAME_PATTERN}", "", strip_brackets(name))
    )
    if exact_role := ROLE_BY_WORD.get(normalized.replace("_", "")):
        return exact_role
    unqualified_role = ROLE_BY_WORD.get(TIME_QUALIFIERS.sub("", normalized).replace("_", ""))
    return unqualified_role if unqualified_role in TIME_ROLES else None


def get_role_precedence(name: str) -> int:
    """Return a sort key by which the preferred one of several columns with one role is first."""
    word = normalize_name(strip_brackets(name)).replace("_", "")
    return list(ROLE_BY_WORD).index(word) if word in ROLE_BY_WORD else len(ROLE_BY_WORD)


@cache
def parse_month_name(word: str) -> int | None:
    """Return 1 to 12 for a month's name, or a unique prefix of three or more letters."""
    word = normalize_name(word)
    months = [
        number
        for number, translations in enumerate(MONTH_NAMES, 1)
        if len(word) >= 3 and any(name.startswith(word) for name in translations.split())
    ]
    return months[0] if len(months) == 1 else None


@cache
def match_variable(name: str) -> VariableMatch | None:
    """Return the variable that the header `name` denotes, with the unit that it states."""
    if name in VARIABLES:
        return VariableMatch(name, rank=0)
    if len(name) > 100:
        return None
    name = unicodedata.normalize("NFKC", name)
    for pattern, replacement in _LOGGER_SUBSTITUTIONS:
        name = re.sub(pattern, replacement, name)
    # Data loggers add serial numbers in brackets, as in "(LGR S/N: 1)".
    bracketed_texts = [text for text in _BRACKETS.findall(name) if ":" not in text]
    # Brackets hold a unit, or words that count as much as those outside: "Temperature (max)".
    bracketed_words = [
        text
        for text in bracketed_texts
        if not is_unit(text) and re.search(r"[^\W\d][^\W\d]|\w/\w", text)
    ]
    stem = " ".join([*bracketed_words, _AGGREGATION_SUFFIX.sub("", strip_brackets(name))])
    # "Rain in" is in inches and "Rain in mm" is not, so the longest unit suffix is tried first.
    for boundary in re.finditer(r"(?<=[\s_,./-])\S|[°%]|(?<=[a-z])[A-Z]", stem):
        prefix, suffix = stem[: boundary.start()], stem[boundary.start() :].replace("_", " ")
        if (match := _match_phrase(prefix)) and (unit := parse_unit(suffix, match.variable)):
            return VariableMatch(match.variable, unit, match.rank)
    unit_texts = [text for text in bracketed_texts if is_unit(text)]
    match = _match_phrase(stem)
    if match and not unit_texts:
        return match
    # The unit decides: "P (mm)" is precipitation, "P (hPa)" is pressure and "Rain (%)" is neither.
    for variable in (
        (match.variable,) if match else UNIT_DEPENDENT_ALIASES.get(normalize_name(stem), ())
    ):
        if unit := find_first_unit(unit_texts, variable):
            return VariableMatch(variable, unit, match.rank if match else 3)
    if joined := re.fullmatch(r"(.{3,}?)(mm|kmph|kph|kmh|mph|hpa|mbar|mb|inhg|[cf])", stem.lower()):
        match = _match_phrase(joined[1])
        if match and (unit := parse_unit(joined[2], match.variable)):
            return VariableMatch(match.variable, unit, match.rank)
    return None


def is_statistic(name: str) -> bool:
    """Return whether a header is only "Max", "Min" or "Mean", with no quantity."""
    return CONCEPT_BY_WORD.get(normalize_name(strip_brackets(name))) in ("max", "min", "mean")


def is_mean(name: str) -> bool:
    """Return whether the first word of a header says that its values are means."""
    return "mean" in (_split_concepts(normalize_name(strip_brackets(name)).split("_")[0]) or ())


def find_unit(name: str, variable: str) -> str | None:
    """Return the unit of `variable` that any header states in brackets or as its last words."""
    name = unicodedata.normalize("NFKC", name)
    stem = strip_brackets(name)
    boundaries = re.finditer(r"(?<=[\s_,])\S|[°%]|(?<=[a-z])[A-Z]", stem)
    suffixes = (stem[boundary.start() :].replace("_", " ") for boundary in boundaries)
    # A last word such as "of", "M" or "K" is seldom a unit.
    texts = [
        text
        for text in (*_BRACKETS.findall(name), *suffixes)
        if text.lower() not in ("of", "m", "k") or f"({text})" in name
    ]
    return find_first_unit(texts, variable)


def find_first_unit(texts: list[str], variable: str) -> str | None:
    """Return the standard spelling of the first of `texts` that is a unit of `variable`."""
    return next(filter(None, (parse_unit(text, variable) for text in texts)), None)


def find_mentioned_variable(text: str) -> VariableMatch | None:
    """Return the only variable that a title, worksheet name or file name has among its words."""
    words = re.findall(r"[^\W\d_]+", normalize_name(text))
    concepts = {
        concept for word in words if len(word) > 1 for concept in _split_concepts(word) or ()
    } - {"", "mean", "station", "in"}
    if concepts:
        variables = {VARIABLE_BY_CONCEPTS.get(frozenset(concepts), "")}
    else:
        variables = {VARIABLE_BY_ABBREVIATION[w] for w in words if w in VARIABLE_BY_ABBREVIATION}
    if len(variables) != 1 or "" in variables or OTHER_QUANTITIES.intersection(words):
        return None
    variable = variables.pop()
    unit_texts = [*_BRACKETS.findall(text), *re.findall(r"\b(?!in\b|of\b)\w+$|°\w", text)]
    return VariableMatch(variable, find_first_unit(unit_texts, variable))


def _match_phrase(text: str) -> VariableMatch | None:
    """Match `text`, which has no unit, as an abbreviation or as a sequence of known words."""
    words = normalize_name(text).split("_")
    letters = "".join(word for word in words if word not in STOP_WORDS or len(words) == 1)
    if letters in VARIABLE_BY_ABBREVIATION:
        return VariableMatch(VARIABLE_BY_ABBREVIATION[letters], rank=2)
    sequence = _split_concepts(letters) or ()
    concepts = set(sequence) - {"", "mean", "in"}
    variable = VARIABLE_BY_CONCEPTS.get(frozenset(concepts))
    if "in" in sequence and variable != "precip":
        # "In Temp" is indoors. In "Temp in", the word can mean that too, or can precede a unit.
        is_indoors = sequence[-1] != "in" or variable is None
        return None if is_indoors else VariableMatch(str(variable), rank=4)
    is_ambiguous = concepts in _AMBIGUOUS_CONCEPTS or letters == "t"
    return VariableMatch(variable, rank=3 if is_ambiguous else 1) if variable else None


@cache
def _split_concepts(letters: str) -> tuple[str, ...] | None:
    """Segment `letters`, such as "maxairtemp", into known words and return their concepts.

    The longest word is tried first. The result is None if no segmentation exists.
    """
    if not letters:
        return ()
    for end in range(min(len(letters), 20), 0, -1):
        word = letters[:end]
        if word in CONCEPT_BY_WORD and (rest := _split_concepts(letters[end:])) is not None:
            return (CONCEPT_BY_WORD[word], *rest)
    return None
