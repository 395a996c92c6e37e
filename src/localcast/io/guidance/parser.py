"""Parsing of raw guidance tables to rows with a run time, a valid time and standard units."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from localcast.core.array_utils import BoolArray, DatetimeArray
from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import DiagnosticError, InputError
from localcast.io.column_aliases import (
    get_column_role,
    get_header_key,
    match_variable,
    normalize_name,
)
from localcast.io.inferred_schema import InferredSchema
from localcast.io.tabular.columns.classification import classify_columns_by_header
from localcast.io.tabular.columns.column_roles import ColumnRoles
from localcast.io.tabular.datetime_parser import (
    is_date_text,
    parse_datetime_column,
    to_normalized_text,
)
from localcast.io.tabular.dayfirst import DateFormatHints
from localcast.io.tabular.parsed_table import ParsedTable
from localcast.io.tabular.raw_table import RawTable
from localcast.io.tabular.table_parser import parse_table
from localcast.io.tabular.time_zone_resolution import (
    apply_zone_text,
    convert_times_to_utc,
    get_stated_zone,
)
from localcast.io.tabular.unit_resolution import resolve_units
from localcast.io.unit_selection import UnitResolutionError

DISSEMINATION_DELAY = pd.Timedelta(hours=9)
"""The time from a run's initialization to its availability. ECMWF's open data takes 7 to 9 h."""

_TIME_SUFFIX = r"(date|time|datetime|timestamp|day|at|on)?(utc|gmt|z)?"
_ISSUE_TIME_HEADER = re.compile(
    rf"(date|time)?(of)?(forecast)?(issued?|issuance|available|published){_TIME_SUFFIX}"
)
_INIT_TIME_HEADER = re.compile(
    r"(model|forecast)?(run|init|initiali[sz]ation|reference|ref|base|cycle|origin|made)"
    + _TIME_SUFFIX
)
_AMBIGUOUS_TIME_HEADER = re.compile(rf"(date|time)?(of)?forecast{_TIME_SUFFIX}")
"""Matches headers that some providers use for the issue time, and others for the valid time."""
_LEAD_HEADER = re.compile(
    r"(forecast)?(lead|step|horizon|fhr|fxx|daysahead|hoursahead)(time)?(in)?(d|days?|h|hours?)?"
    r"|forecast(hour|period)"
)
_FORECAST_WORD = re.compile(r"(?i)[ _.-]*(?<![a-z])(forecast(ed)?|fcst|fc|predicted|pred)(?![a-z])")
_OBSERVED_WORD = re.compile(r"(^|_)(obs|observed|observation|actual|measured)(_|$)")
_REQUIRED_COLUMNS_TEXT = (
    "Guidance needs the columns issue_time (when the run became available) and time."
)


@dataclass(frozen=True)
class ParsedGuidance:
    """One guidance table, whose `table.times` are valid times. The arrays have shape (row,)."""

    table: ParsedTable
    run_times: DatetimeArray
    """The issue or initialization time in UTC, midnight where `is_date_only`, or NaT if absent."""
    is_date_only: BoolArray
    """True where the run time is a date without a time of day."""
    is_init_time: bool = False
    """True if `run_times` are initialization times, and False if they are issue times."""

    @property
    def available_times(self) -> DatetimeArray:
        """The time at which each row's run became available."""
        delay = DISSEMINATION_DELAY if self.is_init_time else pd.Timedelta(0)
        return self.run_times + delay.as_unit("s").to_timedelta64()


def parse_guidance_tables(
    raw_tables: list[RawTable], previous_schema: InferredSchema, is_daily: bool
) -> list[ParsedGuidance]:
    """Parse the tables that contain guidance, and convert their values to standard units.

    `previous_schema` and `is_daily` describe the observations. Worksheets without a run time are
    skipped.
    """
    parsed_tables, skipped_tables = [], []
    for raw_table in raw_tables:
        if raw_table.worksheet_name and _find_run_time_column(raw_table) is None:
            skipped_tables.append(raw_table)
        elif parsed := _parse_guidance_table(raw_table, previous_schema, is_daily):
            parsed_tables.append(parsed)
    if not parsed_tables and skipped_tables:
        raise _make_missing_issue_time_error(skipped_tables[0])
    if not parsed_tables:
        raise InputError(
            f"The guidance in {raw_tables[0].label} holds no dated numbers. "
            f"{_REQUIRED_COLUMNS_TEXT} Every other numeric column is a forecast."
        )
    parsed_tables[0].table.diagnostics.extend(
        Diagnostic("guidance_sheet_skipped", source=raw_table.label) for raw_table in skipped_tables
    )
    try:
        resolve_units(
            [parsed.table for parsed in parsed_tables], {}, InferredSchema(), InferredSchema()
        )
    except UnitResolutionError as error:
        # The error's remedy is the `units` option, which does not apply to guidance.
        raise DiagnosticError(
            error.cause,
            ' State the unit in the header of the guidance, as in "tmax (°F)" or "precip (mm)".',
        ) from error
    return parsed_tables


def _parse_guidance_table(
    raw_table: RawTable, previous_schema: InferredSchema, is_daily: bool
) -> ParsedGuidance | None:
    if raw_table.raw_values.empty:
        return None
    run_time_index = _find_run_time_column(raw_table)
    if run_time_index is None:
        raise _make_missing_issue_time_error(raw_table)
    header, raw_run_times = raw_table.header[run_time_index], raw_table.raw_values[run_time_index]
    date_order = DateFormatHints(
        default_day_first=next(_iterate_day_first(raw_table), previous_schema.day_first)
    )
    custom_columns = previous_schema.custom_guidance_columns
    table = parse_table(
        _assign_guidance_roles(raw_table, run_time_index, custom_columns), date_order
    )
    if table is None or not table.columns:
        return None
    table.is_guidance = True
    apply_zone_text(replace(table, is_sub_daily=True), None)
    if is_init_time := bool(_INIT_TIME_HEADER.fullmatch(_strip_header_separators(header))):
        table.diagnostics.append(
            Diagnostic("guidance_init_time_assumed", column=header, delay=DISSEMINATION_DELAY)
        )
    if len(raw_run_times) > len(table.times):
        raw_run_times = raw_run_times.loc[table.columns[0].raw_values.index]
    parsed = replace(_parse_run_times(table, raw_run_times, date_order), is_init_time=is_init_time)
    if parsed.is_date_only.all() and not is_daily and _has_midnight_runs(parsed, raw_run_times):
        return replace(parsed, is_date_only=~parsed.is_date_only)
    return parsed


def _has_midnight_runs(parsed: ParsedGuidance, raw_run_times: pd.Series) -> bool:
    """Return whether run times that are all at midnight are times of day rather than dates.

    A datetime-typed value may be a parsed date. It is a time if it is an initialization time, or
    if no run extends beyond its date, so that none can have been issued late on that date.
    """
    if raw_run_times.dtype.kind != "M":
        return bool(to_normalized_text(raw_run_times).str.contains(":").all())
    lead_times = parsed.table.times - parsed.run_times
    return parsed.is_init_time or bool((lead_times <= np.timedelta64(1, "D")).all())


def _iterate_day_first(raw_table: RawTable) -> Iterator[bool]:
    """Yield whether the day precedes the month, for each date column that is unambiguous."""
    for _, raw_values in raw_table.raw_values.items():
        if raw_values.dtype.kind != "M" and _contains_dates(raw_values):
            distinct_values = raw_values.drop_duplicates()
            as_day_first, as_month_first = (
                parse_datetime_column(
                    distinct_values, DateFormatHints(default_day_first=prior), raw_table.label
                )
                for prior in (True, False)
            )
            day_first = as_day_first.day_first
            if day_first is not None and day_first == as_month_first.day_first:
                yield day_first


def _parse_run_times(
    table: ParsedTable, raw_values: pd.Series, date_order: DateFormatHints
) -> ParsedGuidance:
    label = table.raw_table.label
    timestamps = parse_datetime_column(raw_values, date_order, label)
    naive_times, utc_offsets = timestamps.naive_times, timestamps.utc_offsets
    is_missing = np.isnat(naive_times)
    if is_missing.any():
        row = raw_values.index[is_missing][0]
        value = to_normalized_text(raw_values[is_missing]).iloc[0]
        if is_missing.all() or is_missing.sum() > max(3, len(is_missing) / 4):
            raise InputError(
                f'The issue times in {label} cannot be read (row {row}: "{value}"). Give one on '
                "every row, like 2024-01-31 or 2024-01-31 06:00."
            )
        diagnostic = Diagnostic(
            "guidance_rows_without_issue_time",
            count=is_missing.sum(),
            source=label,
            row=row,
            value=str(value),
        )
        table.diagnostics.append(diagnostic)
    is_midnight = naive_times == naive_times.astype("M8[D]")
    is_date_only = is_midnight if utc_offsets is None else is_midnight & np.isnan(utc_offsets)
    if not (is_midnight | is_missing).all():
        # Among other times of day, midnight is a time too, unless the text has only a date.
        is_text = raw_values.dtype.kind != "M"
        is_date_only = is_date_only & (
            is_text and ~to_normalized_text(raw_values).str.contains(":").values
        )
    if is_date_only.all():
        return ParsedGuidance(table, naive_times, is_date_only)
    offsets = None if utc_offsets is None else np.nan_to_num(utc_offsets)
    run_time_table = replace(table, times=naive_times, utc_offsets=offsets)
    utc_times = convert_guidance_times_to_utc(run_time_table)
    return ParsedGuidance(table, np.where(is_date_only, naive_times, utc_times), is_date_only)


def convert_guidance_times_to_utc(table: ParsedTable) -> DatetimeArray:
    """Return `table.times` in UTC. Times are already in UTC unless the table states otherwise."""
    return convert_times_to_utc(table, get_stated_zone(table), ignores_dst=False)[0]


def _strip_header_separators(header: str) -> str:
    return get_header_key(header).replace("_", "")


def _contains_dates(raw_values: pd.Series) -> bool:
    return any(map(is_date_text, to_normalized_text(raw_values.head(20))))


def _find_run_time_column(raw_table: RawTable) -> int | None:
    """Return the index of the issue time column, or else of the initialization time column."""
    headers = list(map(_strip_header_separators, raw_table.header))
    date_indices = [i for i in range(len(headers)) if _contains_dates(raw_table.raw_values[i])]
    candidates = [i for i, header in enumerate(headers) if _ISSUE_TIME_HEADER.fullmatch(header)]
    if len(candidates) > 1:
        first, second = (raw_table.header[i] for i in candidates[:2])
        raise InputError(
            f'{raw_table.label} has both "{first}" and "{second}". '
            "Put the date and the time of day in one column, issue_time."
        )
    candidates += [i for i in date_indices if _INIT_TIME_HEADER.fullmatch(headers[i])]
    if len(date_indices) > 1:
        candidates += [i for i in date_indices if _AMBIGUOUS_TIME_HEADER.fullmatch(headers[i])]
    return candidates[0] if candidates else None


def _assign_guidance_roles(
    raw_table: RawTable, run_time_index: int, custom_columns: list[str]
) -> ColumnRoles:
    """Return the column roles, without leads and observations, and with the run time last."""
    headers = raw_table.header
    lead_indices = [
        i
        for i, name in enumerate(headers)
        if _LEAD_HEADER.fullmatch(_strip_header_separators(name))
    ]
    observed_indices = [
        i
        for i, name in enumerate(headers)
        if _OBSERVED_WORD.search(normalize_name(name)) and not get_column_role(name)
    ]
    counter_indices = [i for i, name in enumerate(headers) if name.lower() in ("row", "index")]
    excluded_indices = {run_time_index, *lead_indices, *observed_indices, *counter_indices}
    kept_indices = [i for i in range(len(headers)) if i not in excluded_indices]
    roles = classify_columns_by_header(
        _select_guidance_columns(raw_table, kept_indices), {}, custom_columns
    )
    if not roles.time_indices.keys() - {"hour", "minute"}:
        if lead_indices:
            raise InputError(
                f'The guidance in {raw_table.label} has "{headers[lead_indices[0]]}" but no column '
                "of the times that it forecasts. Add one named time: the issue time plus the lead."
            )
        raise InputError(
            f"The guidance in {raw_table.label} has no column of the times that it forecasts. "
            "Add one named time."
        )
    roles.raw_table = _select_guidance_columns(raw_table, [*kept_indices, run_time_index])
    roles.time_indices["issue"] = len(kept_indices)
    # Valid times repeat across runs, so a text column that distinguishes rows need not be a site.
    roles.column_uses.clear()
    roles.diagnostics += [
        Diagnostic("guidance_observed_column_ignored", column=headers[i]) for i in observed_indices
    ]
    return roles


def _select_guidance_columns(raw_table: RawTable, column_indices: list[int]) -> RawTable:
    header = [_strip_forecast_word(raw_table.header[i]) for i in column_indices]
    raw_values = raw_table.raw_values[column_indices].set_axis(range(len(column_indices)), axis=1)
    return replace(raw_table, header=header, raw_values=raw_values)


def _strip_forecast_word(header: str) -> str:
    """Return "tmax" for "tmax_forecast", or `header` if the remainder names no variable."""
    stripped = _FORECAST_WORD.sub("", header).strip(" _.-")
    return stripped if match_variable(stripped) else header


def _make_missing_issue_time_error(raw_table: RawTable) -> InputError:
    columns = ", ".join(filter(None, raw_table.header[:12])) or "none"
    return InputError(
        f"The guidance in {raw_table.label} does not say when each forecast was issued, so a "
        f"backtest could use it too early. {_REQUIRED_COLUMNS_TEXT} Its columns are: {columns}."
    )
