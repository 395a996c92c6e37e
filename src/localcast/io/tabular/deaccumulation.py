"""Deaccumulation of the precipitation columns of station tables."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from localcast.core.array_utils import IntArray
from localcast.core.diagnostics import Diagnostic
from localcast.core.quality_flags import QualityFlag
from localcast.data.deaccumulation.conventions import (
    DAILY,
    DAY_SECONDS,
    HOUR_SECONDS,
    METAR,
    RATE,
    RUNNING,
    STEP,
    Accumulation,
    parse_accumulation,
)
from localcast.data.deaccumulation.detection import (
    AmbiguousAccumulationError,
    deaccumulate,
    infer_accumulations,
)
from localcast.data.deaccumulation.overlapping_totals import (
    find_routine_reports,
    solve_overlapping_totals,
)
from localcast.data.deaccumulation.reports import (
    PrecipitationReports,
    estimate_intervals,
    find_regular_gaps,
)
from localcast.data.frequency import infer_frequency
from localcast.io.inferred_schema import InferredSchema
from localcast.io.tabular.deaccumulation_headers import parse_accumulation_hint
from localcast.io.tabular.parsed_table import ParsedColumn, ParsedTable


@dataclass(frozen=True)
class _SiteSeries:
    """One site's usable values in one table."""

    table: ParsedTable
    column: ParsedColumn
    rows: IntArray
    reports: PrecipitationReports


def deaccumulate_tables(
    tables: list[ParsedTable],
    declared: str | None,
    previous_schema: InferredSchema,
    schema: InferredSchema,
) -> None:
    """Convert each `precip` column, in place, to amounts in mm, and set `period_seconds`.

    `declared` is the `accumulation` option. The conventions are recorded in `schema`, and those of
    `previous_schema`, from training, are the priors.
    """
    series_by_key: dict[str, list[_SiteSeries]] = defaultdict(list)
    for table in tables:
        for column in (column for column in table.columns if column.name == "precip"):
            _mask_ungauged_sites(table, column)
            site_series = _split_by_site(table, column, previous_schema)
            if column.period_seconds is not None and declared is None:
                for series in site_series if table.is_sub_daily else ():
                    _resolve_stated_periods(series)
            else:
                series_by_key[column.schema_key] += site_series
    for key, series_list in series_by_key.items():
        if declared:
            schema.declared_accumulations[key] = declared
        elif key in previous_schema.declared_accumulations:
            schema.declared_accumulations[key] = previous_schema.declared_accumulations[key]
        accumulations = _choose_accumulations(series_list, previous_schema, schema)
        for series, accumulation in zip(series_list, accumulations, strict=True):
            _apply_accumulation(series, accumulation)
            schema.accumulations[key] = str(accumulation)
    for table in (table for table in tables if not table.is_sub_daily):
        for column in (column for column in table.columns if column.period_seconds is not None):
            _mask_multi_day_totals(table, column)


def _mask_ungauged_sites(table: ParsedTable, column: ParsedColumn) -> None:
    """Mask the zeros that a provider writes where it has no precipitation measurements."""
    if table.file_format.ungauged_site_pattern is None:
        return
    is_ungauged = np.array(
        table.sites.categories.str.fullmatch(table.file_format.ungauged_site_pattern)
    )
    is_ungauged[table.sites.codes[column.values > 0]] = False
    is_masked = is_ungauged[table.sites.codes] & (column.values == 0)
    column.values[is_masked], column.quality_flags[is_masked] = np.nan, QualityFlag.MISSING_CODE


def _split_by_site(
    table: ParsedTable, column: ParsedColumn, previous_schema: InferredSchema
) -> list[_SiteSeries]:
    """Return each site's series. Of rows with one time, the last usable one is taken."""
    seconds = table.times.astype("M8[s]").astype(np.int64)
    local_times = table.times if table.local_times is None else table.local_times
    local_seconds = local_times.astype("M8[s]").astype(np.int64)
    default_interval = DAY_SECONDS
    if table.is_sub_daily:
        step = infer_frequency(table.sites.codes, table.times)
        fallback_seconds = previous_schema.report_interval_seconds or HOUR_SECONDS
        default_interval = int(step.total_seconds()) if step else fallback_seconds
    order = np.argsort(np.left_shift(table.sites.codes, 40, dtype=np.int64) + seconds, stable=True)
    bounds = np.flatnonzero(np.diff(table.sites.codes[order], prepend=-1, append=-1))
    is_usable = column.get_valid_values() >= 0
    result = []
    for start, stop in pairwise(bounds):
        site_rows = order[start:stop]
        rows = site_rows[is_usable[site_rows]]
        if not len(rows):
            continue
        rows = rows[np.diff(seconds[rows], append=seconds[rows[-1]] + 1) > 0]
        intervals = np.full(len(rows), default_interval)
        if table.is_sub_daily and table.file_format.infers_accumulation:
            row_seconds = seconds[site_rows][
                np.diff(seconds[site_rows], prepend=seconds[site_rows[0]] - 1) > 0
            ]
            row_intervals = estimate_intervals(row_seconds, default_interval)
            intervals = row_intervals[np.searchsorted(row_seconds, seconds[rows])]
            # Precipitation may be reported less often than the other columns.
            intervals = np.fmax(intervals, find_regular_gaps(seconds[rows])).astype(np.int64)
        is_first = np.arange(len(rows)) == 0
        reports = PrecipitationReports(
            column.values[rows], seconds[rows], local_seconds[rows], intervals, is_first
        )
        result.append(_SiteSeries(table, column, rows, reports))
    return result


def _choose_accumulations(
    series_list: list[_SiteSeries], previous_schema: InferredSchema, schema: InferredSchema
) -> list[Accumulation]:
    """Return the convention of each series of one column layout."""
    if not series_list:
        return []
    table, column = series_list[0].table, series_list[0].column
    hint = parse_accumulation_hint(column.header)
    default = parse_accumulation(table.file_format.accumulation) if table.is_sub_daily else STEP
    if declared := schema.declared_accumulations.get(column.schema_key):
        return [parse_accumulation(declared)] * len(series_list)
    if "/" in str(column.unit) or (hint == RATE and table.is_sub_daily):
        return [RATE] * len(series_list)
    if not table.file_format.infers_accumulation or table.is_validated:
        return [default] * len(series_list)
    stored = previous_schema.accumulations.get(column.schema_key)
    prior = parse_accumulation(stored) if stored else _choose_prior(series_list, hint)
    prior = hint if prior == RUNNING and hint == DAILY else prior
    try:
        inferred = infer_accumulations([series.reports for series in series_list], prior)
    except AmbiguousAccumulationError as error:
        raise error.add_context(f'"{column.header}" in {table.raw_table.label}') from error
    return [default if result in (None, STEP) else result or default for result in inferred]


def _choose_prior(series_list: list[_SiteSeries], hint: Accumulation | None) -> Accumulation | None:
    """Return the convention that the header suggests for rows of this step."""
    table, column = series_list[0].table, series_list[0].column
    if not table.is_sub_daily:
        is_informative = hint == RUNNING or (hint and hint.window_seconds > DAY_SECONDS)
        return hint if is_informative else None
    # Step amounts are also labeled "Total", so it is a prior only if the values can refute it.
    is_testable = sum(series.reports.follows_wet.sum() for series in series_list) >= 8
    is_total = "total" in column.header.lower()
    return RUNNING if hint is None and is_total and is_testable else hint


def _apply_accumulation(series: _SiteSeries, accumulation: Accumulation) -> None:
    table, column = series.table, series.column
    if accumulation == STEP and not table.is_sub_daily:
        return
    amounts, periods = deaccumulate(series.reports, accumulation)
    if column.period_seconds is None:
        column.period_seconds = np.full(len(column.values), series.reports.typical_interval)
    if accumulation != STEP:
        _clear_other_rows(series)
    if accumulation != STEP and "/" not in str(column.unit):
        is_default = str(accumulation) == table.file_format.accumulation
        if not is_default:
            diagnostic = Diagnostic(
                "precipitation_column_deaccumulated",
                column=column.header,
                source=table.raw_table.label,
                accumulation=str(accumulation),
            )
            table.diagnostics.append(diagnostic)
    column.values[series.rows], column.period_seconds[series.rows] = amounts, periods


def _clear_other_rows(series: _SiteSeries) -> None:
    """Remove the site's repeated and rejected totals, which are not amounts."""
    codes = series.table.sites.codes
    series.column.values[codes == codes[series.rows[0]]] = np.nan


def _resolve_stated_periods(series: _SiteSeries) -> None:
    """Resolve values that each state their period, as SYNOP reports do."""
    column, reports = series.column, series.reports
    assert column.period_seconds is not None
    periods = column.period_seconds[series.rows]
    periods = np.where(periods > 0, periods, reports.intervals)
    is_used = np.ones(len(periods), bool)
    is_hourly = periods == HOUR_SECONDS
    if series.table.file_format.accumulation == str(METAR) and is_hourly.any():
        is_used[is_hourly] = find_routine_reports(reports.seconds[is_hourly])
    _clear_other_rows(series)
    rows, seconds, periods = series.rows[is_used], reports.seconds[is_used], periods[is_used]
    amounts = reports.values[is_used]
    if (np.diff(seconds) < periods[1:]).any():
        resolution = int(np.gcd.reduce(periods, initial=HOUR_SECONDS))
        amounts, periods, _ = solve_overlapping_totals(seconds, periods, amounts, resolution)
    column.values[rows], column.period_seconds[rows] = amounts, periods


def _mask_multi_day_totals(table: ParsedTable, column: ParsedColumn) -> None:
    """Mask each wet total of several days, and any zeros on the other days that it covers."""
    assert column.period_seconds is not None
    rows = np.flatnonzero((column.period_seconds > DAY_SECONDS) & (column.values > 0))
    days = table.times.astype("M8[D]").astype(np.int64)
    keys = np.left_shift(table.sites.codes, 40, dtype=np.int64) + days
    day_counts = np.minimum(column.period_seconds[rows] // DAY_SECONDS, 366)
    days_back = np.arange(day_counts.sum()) - np.repeat(
        day_counts.cumsum() - day_counts, day_counts
    )
    is_covered = np.isin(keys, np.repeat(keys[rows], day_counts) - days_back)
    is_masked = is_covered & ((column.values == 0) | np.isin(keys, keys[rows]))
    column.quality_flags[is_masked], column.values[is_masked] = QualityFlag.MULTI_STEP_TOTAL, np.nan
    column.period_seconds = None
