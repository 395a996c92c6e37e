"""Geocoding: resolves a place name, coordinates or a GHCN-Daily station id to a location."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import InputError
from localcast.core.formatting import format_numbered_list, replace_control_characters
from localcast.core.options import Option
from localcast.core.time_zones import normalize_zone_name
from localcast.io.column_aliases import normalize_name
from localcast.io.filenames import decode_filename
from localcast.providers import station_positions
from localcast.providers.endpoints import FORECAST, GEOCODING
from localcast.providers.errors import SCHEMA_ERRORS, InvalidResponseError
from localcast.providers.http_client import CACHE_ONE_MONTH, HttpRequest, HttpSession
from localcast.providers.noaa import fetch_station_list, parse_station_id
from localcast.providers.open_meteo import parse_json_response

_DEGREES = r"([-+]?\d+(?:\.\d*)?) ?°? ?"
_COORDINATES_PATTERN = re.compile(rf"\(?{_DEGREES}([NS])? ?[,; ] ?{_DEGREES}([EW])?\)?")
_NAME_PATTERN = re.compile(r"[^\W\dNSEWnsew]|^[^\d]+$|^\d{4,}$")
"""Matches text with a letter other than a hemisphere, text without digits, or a postal code."""
_REGION_FIELDS = ("admin2", "admin1", "country")
_COUNTRY_ALIASES = {"usa": "us", "uk": "gb", "uae": "ae"}
_NEAREST_STATION_COUNT = 5
_ELEVATION_MISMATCH_M = 100
_ELEVATION_MATCH_M = 30


@dataclass(frozen=True)
class Location:
    """A geocoded point, in degrees, with its elevation in metres."""

    site: str
    lat: float
    lon: float
    elevation: float | None = None
    timezone: str | None = None
    station: str | None = None
    qualifiers: tuple[str, ...] = ()
    """The names of its district, state and country, or the name of its station."""

    def __str__(self) -> str:
        names = ", ".join(dict.fromkeys([self.site, *self.qualifiers]))
        position_text = _format_position(self.lat, self.lon)
        details = [] if position_text == self.site else [position_text]
        if self.elevation is not None:
            details.append(f"{self.elevation:,.0f} m")
        return f"{names} ({', '.join(details)})" if details else names


GazetteerResults = list[tuple[Location, set[str]]]
"""Each match, with the normalised names of the regions that contain it."""


def geocode_location(
    session: HttpSession, query: Any, match: int | None, position: Any
) -> tuple[Location, list[Diagnostic]]:
    """Return the location for `query`, and a diagnostic if it has other matches.

    `match` is the 1-based number of the match to select. A `position` that is not None replaces
    the one in the station list or the gazetteer.
    """
    override = None if position is None else _parse_position(position)
    if position is not None and override is None:
        raise InputError(
            Option("position", position),
            " is not a latitude and a longitude in degrees. Write it like 51.479,-0.449, with a "
            "minus sign for south and west.",
        )
    if station_id := parse_station_id(query):
        candidates = [_locate_station(session, station_id)]
    elif isinstance(query, str) and _NAME_PATTERN.search(query):
        candidates = _search_name(session, decode_filename(query))
    elif override:
        raise InputError(f"The place {query} is already a position. Omit ", Option("position"), ".")
    else:
        candidates = [_parse_location(query)]
    match_number = 1 if match is None else match
    candidate_labels = [str(candidate) for candidate in candidates]
    if not 1 <= match_number <= len(candidates):
        raise InputError(
            Option("match"),
            f" is {match}, but {query} has only: {format_numbered_list(candidate_labels)}.",
        )
    location = candidates[match_number - 1]
    if override:
        elevation = location.elevation if location.station else None
        location = replace(
            location, lat=override[0], lon=override[1], elevation=elevation, timezone=None
        )
    if len(candidates) == 1:
        return location, []
    return location, [
        Diagnostic("ambiguous_location", matches=candidate_labels, selected_number=match_number)
    ]


def add_timezone_and_elevation(session: HttpSession, location: Location) -> Location:
    """Return `location` with Open-Meteo's time zone, and its terrain elevation if there is none."""
    timezone, terrain_m = _fetch_timezone_and_elevation(session, location.lat, location.lon)
    elevation = terrain_m if location.elevation is None else location.elevation
    return replace(location, timezone=timezone, elevation=elevation)


def check_station_position(session: HttpSession, location: Location) -> None:
    """Raise `InputError` if the station's elevation fits the terrain only at a mirrored position.

    A mismatch alone does not indicate an error: coordinates that are rounded to minutes miss a
    mountain station's elevation by hundreds of metres.
    """
    if location.station is None or location.elevation is None:
        return
    terrain_m = _fetch_timezone_and_elevation(session, location.lat, location.lon)[1]
    # The terrain model is exactly 0 at sea.
    tolerance_m = _ELEVATION_MATCH_M if terrain_m == 0 else _ELEVATION_MISMATCH_M
    if terrain_m is None or abs(terrain_m - location.elevation) <= tolerance_m:
        return
    country_stations = station_positions.select_country_stations(
        fetch_station_list(session), location.station
    )
    for lat, lon in station_positions.list_mirrored_positions(location.lat, location.lon):
        distances = station_positions.compute_station_distances_km(country_stations, (lat, lon))
        if not (distances < station_positions.SAME_REGION_KM).any():
            continue
        mirrored_m = _fetch_timezone_and_elevation(session, lat, lon)[1]
        if mirrored_m and abs(mirrored_m - location.elevation) <= _ELEVATION_MATCH_M:
            raise InputError(
                f"NOAA's position for {location} may have lost a minus sign: the terrain is at "
                f"{terrain_m:,.0f} m there, and at {mirrored_m:,.0f} m at "
                f"{_format_position(lat, lon)}. Set ",
                Option("position", (lat, lon)),
                " to correct it, or ",
                Option("position", (location.lat, location.lon)),
                " to confirm it.",
            )


def format_nearest_stations(session: HttpSession, location: Location) -> str:
    """Return the id, name and distance of the GHCN-Daily stations nearest to `location`."""
    stations = fetch_station_list(session)
    distances = station_positions.find_nearest_stations(
        stations, (location.lat, location.lon), _NEAREST_STATION_COUNT
    )
    return "; ".join(
        f"{station_id} ({stations.at[station_id, 'name']}, {distance_km:.0f} km)"
        for station_id, distance_km in distances.items()
    )


def parse_search_response(body: bytes) -> GazetteerResults:
    """Parse a response of Open-Meteo's geocoding service, which omits every empty field."""
    try:
        results = parse_json_response(body).get("results", ())
        return [_parse_search_result(result) for result in results]
    except SCHEMA_ERRORS as error:
        raise InvalidResponseError(f"a response with an unexpected schema ({error})") from None


def _parse_position(value: Any) -> station_positions.Position | None:
    """Return (latitude, longitude) from text or a pair of numbers, or None if it is invalid."""
    text = ",".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
    match = _COORDINATES_PATTERN.fullmatch(" ".join(text.upper().replace("−", "-").split()))
    if not match:
        return None
    lat, lon = float(match[1]), float(match[3])
    if abs(lat) > 90 or not -180 <= lon <= 360:
        return None
    lat = -abs(lat) if match[2] == "S" else lat
    lon = -abs(lon) if match[4] == "W" else round(lon - 360 if lon > 180 else lon, 6)
    return lat, lon


def _parse_location(query: Any) -> Location:
    if not (position := _parse_position(query)):
        raise InputError(
            f'"{query}" is not a name, a GHCN station id, or a latitude and a longitude. Write it '
            "like Srinagar, USW00014819 or 34.08,74.80, with a minus sign for south and west."
        )
    return Location(_format_position(*position), *position)


def _locate_station(session: HttpSession, station_id: str) -> Location:
    stations = fetch_station_list(session)
    if station_id not in stations.index:
        matching_ids = stations.index[stations.index.str.upper() == station_id.upper()]
        if matching_ids.empty:
            raise InputError(
                f"GHCN-Daily has no station {station_id}. Check the id, or give a place with ",
                Option("source", "noaa"),
                " to see the stations near it.",
            )
        station_id = matching_ids[0]
    listed_elevation, name = stations.loc[station_id, ["elevation", "name"]]
    elevation = None if pd.isna(listed_elevation) else float(listed_elevation)
    lat, lon = station_positions.resolve_station_position(stations, station_id)
    return Location(station_id, lat, lon, elevation, station=station_id, qualifiers=(name,))


def _search_name(session: HttpSession, query: str) -> list[Location]:
    """Return the matches for a name that lie in every region after a comma.

    The service resolves one state or country per request, abbreviations included. Districts are
    matched here, against the results for the unqualified name.
    """
    name, *regions = (part.strip() for part in query.split(","))
    results = _search_gazetteer(session, name)
    if not results:
        raise InputError(
            f'No place is named "{name}". Check the spelling, or give a nearby town, or a latitude '
            "and a longitude as in 34.08,74.80."
        )
    matches_by_region = {
        region: dict(_search_gazetteer(session, f"{name}, {region}"))
        for region in filter(None, regions)
    }
    candidates: dict[Location, set[str]] = {}
    for matches in (*matches_by_region.values(), dict(results)):
        candidates |= matches
    for region, matches in matches_by_region.items():
        region_key = _COUNTRY_ALIASES.get(normalize_name(region), normalize_name(region))
        candidates = {
            location: region_keys
            for location, region_keys in candidates.items()
            if location in matches or region_key in region_keys
        }
    if candidates:
        return list(candidates)
    raise InputError(
        f'No "{name}" is in {", ".join(regions)}. Give the name alone, with ',
        Option("match"),
        f" and one of these: {format_numbered_list([str(location) for location, _ in results])}.",
    )


def _search_gazetteer(session: HttpSession, name: str) -> GazetteerResults:
    query: dict[str, str | float] = {"name": name, "count": 100, "language": "en"}
    request = HttpRequest(GEOCODING, "/v1/search", query, CACHE_ONE_MONTH)
    return session.fetch_response(request, parse_search_response)


def _parse_search_result(result: dict[str, Any]) -> tuple[Location, set[str]]:
    regions = tuple(_sanitize_name(result[key]) for key in _REGION_FIELDS if result.get(key))
    lat, lon = float(result["latitude"]), float(result["longitude"])
    if not (abs(lat) <= 90 and abs(lon) <= 180):
        raise ValueError(f"the position {lat},{lon} is out of range")
    timezone = None
    # A zone that the local tz database lacks stays None, and is then requested by position.
    with suppress(InputError):
        timezone = normalize_zone_name(result["timezone"]) if result.get("timezone") else None
    name, elevation = _sanitize_name(result["name"]), _get_elevation(result)
    location = Location(name, lat, lon, elevation, timezone, qualifiers=regions)
    return location, {
        normalize_name(region) for region in (*regions, result.get("country_code", ""))
    }


def _fetch_timezone_and_elevation(
    session: HttpSession, lat: float, lon: float
) -> tuple[str, float | None]:
    query: dict[str, str | float] = {"latitude": lat, "longitude": lon}
    query |= {"timezone": "auto", "forecast_days": 1, "hourly": "temperature_2m"}
    request = HttpRequest(FORECAST, "/v1/forecast", query, CACHE_ONE_MONTH)
    return session.fetch_response(request, _parse_timezone_and_elevation)


def _parse_timezone_and_elevation(body: bytes) -> tuple[str, float | None]:
    payload = parse_json_response(body)
    try:
        return normalize_zone_name(payload["timezone"]), _get_elevation(payload)
    except SCHEMA_ERRORS:
        raise InvalidResponseError("a response with no valid time zone or elevation") from None


def _sanitize_name(text: str) -> str:
    """Replace lone surrogates and control characters."""
    return replace_control_characters(text.encode(errors="replace").decode())


def _get_elevation(payload: dict[str, Any]) -> float | None:
    """Return the elevation in metres, or None for GeoNames' out-of-range missing-value codes."""
    elevation = payload.get("elevation")
    return elevation if elevation is not None and -450 < elevation < 9000 else None


def _format_position(lat: float, lon: float) -> str:
    return f"{abs(lat):.2f}{'S' if lat < 0 else 'N'} {abs(lon):.2f}{'W' if lon < 0 else 'E'}"
