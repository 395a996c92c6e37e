"""NOAA's sub-daily archives: ISD (CSV, fixed-width and Lite) and its successor GHCNh.

Each becomes a table with a column of values and one of rejection flags for each variable, and the
period of each precipitation value.
"""

import io
import re
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from localcast.io.tabular.formats.registry import GHCNH, ISD, PERIOD_HOURS_COLUMN, REJECTED_FLAG
from localcast.io.tabular.raw_table import RawTable

ColumnsByName = dict[str, pd.Series]

_SITE_COLUMNS = ("STATION", "NAME", "DATE", "LATITUDE", "LONGITUDE", "ELEVATION")
_ISD_FIELDS = {
    "temperature": ("TMP", 0, 1, 9999),
    "dew_point_temperature": ("DEW", 0, 1, 9999),
    "sea_level_pressure": ("SLP", 0, 1, 99999),
    "station_level_pressure": ("MA1", 2, 3, 99999),
    "wind_direction": ("WND", 0, 1, 999),
    "wind_speed": ("WND", 3, 4, 9999),
}
"""Name -> group, the indices of its value and quality code, and its code for missing."""
_FAILED_CODES = ("2", "3", "6", "7")
_SUMMARY_REPORTS = ("SOD", "SOM")
_FIXED_WIDTH_LINE = re.compile(r"\d{4}\w{6}\d{17}\w[+-]\d{5}[+-]\d{6}.{5}[+-]\d{4}")
_FIXED_WIDTH_GROUPS = {
    "WND": (60, 63, 64, 65, 69, 70),
    "TMP": (87, 92, 93),
    "DEW": (93, 98, 99),
    "SLP": (99, 104, 105),
}
_LITE_LINE = re.compile(r"\d{4}(?: \d\d){3}(?:[ \d-]{5}\d){8}\n")
_GHCNH_LEGACY_SOURCES = ("313", "314", "315", "322", "335", "343", "344", "346")
"""Sources with ISD's quality codes, among which A, C, I, M, P, R and U are accepted values."""
_GHCNH_VARIABLE_PERIOD_SOURCE = "412"


def read_isd_text(text: str, template: RawTable) -> RawTable | None:
    """Return the table of a fixed-width ISD or ISD-Lite file, or None for any other text."""
    if _LITE_LINE.match(text):
        return _read_isd_lite(text, template)
    if not _FIXED_WIDTH_LINE.match(text):
        return None
    lines = pd.Series(text.rstrip().split("\n"), dtype="str")
    lines.index += 1
    columns = {"STATION": lines.str[4:15], "DATE": lines.str[15:27]}
    for name, start, stop, scale in (
        ("LATITUDE", 28, 34, 1000),
        ("LONGITUDE", 34, 41, 1000),
        ("ELEVATION", 46, 51, 1),
    ):
        columns[name] = pd.to_numeric(lines.str[start:stop], errors="coerce") / scale
    columns["REPORT_TYPE"] = lines.str[41:46]
    for group, edges in _FIXED_WIDTH_GROUPS.items():
        first, *rest = (lines.str[start:stop] for start, stop in pairwise(edges))
        columns[group] = first.str.cat(rest, sep=",")
    sections = lines.str[105:].str.extract(r"^(.*?)(?:REM(.*))?$")
    patterns = {f"AA{n}": rf"AA{n}(\d\d)(\d{{4}})(\w)(\w)" for n in range(1, 5)}
    for group, pattern in (patterns | {"MA1": r"MA1(\d{5})(\w)(\d{5})(\w)"}).items():
        parts = sections[0].str.extract(pattern)
        columns[group] = parts[0].str.cat(parts[[1, 2, 3]], sep=",")
    return _build_raw_table(template, columns | {"REM": sections[1]})


def expand_noaa_hourly(raw_table: RawTable) -> RawTable:
    """Return an ISD or GHCNh table in the common form, and any other table unchanged."""
    names = {name.lower() for name in raw_table.header}
    is_isd = {"date", "tmp"} <= names and _has_isd_groups(raw_table)
    if not is_isd and not {"temperature_quality_code", "precipitation_quality_code"} & names:
        return raw_table
    columns = {name: raw_table.raw_values[index] for index, name in enumerate(raw_table.header)}
    if is_isd:
        upper = {name.upper(): raw_values for name, raw_values in columns.items()}
        return replace(_build_raw_table(raw_table, _expand_isd(upper)), file_format=ISD)
    lower = {name.lower(): raw_values for name, raw_values in columns.items()}
    passthrough_columns = {
        name: raw_values
        for name, raw_values in columns.items()
        if not re.search(
            r"(?i)_(code|report_type|source_station_id)$|^(rem|precipitation.*)$", name
        )
    }
    return replace(
        _build_raw_table(raw_table, passthrough_columns | _expand_ghcnh(lower)), file_format=GHCNH
    )


def _has_isd_groups(raw_table: RawTable) -> bool:
    raw_values = raw_table.raw_values[[name.lower() for name in raw_table.header].index("tmp")]
    return bool(_to_text(raw_values.head(20)).str.fullmatch(r"[+-]\d{4},\w").any())


def _expand_isd(groups: ColumnsByName) -> ColumnsByName:
    blank = pd.Series("", groups["DATE"].index, dtype="str")

    def get_part(group: str, index: int) -> pd.Series:
        # A group has few distinct values, so each is split once.
        codes, unique_texts = pd.factorize(_to_text(groups.get(group, blank)))
        parts = [[*text.split(","), *[""] * index][index] for text in unique_texts]
        return pd.Series(np.array(parts, object)[codes], blank.index, dtype="str")

    def get_number(group: str, index: int, missing_code: int) -> pd.Series:
        values = pd.to_numeric(get_part(group, index), errors="coerce")
        return values.mask(values == missing_code)

    columns = {name: groups[name] for name in _SITE_COLUMNS if name in groups}
    for name, (group, value_index, code_index, missing_code) in _ISD_FIELDS.items():
        columns[name] = get_number(group, value_index, missing_code)
        columns[f"{name}_flag"] = _to_flags(get_part(group, code_index).isin(_FAILED_CODES))
    columns["wind_speed"] = columns["wind_speed"].mask(get_part("WND", 2) == "C", 0)
    totals = []
    for group in (f"AA{number}" for number in range(1, 5) if f"AA{number}" in groups):
        is_failed = get_part(group, 3).isin(_FAILED_CODES)
        totals.append((get_number(group, 1, 9999).mask(is_failed), get_number(group, 0, 99)))
    # A SYNOP report omits the amount if it is zero, and says so with the indicator iR = 3.
    is_dry = _to_text(groups.get("REM", blank)).str.match(r"SYN\d{3}(?:AAXX \d{5} +)?\d{5} +3")
    columns |= _select_shortest_total(totals, blank.index)
    is_dry &= columns["precipitation"].isna()
    columns["precipitation"] = columns["precipitation"].mask(is_dry, 0)
    is_report = ~_to_text(groups.get("REPORT_TYPE", blank)).isin(_SUMMARY_REPORTS)
    return {name: raw_values[is_report] for name, raw_values in columns.items()}


def _expand_ghcnh(columns: ColumnsByName) -> ColumnsByName:
    blank = pd.Series("", next(iter(columns.values())).index, dtype="str")

    def find_failures(name: str) -> pd.Series:
        code, source = (
            _to_text(columns.get(f"{name}_{part}_code", blank)) for part in ("quality", "source")
        )
        is_accepted = source.isin(_GHCNH_LEGACY_SOURCES) & code.isin(list("ACIMPRU"))
        return ~(code.isin(["", "0", "1", "4", "5", "9"]) | is_accepted)

    result = {
        f"{name}_flag": _to_flags(find_failures(name))
        for name in GHCNH.columns
        if name in columns and name != "precipitation"
    }
    totals = []
    for name in columns:
        if match := re.fullmatch(r"precipitation(?:_(\d+)_hour)?", name):
            source = _to_text(columns.get(f"{name}_source_code", blank))
            is_unusable = find_failures(name) | (source == _GHCNH_VARIABLE_PERIOD_SOURCE)
            amounts = pd.to_numeric(columns[name], errors="coerce").mask(is_unusable)
            totals.append((amounts, pd.Series(int(match[1] or 1), blank.index)))
    return result | _select_shortest_total(totals, blank.index)


def _read_isd_lite(text: str, template: RawTable) -> RawTable:
    rows = pd.read_csv(io.StringIO(text), sep=r"\s+", header=None, na_values=[-9999])
    rows = rows.apply(pd.to_numeric, errors="coerce").set_axis(rows.index + 1)
    names = ["year", "month", "day", "hour", "temperature", "dew_point_temperature"]
    names += ["sea_level_pressure", "wind_direction", "wind_speed"]
    columns = {name: rows[index] for index, name in enumerate(names)}
    # A trace is -1.
    totals = [(rows[i].clip(0), pd.Series(hours, rows.index)) for i, hours in ((10, 1), (11, 6))]
    columns |= _select_shortest_total(totals, rows.index)
    return replace(_build_raw_table(template, columns), file_format=ISD)


def _select_shortest_total(
    totals: list[tuple[pd.Series, pd.Series]], index: pd.Index
) -> ColumnsByName:
    """Return each row's amount of the shortest period, from pairs of amounts and hours."""
    best_amounts, best_hours = pd.Series(np.nan, index), pd.Series(np.nan, index)
    for amounts, hours in totals:
        is_shorter = amounts.notna() & (hours > 0) & ~(hours >= best_hours)
        best_amounts = best_amounts.mask(is_shorter, amounts)
        best_hours = best_hours.mask(is_shorter, hours)
    return {"precipitation": best_amounts, PERIOD_HOURS_COLUMN: best_hours}


def _to_text(raw_values: pd.Series) -> pd.Series:
    return raw_values.astype("str").fillna("").str.strip().str.removesuffix(".0")


def _to_flags(is_failed: pd.Series) -> pd.Series:
    return is_failed.map({True: REJECTED_FLAG, False: ""})


def _build_raw_table(template: RawTable, columns: ColumnsByName) -> RawTable:
    raw_values = pd.DataFrame(dict(enumerate(columns.values())))
    return replace(template, header=list(columns), raw_values=raw_values)
