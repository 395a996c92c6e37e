"""Parsing of a classified raw table into times, sites and numbers, in the file's units and zone."""

import logging
import re
from dataclasses import replace

import numpy as np
import pandas as pd

from localcast.core.array_utils import BoolArray, DatetimeArray, FloatArray
from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.core.quality_flags import QualityFlag
from localcast.core.unit_basis import UnitBasis
from localcast.core.variables import DAY
from localcast.data.deaccumulation.conventions import RATE
from localcast.data.frequency import find_outlier_dates, infer_frequency
from localcast.data.provenance import ColumnUse
from localcast.io.column_aliases import VariableMatch, get_header_key, is_mean, normalize_name
from localcast.io.tabular.columns.classification import make_custom_column_name
from localcast.io.tabular.columns.column_roles import ColumnRoles
from localcast.io.tabular.columns.metadata_columns import (
    METADATA_COLUMN_USES,
    TIMEZONE_COLUMN,
    read_metadata_columns,
)
from localcast.io.tabular.columns.station_column import read_site_coordinates, resolve_row_sites
from localcast.io.tabular.columns.value_checks import has_plausible_values, is_rain_indicator
from localcast.io.tabular.datetime_columns import parse_row_timestamps
from localcast.io.tabular.dayfirst import DateFormatHints
from localcast.io.tabular.deaccumulation_headers import (
    parse_accumulation_hint,
    rank_precipitation_header,
)
from localcast.io.tabular.deaccumulation_periods import read_stated_periods
from localcast.io.tabular.formats.file_format import ColumnSpec
from localcast.io.tabular.number_parser import parse_numbers
from localcast.io.tabular.parsed_table import END_LABELLED_KEY, ParsedColumn, ParsedTable
from localcast.io.tabular.raw_table import RawTable
from localcast.io.tabular.stated_units import find_general_unit, find_legend_unit
from localcast.io.zone_abbreviations import find_zone_text

logger = logging.getLogger(__name__)

MAX_CUSTOM_COLUMNS = 500

_CAMPBELL_COLUMNS = ["timestamp", "record"]
"""Campbell Scientific loggers label each row with the end of its interval."""
_PERIOD_END = re.compile(r"(?i)(?<![a-z])end(?:ing)?(?![a-z])")
_SENTINELS = (-99999, -9999.9, -9999, -999.99, -999.9, -999, 9999.9, 99999, 999999)
"""Missing-value codes in any column."""
_VARIABLE_SENTINELS = (-99.99, -99.9, -99, 9999, -8888, -7777, 32767, -32768, -32767)
"""Missing-value codes in known variables only, since a custom column can take these values."""
_NON_PRESSURE_SENTINELS = (999, 999.9, 999.99)


def parse_table(roles: ColumnRoles, date_order: DateFormatHints) -> ParsedTable | None:
    """Parse the raw table that `roles` classifies. Return None if it has no rows."""
    raw_table = _select_routine_reports(roles)
    if raw_table.raw_values.empty:
        return None
    parsed_times = parse_row_timestamps(
        raw_table, roles.time_indices, date_order, roles.has_date_override
    )
    diagnostics = [*raw_table.diagnostics, *roles.diagnostics, *parsed_times.diagnostics]
    is_dated = _find_dated_rows(
        replace(roles, raw_table=raw_table), parsed_times.naive_times, diagnostics
    )
    footer_rows = raw_table.raw_values.tail(10)[~is_dated[-10:]].astype("str").fillna("")
    footer = "\n".join(" ".join(filter(None, row)) for row in footer_rows.to_numpy().tolist())
    roles = replace(
        roles,
        raw_table=replace(raw_table, raw_values=raw_table.raw_values[is_dated], footer=footer),
    )
    metadata = raw_table.parse_metadata() | read_metadata_columns(roles.raw_table)
    roles.column_uses |= {
        name: use for name, use in METADATA_COLUMN_USES.items() if name in raw_table.header
    }
    time_headers = " ".join(raw_table.header[index] for index in roles.time_indices.values())
    if TIMEZONE_COLUMN in metadata:
        metadata["clock"] = "UTC"
    elif zone_text := find_zone_text(time_headers) or parsed_times.zone_text:
        metadata["zone_text"] = zone_text
    if (
        _is_campbell_table(raw_table)
        or parsed_times.is_end_of_day
        or (parsed_times.has_time_of_day and _PERIOD_END.search(time_headers))
    ):
        metadata[END_LABELLED_KEY] = "yes"
    times = parsed_times.naive_times[is_dated]
    row_sites = resolve_row_sites(roles, times, metadata.get("site", ""))
    is_daily = (infer_frequency(row_sites.codes, times) or DAY) >= DAY
    logger.debug(
        "%s: %d dated rows, read as %s", raw_table.label, len(times), roles.file_format.name
    )
    return ParsedTable(
        raw_table=replace(raw_table, raw_values=pd.DataFrame()),
        file_format=roles.file_format,
        metadata=metadata,
        times=times,
        utc_offsets=None
        if parsed_times.utc_offsets is None
        else parsed_times.utc_offsets[is_dated],
        day_first=parsed_times.day_first,
        sites=row_sites,
        coordinates=read_site_coordinates(roles, row_sites, metadata),
        columns=_parse_columns(roles, is_daily, diagnostics),
        column_uses=roles.column_uses,
        diagnostics=diagnostics,
    )


def _select_routine_reports(roles: ColumnRoles) -> RawTable:
    """Apply the file format's `row_filter`, unless it matches no row."""
    raw_table, row_filter = roles.raw_table, roles.file_format.row_filter
    if row_filter is None:
        return raw_table
    header_key, pattern = row_filter
    if (index := roles.find_column_index(header_key)) < 0:
        return raw_table
    is_routine = raw_table.raw_values[index].astype("str").str.strip().str.match(pattern)
    return (
        replace(raw_table, raw_values=raw_table.raw_values[is_routine])
        if is_routine.any()
        else raw_table
    )


def _is_campbell_table(raw_table: RawTable) -> bool:
    leading_keys = list(map(get_header_key, raw_table.header[:2]))
    return raw_table.preamble.startswith("TOA5") or leading_keys == _CAMPBELL_COLUMNS


def _find_dated_rows(
    roles: ColumnRoles, times: DatetimeArray, diagnostics: list[Diagnostic]
) -> BoolArray:
    """Return True for rows with a plausible time, and report the other rows that have values."""
    raw_table = roles.raw_table
    is_dated = ~np.isnat(times)
    if is_dated.any():
        is_dated &= ~find_outlier_dates(times)
    if is_dated.all():
        return is_dated
    undated_rows = raw_table.raw_values[~is_dated]
    has_value = np.zeros(len(undated_rows), bool)
    for index in roles.variable_matches or roles.custom_indices:
        has_value |= np.isfinite(parse_numbers(undated_rows[index]).values)
    time_indices = sorted(set(roles.time_indices.values()))
    time_texts = undated_rows.loc[has_value, time_indices].astype("str").fillna("")
    # Rows such as "Total" have no digit in their time columns, and are no sign of a bad format.
    has_digit = time_texts.apply(lambda texts: texts.str.contains(r"\d")).any(axis=1).to_numpy(bool)
    example_row, example_text = None, ""
    if len(time_texts):
        example_index = int(np.argmax(has_digit))
        example_row = time_texts.index[example_index]
        example_text = " ".join(time_texts.iloc[example_index]).strip()
    if not is_dated.any() or has_digit.sum() > max(3, is_dated.sum() / 4):
        example = "there are none" if example_row is None else f"row {example_row}"
        if example_text:
            example += f': "{example_text}"'
        raise InputError(
            f"The dates in {raw_table.label} cannot be read ({example}). Write them like "
            "2024-01-31 14:00, or name their column with ",
            Option("columns", {"name in file": "time"}),
            ".",
        )
    if len(time_texts):
        diagnostics.append(
            Diagnostic(
                "undated_rows_dropped",
                table=raw_table.label,
                row_count=len(time_texts),
                example_row=example_row,
                example_text=example_text,
            )
        )
    return is_dated


def _parse_columns(
    roles: ColumnRoles, is_daily: bool, diagnostics: list[Diagnostic]
) -> list[ParsedColumn]:
    """Return the best column for each variable, then all other numeric ones as custom columns."""
    label = roles.raw_table.label
    if len(roles.custom_indices) > MAX_CUSTOM_COLUMNS:
        raise InputError(
            f"{label} has {len(roles.custom_indices):,} columns that are no known variable, and "
            f"the limit is {MAX_CUSTOM_COLUMNS}. If each is a site, name their variable with ",
            Option("variable"),
            ".",
        )
    columns, rejected_indices = _select_variable_columns(roles, is_daily)
    if "precip" in columns:
        columns["precip"].period_seconds = read_stated_periods(
            roles.raw_table, columns["precip"].raw_values, not roles.file_format.infers_accumulation
        )
    for index in sorted([*roles.custom_indices, *rejected_indices]):
        column = _parse_column(roles, index, None)
        if np.isnan(column.values).all():
            roles.column_uses[column.header] = ColumnUse.NON_NUMERIC
            continue
        while column.name in columns:
            column.name += "_2"
        columns[column.name] = column
    for column in columns.values():
        is_unreadable = column.quality_flags == QualityFlag.NOT_NUMERIC
        if is_unreadable.sum() > max(3, np.isfinite(column.values).sum()):
            example = str(column.raw_values[is_unreadable].iloc[0])
            diagnostics.append(
                Diagnostic("column_mostly_text", table=label, header=column.header, example=example)
            )
    return list(columns.values())


def _select_variable_columns(
    roles: ColumnRoles, is_daily: bool
) -> tuple[dict[str, ParsedColumn], list[int]]:
    """Return the best candidate for each variable, and the indices of the other candidates."""
    candidates = {i: _parse_column(roles, i, match) for i, match in roles.variable_matches.items()}
    implausible_indices = {
        index
        for index, column in candidates.items()
        if roles.variable_matches[index].rank > 0 and not has_plausible_values(column)
    }
    precip_headers = [column.header for column in candidates.values() if column.name == "precip"]

    def get_sort_key(index: int) -> tuple[int, ...]:
        column, rank = candidates[index], roles.variable_matches[index].rank
        is_empty = bool(np.isnan(column.get_valid_values()).all())
        # In sub-daily rows, the amount per row is preferred to rates and running totals.
        period_rank = 0
        if column.name == "precip" and not is_daily:
            period_rank = rank_precipitation_header(column.header, precip_headers)
        # In daily rows, a header that says "mean" is preferred to one that does not.
        lacks_mean = is_daily and not is_mean(column.header)
        return is_empty, index in implausible_indices, min(rank, 0), period_rank, rank, lacks_mean

    columns: dict[str, ParsedColumn] = {}
    rejected_indices = []
    for index in sorted(candidates, key=get_sort_key):
        column = candidates[index]
        # A daily table's "Rain rate" is the day's maximum, and gives no amount.
        is_peak_rate = (
            is_daily
            and parse_accumulation_hint(column.header) == RATE
            and "day" not in str(column.unit)
        )
        # Under an unambiguous header, implausible values suggest a wrong unit or a stuck sensor.
        is_weak_match = roles.variable_matches[index].rank > 1
        is_mismatch = is_weak_match and (index in implausible_indices or is_peak_rate)
        if column.name in columns or is_mismatch or is_rain_indicator(column):
            rejected_indices.append(index)
        else:
            columns[column.name] = column
    return columns, rejected_indices


def _parse_column(
    roles: ColumnRoles, column_index: int, match: VariableMatch | None
) -> ParsedColumn:
    """Parse a column as the variable of `match`, or as a custom column if `match` is None."""
    raw_table, file_format = roles.raw_table, roles.file_format
    header, raw_values = raw_table.header[column_index], raw_table.raw_values[column_index]
    if match:
        name = match.variable
    else:
        name = roles.custom_names.get(column_index) or make_custom_column_name(header)
    entry = file_format.find_column_spec(header)
    spec = entry[1] if entry and entry[1].variable == name else ColumnSpec(name)
    reject_pattern = spec.reject_pattern or file_format.reject_pattern
    parsed = parse_numbers(
        raw_values, name if match else None, has_flags=reject_pattern is not None
    )
    values = parsed.values
    quality_flags = np.where(parsed.is_unreadable, QualityFlag.NOT_NUMERIC, 0).astype(np.uint8)
    is_sentinel = np.isin(values, spec.missing_codes or file_format.missing_codes)
    is_sentinel |= _find_sentinels(values, name, is_known_variable=bool(match))
    quality_flags[is_sentinel] = QualityFlag.MISSING_CODE
    values = values.copy() if match else np.where(is_sentinel, np.nan, values)
    if spec.trace_code is not None:
        values[values == spec.trace_code] = 0
    if name == "precip" and file_format.dry_marker:
        values[(raw_values == file_format.dry_marker).to_numpy()] = 0
    if spec.omits_thousands_digit:
        values[values < 100] += 1000
    flag_suffix = file_format.flag_suffix
    flag_index = (
        roles.find_column_index(get_header_key(header) + flag_suffix) if flag_suffix else -1
    )
    for provider_flags in (
        parsed.flags,
        raw_table.raw_values[flag_index] if flag_index >= 0 else None,
    ):
        if reject_pattern and provider_flags is not None:
            flag_texts = pd.Series(provider_flags).astype("str")
            is_rejected = flag_texts.str.contains(reject_pattern, na=False).to_numpy()
            quality_flags[is_rejected & np.isfinite(values) & ~is_sentinel] = (
                QualityFlag.PROVIDER_REJECTED
            )
    # Stored models look up their inferred schema by this key, so its spelling must not change.
    schema_key = f"{file_format.schema_key}: {normalize_name(header)}"
    column = ParsedColumn(header, name, schema_key, values, quality_flags, raw_values)
    if match:
        stated_units = (
            (parsed.unit, UnitBasis.VALUE_SUFFIX),
            (match.unit, UnitBasis.HEADER),
            (find_legend_unit(raw_table.preamble, header, name), UnitBasis.PREAMBLE),
            (spec.unit, UnitBasis.FILE_FORMAT),
            (find_general_unit(raw_table.preamble, name), UnitBasis.PREAMBLE),
            (find_general_unit(raw_table.footer, name), UnitBasis.FOOTER),
        )
        column.unit, column.unit_basis = next(
            (pair for pair in stated_units if pair[0]), (None, None)
        )
        if column.unit_basis == UnitBasis.FILE_FORMAT:
            column.unit_basis_names = (file_format.name,)
    return column


def _find_sentinels(values: FloatArray, name: str, is_known_variable: bool) -> BoolArray:
    """Return True where `values` equal a conventional missing-value code."""
    sentinels: tuple[float, ...] = _SENTINELS
    if is_known_variable:
        sentinels += _VARIABLE_SENTINELS
        if "pressure" not in name:
            sentinels += _NON_PRESSURE_SENTINELS
        if name not in ("humidity", "cloud_cover", "wind_direction", "station_pressure"):
            # 99.9 mm or °F can be real, but then the values near it are about as frequent.
            nearby_count = ((values > 90) & (values < 110)).sum()
            sentinels += tuple(
                code for code in (99.9, 99.99) if (values == code).sum() > max(1, nearby_count / 2)
            )
    return np.isin(np.round(values, 3), sentinels)
