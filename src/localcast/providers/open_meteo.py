"""The client of Open-Meteo's hourly API, and the download of ERA5 through it.

Hourly values are always requested in GMT and aggregated to days here. The service's own daily
values apply the current UTC offset to every date, shift zones such as India's by half an hour, and
accumulate precipitation from 23:00 to 23:00.
"""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from localcast.data import units
from localcast.data.resampling import resample_model_output
from localcast.providers.date_ranges import ONE_DAY, DateRange
from localcast.providers.endpoints import ARCHIVE, Endpoint
from localcast.providers.errors import SCHEMA_ERRORS, InvalidResponseError
from localcast.providers.fetch_spec import FetchSpec
from localcast.providers.http_client import HttpRequest, HttpSession
from localcast.providers.rate_limit import compute_request_weight

HOUR = pd.Timedelta(hours=1)
ERA5_START = pd.Timestamp("1940-01-01")
API_FIELDS = {
    "temp": "temperature_2m",
    "precip": "precipitation",  # "rain" excludes snow, and in forecasts also showers.
    "dewpoint": "dew_point_2m",
    "humidity": "relative_humidity_2m",
    "cloud_cover": "cloud_cover",
    "pressure": "pressure_msl",
    "wind_speed": "wind_speed_10m",
    "wind_direction": "wind_direction_10m",
}
"""Open-Meteo's field name for each variable."""
_REQUIRED_VARIABLES = ("temp", "precip")
_MAX_UNSPLIT_DAYS = 31
"""A longer period is requested one calendar year at a time."""


def fetch_era5(session: HttpSession, spec: FetchSpec, period: DateRange) -> pd.DataFrame:
    """Return ERA5 indexed by time, from its first through its last complete step.

    The recent days that ERA5 does not cover yet are omitted, and never filled from another model.
    """
    # A local day overlaps the UTC dates before and after it.
    padded_period = DateRange(
        max(period.start - 2 * ONE_DAY, ERA5_START),
        min(period.end + ONE_DAY, session.clock.get_utc_now().normalize()),
    )
    fields = {field: name for name, field in API_FIELDS.items()}
    table = fetch_hourly(session, ARCHIVE, "/v1/archive", "era5", spec, padded_period, fields, {})
    table = table.rename(columns=fields)
    if spec.step_duration > HOUR:
        hourly = xr.Dataset.from_dataframe(table).expand_dims(site=[spec.site])
        table = resample_hourly(hourly, spec).droplevel("site")
    complete_times = table.index[table[list(_REQUIRED_VARIABLES)].notna().all(axis=1)]
    if complete_times.empty:
        return table.iloc[:0]
    return table.loc[complete_times[0] : complete_times[-1]]


def resample_hourly(hourly: xr.Dataset, spec: FetchSpec) -> pd.DataFrame:
    """Resample arrays of shape (site, time) to `spec.step`, as a table indexed by site and time."""
    resampled = resample_model_output(
        hourly, HOUR, spec.step_duration, spec.timezone, spec.day_end_offset
    )
    return resampled.to_dataframe(["site", "time"]).round(2)


def fetch_hourly(
    session: HttpSession,
    endpoint: Endpoint,
    path: str,
    nwp_model: str,
    spec: FetchSpec,
    period: DateRange,
    fields: Mapping[str, str],
    start_times: Mapping[str, pd.Timestamp],
) -> pd.DataFrame:
    """Return every hour of the UTC dates in `period`, in localcast's units.

    `fields` maps each of the service's fields to its variable. `start_times` gives the first valid
    hour of the fields that have one. Earlier values become NaN. A later null is a gap that the
    service may still fill, so that response is not cached.
    """
    query: dict[str, str | float] = {
        "latitude": spec.lat,
        "longitude": spec.lon,
        **({} if spec.elevation is None else {"elevation": spec.elevation}),
        # The default combines several models, which makes a time series inhomogeneous.
        "models": nwp_model,
        "hourly": ",".join(fields),
        "timezone": "GMT",
        "wind_speed_unit": "ms",
    }
    now = session.clock.get_utc_now()
    tables = []
    for chunk in period.split_by_years(1) if period.day_count > _MAX_UNSPLIT_DAYS else [period]:
        dates = {"start_date": f"{chunk.start:%Y-%m-%d}", "end_date": f"{chunk.end:%Y-%m-%d}"}
        weight = compute_request_weight(len(fields), chunk.day_count)
        request = HttpRequest(endpoint, path, query | dates, chunk.get_cache_max_age(now), weight)
        allow_empty = chunk.may_be_empty(now) if endpoint is ARCHIVE else chunk.start > now
        parse_body = partial(_parse_period_response, fields, chunk, allow_empty)
        is_complete = partial(_has_no_gaps, start_times)
        tables.append(session.fetch_response(request, parse_body, is_complete))
        session.report_progress(chunk.day_count / period.day_count)
    table = pd.concat(tables)
    return table.where(_build_validity_mask(table, start_times))


def parse_json_response(body: bytes) -> dict[str, Any]:
    """Return the JSON object in `body`.

    If the service fails while streaming, it appends plain text to a response with status 200.
    """
    try:
        payload = json.loads(body)
    except ValueError:
        raise InvalidResponseError("a response that is truncated or is not JSON") from None
    if not isinstance(payload, dict) or payload.get("error"):
        raise InvalidResponseError("a response with an unexpected schema")
    return payload


def parse_hourly_response(body: bytes, fields: Mapping[str, str]) -> pd.DataFrame:
    """Return `fields` indexed by UTC time, converted from the units that the response states."""
    payload = parse_json_response(body)
    try:
        hourly = payload["hourly"]
        columns = {}
        times = pd.DatetimeIndex(np.array(hourly["time"], "M8[s]"), name="time")
        for field, name in fields.items():
            values = np.array(hourly[field], float)
            if np.isfinite(values).any():
                unit_text = payload["hourly_units"][field]
                unit = units.parse_unit(unit_text, name)
                if unit is None:
                    raise ValueError(f"{field} is in {unit_text}")
                values = units.convert_to_standard_unit(values, unit, name, HOUR)
            columns[field] = values
        return pd.DataFrame(columns, times - pd.Timedelta(seconds=payload["utc_offset_seconds"]))
    except SCHEMA_ERRORS as error:
        raise InvalidResponseError(f"a response with an unexpected schema ({error})") from None


def _parse_period_response(
    fields: Mapping[str, str], period: DateRange, allow_empty: bool, body: bytes
) -> pd.DataFrame:
    """Parse `body`, which must have exactly the hours of `period`.

    Unless `allow_empty` is True, it must also have a value of each of `_REQUIRED_VARIABLES`.
    """
    table = parse_hourly_response(body, fields)
    expected_times = pd.date_range(period.start, periods=24 * period.day_count, freq=HOUR)
    if len(table) != len(expected_times) or (table.index != expected_times).any():
        raise InvalidResponseError(
            f"{len(table):,} hours for {period} instead of the {len(expected_times):,} requested"
        )
    if allow_empty:
        return table
    for name in _REQUIRED_VARIABLES:
        values = table[[field for field in fields if fields[field] == name]]
        if values.isna().all(axis=None):
            raise InvalidResponseError(f"only nulls for {API_FIELDS[name]} from {period}")
    return table


def _build_validity_mask(
    table: pd.DataFrame, start_times: Mapping[str, pd.Timestamp]
) -> pd.DataFrame:
    columns = {field: table.index >= start_times.get(field, table.index[0]) for field in table}
    return pd.DataFrame(columns, table.index)


def _has_no_gaps(start_times: Mapping[str, pd.Timestamp], table: pd.DataFrame) -> bool:
    return not (table.isna() & _build_validity_mask(table, start_times)).any(axis=None)
