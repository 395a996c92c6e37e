"""Conversion of whitespace-delimited and fixed-width tables to tab-delimited text."""

import re
from itertools import takewhile

import numpy as np

from localcast.io.tabular.header_detection import MAX_COLUMNS, TableHeader, is_data_row

_TOKEN = re.compile(
    r'"[^"]*"|\S*\d[-/.]\d+[-/.]\d+ \d+:\S+|\d+ [A-Za-z]{3,9} \d{4}(?: \d+:\S+)?'
    r"|(?:[^\s(\[]+ ?)?[(\[][^)\]]{0,40}[)\]]\S*|\S+"
)
_SUMMARY_ROW = re.compile(r"(?i)\W*(sub|grand )?(total|sum|mean|average|avg|max|min)(imum|s)?\b")


def tokenize_line(line: str) -> list[str]:
    """Split at whitespace, but not within quotes, a date and time, or a name and its "(unit)"."""
    return _TOKEN.findall(line)


def convert_to_tab_delimited(lines: list[str], header: TableHeader) -> list[str]:
    """Return `lines` with tabs between the fields of the header and of the rows below it."""
    preamble = lines[: header.row_index]
    header_line = lines[header.row_index].replace("#", " ", 1)
    data_lines = [
        line
        for line in lines[header.data_start :]
        if is_data_row(tokenize_line(line)) and not _SUMMARY_ROW.match(line)
    ]
    rows = _split_columns([header_line, *lines[header.row_index + 1 :]], data_lines)
    upper_count = _count_upper_header_lines(preamble, header_line)
    if upper_count and (upper_row := _align_tokens(preamble[-upper_count:], header_line, rows[0])):
        preamble = [*preamble[:-upper_count], "\t".join(upper_row)]
    return preamble + ["\t".join(row) for row in rows]


def _split_columns(lines: list[str], data_lines: list[str]) -> list[list[str]]:
    """Return the fields of each of `lines`, which start with the header.

    `data_lines` are the subset that holds observations. They determine the splitting method.
    """
    header_line = lines[0]
    column_count = len(tokenize_line(header_line))
    # A footer of totals has blank fields and no date.
    complete_lines = list(
        takewhile(lambda line: len(tokenize_line(line)) == column_count, data_lines)
    )
    if (
        len(data_lines) - len(complete_lines) == 1
        and data_lines[-1][: len(header_line.split()[0]) + 1].isspace()
    ):
        lines = [line for line in lines if line != data_lines[-1]]
        data_lines = complete_lines or data_lines
    for split_line in (tokenize_line, lambda line: re.split(r"\s{2,}", line.strip()), str.split):
        if all(len(split_line(line)) == len(split_line(header_line)) > 1 for line in data_lines):
            return list(map(split_line, lines))
    # Some fields are blank or contain spaces, so only their offsets identify their columns.
    spans = _detect_column_spans(header_line, data_lines)
    if len(spans) > 1 and not any(
        re.search(r"\d\s+-?\d+(\.|\s|$)", data_lines[0][span]) for span in spans
    ):
        return [[line[span].strip() for span in spans] for line in lines]
    # The columns are not aligned. A row with another field count is ambiguous, so it is padded
    # with surplus numbers, for which the delimited-text parser drops it.
    return [
        tokens if len(tokens) in (0, column_count) else [*tokens, *["0"] * column_count]
        for tokens in map(tokenize_line, lines)
    ]


def _count_upper_header_lines(preamble: list[str], header_line: str) -> int:
    """Return how many of the last lines of `preamble` are upper parts of the column names."""
    name_start = len(header_line) - len(header_line.lstrip())

    def is_upper_line(line: str) -> bool:
        is_indented = line[: name_start + 2].isspace()
        return is_indented and bool(re.search(r"\w\s{2,}\w", line)) and not re.search("[:,]", line)

    return len(list(takewhile(is_upper_line, reversed(preamble[-3:]))))


def _align_tokens(lines: list[str], header_line: str, names: list[str]) -> list[str] | None:
    """Return, for each of `names`, the tokens of `lines` that overlap it most in `header_line`."""
    edges, offset = [], 0
    for name in names:
        if (start := header_line.find(name, offset)) < 0:
            return None
        offset = start + len(name)
        edges.append((start, offset))
    starts, ends = np.array(edges).T
    columns: list[list[str]] = [[] for _ in names]
    for token in (token for line in lines for token in _TOKEN.finditer(line)):
        overlaps = np.minimum(ends, token.end()) - np.maximum(starts, token.start())
        columns[overlaps.argmax()].append(token[0])
    return [" ".join(column) for column in columns]


def _detect_column_spans(header_line: str, data_lines: list[str]) -> list[slice]:
    """Return the character ranges between the offsets that are blank in every line.

    Two ranges are merged if the single space between them lies within one name or one value.
    """
    width = max(len(line) for line in (header_line, *data_lines))
    if width > MAX_COLUMNS:
        return []
    is_occupied = np.zeros(width, bool)
    for line in data_lines:
        is_occupied[: len(line)] |= np.frombuffer(line.encode("utf-32-le"), "<u4") != ord(" ")
    data_mask = "".join(np.where(is_occupied, "x", " "))
    union_mask = "".join(map(max, data_mask, header_line.ljust(width)))
    spans: list[slice] = []
    for match in re.finditer(r"\S+", union_mask):
        span = slice(*match.span())
        if spans and span.start - spans[-1].stop == 1:
            pair = (spans[-1], span)
            is_within_name = not all(data_mask[part].strip() for part in pair)
            is_within_value = not all(header_line[part].strip() for part in pair) and not all(
                re.fullmatch(r"\s*-?\d*\.?\d*\s*", data_lines[0][part]) for part in pair
            )
            if is_within_name or is_within_value:
                span = slice(spans.pop().start, span.stop)
        spans.append(span)
    return spans
