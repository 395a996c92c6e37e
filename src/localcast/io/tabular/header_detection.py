"""Detection of a table's preamble and of its header, which may span several rows."""

import re
import unicodedata
from dataclasses import dataclass

from localcast.core.errors import InputError
from localcast.data.units import is_unit
from localcast.io.column_aliases import (
    get_column_role,
    is_statistic,
    match_variable,
    normalize_name,
    parse_month_name,
)
from localcast.io.header_vocabulary import OTHER_QUANTITIES, TIME_ROLES
from localcast.io.tabular.datetime_parser import is_date_text
from localcast.io.tabular.formats.jma import parse_jma_header

MAX_COLUMNS = 5_000
HEADER_SEARCH_ROWS = 200
"""The number of leading rows that are searched for a header."""
NUMERIC_FIELD = re.compile(r"[-+−]?\d[\d.,:]*\s*\S{0,4}")

_MAX_FIELD_LENGTH = 500
_YEAR = re.compile(r"(18|19|20)\d\d")
_COMMENT_OR_KEY = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$).*|.*:")
"""The first field of a comment or of a key-value line. It excludes errors such as #REF!."""
_QUALIFIERS = {"in", "inside", "indoor", "hi", "high", "low", "max", "min", *OTHER_QUANTITIES}
"""Words of an upper header row that change the meaning of the name below them."""
TextRows = list[list[str]]


@dataclass(frozen=True)
class TableHeader:
    """The parsed content of all rows above the first data row."""

    names: list[str]
    preamble: str
    row_index: int
    """The zero-based index of the main row of names."""
    data_start: int
    """The zero-based index of the first data row."""
    has_time_column: bool
    """Whether any name denotes a date, a time or a component of one."""
    sites: list[str]
    """The site above each column, if several sites are side by side."""


class NoTableError(InputError):
    """A file contains no table."""


def make_no_table_error(filename: str) -> NoTableError:
    """Return the error for a file in which `detect_header` found no table."""
    return NoTableError(
        f"{filename} has no rows of dated values in its first {HEADER_SEARCH_ROWS} lines. A table "
        "needs a header, then rows with a date (or a year, month and day) and at least one number. "
        "If it is not text, save it as CSV."
    )


def normalize_text(text: str) -> str:
    """Return `text` in NFC with collapsed whitespace, no BOM and no formula-escaping apostrophe."""
    words = unicodedata.normalize("NFC", text).replace("\ufeff", "").split()
    return re.sub(r"^'(?=[=+@-])", "", " ".join(words))


def is_data_row(row: list[str]) -> bool:
    """Return whether `row` holds observations, as opposed to column names or preamble."""
    fields = [field.strip() for field in row if field.strip()]
    if len(row) < 2 or not fields or _COMMENT_OR_KEY.fullmatch(fields[0]):
        return False
    if any(map(is_date_text, fields[:8])) or is_date_text(fields[-1]):
        return True
    numeric_fields = [field for field in fields if NUMERIC_FIELD.fullmatch(field)]
    is_day_header = ",".join(map(str, range(1, 29))) in ",".join(numeric_fields)
    digit_field_count = sum(bool(re.search(r"\d", field)) for field in fields)
    return (
        bool(numeric_fields)
        and digit_field_count >= 2
        and not is_day_header
        and not _has_time_name(fields)
    )


def detect_header(rows: TextRows) -> TableHeader | None:
    """Return the header of the main table in a file's leading `rows`, or None if there is none.

    Each run of data rows is a candidate. They rank by a named time column, then by length up to
    five rows, then by the earliest start.
    """
    rows = [
        [unicodedata.normalize("NFKC", normalize_text(field[:_MAX_FIELD_LENGTH])) for field in row]
        for row in rows
    ]
    nonblank_indices = [
        index for index, row in enumerate(rows) if any(re.search(r"[\w%°]", field) for field in row)
    ]
    # One letter for each non-blank row: "d" for data and "t" for text.
    row_types = "".join("d" if is_data_row(rows[index]) else "t" for index in nonblank_indices)
    candidates = []
    for run in re.finditer(r"(t*)(d+)", row_types):
        data_start = nonblank_indices[run.start(2)]
        first_row = rows[data_start]
        header = _parse_header(rows, nonblank_indices[run.start(1) : run.end(1)][-4:], data_start)
        is_calendar = "28" in header.names or {1, 2, 3} <= set(map(parse_month_name, header.names))
        is_headerless = header.row_index == data_start and any(map(_YEAR.fullmatch, first_row[:4]))
        if (
            header.has_time_column
            or is_calendar
            or is_headerless
            or any(map(is_date_text, first_row))
        ):
            candidates.append(((header.has_time_column, min(len(run[2]), 5), -data_start), header))
    return max(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


def pad_row(row: list[str], length: int) -> list[str]:
    """Return `row`, extended with empty fields to at least `length`."""
    return row + [""] * (length - len(row))


def _has_time_name(row: list[str]) -> bool:
    # "mm" is a month among names, but it also occurs in rows of units.
    return any(get_column_role(field) in TIME_ROLES and not is_unit(field) for field in row)


def _count_nonempty(row: list[str]) -> int:
    return sum(map(bool, row))


def _is_unit_row(row: list[str]) -> bool:
    return sum(map(is_unit, row)) > sum(match_variable(field) is not None for field in row)


def _parse_header(rows: TextRows, text_indices: list[int], data_start: int) -> TableHeader:
    """Build the header from the text rows at `text_indices`, which precede row `data_start`."""
    if jma_header := parse_jma_header(rows[:data_start]):
        element_row, names, sites = jma_header
        preamble = "JMA\nTime zone: Asia/Tokyo"
        return TableHeader(names, preamble, element_row, data_start, True, sites)
    min_field_count = max(1, min(_count_nonempty(rows[data_start]) / 2, 3))
    candidate_indices = [
        index
        for index in text_indices
        if _count_nonempty(rows[index]) >= min_field_count
        and len(rows[index]) > 1
        and not rows[index][0].endswith(":")
    ]
    time_indices = [index for index in candidate_indices if _has_time_name(rows[index])]
    name_indices = [index for index in candidate_indices if not _is_unit_row(rows[index])]
    if not time_indices and not name_indices:
        names = [f"column {number}" for number in range(1, len(rows[data_start]) + 1)]
        preamble = _format_preamble(rows[:data_start])
        return TableHeader(names, preamble, data_start, data_start, False, [])
    main_index = preamble_end = max(
        time_indices or name_indices,
        key=lambda index: (not _is_unit_row(rows[index]), _count_nonempty(rows[index]), index),
    )
    names = [rows[main_index][0].lstrip("# "), *rows[main_index][1:]]
    sites = []
    upper_row = rows[main_index - 1] if main_index else []
    if _should_merge_upper_row(upper_row, names):
        is_lower_main = not _has_time_name(upper_row)
        names, sites = _merge_header_rows(upper_row, names, is_lower_main)
        preamble_end -= 1
    lower_rows = [rows[index] for index in text_indices if index > main_index]
    for row in lower_rows:
        if _is_unit_row(row):
            names = _append_units(names, row)
        elif any(row[1:]):
            names, sites = _merge_header_rows(names, row)
    captions = [row for row in lower_rows if not any(row[1:])]
    preamble = _format_preamble(rows[:preamble_end] + captions)
    return TableHeader(names, preamble, main_index, data_start, _has_time_name(names), sites)


def _should_merge_upper_row(upper_row: list[str], names: list[str]) -> bool:
    """Return whether `names` are ambiguous or incomplete without the row above them."""
    if not any(upper_row[1:]) or upper_row[0].endswith(":"):
        return False
    has_duplicates = len(set(filter(None, names))) < _count_nonempty(names)
    has_qualifiers = not upper_row[0] and not _QUALIFIERS.isdisjoint(map(normalize_name, upper_row))
    return (
        has_duplicates
        or has_qualifiers
        or any(map(is_statistic, names))
        or _has_time_name(upper_row)
    )


def _append_units(names: list[str], unit_row: list[str]) -> list[str]:
    units = [field.strip("()[]") if is_unit(field) else "" for field in unit_row]
    return [
        f"{name} ({unit})" if name and unit else name
        for name, unit in zip(names, pad_row(units, len(names)), strict=False)
    ]


def _merge_header_rows(
    upper_row: list[str], lower_row: list[str], is_lower_main: bool = False
) -> tuple[list[str], list[str]]:
    """Return each column's name and site from two header rows.

    An upper field spans the blank fields after it. `is_lower_main` means that `lower_row` is the
    main row of names, so its fields are never discarded as annotations.
    """
    upper_row, lower_row = pad_row(upper_row, len(lower_row)), pad_row(lower_row, len(upper_row))
    names, sites = [], []
    group = ""
    for index, (upper, lower) in enumerate(zip(upper_row, lower_row, strict=True)):
        group = upper or group
        is_spanning = (
            not upper or upper_row[index + 1 : index + 2] == [""] or upper_row.count(upper) > 1
        )
        combined, site = f"{group} {lower}".strip(), ""
        if not lower:
            names.append(upper)
        elif match_variable(combined):
            names.append(combined)
        elif get_column_role(lower) in TIME_ROLES or not group:
            names.append(lower)
        elif (
            is_lower_main
            and upper
            and (
                (match_variable(upper) and not (is_spanning and match_variable(lower)))
                or normalize_name(upper) in _QUALIFIERS
            )
        ):
            names.append(combined)
        elif (
            upper
            and not is_spanning
            and (get_column_role(upper) or match_variable(upper))
            and not is_statistic(lower)
        ):
            names.append(upper)
        elif (match_variable(group) and is_statistic(lower)) or not (
            is_spanning or match_variable(lower) or get_column_role(lower)
        ):
            names.append(combined)
        elif lower_row.count(lower) == 1 and (
            match_variable(lower) or get_column_role(lower) or not match_variable(group)
        ):
            names.append(lower)
        elif (
            match_variable(lower)
            and not any(map(match_variable, upper_row))
            and not get_column_role(group)
        ):
            names.append(lower)
            site = group
        else:
            names.append(combined)
        sites.append(site)
    return names, sites


def _format_preamble(rows: TextRows) -> str:
    """Join `rows` into lines. A table of site coordinates becomes one key-value line per field."""
    lines = []
    keys: list[str] = []
    for row in rows:
        has_number = any(map(NUMERIC_FIELD.match, row))
        if "latitude" in map(normalize_name, row) and _count_nonempty(row) > 2 and not has_number:
            keys = row
        elif keys and has_number:
            lines += [f"{key}\t{value}" for key, value in zip(keys, row, strict=False)]
        elif any(row):
            lines.append("\t".join(filter(None, row)))
    return "\n".join(lines)
