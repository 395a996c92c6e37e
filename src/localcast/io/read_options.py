"""Validation and normalization of the user's read options."""

from dataclasses import replace
from typing import Any

import pandas as pd

from localcast.core.config import ReadOptions
from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.core.time_steps import validate_step_options
from localcast.core.time_zones import normalize_zone_name
from localcast.core.variables import VARIABLES
from localcast.data.deaccumulation.conventions import parse_accumulation
from localcast.data.units import format_unit_choices, parse_unit
from localcast.io.column_aliases import get_column_role, match_variable
from localcast.io.filenames import decode_filename
from localcast.io.header_vocabulary import TIME_ROLES

IGNORE_COLUMN = "ignore"


def normalize_read_options(options: ReadOptions) -> ReadOptions:
    """Return `options` with canonical values. Raise `InputError` for an invalid one."""
    variables = [options.variables] if isinstance(options.variables, str) else options.variables
    if options.site is not None and not str(options.site).strip():
        raise InputError(
            Option("site"), " is empty. Give the name of the site, or leave the option out."
        )
    validate_step_options(options)
    if options.box is not None and options.point is not None:
        raise InputError(
            Option("box"), " and ", Option("point"), " both select cells. Give one of them."
        )
    return replace(
        options,
        box=_parse_degrees(options.box, "box", "south,west,north,east", "22,88,26.5,92.5"),
        point=_parse_degrees(options.point, "point", "latitude,longitude", "23.8,90.4"),
        position=_parse_degrees(options.position, "position", "latitude,longitude", "34.08,74.8"),
        elevation=_parse_elevation(options.elevation),
        accumulation=options.accumulation and str(parse_accumulation(str(options.accumulation))),
        encoding=_validate_encoding(options.encoding),
        columns={
            decode_filename(str(name)): _resolve_column_target(str(target))
            for name, target in options.columns.items()
        },
        units=dict(
            _resolve_unit_entry(str(name), str(unit)) for name, unit in options.units.items()
        ),
        variables=tuple(_resolve_variable(str(name), "variable") for name in variables),
        site=None if options.site is None else decode_filename(str(options.site)).strip(),
        timezone=None if options.timezone is None else normalize_zone_name(str(options.timezone)),
        step="1D" if options.day_ends is not None else options.step,
    )


def _parse_degrees(
    value: Any, option_name: str, expected_format: str, example: str
) -> tuple[float, ...] | None:
    """Parse alternating latitudes and longitudes from comma-separated text or a sequence."""
    if value is None:
        return None
    try:
        degrees = tuple(map(float, value.split(",") if isinstance(value, str) else value))
    except (TypeError, ValueError):
        degrees = ()
    lats, lons = degrees[::2], degrees[1::2]
    is_in_range = all(abs(lat) <= 90 for lat in lats) and all(abs(lon) <= 360 for lon in lons)
    if len(degrees) != len(expected_format.split(",")) or not is_in_range or lats[0] > lats[-1]:
        raise InputError(
            Option(option_name, value),
            f" is not {expected_format} in degrees. Write it like {example}, "
            "with a minus sign for degrees south and west.",
        )
    return degrees


def _parse_elevation(elevation: Any) -> float | None:
    if elevation is None:
        return None
    metres = float(pd.to_numeric(str(elevation), errors="coerce"))
    if not -450 <= metres <= 9000:
        raise InputError(
            Option("elevation"), f" is {elevation}, expected metres from -450 to 9000."
        )
    return metres


def _validate_encoding(encoding: str | None) -> str | None:
    try:
        "".encode(encoding or "utf-8")
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(
            Option("encoding"),
            f" is {encoding}, expected a text encoding such as utf-8, cp1251 or gbk.",
        ) from error
    return encoding


def _resolve_variable(alias: str, option_name: str, other_choices: str = "") -> str:
    if match := match_variable(alias.strip()):
        return match.variable
    raise InputError(
        Option(option_name),
        f': "{alias}" is not a variable. Use {", ".join(VARIABLES)}{other_choices}.',
    )


def _resolve_column_target(target: str) -> str:
    """Return the canonical variable or role for a value of the `columns` option."""
    if target.strip().lower() == IGNORE_COLUMN:
        return IGNORE_COLUMN
    target_role = get_column_role(target)
    if target_role in (*TIME_ROLES, "site", "lat", "lon", "elevation"):
        return target_role
    return _resolve_variable(
        target, "columns", f", time, year, month, day, hour, site or {IGNORE_COLUMN}"
    )


def _resolve_unit_entry(alias: str, unit_text: str) -> tuple[str, str]:
    """Return the canonical variable and unit for an entry of the `units` option."""
    variable = _resolve_variable(alias, "units")
    if unit := parse_unit(decode_filename(unit_text), variable):
        return variable, unit
    raise InputError(
        Option("units", {alias: unit_text}),
        f" is not a unit of {variable}. Use {format_unit_choices(variable)}, "
        'or tenths of one, as in "0.1 mm".',
    )
