"""Alignment of NWP runs to the time grid of the observations.

The DataFrames here have the columns `site` (an index into the sorted sites), `time` (the valid
time), `issue_time` (the first issue step that may use the row), `available` (the time at which the
row's run became available), and one column per forecast variable.
"""

import numpy as np
import pandas as pd
import xarray as xr

from localcast.core.array_utils import DatetimeArray, IntArray
from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import InputError
from localcast.core.time_steps import parse_day_end
from localcast.core.time_zones import to_local_time
from localcast.core.variables import DAY, get_variable
from localcast.data.frequency import compute_common_step, infer_frequency
from localcast.data.observations import ObservationDataset
from localcast.data.resampling import resample_model_output
from localcast.data.time_grid import TimeGrid
from localcast.io.guidance.parser import ParsedGuidance, convert_guidance_times_to_utc
from localcast.io.guidance.quality_control import mask_invalid_guidance_rows
from localcast.io.tabular.time_zone_resolution import resolve_local_dates

KEY_COLUMNS = ["site", "time", "issue_time"]
PRECIPITATION_RATE_COLUMN = "precip_rate"
"""The mean rate in mm/h, for guidance whose totals cover more than one step of the observations."""
_MAX_INTERPOLATED_GAP = pd.Timedelta(hours=6)
_LAST_CYCLE_OFFSET = np.timedelta64(18, "h")
"""The time of day of the last NWP cycle, assumed for a run with only an initialization date."""
_RESAMPLING_BATCH = "30D"
"""The span of issue times resampled at once. Their array covers this plus the longest lead."""


def align_guidance(
    parsed: ParsedGuidance,
    site_indices: IntArray,
    observations: ObservationDataset,
    diagnostics: list[Diagnostic],
) -> pd.DataFrame:
    """Return the rows of `parsed`, resampled or interpolated to the step of `observations`.

    `site_indices` has each row's site index, or -1 to drop the row. `diagnostics` is extended.
    """
    table, step = parsed.table, observations.step
    inferred_step = infer_frequency(table.sites.codes, table.times)
    if step < DAY or (inferred_step is not None and inferred_step < DAY):
        valid_times = convert_guidance_times_to_utc(table)
    else:
        valid_times = resolve_local_dates(table, observations.timezone)
    keys = {
        "site": site_indices,
        "time": valid_times,
        "issue_time": _compute_first_issue_times(parsed, observations, diagnostics),
        "available": parsed.available_times,
    }
    values = {column.name: column.get_valid_values() for column in table.columns}
    rows = pd.DataFrame(keys | values, copy=False)
    rows = rows[(site_indices >= 0) & ~np.isnat(parsed.run_times)]
    if rows.empty:
        return rows
    _reject_ensemble_rows(rows, list(values), table.raw_table.label)
    guidance_step = step if inferred_step is None else inferred_step
    if guidance_step < DAY:
        guidance_step = compute_common_step(np.unique(rows["time"])) or step
        if guidance_step < pd.Timedelta(minutes=10) and inferred_step is not None:
            guidance_step = inferred_step
    mask_invalid_guidance_rows(rows, guidance_step, diagnostics)
    if step == guidance_step == DAY:
        return rows
    if "precip" in rows:
        rows = _mask_multi_step_precipitation(rows, guidance_step, step, diagnostics)
    if guidance_step < step:
        diagnostics.append(Diagnostic("guidance_resampled", guidance_step=guidance_step, step=step))
        return _resample_runs(select_latest_rows(rows), guidance_step, observations)
    time_grid = _get_observation_time_grid(observations)
    step_indices = time_grid.find_nearest_indices(rows["time"].to_numpy("M8[s]"))
    rows = rows.assign(time=time_grid.get_times(step_indices))
    interpolated = _interpolate_skipped_steps(rows, step)
    if len(interpolated):
        diagnostics.append(Diagnostic("guidance_interpolated", step=step))
    return pd.concat([rows, interpolated], ignore_index=True)


def select_latest_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Return one row per key, sorted by `KEY_COLUMNS`.

    Each value is from the run that became available last, with ties going to the later row.
    """
    rows = rows.take(np.lexsort([rows[name] for name in ["available", *reversed(KEY_COLUMNS)]]))
    is_repeated = [np.diff(rows[name].to_numpy().astype(np.int64)) == 0 for name in KEY_COLUMNS]
    if np.all(is_repeated, 0).any():
        return rows.groupby(KEY_COLUMNS, sort=False).last().reset_index()
    return rows


def _interpolate_skipped_steps(rows: pd.DataFrame, step: pd.Timedelta) -> pd.DataFrame:
    """Return linearly interpolated rows for the steps that each run skips, without precipitation.

    Otherwise a forecast would alternate between guided and unguided steps.
    """
    rows = rows.sort_values(["site", "available", "time"])
    gaps = rows.groupby(["site", "available"])["time"].diff()
    gap_steps = (gaps / step).where(gaps <= _MAX_INTERPOLATED_GAP, 1).to_numpy(int).clip(1)
    next_indices = np.repeat(np.arange(len(rows)), gap_steps - 1)
    steps_back = np.arange(len(next_indices)) - np.searchsorted(next_indices, next_indices) + 1
    next_rows, previous_rows = rows.iloc[next_indices], rows.iloc[next_indices - 1]
    time_offsets = steps_back * step.as_unit("s").to_timedelta64()
    result = next_rows.assign(time=next_rows["time"] - time_offsets)
    excluded_columns = [*KEY_COLUMNS, "available", PRECIPITATION_RATE_COLUMN]
    for name in rows.columns.drop(excluded_columns, errors="ignore"):
        variable, end = get_variable(name), next_rows[name].to_numpy()
        start = variable.unwrap_direction(previous_rows[name].to_numpy(), end)
        values = end + (start - end) * steps_back / gap_steps[next_indices]
        result[name] = {"rain": np.nan, "direction": values % 360}.get(variable.kind, values)
    return result


def _get_observation_time_grid(observations: ObservationDataset) -> TimeGrid:
    step_seconds = int(observations.step.total_seconds())
    return TimeGrid(step_seconds, int(observations.time[0].timestamp()) % step_seconds)


def _compute_first_issue_times(
    parsed: ParsedGuidance, observations: ObservationDataset, diagnostics: list[Diagnostic]
) -> DatetimeArray:
    """Return the first issue step of `observations` that may use each row."""
    if observations.step < DAY:
        time_grid = _get_observation_time_grid(observations)
        latest_times = _find_latest_availability(parsed, observations.timezone, diagnostics)
        available_times = np.where(parsed.is_date_only, latest_times, parsed.available_times)
        # Negating both sides of the floor division rounds up to the next step.
        step_indices = -(
            (time_grid.phase_seconds - available_times.astype(np.int64)) // time_grid.step_seconds
        )
        return time_grid.get_times(step_indices)
    day_shift = np.timedelta64(
        int((DAY - parse_day_end(observations.read_options)).total_seconds()), "s"
    )
    # If the observed days end before midnight, the evening of a date belongs to the next day.
    run_dates = parsed.run_times + np.timedelta64(1 if day_shift > 0 else 0, "D")
    if parsed.is_date_only.all():
        return run_dates
    if observations.timezone is None:
        diagnostics.append(Diagnostic("guidance_utc_days_assumed"))
    local_times = to_local_time(parsed.available_times, observations.timezone)
    available_dates = (local_times + day_shift).astype("M8[D]")
    return np.where(parsed.is_date_only, run_dates, available_dates.astype("M8[s]"))


def _find_latest_availability(
    parsed: ParsedGuidance, timezone: str | None, diagnostics: list[Diagnostic]
) -> DatetimeArray:
    """Return the latest time at which each run can have become available, given only its date."""
    if not parsed.is_date_only.any():
        return parsed.available_times
    diagnostics.append(Diagnostic("guidance_issue_dates_without_time"))
    if parsed.is_init_time:
        return parsed.available_times + _LAST_CYCLE_OFFSET
    date_ends = parsed.run_times + np.timedelta64(1, "D")
    # The date may be local, and west of Greenwich it ends later than in UTC.
    return np.maximum(date_ends, date_ends + (date_ends - to_local_time(date_ends, timezone)))


def _reject_ensemble_rows(rows: pd.DataFrame, columns: list[str], label: str) -> None:
    """Raise `InputError` if many rows of one run and valid time differ, as members or models do.

    A few such rows are corrections, of which the last is used.
    """
    keys = ["site", "available", "time"]
    is_repeated = rows.duplicated(keys)
    max_count = max(10, 0.3 * len(rows))
    if is_repeated.sum() <= max_count:
        return
    if (is_repeated & ~rows.duplicated(keys + columns)).sum() > max_count:
        raise InputError(
            f"The guidance in {label} has several different rows for one site, issue time and "
            f"time, such as {rows['time'][is_repeated].iloc[0]}. Give each variable, model or "
            'ensemble member a column of its own, and name the site column "site".'
        )


def _mask_multi_step_precipitation(
    rows: pd.DataFrame,
    guidance_step: pd.Timedelta,
    step: pd.Timedelta,
    diagnostics: list[Diagnostic],
) -> pd.DataFrame:
    """Mask the `precip` totals that cover more than the shorter of the two steps.

    Each total covers the time since its run's previous valid time. If any is masked and `step` is
    sub-daily, `PRECIPITATION_RATE_COLUMN` is added.
    """
    max_period = min(guidance_step, step)
    rows = rows.drop_duplicates(["site", "available", "time"], keep="last").sort_values("time")
    times_by_run = rows.groupby(["site", "available"])["time"]
    periods = times_by_run.diff().fillna(-times_by_run.diff(-1))
    # Rows a day or more apart are a subsample of a run, such as the same hour of each lead day.
    periods = periods.where(periods < DAY, guidance_step)
    is_multi_step = (periods > max_period) & rows["precip"].notna()
    if not is_multi_step.any():
        return rows
    rate_column = PRECIPITATION_RATE_COLUMN if step < DAY else None
    if rate_column:
        rows[rate_column] = rows["precip"] / (periods / pd.Timedelta(hours=1))
    diagnostics.append(
        Diagnostic("guidance_multi_step_precipitation", step=max_period, rate_column=rate_column)
    )
    return rows.assign(precip=rows["precip"].mask(is_multi_step))


def _resample_runs(
    rows: pd.DataFrame, guidance_step: pd.Timedelta, observations: ObservationDataset
) -> pd.DataFrame:
    """Aggregate the series of each site and issue time by the rules that observations follow."""
    phase = np.timedelta64(_get_observation_time_grid(observations).phase_seconds, "s")
    rows = rows.assign(time=rows["time"] - phase)
    time_grid = TimeGrid.fit(rows["time"].to_numpy("M8[s]"), guidance_step)
    columns = rows.columns.drop([*KEY_COLUMNS, "available"])
    day_end_offset = parse_day_end(observations.read_options)
    batch_results = []
    for _, batch in rows.groupby(rows["issue_time"].dt.floor(_RESAMPLING_BATCH)):
        groups = batch.groupby(["site", "issue_time"])
        run_indices, runs = groups.ngroup().to_numpy(), groups["available"].max().reset_index()
        step_indices = time_grid.find_nearest_indices(batch["time"].to_numpy("M8[s]"))
        first_index, last_index = int(step_indices.min()), int(step_indices.max())
        times = time_grid.build_time_index(first_index, last_index, len(runs) * len(columns))
        arrays = np.full((len(columns), len(runs), len(times)), np.nan)
        arrays[:, run_indices, step_indices - first_index] = batch[columns].to_numpy().T
        # The resampler takes (site, time), so each run is passed as a site.
        dataset = xr.Dataset(
            {name: (("site", "time"), array) for name, array in zip(columns, arrays, strict=True)},
            {"site": runs.index, "time": times},
        )
        resampled = resample_model_output(
            dataset, guidance_step, observations.step, observations.timezone, day_end_offset
        )
        values = resampled.to_dataframe(["site", "time"]).dropna(how="all")
        batch_results.append(runs.join(values.reset_index("time"), how="inner"))
    result = pd.concat(batch_results, ignore_index=True)
    return result.assign(time=result["time"].to_numpy("M8[s]") + phase)
