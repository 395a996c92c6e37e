"""The registry of providers of observations and reanalysis."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.io.tabular.files import InMemoryFile
from localcast.providers.date_ranges import DateRange
from localcast.providers.fetch_spec import FetchSpec
from localcast.providers.http_client import HttpSession
from localcast.providers.nasa_power import fetch_power_files
from localcast.providers.noaa import fetch_station_files
from localcast.providers.open_meteo import ERA5_START, fetch_era5


@dataclass(frozen=True)
class DataProvider:
    """A source of observations or reanalysis, and its capabilities."""

    name: str
    fetch_data: Callable[[HttpSession, FetchSpec, DateRange], pd.DataFrame | list[InMemoryFile]]
    """Returns a table indexed by time in localcast's units, or files that localcast can read."""
    terms: Diagnostic
    """The licence and the required attribution."""
    start_date: pd.Timestamp
    default_years: int
    """The default length of a daily download."""
    delay_days: int | None = None
    """The latency of a reanalysis. None for observations."""
    resolution_km: int | None = None
    """The approximate grid spacing of a reanalysis. None for observations."""
    adjusts_to_elevation: bool = False
    is_hourly: bool = False
    requires_station: bool = False
    uses_solar_days: bool = False
    """Whether its days are in local solar time, regardless of the civil time zone."""

    @property
    def is_reanalysis(self) -> bool:
        return self.delay_days is not None

    @property
    def uses_civil_days(self) -> bool:
        """Whether its days depend on the time zone and on `day_ends`."""
        return self.is_hourly or self.requires_station


OPEN_METEO_TERMS = Diagnostic("open_meteo_terms")
DEFAULT_PROVIDER = "open-meteo"
DEFAULT_STATION_PROVIDER = "noaa"
DATA_PROVIDERS = {
    DEFAULT_PROVIDER: DataProvider(
        "ERA5, from Open-Meteo",
        fetch_era5,
        Diagnostic("era5_terms"),
        ERA5_START,
        default_years=20,
        delay_days=5,
        resolution_km=25,
        adjusts_to_elevation=True,
        is_hourly=True,
    ),
    "nasa-power": DataProvider(
        "MERRA-2, from NASA POWER",
        fetch_power_files,
        Diagnostic("nasa_power_terms"),
        pd.Timestamp("1981-01-01"),
        default_years=20,
        delay_days=3,
        resolution_km=55,
        uses_solar_days=True,
    ),
    DEFAULT_STATION_PROVIDER: DataProvider(
        "GHCN-Daily, from NOAA",
        fetch_station_files,
        Diagnostic("ghcn_daily_terms"),
        pd.Timestamp("1750-01-01"),
        default_years=30,
        requires_station=True,
    ),
}


def resolve_provider_key(name: str) -> str:
    """Return the key of `DATA_PROVIDERS` that matches `name`, ignoring case and punctuation."""
    letters = "".join(filter(str.isalpha, name.lower()))
    for key in DATA_PROVIDERS:
        if key.replace("-", "") == letters:
            return key
    raise InputError(
        Option("source"), f' must be one of {", ".join(DATA_PROVIDERS)}, not "{name}".'
    )
