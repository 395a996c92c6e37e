"""Deaccumulation of NWP precipitation to the amount since each run's previous valid time."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from localcast.core.array_utils import IntArray
from localcast.core.diagnostics import Diagnostic
from localcast.data.deaccumulation.conventions import (
    DAY_SECONDS,
    RATE,
    STEP,
    Accumulation,
    parse_accumulation,
)
from localcast.data.deaccumulation.detection import (
    AmbiguousAccumulationError,
    deaccumulate,
    infer_accumulations,
)
from localcast.data.deaccumulation.reports import PrecipitationReports
from localcast.io.guidance.parser import ParsedGuidance
from localcast.io.tabular.deaccumulation_headers import parse_accumulation_hint
from localcast.io.tabular.parsed_table import ParsedColumn

_REMEDY = ('State it in the header, as in "precip since run start (mm)" or "precip 6h (mm)".',)


@dataclass(frozen=True)
class _GuidanceSeries:
    """The usable values of one precipitation column, with one series per site and run."""

    parsed: ParsedGuidance
    column: ParsedColumn
    rows: IntArray
    reports: PrecipitationReports


def deaccumulate_guidance(
    parsed_tables: list[ParsedGuidance], previous_conventions: dict[str, str]
) -> dict[str, str]:
    """Convert each `precip` column, in place, to amounts since the run's previous valid time.

    Returns the convention of each column key. `previous_conventions` is the result from training,
    and takes precedence over the header as the prior.
    """
    series_by_key: dict[str, list[_GuidanceSeries]] = defaultdict(list)
    for parsed in parsed_tables:
        for column in parsed.table.columns:
            if column.name == "precip" and (column.get_valid_values() >= 0).any():
                series_by_key[column.schema_key].append(_collect_series(parsed, column))
    conventions = {}
    for key, series_list in series_by_key.items():
        table, column = series_list[0].parsed.table, series_list[0].column
        hint = parse_accumulation_hint(column.header)
        stored = previous_conventions.get(key)
        prior = hint if stored is None else parse_accumulation(stored)
        inferred: list[Accumulation | None] = [RATE] * len(series_list)
        if "/" not in str(column.unit) and hint != RATE:
            try:
                inferred = infer_accumulations([series.reports for series in series_list], prior)
            except AmbiguousAccumulationError as error:
                subject = f'"{column.header}" in {table.raw_table.label}'
                raise error.add_context(subject, _REMEDY) from error
        for series, accumulation in zip(series_list, inferred, strict=True):
            _apply_accumulation(series, accumulation or STEP)
            conventions[key] = str(accumulation or STEP)
    return conventions


def _collect_series(parsed: ParsedGuidance, column: ParsedColumn) -> _GuidanceSeries:
    """Sort the usable rows by site, run and valid time, keeping the last of any duplicates."""
    table = parsed.table
    seconds, run_seconds = (
        times.astype("M8[s]").astype(np.int64) for times in (table.times, parsed.run_times)
    )
    rows = np.flatnonzero(column.get_valid_values() >= 0)
    rows = rows[np.lexsort((seconds[rows], run_seconds[rows], table.sites.codes[rows]))]
    is_first = np.diff(run_seconds[rows], prepend=0) != 0
    is_first |= np.diff(table.sites.codes[rows], prepend=-1) != 0
    is_kept = np.roll(is_first, -1) | (np.diff(seconds[rows], append=0) != 0)
    series_ids, rows = np.cumsum(is_first)[is_kept], rows[is_kept]
    is_first = np.diff(series_ids, prepend=0) != 0
    # A run's step lengthens with its lead time, so each value has its own interval.
    gaps = pd.Series(np.diff(seconds[rows], prepend=0)).mask(is_first)
    intervals = gaps.groupby(series_ids).bfill().fillna(DAY_SECONDS).clip(upper=DAY_SECONDS)
    reports = PrecipitationReports(
        column.values[rows], seconds[rows], seconds[rows], intervals.to_numpy(np.int64), is_first
    )
    return _GuidanceSeries(parsed, column, rows, reports)


def _apply_accumulation(series: _GuidanceSeries, accumulation: Accumulation) -> None:
    if accumulation == STEP:
        return
    parsed, column, rows, reports = series.parsed, series.column, series.rows, series.reports
    amounts, periods = deaccumulate(reports, accumulation)
    if accumulation.is_running and (parsed.is_init_time or reports.typical_interval >= DAY_SECONDS):
        # The first total of a run is one step's amount if it ends one step after initialization.
        lead_seconds = reports.seconds - parsed.run_times[rows].astype("M8[s]").astype(np.int64)
        is_first_step = reports.is_first & (lead_seconds <= reports.intervals)
        amounts = np.where(is_first_step, reports.values, amounts)
    column.values[:] = np.nan
    column.values[rows] = np.where(periods == reports.intervals, amounts, np.nan)
    if accumulation.kind in ("daily", "running", "window"):
        parsed.table.diagnostics.append(
            Diagnostic("guidance_precipitation_deaccumulated", accumulation=accumulation.kind)
        )
