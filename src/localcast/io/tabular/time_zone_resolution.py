"""Resolution of a table's time zone, and conversion to UTC across daylight saving time (DST)."""

from contextlib import suppress

import numpy as np
import pandas as pd

from localcast.core.array_utils import DatetimeArray, FloatArray
from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.core.time_zones import (
    format_utc_offset,
    get_seasonal_offsets,
    normalize_zone_name,
    to_local_time,
)
from localcast.io.tabular.datetime_parser import add_seconds
from localcast.io.tabular.formats.registry import CANONICAL_FORMAT
from localcast.io.tabular.parsed_table import END_LABELLED_KEY, ParsedTable
from localcast.io.zone_abbreviations import DAYLIGHT_SAVING_ZONES, UTC_OFFSET_HOURS

_HOUR = np.timedelta64(3600, "s")
_MAX_OFFSET_SECONDS = 15 * 3600


def get_stated_zone(table: ParsedTable) -> str | None:
    """Return the site's time zone if `table` states it, by name or by UTC offsets."""
    if "timezone" in table.metadata:
        with suppress(InputError):
            return normalize_zone_name(table.metadata["timezone"])
    offsets = _get_row_offsets(table)
    if offsets is None or not offsets[np.isfinite(offsets)].any():
        return None
    # Offsets do not identify a zone. The smallest is the site's standard time.
    return format_utc_offset(int(np.nanmin(offsets)))


def resolve_local_dates(table: ParsedTable, zone: str | None) -> DatetimeArray:
    """Return the local dates of daily rows, whose timestamps may be in UTC or at the day's end."""
    times = table.times
    time_of_day = times - times.astype("M8[D]")
    is_open_meteo = any(name.startswith("temperature_2m_") for name in table.raw_table.header)
    if table.utc_offsets is not None:
        is_utc = not np.nan_to_num(table.utc_offsets).any()
    else:
        is_utc = is_open_meteo or table.metadata.get("zone_text") in ("utc", "gmt")
    if is_utc and time_of_day.any() and zone:
        times = to_local_time(times, zone)
        # A fixed offset for the whole year puts winter's midnight at 23:00.
        is_early = (times - times.astype("M8[D]") == 23 * _HOUR) & (zone != "UTC")
        times = np.where(is_early, times + _HOUR, times)
    elif is_utc and time_of_day.any():
        times = times + _find_midnight_shift(table, time_of_day, is_open_meteo)
    elif table.metadata.get(END_LABELLED_KEY):
        times = np.where(time_of_day < _HOUR, times - _HOUR, times)
    return times.astype("M8[D]").astype("M8[s]")


def apply_zone_text(table: ParsedTable, zone_option: str | None) -> None:
    """Store, in `table`, the zone or the offset that its header, title or values name."""
    text = table.metadata.get("zone_text", "").lower()
    if not text or not table.is_sub_daily or _get_row_offsets(table) is not None:
        return
    if text not in UTC_OFFSET_HOURS:
        with suppress(InputError):
            table.metadata["timezone"] = normalize_zone_name(
                text.replace(".5", ":30").replace(".", ":")
            )
        return
    table.metadata.pop("timezone", None)
    if text in ("utc", "gmt"):
        table.metadata["clock"] = "UTC"
        return
    offset_hours = _resolve_abbreviation(table, text, zone_option)
    zone = DAYLIGHT_SAVING_ZONES.get(text) if offset_hours == UTC_OFFSET_HOURS[text][0] else None
    if zone_option and offset_hours * 3600 in get_seasonal_offsets(zone_option):
        zone = zone_option
    if zone and _has_dst_transition(table, zone):
        table.metadata["timezone"] = zone
    else:
        table.metadata["utc_offset_seconds"] = str(int(offset_hours * 3600))


def convert_times_to_utc(
    table: ParsedTable, zone: str | None, ignores_dst: bool
) -> tuple[DatetimeArray, Diagnostic, bool]:
    """Convert the sub-daily times of `table` to UTC.

    Args:
        zone: The zone of times that state none.
        standard: Whether such times are known to be in standard time all year.

    Returns:
        The UTC times, a diagnostic that names the conversion, and whether DST was ignored although
        the provider's format does not say so.
    """
    offsets, provider_convention = _get_row_offsets(table), table.file_format.time_reference
    if offsets is not None:
        offsets = pd.Series(offsets).ffill().bfill().to_numpy()
        if not offsets.any():
            return table.times, Diagnostic("utc_stated"), False
        return add_seconds(table.times, -offsets), Diagnostic("times_converted_by_offset"), False
    if provider_convention == "utc" or table.metadata.get("clock", "").upper() == "UTC":
        return table.times, Diagnostic("utc_stated"), False
    if provider_convention == "solar" and table.coordinates["lon"].notna().all():
        offset_hours = np.round(table.coordinates["lon"].to_numpy() / 15)[table.sites.codes]
        times = add_seconds(table.times, -offset_hours * 3600)
        return times, Diagnostic("times_converted_from_solar_time"), False
    if zone is None:
        if table.file_format is CANONICAL_FORMAT:
            return table.times, Diagnostic("utc_assumed_for_clean_table"), False
        return table.times, Diagnostic("utc_assumed"), False
    local_times = pd.DatetimeIndex(table.times)
    if not (ignores_dst or provider_convention):
        utc_times = _convert_with_dst(table, local_times, zone)
        if utc_times is not None:
            return utc_times, Diagnostic("times_converted_from_zone", timezone=zone), False
    years, year_indices = np.unique(local_times.year, return_inverse=True)
    standard_offsets = np.array([min(get_seasonal_offsets(zone, year)) for year in years])
    return (
        add_seconds(table.times, -standard_offsets[year_indices]),
        Diagnostic("times_converted_from_standard_time", timezone=zone),
        not provider_convention,
    )


def _find_midnight_shift(
    table: ParsedTable, time_of_day: np.ndarray, is_midnight: bool
) -> np.ndarray:
    """Return 24 hours for the UTC timestamps that are the next date's local midnight, else 0.

    `is_midnight` is True if the timestamps are known to be local midnights.
    """
    hours = time_of_day / _HOUR
    distinct_hours = np.unique(hours)
    is_next_date = (hours > 12) & (hours <= 23)
    if len(distinct_hours) == 2 and np.ptp(distinct_hours) == 1 and distinct_hours[1] >= 11:
        # Only a local time moves with daylight saving time.
        is_midnight, is_next_date = True, np.ones_like(is_next_date)
    longitudes = table.coordinates["lon"].to_numpy()[table.sites.codes]
    if np.isfinite(longitudes).all():
        is_next_date = (np.abs(24 - hours - longitudes / 15) <= 2.5) & (hours <= 23)
    elif len(distinct_hours) > len(table.sites.categories) * 2 or (hours * 4 % 1).any():
        is_next_date = np.zeros_like(is_next_date)
    elif is_next_date.any() and not (is_midnight or (hours % 1).all()):
        raise InputError(
            f"The daily rows of {table.raw_table.label} are stamped at "
            f"{pd.Timestamp(table.times[is_next_date][0]):%H:%M} UTC, which may be local midnight "
            "of the next date. Give the site's zone with ",
            Option("timezone"),
            ", or ",
            Option("timezone", "UTC"),
            " to keep the dates as written.",
        )
    if is_next_date.any():
        table.diagnostics.append(
            Diagnostic("local_midnight_timestamps", source=table.raw_table.label)
        )
    return is_next_date * 24 * _HOUR


def _resolve_abbreviation(table: ParsedTable, abbreviation: str, zone_option: str | None) -> float:
    """Return the UTC offset in hours. If it is ambiguous, use `zone_option` or the longitude."""
    offsets = UTC_OFFSET_HOURS[abbreviation]
    longitude = table.coordinates["lon"].mean()
    if zone_option or np.isfinite(longitude):
        hours = min(get_seasonal_offsets(zone_option)) / 3600 if zone_option else longitude / 15
        return min(offsets, key=lambda offset: abs(offset - hours))
    if len(offsets) > 1 and abbreviation != "ist":
        choices = " or ".join(format_utc_offset(int(offset * 3600)) for offset in offsets)
        raise InputError(
            f"The times of {table.raw_table.label} are in {abbreviation.upper()}, which may be "
            f"{choices}. Give the zone with ",
            Option("timezone"),
            ".",
        )
    if len(offsets) > 1:
        table.diagnostics.append(Diagnostic("india_standard_time_assumed"))
    return offsets[0]


def _has_dst_transition(table: ParsedTable, zone: str) -> bool:
    """Return whether the times repeat the ambiguous hour, or skip exactly the nonexistent one."""
    times = pd.DatetimeIndex(table.times)
    is_nonexistent = times.tz_localize(zone, ambiguous=True, nonexistent="NaT").isna()
    is_ambiguous = times.tz_localize(zone, ambiguous="NaT", nonexistent="shift_forward").isna()
    is_repeated = pd.MultiIndex.from_arrays([table.sites.codes, times]).duplicated()
    follows_gap = (times - _HOUR).tz_localize(zone, ambiguous=True, nonexistent="NaT").isna()
    skips_hour = follows_gap.any() and not is_nonexistent.any()
    return bool((is_ambiguous & is_repeated).any() or skips_hour)


def _get_row_offsets(table: ParsedTable) -> FloatArray | None:
    """Return each row's UTC offset in seconds, NaN where invalid. None if no row has one."""
    offsets = table.utc_offsets
    if offsets is None and "utc_offset_seconds" in table.metadata:
        offsets = np.full(len(table.times), float(table.metadata["utc_offset_seconds"]))
    if offsets is None or not (np.abs(offsets) <= _MAX_OFFSET_SECONDS).any():
        return None
    return np.where(np.abs(offsets) <= _MAX_OFFSET_SECONDS, offsets, np.nan)


def _convert_with_dst(
    table: ParsedTable, local_times: pd.DatetimeIndex, zone: str
) -> DatetimeArray | None:
    """Return `local_times` in UTC, or None if they ignore the DST transitions, as loggers do."""
    keys = pd.MultiIndex.from_arrays([table.sites.codes, local_times])
    # The ambiguous hour occurs twice, first in DST, whichever way the rows are sorted.
    is_descending = np.sign(np.diff(table.times).astype(float)).sum() < 0
    is_repeated = keys.duplicated("last" if is_descending else "first")
    as_dst, as_standard = (
        local_times.tz_localize(
            zone, ambiguous=np.full(len(local_times), is_dst), nonexistent="NaT"
        )
        for is_dst in (True, False)
    )
    is_nonexistent = as_dst.isna()
    is_ambiguous = (as_dst != as_standard) & ~is_nonexistent
    if is_nonexistent.any() and not (is_repeated & is_ambiguous).any():
        next_hour_keys = pd.MultiIndex.from_arrays(
            [table.sites.codes, local_times + pd.Timedelta(hours=1)]
        )
        if next_hour_keys[is_nonexistent].isin(keys).any():
            return None
    aware_times = local_times.tz_localize(zone, ambiguous=~is_repeated, nonexistent="shift_forward")
    return aware_times.tz_convert(None).to_numpy("M8[s]")
