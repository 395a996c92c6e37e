"""Inference of the column roles that follow from values or other columns, and not from a header."""

import numpy as np
import pandas as pd

from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.data.provenance import ColumnUse
from localcast.io.column_aliases import VariableMatch, get_header_key, is_statistic
from localcast.io.tabular.columns.column_roles import (
    ColumnRoles,
    get_header_unit,
    is_numeric_column,
)
from localcast.io.tabular.datetime_parser import YEAR_RANGE, is_date_text, to_normalized_text
from localcast.io.tabular.deaccumulation_headers import parse_precipitation_header
from localcast.io.tabular.number_parser import parse_numbers
from localcast.io.zone_abbreviations import find_zone_text

_VERTICAL_LEVEL_HEADERS = ("pressure_level", "isobaricinhpa", "model_level", "levelist", "plev")


def infer_remaining_roles(roles: ColumnRoles) -> None:
    """Complete `roles` in place, after the columns have been classified by header."""
    _infer_date_column(roles)
    _infer_date_components(roles)
    _infer_time_of_day_column(roles)
    _infer_mean_temperature(roles)
    _infer_wind_columns(roles)
    _infer_qualified_precipitation(roles)
    _reject_upper_air_temperature(roles)


def _infer_date_column(roles: ColumnRoles) -> None:
    """Use the first column whose values are mostly dates, if no header names a date."""
    if roles.time_indices.keys() & {"date", "day", "day_of_year"}:
        return
    for index in range(len(roles.raw_table.header)):
        if index in roles.variable_matches or index in roles.site_indices:
            continue
        sample = to_normalized_text(roles.raw_table.raw_values[index].head(50))
        if sum(map(is_date_text, sample)) > (sample != "").sum() / 2:
            if index not in roles.time_indices.values() or "month" in roles.time_indices:
                _assign_time_role(roles, "date", index)
            return


def _infer_date_components(roles: ColumnRoles) -> None:
    """Use successive columns of a headerless table as the year, month, day and optional hour."""
    header = roles.raw_table.header
    if roles.time_indices or not header or not header[0].startswith("column "):
        return
    samples = [
        parse_numbers(roles.raw_table.raw_values[i].head(400)).values
        for i in range(min(len(header), 6))
    ]

    def has_integers_within(index: int, minimum: int, maximum: int) -> bool:
        values = samples[index] if index < len(samples) else np.array([np.nan])
        return bool(((values >= minimum) & (values <= maximum) & (values % 1 == 0)).mean() > 0.9)

    for year_index in range(len(samples)):
        if (
            has_integers_within(year_index, *YEAR_RANGE)
            and has_integers_within(year_index + 1, 1, 12)
            and has_integers_within(year_index + 2, 1, 31)
        ):
            has_repeated_days = (np.diff(samples[year_index + 2]) == 0).mean() > 0.4
            components = ["year", "month", "day"]
            if has_repeated_days and has_integers_within(year_index + 3, 0, 24):
                components.append("hour")
            for index, role in enumerate(components, year_index):
                _assign_time_role(roles, role, index)
            return


def _infer_time_of_day_column(roles: ColumnRoles) -> None:
    """Use a column of times of day, whatever its header, if the dates repeat."""
    if roles.time_indices.keys() & {"time", "hour"} or "date" not in roles.time_indices:
        return
    if not roles.custom_indices and ColumnUse.NON_NUMERIC not in roles.column_uses.values():
        return
    sample = roles.raw_table.raw_values.head(50)
    sample_dates = sample[roles.time_indices["date"]]
    if sample_dates.nunique() > len(sample) / 2:
        return
    for index, header in enumerate(roles.raw_table.header):
        if index in roles.custom_indices or roles.column_uses.get(header) == ColumnUse.NON_NUMERIC:
            texts = to_normalized_text(sample[index])
            if texts.str.fullmatch(r"\d\d?:\d\d(:\d\d)?( ?[ap]m?)?").mean() > 0.9:
                is_distinct = ~pd.concat([sample_dates, texts], axis=1).duplicated()
                if find_zone_text(header) or (is_distinct.mean() > 0.9 and not roles.site_indices):
                    _assign_time_role(roles, "time", index)
                    return


def _assign_time_role(roles: ColumnRoles, role: str, column_index: int) -> None:
    roles.time_indices[role] = column_index
    roles.custom_indices = [index for index in roles.custom_indices if index != column_index]
    roles.column_uses[roles.raw_table.header[column_index]] = ColumnUse.TIME


def _infer_mean_temperature(roles: ColumnRoles) -> None:
    """Use an unqualified "Mean" beside `tmax` and `tmin` as the mean temperature."""
    variables = {match.variable for match in roles.variable_matches.values()}
    indices = [
        index for index in roles.custom_indices if is_statistic(roles.raw_table.header[index])
    ]
    if indices and variables & {"tmax", "tmin", "temp"} == {"tmax", "tmin"}:
        roles.custom_indices.remove(indices[0])
        unit = get_header_unit(roles.raw_table.header[indices[0]], "temp")
        roles.variable_matches[indices[0]] = VariableMatch("temp", unit)


def _infer_wind_columns(roles: ColumnRoles) -> None:
    """Use a "Wind" column of compass points as the direction, and "Speed" as the wind speed."""
    wind_index, speed_index = roles.find_column_index("wind"), roles.find_column_index("speed")
    if (
        wind_index in roles.variable_matches
        and roles.variable_matches[wind_index].rank > 0
        and not is_numeric_column(roles.raw_table, wind_index)
    ):
        roles.variable_matches[wind_index] = VariableMatch("wind_direction", rank=3)
        if speed_index in roles.custom_indices and speed_index not in roles.custom_names:
            roles.custom_indices.remove(speed_index)
            unit = get_header_unit(roles.raw_table.header[speed_index], "wind_speed")
            roles.variable_matches[speed_index] = VariableMatch("wind_speed", unit, rank=3)


def _infer_qualified_precipitation(roles: ColumnRoles) -> None:
    """Add columns such as "Rain rate" and "Yearly rain" as low-priority `precip` candidates."""
    if not roles.file_format.infers_accumulation:
        return
    for index in roles.custom_indices.copy():
        is_model_input = index in roles.custom_names
        if not is_model_input and (
            match := parse_precipitation_header(roles.raw_table.header[index])
        ):
            roles.custom_indices.remove(index)
            roles.variable_matches[index] = match


def _reject_upper_air_temperature(roles: ColumnRoles) -> None:
    """Raise an `InputError` for ECMWF's `t` beside a column of vertical levels."""
    keys = list(map(get_header_key, roles.raw_table.header))
    level_name = next((name for name in keys if name in _VERTICAL_LEVEL_HEADERS), None)
    if (
        level_name
        and "t" in keys
        and roles.variable_matches.get(keys.index("t"), VariableMatch("")).rank > 1
    ):
        raise InputError(
            f'"t" in {roles.raw_table.label} is the temperature at each {level_name}, not at 2 m. '
            "Download 2m_temperature or, if it is at 2 m, set ",
            Option("columns", {"t": "temp"}),
            ".",
        )
