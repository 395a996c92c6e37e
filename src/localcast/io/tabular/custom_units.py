"""Units of custom columns, which are not one of the known variables."""

import re

from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.core.variables import VARIABLES
from localcast.data.units import convert_units, format_unit, parse_unit
from localcast.io.column_aliases import strip_brackets
from localcast.io.inferred_schema import InferredSchema
from localcast.io.tabular.parsed_table import ParsedTable

_REFERENCE_VARIABLES = ("temp", "wind_speed", "precip", "pressure", "humidity", "wind_direction")
"""One variable for each family of units."""


def align_custom_units(tables: list[ParsedTable], schema: InferredSchema) -> None:
    """Convert, in place, each custom column to its first unit, which `schema` stores."""
    for table in tables:
        for column in (column for column in table.columns if column.name not in VARIABLES):
            if not (parsed := _parse_bracketed_unit(column.header)):
                continue
            variable, unit = parsed
            target_unit = schema.custom_units.setdefault(column.name, unit)
            if target_unit != unit:
                has_rate = variable == "precip" and "/" in target_unit + unit
                if parse_unit(target_unit, variable) is None or has_rate:
                    raise InputError(
                        f'"{column.header}" in {table.raw_table.label} is in {format_unit(unit)}, '
                        f"but {column.name} was in {format_unit(target_unit)} before. Correct the "
                        "header, or leave it out with ",
                        Option("columns", {column.header: "ignore"}),
                        ".",
                    )
                column.values = convert_units(column.values, unit, target_unit)
            column.unit = target_unit


def _parse_bracketed_unit(header: str) -> tuple[str, str] | None:
    """Return a variable that accepts the unit in the brackets of `header`, and that unit."""
    text = header.removeprefix(strip_brackets(header)).strip()
    if not text or re.search(r"0[.,]1|tenth", text):
        return None
    candidates = ((variable, parse_unit(text, variable)) for variable in _REFERENCE_VARIABLES)
    return next(((variable, unit) for variable, unit in candidates if unit), None)
