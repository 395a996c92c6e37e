"""NWP guidance from Open-Meteo: the previous runs and the current forecast of ECMWF's IFS.

The service's "historical forecast" is never used. It concatenates the first hours of successive
runs, so it would leak information that was not available at the issue time.
"""

import logging
from dataclasses import replace

import pandas as pd
import xarray as xr

from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.providers.date_ranges import ONE_DAY, DateRange
from localcast.providers.endpoints import FORECAST, PREVIOUS_RUNS
from localcast.providers.fetch_spec import FetchSpec
from localcast.providers.http_client import HttpSession
from localcast.providers.open_meteo import API_FIELDS, fetch_hourly, resample_hourly

logger = logging.getLogger(__name__)

NWP_MODEL_ID = "ecmwf_ifs025"
NWP_MODEL_NAME = "ECMWF's IFS at 0.25°"
NATIVE_STEP = pd.Timedelta(hours=3)
DISSEMINATION_DELAY = pd.Timedelta(hours=9)
"""From a run's start until Open-Meteo serves it. ECMWF states 7 to 9 hours for its open data."""
GUIDANCE_ARCHIVE_START = pd.Timestamp("2024-02-03")
"""The first run that Open-Meteo has archived."""
DEWPOINT_START = pd.Timestamp("2024-03-06")
"""Open-Meteo stores 2 m humidity for the runs from this time on."""
NATIVE_CLOUD_COVER_START = pd.Timestamp("2025-11-22")
"""Runs from this time on have the model's own cloud cover. Open-Meteo estimated that of earlier
runs from upper-air humidity, which makes it a different variable."""
GUIDANCE_VARIABLES = ("temp", "precip", "dewpoint", "cloud_cover", "wind_speed")
RUN_AGES_DAYS = range(1, 8)
"""A native step of age N comes from a run that started at least 24 N hours before it."""
HORIZON_DAYS = 15


def fetch_guidance_table(
    session: HttpSession,
    spec: FetchSpec,
    start: pd.Timestamp | None,
    end: pd.Timestamp | None,
    previous_runs: bool = True,
) -> pd.DataFrame:
    """Return a table of `site, issue_time, time` and the variables.

    It is daily if `spec.step` is one day, and hourly otherwise. It has the valid times from
    `start`, in the runs that were available by the end of the date `end`, or by now.
    """
    today = spec.get_local_date(session.clock.get_utc_now())
    start = max(start or GUIDANCE_ARCHIVE_START, GUIDANCE_ARCHIVE_START)
    end = min(end or today, today)
    if start > end:
        raise InputError(
            f"Guidance is available from {GUIDANCE_ARCHIVE_START:%Y-%m-%d} to today, which "
            f"excludes {start:%Y-%m-%d} to {end:%Y-%m-%d}. Change ",
            Option("guidance_start"),
            " or ",
            Option("end"),
            ", or omit ",
            Option("guidance"),
            ".",
        )
    logger.info("Fetching guidance for %s from %s.", spec.site, DateRange(start, end))
    run_tables = []
    if previous_runs:
        run_tables.append(_fetch_previous_runs(session.scale_progress(0.9), spec, start, end))
    if end == today:
        run_tables.append(_fetch_current_run(session.scale_progress(0.1), spec))
    table = pd.concat(run_tables, ignore_index=True)
    table = table[table["time"] >= start].sort_values(["issue_time", "time"], ignore_index=True)
    values = table.drop(columns=["issue_time", "time"])
    time_columns = table[["issue_time", "time"]].astype("M8[s]")
    table = pd.concat([time_columns, values], axis=1)[values.notna().any(axis=1)]
    table.insert(0, "site", spec.site)
    return table.reset_index(drop=True)


def compute_availability_offset(step: pd.Timedelta) -> pd.Timedelta:
    """Return the time from `valid_time - age` until a previous-run value is certainly available.

    Open-Meteo interpolates an hour from up to two later native steps, which can belong to a later
    run. For a sub-daily `step`, the offset is rounded up to a multiple of it, so that all hours of
    one step have the same issue step.
    """
    offset = 2 * NATIVE_STEP + DISSEMINATION_DELAY
    return offset.ceil(step) if step < ONE_DAY else offset


def get_first_run_time(variable: str, now: pd.Timestamp) -> pd.Timestamp:
    """Return the start of the first run that has `variable` as the forecast at `now` defines it."""
    if variable == "cloud_cover" and now >= NATIVE_CLOUD_COVER_START:
        return NATIVE_CLOUD_COVER_START
    return DEWPOINT_START if variable == "dewpoint" else GUIDANCE_ARCHIVE_START


def _fetch_previous_runs(
    session: HttpSession, spec: FetchSpec, start: pd.Timestamp, end: pd.Timestamp
) -> pd.DataFrame:
    """Return rows whose issue time is the latest at which their last hour can become available."""
    fields_by_age = {
        age: {f"{API_FIELDS[name]}_previous_day{age}": name for name in GUIDANCE_VARIABLES}
        for age in RUN_AGES_DAYS
    }
    all_fields = {
        field: name for fields in fields_by_age.values() for field, name in fields.items()
    }
    now = session.clock.get_utc_now()
    # Interpolation also reads one native step back.
    start_times = {
        field: get_first_run_time(name, now) + age * ONE_DAY + NATIVE_STEP
        for age, fields in fields_by_age.items()
        for field, name in fields.items()
    }
    period = DateRange(
        max(start - 2 * ONE_DAY, GUIDANCE_ARCHIVE_START), end + (RUN_AGES_DAYS[-1] + 1) * ONE_DAY
    )
    table = fetch_hourly(
        session, PREVIOUS_RUNS, "/v1/forecast", NWP_MODEL_ID, spec, period, all_fields, start_times
    )
    tables_by_age = {
        age: table[list(fields)].rename(columns=fields) for age, fields in fields_by_age.items()
    }
    rows = _resample_runs(pd.concat(tables_by_age, names=["site"]), spec).reset_index()
    ages = rows.pop("site")
    last_hour = rows["time"]
    if spec.step_duration == ONE_DAY:
        day_ends = [
            _compute_day_ends(rows["time"], variable_spec)
            for variable_spec in (spec, _get_precipitation_spec(spec))
        ]
        last_hour = pd.concat(day_ends, axis=1).max(axis=1)
    rows["issue_time"] = (
        last_hour - ages * ONE_DAY + compute_availability_offset(spec.step_duration)
    )
    # A value whose issue time is in the future may still be replaced by a later run.
    end_time = _compute_day_ends(pd.Series([end]), spec)[0]
    return rows[rows["issue_time"] <= min(session.clock.get_utc_now(), end_time)]


def _fetch_current_run(session: HttpSession, spec: FetchSpec) -> pd.DataFrame:
    """Return the rows of the current forecast, whose issue time is the time of the download."""
    today = session.clock.get_utc_now().normalize()
    period = DateRange(today - 2 * ONE_DAY, today + HORIZON_DAYS * ONE_DAY)
    fields = {API_FIELDS[name]: name for name in GUIDANCE_VARIABLES}
    table = fetch_hourly(session, FORECAST, "/v1/forecast", NWP_MODEL_ID, spec, period, fields, {})
    issue_time = session.clock.get_utc_now()
    run = pd.concat({0: table.rename(columns=fields)}, names=["site"])
    rows = _resample_runs(run, spec).droplevel("site").reset_index().assign(issue_time=issue_time)
    last_hour = table[API_FIELDS["temp"]].last_valid_index()
    if spec.step_duration < ONE_DAY:
        return rows[rows["time"].between(issue_time, last_hour)]
    # The run covers only part of the day in which it ends.
    last_date = spec.get_local_date(last_hour) - ONE_DAY
    return rows[rows["time"].between(spec.get_local_date(issue_time), last_date)]


def _resample_runs(runs: pd.DataFrame, spec: FetchSpec) -> pd.DataFrame:
    """Aggregate hourly `runs` to days, unless `spec.step` is sub-daily.

    The index level `site` holds the run age, so that all ages are resampled in one call.
    """
    if spec.step_duration < ONE_DAY:
        return runs
    hourly = xr.Dataset.from_dataframe(runs)
    daily = resample_hourly(hourly, spec)
    if spec.precip_day_ends:
        precipitation = resample_hourly(hourly[["precip"]], _get_precipitation_spec(spec))
        daily["precip"] = precipitation["precip"]
    return daily


def _get_precipitation_spec(spec: FetchSpec) -> FetchSpec:
    """Return `spec` with the day boundary of its precipitation."""
    return replace(spec, day_ends=spec.precip_day_ends or spec.day_ends)


def _compute_day_ends(dates: pd.Series, spec: FetchSpec) -> pd.Series:
    """Return the UTC time at which each day ends. At a DST transition, it is the later time."""
    local_times = pd.DatetimeIndex(dates + spec.day_end_offset)
    ends = local_times.tz_localize(spec.timezone, ambiguous=False, nonexistent="shift_forward")
    return pd.Series(ends.tz_convert(None), dates.index)
