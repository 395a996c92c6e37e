"""Reader for GHCN-Daily's `.dly` and by-station CSV files, which have no header.

Both are converted to the columns of NOAA's Climate Data Online CSV files.
"""

import io
import re
from dataclasses import replace

import numpy as np
import pandas as pd

from localcast.core.errors import InputError
from localcast.io.tabular.columns.metadata_columns import DAY_ENDS_COLUMN
from localcast.io.tabular.formats.registry import GHCN_DAILY
from localcast.io.tabular.raw_table import RawTable

_DLY_LINE = re.compile(r"^[A-Z]{2}[\w-]{9}\d{6}[A-Z][\w*]{3}[ \d-]{5}.*", re.MULTILINE | re.ASCII)
_BY_STATION_LINE = re.compile(
    r'^"?[A-Z]{2}[\w-]{9}"?([,;\t]) ?"?\d{8}"?\1 ?"?[A-Z][\w*]{3}"?\1', re.MULTILINE
)
_DLY_DTYPE = np.dtype(
    [
        ("station", "S11"),
        ("month", "S6"),
        ("element", "S4"),
        ("days", [("value", "S5"), ("measured", "S1"), ("quality", "S1"), ("source", "S1")], 31),
    ]
)
MIDNIGHT = "24:00"
_RECENT_DAY_COUNT = 365


def read_ghcn_daily(text: str, template: RawTable) -> RawTable | None:
    """Return the table of a `.dly` or by-station CSV file, or None for any other text."""
    leading_text = text[:2000]
    if _DLY_LINE.search(leading_text):
        entries = _parse_dly(text, template.filename)
    elif match := _BY_STATION_LINE.search(leading_text):
        entries = _parse_by_station_csv(text[match.start() :], match[1])
    else:
        return None
    entries = entries.drop_duplicates(["station", "date", "element"], keep="last")
    row_indices = entries.groupby(["station", "date"], sort=False).ngroup().to_numpy()
    rows = entries.drop_duplicates(["station", "date"])
    columns = {"STATION": rows["station"].to_numpy(), "DATE": rows["date"].to_numpy()}
    values, flags = entries["value"].to_numpy(), entries["quality"].to_numpy()
    for element, entry_indices in entries.groupby("element", sort=False).indices.items():
        columns[element] = np.full(len(rows), np.nan)
        columns[element][row_indices[entry_indices]] = values[entry_indices]
        flagged_indices = entry_indices[flags[entry_indices] != ""]
        if len(flagged_indices):
            attributes = np.full(len(rows), "", object)
            attributes[row_indices[flagged_indices]] = "," + flags[flagged_indices]
            columns[f"{element}_ATTRIBUTES"] = attributes
    if "time" in entries and rows["station"].nunique() == 1:
        day_ends = _find_observation_times(entries)[0]
        if day_ends not in (None, MIDNIGHT):
            columns[DAY_ENDS_COLUMN] = np.full(len(rows), day_ends, object)
    raw_values = pd.DataFrame(dict(enumerate(columns.values())), index=range(1, len(rows) + 1))
    return replace(template, header=list(columns), raw_values=raw_values, file_format=GHCN_DAILY)


def read_observation_times(text: str) -> tuple[str | None, str | None]:
    """Return the local HH:MM at which a station's days of temperature and of precipitation end.

    `text` is a by-station CSV file. Where only one of the two has a time, it serves for both.
    """
    return _find_observation_times(_parse_by_station_csv(text, ","))


def _find_observation_times(entries: pd.DataFrame) -> tuple[str | None, str | None]:
    """Return the modal times of the latest year only, since observers change their schedule."""

    def find_mode(*elements: str) -> str | None:
        selected = entries[entries["element"].isin(elements)]
        recent = selected.sort_values("date").tail(_RECENT_DAY_COUNT * len(elements))
        times = recent["time"].dropna().str.strip()
        times = times[times.str.fullmatch(r"([01]?\d|2[0-3])[0-5]\d|2400")].str.zfill(4)
        if times.empty:
            return None
        mode = times.replace("0000", "2400").mode().iloc[0]
        return f"{mode[:2]}:{mode[2:]}"

    temperature, precipitation = find_mode("TMAX", "TMIN"), find_mode("PRCP")
    return temperature or precipitation, precipitation or temperature


def _parse_dly(text: str, filename: str) -> pd.DataFrame:
    """Return one row per value. A line holds a month of one element, with three flags per day."""
    line_length = _DLY_DTYPE.itemsize
    # Editors strip trailing blank flags, and a truncated file can end within a value.
    lines = [
        line[: 21 + (len(line) - 18) // 8 * 8].ljust(line_length)[:line_length]
        for line in _DLY_LINE.findall(text)
    ]
    months = np.frombuffer("".join(lines).encode("ascii", "replace"), _DLY_DTYPE)
    days = months["days"]
    line_indices, day_indices = np.nonzero(
        (days["value"] != b"-9999") & (days["value"] != b"     ")
    )
    try:
        values = days["value"][line_indices, day_indices].astype(float)
    except ValueError as error:
        raise InputError(
            f"{filename} is a GHCN-Daily file with misaligned columns. Download it again."
        ) from error
    return pd.DataFrame(
        {
            "station": pd.Categorical(months["station"].astype(str))[line_indices],
            "date": months["month"].astype(int)[line_indices] * 100 + day_indices + 1,
            "element": pd.Categorical(months["element"].astype(str))[line_indices],
            "value": values,
            "quality": np.char.strip(days["quality"][line_indices, day_indices]).astype(str),
        }
    )


def _parse_by_station_csv(text: str, delimiter: str) -> pd.DataFrame:
    """Return one row per line: station, date, element, value, three flags and a time."""
    names = ["station", "date", "element", "value", "measured", "quality", "source", "time", "end"]
    entries = pd.read_csv(
        io.StringIO(text),
        sep=delimiter,
        names=names,
        dtype="str",
        na_filter=False,
        skipinitialspace=True,
    )
    entries["value"] = pd.to_numeric(entries["value"], errors="coerce")
    return entries[entries["value"].notna()]
