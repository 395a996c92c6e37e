"""Selection of the column that identifies each row's site, and parsing of site coordinates."""

import re

import numpy as np
import pandas as pd

from localcast.core.array_utils import DatetimeArray, FloatArray
from localcast.core.errors import InputError
from localcast.core.geo import wrap_degrees
from localcast.core.options import Option
from localcast.data.frequency import count_duplicate_rows
from localcast.data.provenance import ColumnUse
from localcast.data.site_coordinates import COORDINATE_NAMES
from localcast.io.column_aliases import get_column_role, get_header_key, normalize_name
from localcast.io.header_vocabulary import GROUP_HEADER, STATION_HEADER
from localcast.io.tabular.columns.column_roles import ColumnRoles
from localcast.io.tabular.coordinate_parser import get_length_scale, parse_angle, parse_elevation
from localcast.io.tabular.header_detection import normalize_text
from localcast.io.tabular.parsed_table import ParsedTable

_TIME_OF_DAY = re.compile(
    r"(?i)\d:\d\d|\b([ap]m|morning|noon|afternoon|evening|night|day|max|min)\b"
)
_SiteSelection = tuple[list[int], pd.Categorical]
"""The indices of the columns that identify the site, and the site of each row."""


def resolve_row_sites(
    roles: ColumnRoles, times: DatetimeArray, default_site: str
) -> pd.Categorical:
    """Return the site of each row, and mark the columns that gave it in `roles`.

    Without a site column, all rows get `default_site`.
    """
    column_indices, row_sites = _select_site_columns(roles, times, default_site)
    roles.column_uses |= {roles.raw_table.header[index]: ColumnUse.SITE for index in column_indices}
    roles.custom_indices[:] = [i for i in roles.custom_indices if i not in column_indices]
    return row_sites


def _select_site_columns(
    roles: ColumnRoles, times: DatetimeArray, default_site: str
) -> _SiteSelection:
    raw_values = roles.raw_table.raw_values
    column_indices = [roles.find_column_index(name) for name in roles.file_format.site_columns]
    if column_indices and min(column_indices) >= 0:
        first, *rest = (
            np.asarray(_parse_site_names(raw_values[index], times), object)
            for index in column_indices
        )
        return column_indices, pd.Categorical(sum(rest, first))
    column_indices = []
    row_sites = pd.Categorical.from_codes(np.zeros(len(times), int), [default_site])
    has_duplicate_times = count_duplicate_rows(row_sites, times) > 0.1 * len(times)
    for index in roles.site_indices:
        header = roles.raw_table.header[index]
        roles.column_uses[header] = ColumnUse.UNUSED_SITE_CANDIDATE
        candidate = _parse_site_names(raw_values[index], times)
        site_count = len(candidate.categories)
        if get_column_role(header) == "location":
            # An "id" may number the rows, and a "name" may be the observer's.
            has_several_sites = 1 < site_count <= len(times) / 2 and (
                has_duplicate_times or get_header_key(header) not in ("id", "name")
            )
            if not has_several_sites and (site_count > 1 or get_header_key(header) == "id"):
                continue
        if candidate.categories[0] and (
            not column_indices or (has_duplicate_times and site_count > len(row_sites.categories))
        ):
            column_indices, row_sites = [index], candidate
    if len(row_sites.categories) == 1 and (
        selection := _find_identifier_column(roles, times, has_duplicate_times)
    ):
        return selection
    if (
        has_duplicate_times
        and not column_indices
        and (selection := _find_discriminating_column(roles, times))
    ):
        return selection
    return column_indices, row_sites


def _find_identifier_column(
    roles: ColumnRoles, times: DatetimeArray, has_duplicate_times: bool
) -> _SiteSelection | None:
    """Find a column with a header such as "WMO index" or "logger_id" that holds several sites."""
    for pattern in (STATION_HEADER, GROUP_HEADER) if has_duplicate_times else (STATION_HEADER,):
        for index, header in enumerate(roles.raw_table.header):
            is_unassigned = (
                index in roles.custom_indices
                or roles.column_uses.get(header) == ColumnUse.NON_NUMERIC
            )
            header_key = get_header_key(re.sub("(?<=[a-z])(?=[A-Z])", " ", header))
            if not is_unassigned or not pattern.search(header_key):
                continue
            raw_values = roles.raw_table.raw_values[index]
            if 1 < raw_values.nunique() <= len(times) / 2:
                row_sites = _parse_site_names(raw_values, times)
                # One station's identifier may change over time. Between distinct sites, the time
                # repeats or decreases.
                is_boundary = np.diff(row_sites.codes) != 0
                has_time_reset = (np.diff(times).astype(np.int64) <= 0)[is_boundary].any()
                if has_time_reset and _has_unique_times(row_sites, times):
                    return [index], row_sites
    return None


def _find_discriminating_column(roles: ColumnRoles, times: DatetimeArray) -> _SiteSelection | None:
    """Find a text column, or the latitude and longitude, within whose groups times are unique."""
    raw_values, coordinate_indices = roles.raw_table.raw_values, roles.coordinate_indices
    candidates = [
        ([index], raw_values[index])
        for index, header in enumerate(roles.raw_table.header)
        if roles.column_uses.get(header) == ColumnUse.NON_NUMERIC
    ]
    if {"lat", "lon"} <= coordinate_indices.keys():
        lat, lon = (
            pd.Series(_parse_coordinates(raw_values[coordinate_indices[name]], name, ""))
            for name in ("lat", "lon")
        )
        candidates.append(([], lat.round(4).astype("str") + "," + lon.round(4).astype("str")))
    for column_indices, column in candidates:
        # Labels such as "8 am" or "evening" also explain repeated dates, but they are not sites.
        if 1 < column.nunique() <= len(times) / 2 and not _TIME_OF_DAY.search(str(column.iloc[0])):
            row_sites = _parse_site_names(column, times)
            if _has_unique_times(row_sites, times):
                return column_indices, row_sites
    return None


def _has_unique_times(row_sites: pd.Categorical, times: DatetimeArray) -> bool:
    """Return whether fewer than 1% of the rows repeat a site and time."""
    return count_duplicate_rows(row_sites, times) < 0.01 * len(times)


def _parse_site_names(raw_values: pd.Series, times: DatetimeArray) -> pd.Categorical:
    """Return each row's site in its most frequent spelling, with blanks forward-filled."""
    codes, unique_values = pd.factorize(raw_values, use_na_sentinel=False)
    texts = ["" if pd.isna(value) else normalize_text(str(value)) for value in unique_values]
    texts = [re.sub(r"^(\d+)\.0$|^(?:#N/A|#[A-Z/0]+[!?]|nan|NaN)$", r"\1", text) for text in texts]
    canonical_codes: dict[str, int] = {}
    for code in np.argsort(-np.bincount(codes), kind="stable"):
        canonical_code = canonical_codes.setdefault(
            normalize_name(texts[code]) or texts[code], code
        )
        # Two spellings that report at the same times are two sites.
        if (
            canonical_code != code
            and np.isin(times[codes == code], times[codes == canonical_code]).mean() < 0.5
        ):
            texts[code] = texts[canonical_code]
    row_sites = pd.Series(pd.Categorical([text or None for text in texts])[codes])
    if row_sites.isna().all():
        return pd.Categorical.from_codes(np.zeros(len(raw_values), int), [""])
    return row_sites.ffill().bfill().array


def read_site_coordinates(
    roles: ColumnRoles, row_sites: pd.Categorical, metadata: dict[str, str]
) -> pd.DataFrame:
    """Return `COORDINATE_NAMES` by site, from columns or else `metadata`. Invalid ones are NaN."""
    matrix = np.full((len(row_sites.categories), len(COORDINATE_NAMES)), np.nan)
    views = dict(zip(COORDINATE_NAMES, matrix.T, strict=True))
    for name in COORDINATE_NAMES:
        if name in roles.coordinate_indices:
            index = roles.coordinate_indices[name]
            values = _parse_coordinates(
                roles.raw_table.raw_values[index], name, roles.raw_table.header[index]
            )
            views[name][:] = pd.Series(values).groupby(row_sites.codes).last()
        elif name in metadata:
            views[name][:] = _parse_coordinates(pd.Series([metadata[name]]), name, "")
    views["lon"][(views["lon"] > 180) & (views["lon"] <= 360)] -= 360
    matrix[(matrix < [-90, -180, -450]) | (matrix > [90, 180, 9000])] = np.nan
    return pd.DataFrame(matrix, row_sites.categories, list(COORDINATE_NAMES))


def _parse_coordinates(raw_values: pd.Series, name: str, header: str) -> FloatArray:
    """Return degrees north or east, or metres. `name` is one of `COORDINATE_NAMES`."""
    if raw_values.dtype.kind in "iuf":
        values = raw_values.to_numpy(float, na_value=np.nan)
    else:
        codes, unique_values = pd.factorize(raw_values, use_na_sentinel=False)
        parse_text = parse_elevation if name == "elevation" else parse_angle
        values = np.array([parse_text(str(value)) for value in unique_values])[codes]
    if name == "elevation":
        return values * get_length_scale(header)
    is_west_or_south = re.search(r"(?i)[(\[](deg\w*|°)? ?(w|s|west|south)[)\]]", header)
    return -np.abs(values) if is_west_or_south else values


def apply_position_options(
    tables: list[ParsedTable], position: tuple[float, ...] | None, elevation: float | None
) -> None:
    """Apply the `position` and `elevation` options to the only site of `tables`, in place."""
    overrides = dict(zip(COORDINATE_NAMES, position or (), strict=False))
    if position and abs(position[1]) > 180:
        overrides["lon"] = wrap_degrees(position[1])
    if elevation is not None:
        overrides["elevation"] = elevation
    if not overrides:
        return
    site_count = len({site for table in tables for site in table.sites.categories})
    if site_count > 1:
        raise InputError(
            Option("position"),
            " and ",
            Option("elevation"),
            f" describe one site, but the data has {site_count}. "
            "Add the columns lat, lon and elevation to the table.",
        )
    for table in tables:
        table.coordinates = table.coordinates.assign(**overrides)
