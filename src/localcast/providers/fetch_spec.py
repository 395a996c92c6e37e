"""The specification from which a site's observations and guidance can be fetched again."""

from dataclasses import dataclass

import pandas as pd

from localcast.core.config import ReadOptions
from localcast.core.time_steps import parse_day_end, parse_step_option
from localcast.data.observation_day import compute_observation_date


@dataclass(frozen=True)
class FetchSpec:
    """A provider, a location and a time convention. Every field is a JSON value."""

    source: str
    """A key of `DATA_PROVIDERS`."""
    site: str
    lat: float
    lon: float
    elevation: float | None = None
    """The elevation in metres, to which Open-Meteo adjusts its temperatures."""
    timezone: str = "UTC"
    station: str | None = None
    """A GHCN-Daily station id."""
    step: str = "1D"
    day_ends: str | None = None
    """The local time, as HH:MM, at which a day ends. None is midnight."""
    precip_day_ends: str | None = None
    """The same for precipitation, if the station observes it at another time than temperature."""

    @property
    def step_duration(self) -> pd.Timedelta:
        """The duration of one step."""
        return pd.Timedelta(parse_step_option(ReadOptions(step=self.step)))

    @property
    def day_end_offset(self) -> pd.Timedelta:
        """The time from 00:00 of a day's date until the end of that day."""
        return parse_day_end(ReadOptions(day_ends=self.day_ends))

    def get_local_date(self, utc_time: pd.Timestamp) -> pd.Timestamp:
        """Return the date of the observation day that contains the naive `utc_time`."""
        return compute_observation_date(utc_time, self.timezone, self.day_end_offset)
