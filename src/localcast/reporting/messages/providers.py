"""Messages for the diagnostics of geocoding and of downloads from data providers."""

import pandas as pd

from localcast.core.formatting import format_count, format_list, format_numbered_list
from localcast.core.variables import DAY, VARIABLES
from localcast.reporting.messages.style import MessageStyle


def format_location_selected(style: MessageStyle, label: str, lat: float, lon: float) -> str:
    return f"Place: {label}."


def format_ambiguous_location(style: MessageStyle, matches: list[str], selected_number: int) -> str:
    other_matches = format_numbered_list(matches, excluded_number=selected_number)
    return f"Other matches, for {style.format_option('match')}: {other_matches}."


def format_station_metadata_unavailable(style: MessageStyle, error: str) -> str:
    return f"The station's time zone and position could not be looked up: {error}."


def format_reanalysis_provider(
    style: MessageStyle,
    provider: str,
    resolution_km: int,
    adjusts_to_elevation: bool,
    uses_solar_days: bool,
) -> str:
    text = (
        f"Source: {provider}. It is reanalysis, not observation: a weather model's estimate for an "
        f"area about {resolution_km} km wide, "
    )
    if adjusts_to_elevation:
        text += "adjusted to the place's elevation"
    else:
        text += "at that area's mean elevation"
    return f"{text} and in days of solar time." if uses_solar_days else f"{text}."


def format_station_provider(style: MessageStyle, provider: str) -> str:
    return f"Source: {provider}. It is observed at the station, in the station's reporting days."


def format_observations_fetched(
    style: MessageStyle,
    variables: list[str],
    step_count: int,
    step: pd.Timedelta,
    start: pd.Timestamp,
    end: pd.Timestamp,
) -> str:
    return (
        f"History: {format_list(variables, len(VARIABLES))}, "
        f"in {_format_step_count(step_count, step)} "
        f"from {style.format_time(start, step)} to {style.format_time(end, step)}."
    )


def format_fetched_day_boundary(
    style: MessageStyle,
    timezone: str,
    day_ends: str | None,
    precip_day_ends: str | None,
    is_station: bool,
) -> str:
    text = f"Days end at {day_ends or 'midnight'}, {timezone}."
    if precip_day_ends:
        text += f" Those of precipitation end at {precip_day_ends}."
    if is_station:
        text += (
            f" If the station's days end at another time, set {style.format_option('day_ends')}."
        )
    return text


def format_fetched_data_age(
    style: MessageStyle, age_days: int, provider_delay_days: int | None
) -> str:
    text = f"The newest value is {format_count(age_days, 'day')} old."
    if provider_delay_days is not None:
        text += f" This source runs about {provider_delay_days} days behind."
    return text


def format_reanalysis_gaps(
    style: MessageStyle,
    missing_count: int,
    expected_count: int,
    step: pd.Timedelta,
    start: pd.Timestamp,
    end: pd.Timestamp,
) -> str:
    return (
        f"Temperature or precipitation is missing for {_format_step_count(missing_count, step)} of "
        f"{expected_count:,}, from {style.format_time(start, step)} to "
        f"{style.format_time(end, step)}. A response with gaps is not cached, so fetch again "
        "once the service has restored them."
    )


def format_fetched_variable_unusable(style: MessageStyle, variable: str) -> str:
    return f"Not usable: {variable}."


def format_guidance_longitude_mismatch(
    style: MessageStyle, station: str, guidance_lon: float, station_lon: float
) -> str:
    return (
        f"Guidance is fetched for longitude {guidance_lon}, but the station is at {station_lon}. "
        f"{_format_rerun_remedy(style, station)}"
    )


def format_guidance_day_boundary_mismatch(
    style: MessageStyle, station: str, observation_time: str
) -> str:
    return (
        "Guidance is fetched for days that end at midnight, but the station reports at "
        f"{observation_time}. {_format_rerun_remedy(style, station)}"
    )


def format_open_meteo_terms(style: MessageStyle) -> str:
    return (
        "Weather data by Open-Meteo.com (https://open-meteo.com), under CC BY 4.0: credit it with "
        "a link. Its free service is for non-commercial use only."
    )


def format_era5_terms(style: MessageStyle) -> str:
    return (
        f"{format_open_meteo_terms(style)} ERA5 is modified Copernicus Climate Change Service "
        "information."
    )


def format_nasa_power_terms(style: MessageStyle) -> str:
    return "NASA POWER's data is free to use. Credit NASA Langley Research Center's POWER project."


def format_ghcn_daily_terms(style: MessageStyle) -> str:
    return (
        "Credit NOAA NCEI's GHCN-Daily. Data from outside the United States may be for "
        "non-commercial use only (WMO Resolution 40)."
    )


def _format_step_count(count: int, step: pd.Timedelta) -> str:
    return format_count(count, "day" if step == DAY else "step")


def _format_rerun_remedy(style: MessageStyle, station: str) -> str:
    return (
        f"To correct that, repeat `run` with {style.format_option('place', station)} and a new "
        f"{style.format_option('out')}."
    )
