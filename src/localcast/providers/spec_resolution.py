"""Resolves a place and the user's options to a fetch specification."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from localcast.core.config import ReadOptions
from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.core.time_steps import parse_step_option
from localcast.core.time_zones import get_solar_zone
from localcast.io.read_options import normalize_read_options
from localcast.io.tabular.header_detection import normalize_text
from localcast.providers.date_ranges import ONE_DAY
from localcast.providers.errors import ServiceError
from localcast.providers.fetch_spec import FetchSpec
from localcast.providers.geocoding import (
    add_timezone_and_elevation,
    check_station_position,
    format_nearest_stations,
    geocode_location,
)
from localcast.providers.http_client import HttpSession
from localcast.providers.noaa import parse_station_id
from localcast.providers.registry import (
    DATA_PROVIDERS,
    DEFAULT_PROVIDER,
    DEFAULT_STATION_PROVIDER,
    DataProvider,
    resolve_provider_key,
)


@dataclass(frozen=True)
class FetchOptions:
    """The options of `fetch` that determine the fetch specification. None selects the default."""

    source: str | None = None
    match: int | None = None
    site: str | None = None
    timezone: str | None = None
    step: str | None = None
    day_ends: str | None = None
    position: str | tuple[float, float] | None = None


def resolve_fetch_spec(
    session: HttpSession, query: Any, options: FetchOptions
) -> tuple[FetchSpec, list[Diagnostic]]:
    """Return the fetch specification for a name, coordinates or a station id.

    The diagnostics give the selected location and any other matches.
    """
    default_key = DEFAULT_STATION_PROVIDER if parse_station_id(query) else DEFAULT_PROVIDER
    provider_key = resolve_provider_key(options.source or default_key)
    provider = DATA_PROVIDERS[provider_key]
    read_options = _validate_options(options, provider)
    location, diagnostics = geocode_location(session, query, options.match, options.position)
    if provider.requires_station and not location.station:
        raise InputError(
            Option("source", provider_key),
            f" takes a station id. The stations nearest to {location} are "
            f"{format_nearest_stations(session, location)}. Not all of them still report.",
        )
    try:
        if provider.uses_civil_days and not (read_options.timezone or location.timezone):
            location = add_timezone_and_elevation(session, location)
        if options.position is None:
            check_station_position(session, location)
    except ServiceError as error:
        # A station's own observations do not depend on Open-Meteo.
        if not provider.requires_station:
            raise
        diagnostics.append(Diagnostic("station_metadata_unavailable", error=str(error)))
    civil_timezone = None if provider.uses_solar_days else location.timezone
    spec = FetchSpec(
        source=provider_key,
        site=normalize_text(read_options.site or location.site),
        lat=location.lat,
        lon=location.lon,
        elevation=location.elevation,
        timezone=read_options.timezone or civil_timezone or get_solar_zone(location.lon),
        station=location.station,
        step=read_options.step or "1D",
        day_ends=read_options.day_ends,
    )
    selection = Diagnostic("location_selected", label=str(location), lat=spec.lat, lon=spec.lon)
    return spec, [selection, *diagnostics]


def _validate_options(options: FetchOptions, provider: DataProvider) -> ReadOptions:
    """Return the normalised site and time options, if `provider` supports them."""
    read_options = normalize_read_options(
        ReadOptions(
            site=options.site,
            timezone=options.timezone,
            step=options.step,
            day_ends=options.day_ends,
        )
    )
    step = parse_step_option(read_options) or ONE_DAY
    if step % pd.Timedelta(hours=1):
        raise InputError(
            Option("step"),
            f" must be a whole number of hours, such as 1h or 1D, not {options.step}.",
        )
    alternative = (", or use ", Option("source", DEFAULT_PROVIDER), ".")
    if provider.requires_station and step < ONE_DAY:
        raise InputError(
            f"{provider.name} has only daily values. Omit ", Option("step"), *alternative
        )
    if not provider.uses_civil_days and (step < ONE_DAY or read_options.day_ends):
        raise InputError(
            f"{provider.name} has only daily values, with a fixed day boundary. Omit ",
            Option("step"),
            " and ",
            Option("day_ends"),
            *alternative,
        )
    return read_options
