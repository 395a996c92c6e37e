"""Time zone names and UTC offsets."""

import re
import zoneinfo
from contextlib import suppress

import pandas as pd

from localcast.core.array_utils import DatetimeArray
from localcast.core.errors import InputError
from localcast.core.options import Option


def normalize_zone_name(text: str) -> str:
    """Return the canonical name of a zone: an IANA key, or "UTC+05:30" for a fixed offset."""
    text = text.strip()
    if match := re.fullmatch(r"(?i)(?:utc|gmt)? ?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?", text):
        sign = int(match[1] + "1")
        return format_utc_offset(sign * (int(match[2]) * 3600 + int(match[3] or 0) * 60))
    with suppress(zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        return zoneinfo.ZoneInfo(text).key
    zones_by_lowercase = {zone.lower(): zone for zone in zoneinfo.available_timezones()}
    if zone := zones_by_lowercase.get(text.lower().replace(" ", "_")):
        return zone
    raise InputError(
        Option("timezone", text),
        " is not a time zone. Write it like Asia/Kolkata, UTC or UTC+05:30.",
    )


def get_solar_zone(lon: float) -> str:
    """Return the fixed-offset zone of mean solar time at longitude `lon`, in whole hours."""
    return format_utc_offset(round(lon / 15) * 3600)


def to_local_time(times: DatetimeArray, zone: str | None) -> DatetimeArray:
    """Convert naive UTC `times` to naive local times in `zone`. None means UTC."""
    if zone is None:
        return times
    return pd.DatetimeIndex(times, tz="UTC").tz_convert(zone).tz_localize(None).to_numpy("M8[s]")


def format_utc_offset(offset_seconds: int) -> str:
    """Return the name of a fixed-offset zone, such as "UTC+05:30" or "UTC"."""
    if not offset_seconds:
        return "UTC"
    hours, minutes = divmod(abs(offset_seconds) // 60, 60)
    return f"UTC{'-' if offset_seconds < 0 else '+'}{hours:02}:{minutes:02}"


def get_seasonal_offsets(zone: str, year: int = 2024) -> list[float]:
    """Return the UTC offsets of `zone` in January and in July of `year`, in seconds."""
    return [
        pd.Timestamp(year, month, 15, 12, tz=zone).utcoffset().total_seconds() for month in (1, 7)
    ]
