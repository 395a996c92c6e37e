"""Reader for EnergyPlus weather files (EPW)."""

import csv
import io
import re
from dataclasses import replace

import pandas as pd

from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import InputError
from localcast.io.tabular.formats.registry import EPW, PERIOD_HOURS_COLUMN
from localcast.io.tabular.raw_table import RawTable

_COLUMNS = {
    0: "year",
    1: "month",
    2: "day",
    6: "dry_bulb",
    7: "dew_point",
    8: "relative_humidity",
    9: "station_pressure",
    20: "wind_direction",
    21: "wind_speed",
    22: "total_sky_cover",
    33: "liquid_precipitation",
    34: PERIOD_HOURS_COLUMN,
}
_FIELD_COUNT = 35
_LOCATION = re.compile(r'\s*"?LOCATION"?([,;\t])', re.IGNORECASE)


def read_epw(text: str, template: RawTable) -> RawTable | None:
    """Return the table of an EPW file, or None for any other text."""
    location_match = _LOCATION.match(text)
    periods = location_match and re.search(r'(?mi)^"?DATA PERIODS"?.(\d+).(\d+).*\n', text)
    if not location_match or not periods:
        return None
    delimiter = location_match[1]
    location = next(csv.reader([text.lstrip().partition("\n")[0]], delimiter=delimiter))
    if len(location) < 10:
        raise InputError(
            f"The LOCATION line of {template.filename} has {len(location)} fields, expected 10. "
            "Download the EPW file again."
        )
    rows = pd.read_csv(
        io.StringIO(text[periods.end() :]),
        sep=delimiter,
        names=range(_FIELD_COUNT),
        index_col=False,
        dtype="str",
    ).fillna("")
    hours, minutes = (pd.to_numeric(rows[index], errors="coerce") for index in (3, 4))
    # Hour 1 runs from 00:00 to 01:00, and a row's timestamp is the end of its interval.
    end_minutes = hours * 60 if periods[2] == "1" else (hours - 1) * 60 + minutes
    raw_values = rows[list(_COLUMNS)].assign(hour=end_minutes // 60, minute=end_minutes % 60)
    raw_values[34] = raw_values[34].replace(r"^99(\.0*)?$", "", regex=True)
    latitude, longitude, utc_offset, elevation = (text.replace(",", ".") for text in location[6:10])
    preamble = (
        f"Station: {location[1]}\nLatitude: {latitude}\nLongitude: {longitude}\n"
        f"Elevation: {elevation}\n"
        f"utc_offset_seconds: {pd.to_numeric(utc_offset, errors='coerce') * 3600:.0f}"
    )
    diagnostics: tuple[Diagnostic, ...] = ()
    if rows[0].nunique() > 2 and len(rows) <= 8784 * int(periods[2]):
        diagnostics = (Diagnostic("typical_year_file", filename=template.filename),)
    first_line = text.count("\n", 0, periods.end()) + 1
    return replace(
        template,
        header=[*_COLUMNS.values(), "hour", "minute"],
        raw_values=raw_values.set_axis(range(raw_values.shape[1]), axis=1).set_axis(
            raw_values.index + first_line
        ),
        preamble=preamble,
        file_format=EPW,
        diagnostics=diagnostics,
    )
