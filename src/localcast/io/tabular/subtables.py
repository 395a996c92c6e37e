"""Splitting of a file's body into the tables that are stacked in it or side by side."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from localcast.io.column_aliases import get_column_role
from localcast.io.header_vocabulary import TIME_ROLES
from localcast.io.tabular.header_detection import (
    NUMERIC_FIELD,
    TableHeader,
    detect_header,
    is_data_row,
    pad_row,
)
from localcast.io.tabular.raw_table import RawTable

_CONTEXT_ROWS = 6
"""The number of rows on each side of a repeated header from which that header is parsed."""


def split_subtables(
    template: RawTable, header: TableHeader, body: pd.DataFrame
) -> Iterator[RawTable]:
    """Yield each table in `body`, which holds all rows below `header`."""
    for section_header, section in _split_vertically(header, body):
        names, preamble = pad_row(section_header.names, section.shape[1]), section_header.preamble
        for site, column_indices in _split_horizontally(names, section_header.sites):
            yield replace(
                template,
                header=[names[index] for index in column_indices],
                raw_values=section[column_indices].set_axis(range(len(column_indices)), axis=1),
                preamble=f"{preamble}\nStation: {site}" if site else preamble,
            )


def _split_vertically(
    header: TableHeader, body: pd.DataFrame
) -> Iterator[tuple[TableHeader, pd.DataFrame]]:
    """Split `body` at each repeated header, after which the columns, year or site may differ."""
    time_indices = [
        index for index, name in enumerate(header.names) if get_column_role(name) in TIME_ROLES
    ]
    is_header_row = np.zeros(len(body), bool)
    if time_indices:
        header_words = [header.names[time_indices[0]].lower(), header.names[0].lower() or "date"]
        for column_index in {0, time_indices[0]}:
            codes, unique_values = pd.factorize(body[column_index], use_na_sentinel=False)
            is_header_word = unique_values.str.strip("# \ufeff").str.lower().isin(header_words)
            is_header_row |= is_header_word[codes]
    section_start, file_preamble = 0, header.preamble
    for row_index in np.flatnonzero(is_header_row).tolist():
        if row_index < section_start:
            continue
        section_end = row_index
        min_end = max(section_start, row_index - _CONTEXT_ROWS)
        while section_end > min_end and _is_caption_row(body.iloc[section_end - 1].tolist()):
            section_end -= 1
        context_rows = body.iloc[section_end : row_index + _CONTEXT_ROWS].to_numpy().tolist()
        next_header = detect_header(context_rows)
        if (
            next_header
            and next_header.has_time_column
            and next_header.data_start > row_index - section_end
        ):
            yield header, body.iloc[section_start:section_end]
            header = replace(next_header, preamble=f"{file_preamble}\n{next_header.preamble}")
            section_start = section_end + next_header.data_start
    yield header, body.iloc[section_start:]


def _is_caption_row(row: list[str]) -> bool:
    return not is_data_row(row) and not any(map(NUMERIC_FIELD.fullmatch, row[:1]))


def _split_horizontally(names: list[str], sites: list[str]) -> Iterator[tuple[str, list[int]]]:
    """Yield the site (or "") and the column indices of each of the tables side by side."""
    column_indices = range(len(names))
    sites = pad_row(sites, len(names))
    time_name = next((name for name in names if get_column_role(name) in TIME_ROLES), None)
    starts = [index for index in column_indices if names[index] == time_name]
    if len(starts) > 1 and np.diff(starts).min() > 1:
        for start, stop in pairwise([0, *starts[1:], len(names)]):
            yield max(sites[start:stop]), list(range(start, stop))
    else:
        for site in dict.fromkeys(filter(None, sites)) or [""]:
            yield site, [index for index in column_indices if sites[index] in ("", site)]
