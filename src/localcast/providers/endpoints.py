"""The base URLs of the providers' services, and their configuration by environment variables."""

import os
from dataclasses import dataclass

from localcast.core.errors import MessagePart
from localcast.core.options import Option

API_KEY_VARIABLE = "LOCALCAST_OPEN_METEO_KEY"


@dataclass(frozen=True)
class Endpoint:
    """One HTTP service of a provider."""

    name: str
    url_variable: str
    """The environment variable that overrides `default_url`."""
    default_url: str
    accepts_api_key: bool = False
    """True for Open-Meteo, whose paying customers have an API key, other hosts and no quota."""
    outage_remedy: tuple[MessagePart, ...] = ()
    """Replaces the default remedy in the error message after the last failed attempt."""

    @property
    def api_key(self) -> str:
        """The API key to send, or "" if there is none."""
        return os.environ.get(API_KEY_VARIABLE, "").strip() if self.accepts_api_key else ""

    @property
    def is_rate_limited(self) -> bool:
        """Whether requests count against Open-Meteo's free quota."""
        return self.accepts_api_key and not self.api_key

    @property
    def url(self) -> str:
        """The base URL, without a trailing slash."""
        url = self.default_url.replace("://", "://customer-") if self.api_key else self.default_url
        return (os.environ.get(self.url_variable) or url).rstrip("/")


def _build_open_meteo_endpoint(service_name: str, subdomain: str) -> Endpoint:
    return Endpoint(
        f"Open-Meteo's {service_name} service",
        f"LOCALCAST_{service_name.upper().replace(' ', '_')}_URL",
        f"https://{subdomain}.open-meteo.com",
        accepts_api_key=True,
    )


GEOCODING = _build_open_meteo_endpoint("geocoding", "geocoding-api")
ARCHIVE = _build_open_meteo_endpoint("archive", "archive-api")
FORECAST = _build_open_meteo_endpoint("forecast", "api")
PREVIOUS_RUNS = _build_open_meteo_endpoint("previous runs", "previous-runs-api")
NASA_POWER = Endpoint("NASA POWER", "LOCALCAST_NASA_POWER_URL", "https://power.larc.nasa.gov")
NOAA = Endpoint(
    "NOAA",
    "LOCALCAST_NOAA_URL",
    "https://www.ncei.noaa.gov",
    outage_remedy=(
        "NOAA's server has intermittent outages. Try again later, or give the station's LAT,LON "
        "with ",
        Option("source", "open-meteo"),
        " for reanalysis",
    ),
)
ENDPOINTS = (GEOCODING, ARCHIVE, FORECAST, PREVIOUS_RUNS, NASA_POWER, NOAA)
