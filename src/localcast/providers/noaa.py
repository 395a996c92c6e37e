"""The client of NOAA's GHCN-Daily: the station list and the observations of one station."""

import gzip
import re
import zlib

import pandas as pd

from localcast.io.tabular.files import InMemoryFile
from localcast.providers.date_ranges import DateRange
from localcast.providers.endpoints import NOAA
from localcast.providers.errors import InvalidResponseError
from localcast.providers.fetch_spec import FetchSpec
from localcast.providers.http_client import CACHE_ONE_MONTH, HttpRequest, HttpSession

_STATION_ID_PATTERN = re.compile(r"(?=.*\d)[A-Za-z]{2}[\w-]{9}", re.ASCII)
"""A country code and nine characters of either case. Unlike a place name, it contains a digit."""
_BASE_PATH = "/pub/data/ghcn/daily"
_OBSERVATION_LINE_PATTERN = re.compile(
    rb"^[\w-]{11},(\d{8}),(?:TMAX|TMIN|TAVG|PRCP|ADPT|ASLP|ASTP|AWND|RHAV),.*", re.M
)
_NUMERIC_COLUMN_SLICES = {"lat": slice(12, 20), "lon": slice(21, 30), "elevation": slice(31, 37)}
_MIN_VALID_LINE_FRACTION = 0.9


def parse_station_id(query: object) -> str | None:
    """Return `query` without any "GHCND:" prefix if it is a GHCN-Daily station id, else None."""
    text = re.sub(r"(?i)^GHCND:", "", str(query).strip())
    return text if _STATION_ID_PATTERN.fullmatch(text) else None


def fetch_station_list(session: HttpSession) -> pd.DataFrame:
    """Return the columns `lat, lon, elevation, name`, indexed by station id."""
    path = f"{_BASE_PATH}/ghcnd-stations.txt"
    request = HttpRequest(NOAA, path, cache_max_age=CACHE_ONE_MONTH, stale_if_error=True)
    return session.fetch_response(request, _parse_station_list)


def fetch_station_files(
    session: HttpSession, spec: FetchSpec, period: DateRange
) -> list[InMemoryFile]:
    """Return the lines within `period` of the station's file, as one file or none.

    The service has no date filter, so the whole file is downloaded.
    """
    request = HttpRequest(NOAA, f"{_BASE_PATH}/by_station/{spec.station}.csv.gz")
    matches = session.fetch_response(request, _parse_observation_lines)
    session.report_progress(1)
    start, end = (f"{date:%Y%m%d}".encode() for date in (period.start, period.end))
    lines = [match[0] for match in matches if start <= match[1] <= end]
    return [InMemoryFile(f"{spec.station}.csv", b"\n".join(lines))] if lines else []


def _parse_observation_lines(body: bytes) -> list[re.Match[bytes]]:
    """Return a match for each line of a supported element. Group 1 is its date, as YYYYMMDD."""
    try:
        content = gzip.decompress(body)
    except (OSError, EOFError, zlib.error):
        raise InvalidResponseError("a file that is truncated or is not gzip") from None
    if matches := list(_OBSERVATION_LINE_PATTERN.finditer(content)):
        return matches
    raise InvalidResponseError("a file with no temperature or precipitation")


def _parse_station_list(body: bytes) -> pd.DataFrame:
    lines = pd.Series(body.decode(errors="replace").splitlines(), dtype="str")
    table = pd.DataFrame(
        {
            name: pd.to_numeric(lines.str[column_slice].str.strip(), errors="coerce")
            for name, column_slice in _NUMERIC_COLUMN_SLICES.items()
        }
    )
    if not body.endswith(b"\n") or table["lat"].notna().mean() < _MIN_VALID_LINE_FRACTION:
        raise InvalidResponseError("a station list that is truncated or has an unexpected format")
    table["elevation"] = table["elevation"].mask(table["elevation"] < -999)
    table["name"] = lines.str[41:71].str.strip()
    table = table.set_axis(lines.str[:11]).dropna(subset=["lat", "lon"])
    return table[~table.index.duplicated()]
