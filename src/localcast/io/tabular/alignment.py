"""Alignment of tables with different time zones and frequencies to one UTC time grid."""

from functools import partial

import numpy as np
import pandas as pd

from localcast.core.config import ReadOptions
from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.core.quality_flags import QualityFlag
from localcast.core.time_steps import SECONDS_PER_DAY, parse_day_end, parse_step_option
from localcast.core.time_zones import to_local_time
from localcast.core.variables import DAY
from localcast.data.frequency import (
    compute_intervals,
    infer_exact_step,
    infer_frequency,
    make_step_too_short_error,
)
from localcast.data.quality_control import build_qc_log, flag_causal, mask_flagged
from localcast.data.raw_observations import RawObservations
from localcast.data.resampling import (
    describe_resampling,
    find_output_step_indices,
    get_alignment_seconds,
    resample,
)
from localcast.data.time_grid import TimeGrid
from localcast.io.inferred_schema import InferredSchema
from localcast.io.tabular.columns import metadata_columns
from localcast.io.tabular.deaccumulation_binning import bin_precipitation, find_coarser_time_grid
from localcast.io.tabular.formats.registry import CANONICAL_FORMAT
from localcast.io.tabular.parsed_table import ParsedTable
from localcast.io.tabular.pivot import pivot_tables
from localcast.io.tabular.time_zone_resolution import (
    apply_zone_text,
    convert_times_to_utc,
    get_stated_zone,
    resolve_local_dates,
)

_MIN_SPARSE_STEP = pd.Timedelta(hours=6)
"""At this step or longer, a day has only a few readings, which are often unevenly spaced."""
_MAX_INCONCLUSIVE_REPORTS = 11
"""With this many reports per site or fewer, `infer_frequency` does not detect uneven spacing."""
_DAILY_GRID = TimeGrid(SECONDS_PER_DAY)


def normalize_table_times(
    tables: list[ParsedTable],
    options: ReadOptions,
    previous_schema: InferredSchema,
    schema: InferredSchema,
) -> list[Diagnostic]:
    """Convert, in place, sub-daily times to UTC and daily ones to midnight of their date.

    Records the time zone in `schema`, and returns a diagnostic for each sub-daily table.
    """
    previous_seconds = previous_schema.step_seconds
    expects_sub_daily = any(table.is_sub_daily for table in tables) or (
        (previous_seconds or SECONDS_PER_DAY) < SECONDS_PER_DAY
        and parse_step_option(options) != DAY
    )
    for table in tables:
        if table.times.min() == table.times.max():
            # A single timestamp has no frequency, so use that of the other or the earlier files.
            table.is_sub_daily = expects_sub_daily and previous_seconds != SECONDS_PER_DAY
        apply_zone_text(table, options.timezone)
    stated_zones = [get_stated_zone(table) for table in tables]
    file_zones = [
        *stated_zones,
        *(table.metadata.get(metadata_columns.TIMEZONE_COLUMN) for table in tables),
    ]
    schema.timezone = options.timezone or next(filter(None, file_zones), previous_schema.timezone)
    is_inherited = options.timezone is not None and options.timezone == previous_schema.timezone
    diagnostics = []
    for table, stated_zone in zip(tables, stated_zones, strict=True):
        if not table.is_sub_daily:
            table.times = resolve_local_dates(table, schema.timezone)
            continue
        zone = stated_zone or options.timezone
        if (
            table.file_format is CANONICAL_FORMAT
            and metadata_columns.TIMEZONE_COLUMN not in table.metadata
        ):
            zone = None if is_inherited and not previous_schema.is_clean_table_local else zone
            schema.is_clean_table_local |= zone is not None
        source_times = table.times
        table.times, diagnostic, ignores_dst = convert_times_to_utc(
            table, zone, previous_schema.ignores_daylight_saving
        )
        was_utc = np.array_equal(source_times, table.times)
        table.local_times = (
            to_local_time(source_times, schema.timezone) if was_utc else source_times
        )
        schema.ignores_daylight_saving |= ignores_dst
        diagnostics.append(diagnostic)
    return diagnostics


def align_to_time_grid(
    tables: list[ParsedTable],
    options: ReadOptions,
    previous_schema: InferredSchema,
    schema: InferredSchema,
    diagnostics: list[Diagnostic],
) -> RawObservations:
    """Pivot `tables` at `options.step`, or else at their inferred frequency.

    Records the step in `schema` and appends to `diagnostics`.
    """
    requested_step = parse_step_option(options)
    daily_tables = [table for table in tables if not table.is_sub_daily]
    sub_daily_tables = [table for table in tables if table.is_sub_daily]
    if daily_tables and requested_step != DAY:
        _validate_daily_step(daily_tables[0], sub_daily_tables, options)
    schema.step_seconds = SECONDS_PER_DAY
    if not sub_daily_tables:
        return pivot_tables(daily_tables, _DAILY_GRID)
    is_unconstrained = requested_step is None and not previous_schema.step_seconds
    step, output_step = _resolve_steps(sub_daily_tables, requested_step, previous_schema, schema)
    if is_unconstrained and (time_grid := find_coarser_time_grid(sub_daily_tables, step)):
        step = output_step = pd.Timedelta(seconds=time_grid.step_seconds)
    else:
        time_grid = TimeGrid.fit(np.concatenate([table.times for table in sub_daily_tables]), step)
    schema.step_seconds = get_alignment_seconds(step, output_step)
    get_output_steps = partial(
        find_output_step_indices,
        step=output_step,
        zone=schema.timezone,
        day_end=parse_day_end(options),
    )
    binned_tables = [
        binned
        for table in sub_daily_tables
        for binned in bin_precipitation(table, time_grid, get_output_steps)
    ]
    raw = pivot_tables(binned_tables, time_grid)
    if (raw.qc_log["reason"] == QualityFlag.MULTI_STEP_TOTAL).any() and output_step < DAY:
        diagnostics.append(Diagnostic("multi_step_precipitation_rejected"))
    if any(
        (time_grid.get_times(time_grid.find_nearest_indices(table.times)) != table.times).any()
        for table in sub_daily_tables
    ):
        diagnostics.append(Diagnostic("irregular_reports_aligned", step=step))
    if output_step == step:
        return raw
    resampled = resample(raw, output_step, schema.timezone, parse_day_end(options))
    diagnostics += describe_resampling(step, output_step, options.day_ends, schema.timezone)
    if not daily_tables:
        return resampled
    return _merge_daily(resampled, pivot_tables(daily_tables, _DAILY_GRID))


def _validate_daily_step(
    daily_table: ParsedTable, sub_daily_tables: list[ParsedTable], options: ReadOptions
) -> None:
    """Raise `InputError` if other tables, or `options.step`, imply a sub-daily result."""
    cause = f"{daily_table.raw_table.label} is daily, but "
    if sub_daily_tables:
        other_label = sub_daily_tables[0].raw_table.label
        raise InputError(
            f"{cause}{other_label} is not. Give ", Option("step", "1D"), " to build days."
        )
    if options.step is not None:
        raise InputError(cause, Option("step"), f" is {options.step}. Leave that option out.")


def _resolve_steps(
    tables: list[ParsedTable],
    requested_step: pd.Timedelta | None,
    previous_schema: InferredSchema,
    schema: InferredSchema,
) -> tuple[pd.Timedelta, pd.Timedelta]:
    """Return the step to which sub-daily reports are aligned, and the output step."""
    previous_step = pd.Timedelta(seconds=previous_schema.step_seconds or SECONDS_PER_DAY)
    table_steps = [infer_frequency(table.sites.codes, table.times) for table in tables]
    row_counts = pd.Series([len(table.times) for table in tables], table_steps, float)
    row_counts = row_counts[row_counts.index.notna()].groupby(level=0).sum()
    default_step = previous_step if previous_step < DAY else pd.Timedelta(hours=1)
    step = row_counts.idxmax() if len(row_counts) else default_step
    if step >= _MIN_SPARSE_STEP and all(
        len(table.times) <= _MAX_INCONCLUSIVE_REPORTS * len(table.coordinates) for table in tables
    ):
        # So few readings at 09:00 and 15:00 would be inferred as six-hourly.
        step = max(step, pd.Timedelta(seconds=previous_schema.report_interval_seconds or 0))
    schema.report_interval_seconds = int(step.total_seconds())
    output_step = requested_step
    if output_step is None:
        # A model's later files must share its time grid, whatever the spacing of their reports.
        output_step = previous_step if previous_step < DAY else _infer_output_step(tables, step)
    elif output_step < step and not previous_schema.step_seconds:
        intervals = np.concatenate(
            [compute_intervals(table.sites.codes, table.times) for table in tables]
        )
        if (intervals <= output_step.total_seconds()).mean() < 0.05:
            raise make_step_too_short_error(output_step, step)
    return step if output_step % step == pd.Timedelta(0) else output_step, output_step


def _infer_output_step(tables: list[ParsedTable], report_step: pd.Timedelta) -> pd.Timedelta:
    """Return `report_step`, or a shorter step that keeps sparse temperatures at their true times.

    A temperature read at 15:00 must not be moved to 21:00, though a precipitation sum can be.
    """
    longest = max(tables, key=lambda table: len(table.times))
    if report_step >= _MIN_SPARSE_STEP and any(column.name == "temp" for column in longest.columns):
        exact_step = infer_exact_step(longest.sites.codes, longest.times)
        return min(exact_step or report_step, report_step)
    return report_step


def _merge_daily(resampled: RawObservations, daily: RawObservations) -> RawObservations:
    """Merge two daily data sets. Valid values in `daily` take precedence over `resampled` ones."""
    flags = flag_causal(daily.values, daily.provider_rejected, daily.step)
    valid = mask_flagged(daily.values, flags)
    data = valid.reset_coords().combine_first(resampled.values.reset_coords())
    data = data.set_coords(list(valid.coords))
    first, last = _DAILY_GRID.find_nearest_indices(data["time"].to_numpy().astype("M8[s]"))[[0, -1]]
    times = _DAILY_GRID.build_time_index(first, last, data.sizes["site"] * len(data))
    qc_logs = [resampled.qc_log, daily.qc_log, build_qc_log(daily.values, flags)]
    return RawObservations(data.reindex(time=times), {}, pd.concat(qc_logs), daily.step)
