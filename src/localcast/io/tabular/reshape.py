"""Reshaping of wide and key-value tables to one row per site and time."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from localcast.core.errors import InputError
from localcast.io.column_aliases import (
    get_column_role,
    match_variable,
    normalize_name,
    parse_month_name,
)
from localcast.io.tabular.datetime_parser import is_date_text, to_normalized_text
from localcast.io.tabular.formats.noaa_hourly import expand_noaa_hourly
from localcast.io.tabular.formats.weewx import split_unit_systems
from localcast.io.tabular.raw_table import RawTable

MAX_ELEMENTS = 200


def _make_label_parser(pattern: str) -> Callable[[str], str | None]:
    return lambda name: (match := re.fullmatch(pattern, name.lower())) and match[1]


_WIDE_LAYOUTS: tuple[tuple[str, Callable[[str], object], int], ...] = (
    (
        "day",
        _make_label_parser(r"(?:day|d|x|value|drf)?[ _-]?([0-3]?\d)(?:st|nd|rd|th|\.0?)?"),
        28,
    ),
    ("time", _make_label_parser(r"(?:hour|hr|h)?[ _-]?([0-2]?\d(?::\d\d){0,2})h?"), 4),
    ("month", parse_month_name, 3),
    ("month", _make_label_parser(r"(0?[1-9]|1[0-2])"), 12),
    ("year", _make_label_parser(r"((?:18|19|20)\d\d)"), 2),
    ("date", lambda name: is_date_text(name) and name, 5),
)
"""The time role that columns can stand for, the parser of their names, and the minimum count."""


def reshape_to_long(raw_table: RawTable) -> list[RawTable]:
    """Convert a table of any supported shape to tables with one row per site and time."""
    return [
        element_table
        for unit_table in split_unit_systems(expand_noaa_hourly(raw_table))
        for location_table in _split_by_location(unit_table)
        for element_table in _split_by_element(_stack_time_columns(location_table))
    ]


def _stack_time_columns(raw_table: RawTable) -> RawTable:
    """Convert columns that stand for days, hours, months, years or dates to rows."""
    present_roles = {get_column_role(name) for name in raw_table.header}
    for wide_role, parse_label, min_column_count in _WIDE_LAYOUTS:
        column_labels = {
            index: str(label)
            for index, name in enumerate(raw_table.header)
            if (label := parse_label(name))
        }
        if len(column_labels) < min_column_count:
            continue
        if wide_role == "time" and (
            ("day" in present_roles and "month" not in present_roles)
            or not present_roles & {"date", "day", "day_of_year"}
        ):
            continue
        # A corner field such as "Month/Day" or "Date" heads the component that varies by row.
        header = list(raw_table.header)
        row_role = {"day": "month", "month": "day"}.get(wide_role)
        if (
            row_role
            and not present_roles & {row_role, "date" if row_role == "day" else row_role}
            and min(column_labels) > 0
        ):
            corner_index = min(column_labels) - 1
            if get_column_role(header[corner_index]) not in ("year", "site", "element"):
                header[corner_index] = row_role
        # A row without a month or day holds totals, and must not inherit one by forward fill.
        key_indices = [
            i for i, name in enumerate(header) if row_role and get_column_role(name) == row_role
        ]
        raw_values = raw_table.raw_values
        if key_indices:
            raw_values = raw_values[to_normalized_text(raw_values[key_indices[0]]) != ""]
        wide_table = replace(raw_table, header=header, raw_values=raw_values)
        return stack_columns(wide_table, column_labels, wide_role)
    return raw_table


def stack_columns(raw_table: RawTable, column_labels: dict[int, str], label_role: str) -> RawTable:
    """Melt the columns in `column_labels` (index -> label) into `label_role` and "value".

    Other columns without a role, such as monthly totals, describe a whole row and are dropped.
    """
    id_indices = [
        index
        for index, name in enumerate(raw_table.header)
        if index not in column_labels and get_column_role(name) not in (None, label_role)
    ]
    row_count, id_count = len(raw_table.raw_values), len(id_indices)
    long_values = raw_table.raw_values[id_indices].iloc[
        np.tile(np.arange(row_count), len(column_labels))
    ]
    long_values = long_values.set_axis(range(id_count), axis=1)
    long_values[id_count] = np.repeat(list(column_labels.values()), row_count)
    long_values[id_count + 1] = pd.concat(
        [raw_table.raw_values[index] for index in column_labels]
    ).array
    header = [*(raw_table.header[index] for index in id_indices), label_role, "value"]
    return replace(raw_table, header=header, raw_values=long_values)


def _split_by_element(raw_table: RawTable) -> list[RawTable]:
    """Return one table per variable, if an "element" column names the variable of each row."""
    header, raw_values = raw_table.header, raw_table.raw_values
    header_roles = [get_column_role(name) for name in header]
    if (
        "element" not in header_roles
        or "value" not in header_roles
        or any(map(match_variable, header))
    ):
        return [raw_table]
    element_index, value_index = header_roles.index("element"), header_roles.index("value")
    elements = raw_values[element_index].astype("str").fillna("").str.strip()
    elements = elements.replace("", None).ffill()
    if "unit" in header_roles:
        row_units = raw_values[header_roles.index("unit")].astype("str").fillna("")
        elements = elements + " (" + row_units + ")"
    groups = raw_values.groupby(elements.to_numpy(), sort=False)
    if groups.ngroups > MAX_ELEMENTS:
        raise InputError(
            f'The column "{header[element_index]}" of {raw_table.label} names {groups.ngroups:,} '
            f"variables, and the limit is {MAX_ELEMENTS}. Keep the rows of those that you need."
        )
    return [
        replace(
            raw_table,
            header=[*header[:value_index], name, *header[value_index + 1 :]],
            raw_values=rows,
        )
        for name, rows in groups
        if normalize_name(name)
    ] or [raw_table]


def _split_by_location(raw_table: RawTable) -> list[RawTable]:
    """Return one table per `location_id`, if the preamble gives each its own metadata."""
    _, *sections = re.split(r"(?m)^location_id\t", raw_table.preamble)
    if not sections or "location_id" not in raw_table.header:
        return [raw_table]
    preambles = {section.partition("\n")[0]: section for section in sections}
    groups = raw_table.raw_values.groupby(raw_table.header.index("location_id"), sort=False)
    return [
        replace(raw_table, preamble=preambles.get(location_id, ""), raw_values=rows)
        for location_id, rows in groups
        if location_id
    ]
