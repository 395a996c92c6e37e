"""Classification of columns as time components, sites, variables or custom columns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.core.variables import VARIABLES
from localcast.data.provenance import ColumnUse
from localcast.data.units import is_unit
from localcast.io import column_aliases
from localcast.io.column_aliases import (
    VariableMatch,
    find_mentioned_variable,
    get_header_key,
    get_role_precedence,
    match_variable,
    normalize_name,
    strip_brackets,
)
from localcast.io.column_overrides import get_column_override
from localcast.io.header_vocabulary import TIME_ROLES
from localcast.io.read_options import IGNORE_COLUMN
from localcast.io.tabular.columns.column_roles import (
    ColumnRoles,
    get_header_unit,
    is_numeric_column,
)
from localcast.io.tabular.columns.role_inference import infer_remaining_roles
from localcast.io.tabular.deaccumulation_periods import find_period_column
from localcast.io.tabular.formats.file_format import FileFormat
from localcast.io.tabular.formats.registry import (
    CANONICAL_FORMAT,
    GENERIC_FORMAT,
    detect_file_format,
)
from localcast.io.tabular.raw_table import RawTable
from localcast.io.tabular.reshape import stack_columns

_OVERRIDE_RANK, _FILE_FORMAT_RANK = -200, -100
"""The user's `columns` option outranks the file format, and both outrank an alias match."""


def classify_columns(
    raw_table: RawTable,
    columns: Mapping[str, str],
    variable: str | None,
    custom_columns: Sequence[str] = (),
) -> ColumnRoles:
    """Classify the columns by header and, if none names a variable, by the table's context.

    `variable` is the user's statement of what a table holds whose headers do not say.
    """
    roles = classify_columns_by_header(raw_table, columns, custom_columns)
    if len(roles.variable_matches) == 1:
        _infer_temperature_statistic(roles, variable)
    if (
        roles.variable_matches
        or not roles.custom_indices
        or roles.file_format not in (GENERIC_FORMAT, CANONICAL_FORMAT)
    ):
        return roles
    return _infer_variable_from_context(roles, columns, variable)


def _infer_variable_from_context(
    roles: ColumnRoles, columns: Mapping[str, str], variable: str | None
) -> ColumnRoles:
    """Assign `variable`, or the one in the preamble, worksheet name or file name, to the numbers.

    Several numeric columns are taken as one site each.
    """
    raw_table, custom_indices = roles.raw_table, roles.custom_indices
    headers = raw_table.header
    mentions = [
        (line, mention)
        for line in raw_table.get_context_lines()
        if (mention := find_mentioned_variable(line))
    ]
    context_line, match = mentions[0] if mentions else ("", None)
    if variable and (match is None or match.variable != variable):
        match = VariableMatch(variable)
    value_indices = [
        index
        for index in custom_indices
        if column_aliases.get_column_role(headers[index]) == "value"
    ]
    first_header = headers[custom_indices[0]]
    is_headerless = first_header.startswith("column ")
    if match is None and not value_indices and not is_headerless:
        return roles
    if match is None or (is_headerless and len(custom_indices) > 1):
        problem = f"{raw_table.label} does not state which variable its numbers are. "
        if len(custom_indices) == 1 or value_indices:
            raise InputError(problem, "Name it, as in ", Option("variable", "precip"), ".")
        example = Option("columns", {first_header: "tmax"})
        raise InputError(problem, "Add a header, or name the columns as in ", example, ".")
    if not value_indices and len(custom_indices) > 1:
        header_variables = {
            mention.variable
            for index in custom_indices
            if (mention := find_mentioned_variable(headers[index]))
        }
        if header_variables - {match.variable} or (roles.site_indices and not variable):
            return roles
        site_labels = {index: headers[index] for index in custom_indices}
        roles = classify_columns_by_header(stack_columns(raw_table, site_labels, "site"), columns)
        roles.diagnostics.append(Diagnostic("columns_read_as_sites", table=raw_table.label))
        value_indices = [len(roles.raw_table.header) - 1]
    value_index = (value_indices or custom_indices)[0]
    roles.custom_indices = [index for index in roles.custom_indices if index != value_index]
    unit = get_header_unit(roles.raw_table.header[value_index], match.variable) or match.unit
    roles.variable_matches[value_index] = replace(match, unit=unit)
    if not variable:
        roles.diagnostics.append(
            Diagnostic(
                "variable_inferred_from_context",
                table=raw_table.label,
                variable=match.variable,
                context=context_line.strip(),
            )
        )
    return roles


def make_custom_column_name(header: str) -> str:
    """Return the name of a column that is no known variable. It matches no alias if read again."""
    name = _normalize_custom_header(header)
    return (
        f"{name}_other"
        if match_variable(name) or column_aliases.get_column_role(name) or name.isdigit()
        else name
    )


def _infer_temperature_statistic(roles: ColumnRoles, variable: str | None) -> None:
    """Change a table's only variable from `temp` to `tmax` or `tmin` if its context says so."""
    ((index, match),) = roles.variable_matches.items()
    if (
        match.variable != "temp"
        or roles.file_format is not GENERIC_FORMAT
        or match.rank == _OVERRIDE_RANK
    ):
        return
    mentions = map(find_mentioned_variable, roles.raw_table.get_context_lines())
    stated_variable = variable or next((mention.variable for mention in mentions if mention), None)
    if stated_variable in ("tmax", "tmin"):
        roles.variable_matches[index] = replace(match, variable=stated_variable)


def _resolve_file_format(raw_table: RawTable, custom_columns: Sequence[str]) -> FileFormat:
    headers = [name for name in raw_table.header if name]
    variable_headers = [
        name for name in headers if match_variable(name) and name not in custom_columns
    ]
    if {"site", "time"} <= set(headers) and set(variable_headers) <= set(VARIABLES):
        return CANONICAL_FORMAT
    indices = [
        index for index, name in enumerate(raw_table.header) if get_header_key(name) == "station"
    ]
    station_sample = " ".join(map(str, raw_table.raw_values[indices[0]].head())) if indices else ""
    return raw_table.file_format or detect_file_format(
        [*headers, *raw_table.parse_metadata()], station_sample
    )


def classify_columns_by_header(
    raw_table: RawTable, columns: Mapping[str, str], custom_columns: Sequence[str] = ()
) -> ColumnRoles:
    """Classify the columns by their headers, without regard to the preamble or the file's name.

    `custom_columns` are the names of a stored model's inputs that are no known variable.
    """
    custom_names = {"".join(filter(str.isalnum, name)): name for name in custom_columns}
    period_index = find_period_column(raw_table.header)
    file_format = _resolve_file_format(raw_table, custom_columns)
    roles = ColumnRoles(raw_table, file_format)
    site_candidates = []
    for index, header in enumerate(raw_table.header):
        override = get_column_override(header, columns)
        role = override or _resolve_ambiguous_role(header, raw_table.header, roles)
        if override in VARIABLES:
            unit = get_header_unit(header, override)
            roles.variable_matches[index] = VariableMatch(override, unit, _OVERRIDE_RANK)
        elif override == IGNORE_COLUMN:
            roles.column_uses[header] = ColumnUse.IGNORED_BY_OPTION
        elif not override and (custom_name := custom_names.get(_get_alphanumeric_key(header))):
            roles.custom_indices.append(index)
            roles.custom_names[index] = custom_name
        elif index == period_index and not override:
            roles.column_uses[header] = ColumnUse.ACCUMULATION_PERIOD
        elif not override and (entry := file_format.find_column_spec(header)):
            spec_index, spec = entry
            if spec.variable:
                unit = get_header_unit(header, spec.variable)
                rank = _FILE_FORMAT_RANK + spec_index
                roles.variable_matches[index] = VariableMatch(spec.variable, unit, rank)
            else:
                roles.custom_indices.append(index)
        elif role in TIME_ROLES or role in ("lat", "lon", "elevation"):
            role_indices = roles.time_indices if role in TIME_ROLES else roles.coordinate_indices
            if role == "date" and role in role_indices and "time" not in role_indices:
                role = "time"
            roles.has_date_override |= override in ("date", "time")
            if override or role not in role_indices:
                role_indices[role] = index
            roles.column_uses[header] = ColumnUse.TIME if role in TIME_ROLES else ColumnUse(role)
        elif role in ("site", "location"):
            site_candidates.append((-1 if override else get_role_precedence(header), index))
        elif file_format.flag_suffix and get_header_key(header).endswith(file_format.flag_suffix):
            roles.column_uses[header] = ColumnUse.QUALITY_FLAGS
        elif header.lower() == "mm":
            roles.variable_matches[index] = VariableMatch("precip", "mm", rank=3)
        elif match := match_variable(header):
            roles.variable_matches[index] = match
        elif header and not header.startswith("Unnamed: ") and role not in ("element", "unit"):
            if is_numeric_column(raw_table, index):
                roles.custom_indices.append(index)
            else:
                roles.column_uses[header] = ColumnUse.NON_NUMERIC
    roles.site_indices = [index for _, index in sorted(site_candidates)]
    infer_remaining_roles(roles)
    return roles


def _get_alphanumeric_key(header: str) -> str:
    return "".join(filter(str.isalnum, _normalize_custom_header(header)))


def _normalize_custom_header(header: str) -> str:
    """Return `header` normalised, without its trailing brackets if they hold a unit."""
    bracketed_suffix = header.removeprefix(strip_brackets(header))
    return (
        normalize_name(strip_brackets(header) if is_unit(bracketed_suffix) else header) or "column"
    )


def _resolve_ambiguous_role(header: str, all_headers: list[str], roles: ColumnRoles) -> str | None:
    """Return the role of `header`. The other headers decide for "min", "mm" and "data"."""
    header_key, role = get_header_key(header), column_aliases.get_column_role(header)
    all_keys = set(map(get_header_key, all_headers))
    if header_key in ("min", "mm") and "hour" in roles.time_indices and "max" not in all_keys:
        return "minute" if header_key == "min" or "month" in roles.time_indices else role
    if header_key == "mm" and "year" not in map(column_aliases.get_column_role, all_headers):
        return None
    if header_key == "data" and {"date", "time"} & all_keys:
        return "value"
    return role
