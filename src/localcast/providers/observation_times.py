"""Aligns the day boundaries of a fetch specification with a station's observation times."""

from dataclasses import replace

import pandas as pd

from localcast.core.time_zones import normalize_zone_name
from localcast.io.tabular.files import InMemoryFile
from localcast.io.tabular.formats import ghcn_daily
from localcast.providers.fetch_spec import FetchSpec


def apply_observation_times(
    spec: FetchSpec, file: InMemoryFile, keep_timezone: bool, year: int
) -> FetchSpec:
    """Return `spec` with the day boundaries in the GHCN-Daily `file`, unless it has `day_ends`.

    Observers read their instruments in civil time, but a station that reports calendar days keeps
    standard time all year. Its offset in `year` becomes the time zone, unless `keep_timezone`.
    """
    if spec.day_ends:
        return spec
    temperature_time, precipitation_time = ghcn_daily.read_observation_times(
        file.data.decode(errors="replace")
    )
    if {temperature_time, precipitation_time} - {None, ghcn_daily.MIDNIGHT}:
        return replace(
            spec,
            day_ends=None if temperature_time == ghcn_daily.MIDNIGHT else temperature_time,
            precip_day_ends=None if precipitation_time == temperature_time else precipitation_time,
        )
    if keep_timezone:
        return spec
    january_and_july = [pd.Timestamp(year, month, 15, tz=spec.timezone) for month in (1, 7)]
    standard_time = min(january_and_july, key=pd.Timestamp.utcoffset)
    return replace(spec, timezone=normalize_zone_name(f"{standard_time:%z}"))
