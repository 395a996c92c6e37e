"""The client of NASA POWER's daily point API, whose days are in local solar time."""

import re
from functools import partial

import pandas as pd

from localcast.io.tabular.files import InMemoryFile
from localcast.providers.date_ranges import DateRange
from localcast.providers.endpoints import NASA_POWER
from localcast.providers.errors import InvalidResponseError
from localcast.providers.fetch_spec import FetchSpec
from localcast.providers.http_client import HttpRequest, HttpSession

PARAMETERS = "T2M,T2M_MAX,T2M_MIN,PRECTOTCORR,T2MDEW,RH2M,WS10M,PS"
_YEARS_PER_REQUEST = 5


def fetch_power_files(
    session: HttpSession, spec: FetchSpec, period: DateRange
) -> list[InMemoryFile]:
    """Return NASA POWER's CSV files for `period`, except those that have no values yet."""
    now = session.clock.get_utc_now()
    files = []
    for chunk in period.split_by_years(_YEARS_PER_REQUEST):
        query: dict[str, str | float] = {
            "parameters": PARAMETERS,
            "community": "ag",
            "latitude": spec.lat,
            "longitude": spec.lon,
            "start": f"{chunk.start:%Y%m%d}",
            "end": f"{chunk.end:%Y%m%d}",
            "format": "csv",
            "time-standard": "LST",
        }
        max_age = chunk.get_cache_max_age(now)
        request = HttpRequest(NASA_POWER, "/api/temporal/daily/point", query, max_age)
        parse_body = partial(parse_power_response, chunk, now)
        files += session.fetch_response(request, parse_body, _has_no_missing_values)
        session.report_progress(chunk.day_count / period.day_count)
    return files


def parse_power_response(period: DateRange, now: pd.Timestamp, body: bytes) -> list[InMemoryFile]:
    """Validate `body` and return it as one file, or as none if `period` has no values yet."""
    header, _, table_text = body.decode(errors="replace").partition("-END HEADER-")
    rows = [line.split(",") for line in table_text.split()]
    end_match = re.search(r"through (\d\d/\d\d/\d{4})", header)
    if not end_match or not rows or "T2M" not in rows[0]:
        raise InvalidResponseError("a response that is truncated or is not the expected CSV")
    end = period.end
    if not period.is_final(now):
        # The service clips a period that extends past its newest day, and states the new end.
        end = pd.to_datetime(end_match[1], format="%m/%d/%Y", errors="coerce")
    if pd.isna(end):
        raise InvalidResponseError("a response with an invalid date")
    day_count = DateRange(period.start, end).day_count
    is_ragged = len(set(map(len, rows))) > 1
    if len(rows) - 1 != day_count or is_ragged or not table_text.endswith("\n"):
        raise InvalidResponseError(f"a truncated response for {period}")
    temperature_index = rows[0].index("T2M")
    if any(not row[temperature_index].startswith("-999") for row in rows[1:]):
        return [InMemoryFile(f"NASA POWER, {period}", body)]
    if period.may_be_empty(now):
        return []
    raise InvalidResponseError(f"only missing values from {period}")


def _has_no_missing_values(files: list[InMemoryFile]) -> bool:
    return not any(b",-999" in file.data.partition(b"-END HEADER-")[2] for file in files)
