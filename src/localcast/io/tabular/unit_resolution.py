"""Resolution of each column's unit, and conversion to the standard units.

A column to which `select_unit` gives no unit takes that of the inferred schema, or one that is
detected from its values.
"""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd

from localcast.core.quality_flags import QualityFlag
from localcast.core.unit_basis import UnitBasis
from localcast.core.variables import AIR_TEMPERATURES, VARIABLES, get_variable
from localcast.data.quality_control import mask_calm_directions
from localcast.data.units import convert_to_standard_unit, convert_units
from localcast.io.inferred_schema import InferredSchema
from localcast.io.tabular.formats.registry import CANONICAL_FORMAT, GENERIC_FORMAT
from localcast.io.tabular.parsed_table import ParsedColumn, ParsedTable
from localcast.io.tabular.table_provenance import build_column_mapping
from localcast.io.tabular.unit_changes import check_unit_changes, convert_disjoint_units
from localcast.io.tabular.unit_detection import (
    ColumnGroup,
    detect_pressure_unit,
    detect_unit,
    select_detection_values,
)
from localcast.io.unit_selection import (
    MAX_OUT_OF_RANGE_FRACTION,
    make_wrong_unit_error,
    select_unit,
    validate_unit_options,
)


def resolve_units(
    tables: list[ParsedTable],
    unit_options: Mapping[str, str],
    previous_schema: InferredSchema,
    schema: InferredSchema,
) -> None:
    """Convert, in place, each known variable to its standard unit. Record the units in `schema`."""
    schema.user_unit_columns = list(previous_schema.user_unit_columns)
    columns = [
        (table, column) for table in tables for column in table.columns if column.name in VARIABLES
    ]
    for table in tables:
        _flag_zero_extremes(table)
    _check_constant_units(columns, unit_options, previous_schema)
    for table, column in columns:
        _classify_pressure(table, column, unit_options, previous_schema, schema)
    validate_unit_options(unit_options, [column.name for _, column in columns])
    unstated_names = {column.name for _, column in columns if column.unit is None}
    # Files with the same sites and format share their units, so they are pooled for detection.
    groups: dict[object, ColumnGroup] = defaultdict(list)
    for table, column in columns:
        base_name = column.name.removeprefix("station_")
        option_unit = unit_options.get(column.name) or unit_options.get(base_name)
        if column.unit and column.name in unstated_names:
            option_unit = None  # The option is meant for the files that state no unit.
        _apply_unit_overrides(column, option_unit, previous_schema, schema)
        groups[table.file_format.schema_key, tuple(table.sites.categories)].append((table, column))
    for group in groups.values():
        _detect_missing_units(group, previous_schema, schema)
    for table, column in columns:
        _convert_column(table, column)
    for table in tables:
        mask_calm_directions({column.name: column.values for column in table.columns})


def _apply_unit_overrides(
    column: ParsedColumn,
    option_unit: str | None,
    previous_schema: InferredSchema,
    schema: InferredSchema,
) -> None:
    """Replace the unit of `column` with the user's, and record `option_unit` in `schema`."""
    key = column.schema_key
    if option_unit:
        (schema.unit_overrides if column.unit else schema.unstated_units)[key] = option_unit
        schema.user_unit_columns = sorted({*schema.user_unit_columns, key})
    stored_override = previous_schema.unit_overrides.get(key) if column.unit else None
    column.unit, column.unit_basis = select_unit(
        option_unit, stored_override, column.unit, column.unit_basis
    )


def _check_constant_units(
    columns: ColumnGroup, unit_options: Mapping[str, str], previous_schema: InferredSchema
) -> None:
    """Convert or reject the columns whose unit changes partway, in formats that allow that."""
    groups: dict[object, ColumnGroup] = defaultdict(list)
    for table, column in columns:
        is_user_unit = (
            column.name in unit_options or column.schema_key in previous_schema.user_unit_columns
        )
        may_change = (
            table.file_format.infers_accumulation or table.file_format.supports_customary_units
        )
        if may_change and not (is_user_unit or table.is_validated or table.is_guidance):
            convert_disjoint_units(column)
            group_key = tuple(table.sites.categories), column.name, column.unit, table.is_sub_daily
            groups[group_key].append((table, column))
    for group in groups.values():
        check_unit_changes(group)


def _flag_zero_extremes(table: ParsedTable) -> None:
    """Flag as missing the days on which tmax and tmin are both exactly 0."""
    extremes = [column for column in table.columns if column.name in ("tmax", "tmin")]
    if (
        len(extremes) != 2
        or table.is_sub_daily
        or table.file_format is not GENERIC_FORMAT
        or table.is_guidance
    ):
        return
    is_zero = (extremes[0].values == 0) & (extremes[1].values == 0)
    if is_zero.mean() < 0.5:
        for column in extremes:
            column.quality_flags[is_zero] = QualityFlag.MISSING_CODE


def _classify_pressure(
    table: ParsedTable,
    column: ParsedColumn,
    unit_options: Mapping[str, str],
    previous_schema: InferredSchema,
    schema: InferredSchema,
) -> None:
    """Rename a `pressure` column to `station_pressure` if it is too low for sea level."""
    values = select_detection_values([(table, column)])
    if column.name != "pressure" or not len(values):
        return
    unit = unit_options.get("pressure") or column.unit or detect_pressure_unit(values)[0]
    is_low = convert_units(np.median(values), unit, "hPa") < (
        860 if table.file_format is CANONICAL_FORMAT else 980
    )
    is_station_pressure = column.schema_key in previous_schema.station_pressure_columns or (
        is_low and column.schema_key not in previous_schema.unstated_units
    )
    if is_station_pressure and all(other.name != "station_pressure" for other in table.columns):
        column.name = "station_pressure"
        schema.station_pressure_columns.append(column.schema_key)
    schema.unstated_units[column.schema_key] = unit


def _detect_missing_units(
    group: ColumnGroup, previous_schema: InferredSchema, schema: InferredSchema
) -> None:
    """Detect the units that `group` lacks, starting with temperature, which implies the others."""
    by_variable: dict[str, ColumnGroup] = defaultdict(list)
    for table, column in sorted(group, key=lambda member: not _is_temperature(member[1])):
        if column.unit is None:
            by_variable["temp" if _is_temperature(column) else column.name].append((table, column))
    previous_units = previous_schema.unstated_units
    for variable, members in by_variable.items():
        temperature_units = {
            column.unit for _, column in group if column.name in AIR_TEMPERATURES and column.unit
        }
        temperature_unit = temperature_units.pop() if len(temperature_units) == 1 else None
        member_units = (previous_units.get(column.schema_key) for _, column in members)
        previous_unit = next(filter(None, member_units), None)
        unit, basis = detect_unit(variable, members, temperature_unit, previous_unit)
        has_changed = variable == "temp" and previous_unit not in (None, unit)
        if has_changed and select_detection_values(members).size:
            previous_units = {}  # This file was downloaded in the other system of units.
        for _, column in members:
            has_values = bool(np.isfinite(column.get_valid_values()).any())
            column.unit, column.unit_basis = unit, basis
            column.is_unit_assumed = basis != UnitBasis.CLEAN_TABLE and has_values
            schema.unstated_units[column.schema_key] = unit


def _is_temperature(column: ParsedColumn) -> bool:
    return get_variable(column.name).kind == "temperature"


def _convert_column(table: ParsedTable, column: ParsedColumn) -> None:
    variable, unit = VARIABLES[column.name], str(column.unit)
    if unit.startswith("0.1 "):
        # In tenths, -99 and 999 are not missing-value codes, but -9.9 °C and 99.9 mm.
        code = 999 if "mm" in unit else -99
        column.quality_flags[
            (column.quality_flags == QualityFlag.MISSING_CODE) & (column.values == code)
        ] = 0
    values = np.where(column.quality_flags == QualityFlag.MISSING_CODE, np.nan, column.values)
    # A precipitation rate stays in mm/h until the period of each value is known.
    column.values = convert_to_standard_unit(values, unit, column.name, pd.Timedelta(hours=1))
    values = select_detection_values([(table, column)])
    is_out_of_range = (values < variable.valid_range[0]) | (values > variable.valid_range[1])
    if (
        column.name in AIR_TEMPERATURES
        and len(np.unique(values[is_out_of_range])) > 5
        and is_out_of_range.mean() > MAX_OUT_OF_RANGE_FRACTION
    ):
        raise make_wrong_unit_error(is_out_of_range.mean(), build_column_mapping(table, column))
