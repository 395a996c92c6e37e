"""Decoding of text files, delimiter detection and parsing of delimited tables."""

import csv
import io
import logging
import re
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd
from bs4.dammit import UnicodeDammit

from localcast.core.array_utils import IntArray
from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import InputError
from localcast.io.tabular.fixed_width import convert_to_tab_delimited, tokenize_line
from localcast.io.tabular.formats.dssat import read_dssat
from localcast.io.tabular.formats.epw import read_epw
from localcast.io.tabular.formats.ghcn_daily import read_ghcn_daily
from localcast.io.tabular.formats.noaa_hourly import read_isd_text
from localcast.io.tabular.header_detection import (
    HEADER_SEARCH_ROWS,
    MAX_COLUMNS,
    TableHeader,
    detect_header,
    is_data_row,
    make_no_table_error,
)
from localcast.io.tabular.raw_table import RawTable
from localcast.io.tabular.subtables import split_subtables

logger = logging.getLogger(__name__)

MAX_LINES = 50_000_000

# Statistical detectors read "°C" in Windows-1252 as Big5, so the order is fixed.
_ENCODINGS = ["utf-8", "cp1252", "cp932", "latin-1"]
# The comma comes last because it also occurs inside numbers.
_DELIMITERS = "\t;|,"
_MAX_FIELDS_PER_CHARACTER = 50
"""Bounds the memory that padding every row to the longest one can take."""
_MAX_MISALIGNED_FRACTION = 0.05
"""Above this fraction of rows, surplus fields indicate a wrong header or delimiter."""


def read_text_tables(
    content: bytes, template: RawTable, encoding: str | None = None
) -> list[RawTable]:
    """Decode `content` and return its tables."""
    filename = template.filename
    if not content or content.isspace():
        raise InputError(f"{filename} is empty. Download or save it again.")
    if max(content.count(b"\n"), content.count(b"\r")) > MAX_LINES:
        raise InputError(
            f"{filename} has more than the limit of {MAX_LINES:,} lines. "
            "Split it, or save it as Parquet."
        )
    decoded = UnicodeDammit(content, [encoding] if encoding else [], user_encodings=_ENCODINGS)
    if decoded.original_encoding in _ENCODINGS[1:] and decoded.original_encoding != encoding:
        template = replace(template, detected_encoding=decoded.original_encoding)
    # Data loggers leave NUL bytes after a power failure.
    text = (
        (decoded.unicode_markup or "").replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
    )
    try:
        for read_format in (read_ghcn_daily, read_isd_text, read_epw, read_dssat):
            if raw_table := read_format(text, template):
                return [raw_table]
        return _parse_delimited_text(text, template)
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(
            f"{filename} is not a well-formed table ({str(error).strip()}). "
            "Look for a quotation mark that is not closed, or save it again as CSV."
        ) from error


def _parse_delimited_text(text: str, template: RawTable) -> list[RawTable]:
    filename = template.filename
    text, header, delimiter = _detect_delimiter(text, filename)
    logger.debug("%s: delimiter %r, header in row %d", filename, delimiter, header.row_index + 1)
    # A quoted field can span lines, so the reader converts the header's rows to a line count.
    reader = csv.reader(_get_leading_lines(text), delimiter=delimiter, skipinitialspace=True)
    list(islice(reader, header.data_start))
    header_line_count = reader.line_num
    body_bytes = text[_find_line_offset(text, header_line_count) :].encode()
    field_counts = _count_fields_per_line(body_bytes, delimiter)
    column_count = max(len(header.names), field_counts.max())
    padded_size = column_count * len(field_counts)
    if column_count > MAX_COLUMNS or padded_size > _MAX_FIELDS_PER_CHARACTER * len(text):
        raise InputError(
            f"{filename} has a line of {column_count:,} fields, too many for a table of "
            "observations. Check that its line breaks are intact."
        )
    body = pd.read_csv(
        io.BytesIO(body_bytes),
        sep=delimiter,
        header=None,
        names=range(column_count),
        dtype="str",
        na_filter=False,
        skipinitialspace=True,
        skip_blank_lines=False,
    )
    if not isinstance(body.index, pd.RangeIndex):
        raise csv.Error("the first row has more fields than any single line")
    body.index += header_line_count + 1
    is_last_line_short = len(field_counts) > 1 and field_counts[-1] < field_counts[-10:-1].min()
    if is_last_line_short and not body_bytes.endswith(b"\n"):
        diagnostics = _mask_truncated_number(body, field_counts[-1] - 1, filename)
        template = replace(template, diagnostics=diagnostics)
    return [
        _drop_misaligned_rows(
            raw_table, len(header.names) if raw_table.header[-1] == "" else column_count
        )
        for raw_table in split_subtables(template, header, body)
    ]


def _detect_delimiter(text: str, filename: str) -> tuple[str, TableHeader, str]:
    """Return the text, its header and its delimiter. Space-aligned text is converted to tabs."""
    leading_lines = _get_leading_lines(text)
    candidates = [
        (header, delimiter)
        for delimiter in _DELIMITERS
        if any(delimiter in line for line in leading_lines)
        and (header := detect_header(_split_fields(leading_lines, delimiter)))
    ]
    header, delimiter = max(
        candidates, key=lambda candidate: candidate[0].has_time_column, default=(None, "")
    )
    if header and header.has_time_column:
        return text, header, delimiter
    aligned_header = detect_header([tokenize_line(line) for line in leading_lines])
    if aligned_header and (
        header is None
        or (aligned_header.has_time_column and aligned_header.data_start <= header.data_start)
    ):
        delimiter = "\t"
        text = "\n".join(convert_to_tab_delimited(text.split("\n"), aligned_header))
        header = detect_header(_split_fields(_get_leading_lines(text), delimiter))
    if header is None:
        raise make_no_table_error(filename)
    return text, header, delimiter


def _get_leading_lines(text: str) -> list[str]:
    return text[: _find_line_offset(text, HEADER_SEARCH_ROWS)].split("\n")[:HEADER_SEARCH_ROWS]


def _find_line_offset(text: str, line_count: int) -> int:
    """Return the length of the first `line_count` lines, without copying the rest of `text`."""
    return sum(len(line[0]) for line in islice(re.finditer(r".*\n?", text), line_count))


def _count_fields_per_line(body_bytes: bytes, delimiter: str) -> IntArray:
    """Return the number of fields in each line. A quoted delimiter counts as a boundary too."""
    other_bytes = bytes(set(range(256)) - {ord(delimiter), ord("\n")})
    boundaries = np.frombuffer(body_bytes.translate(None, other_bytes) + b"\n", np.uint8)
    return np.diff(np.flatnonzero(boundaries == ord("\n")), prepend=-1)


def _mask_truncated_number(
    body: pd.DataFrame, column_index: int, filename: str
) -> tuple[Diagnostic, ...]:
    """Clear the last field of a truncated last line in place, and return a diagnostic if so.

    A file that is still being written can end within a number, so that "15" would be read as 1.
    The field is kept if it has as many decimals, or for integers digits, as one of the nine above.
    """
    *previous_fields, last_field = body[column_index].tail(10)
    pattern = r"[.,]\d+" if re.search("[.,]", "".join(previous_fields)) else r"\d"
    last_length, *previous_lengths = (
        len("".join(re.findall(pattern, field))) for field in (last_field, *previous_fields)
    )
    if (
        last_length >= min(previous_lengths)
        or not re.search(r"\d", last_field)
        or not is_data_row(body.iloc[-1].tolist())
    ):
        return ()
    body.iloc[-1, column_index] = ""
    diagnostic = Diagnostic(
        "truncated_value_dropped", filename=filename, line_number=body.index[-1], value=last_field
    )
    return (diagnostic,)


def _split_fields(lines: list[str], delimiter: str) -> list[list[str]]:
    return list(
        csv.reader((f"{line}\n" for line in lines), delimiter=delimiter, skipinitialspace=True)
    )


def _drop_misaligned_rows(raw_table: RawTable, column_count: int) -> RawTable:
    """Drop rows with a number past `column_count`, since a surplus delimiter shifts the values."""
    raw_values, label = raw_table.raw_values, raw_table.label
    is_misaligned = np.zeros(len(raw_values), bool)
    for column_index in raw_values.columns[column_count:]:
        if not raw_table.header[column_index]:
            is_misaligned |= raw_values[column_index].str.match(r"\s*-?\d").to_numpy()
    if not is_misaligned.any():
        return raw_table
    row_count, first_line = is_misaligned.sum(), raw_values.index[is_misaligned][0]
    if is_misaligned.mean() > _MAX_MISALIGNED_FRACTION:
        raise InputError(
            f"{label} has more or fewer values than column names in {row_count:,} of its rows, "
            f"first on line {first_line}. Give every column a name, and every missing value a "
            "marker. If the numbers have decimal commas, separate the columns with semicolons."
        )
    diagnostic = Diagnostic(
        "misaligned_rows_dropped", table=label, row_count=row_count, first_line=first_line
    )
    return replace(
        raw_table,
        raw_values=raw_values[~is_misaligned],
        diagnostics=(*raw_table.diagnostics, diagnostic),
    )
