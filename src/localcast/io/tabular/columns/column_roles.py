"""The result of classifying a raw table's columns."""

from dataclasses import dataclass, field

import numpy as np

from localcast.core.diagnostics import Diagnostic
from localcast.data.provenance import ColumnUse
from localcast.data.units import parse_unit
from localcast.io.column_aliases import VariableMatch, find_unit, get_header_key, match_variable
from localcast.io.tabular.formats.file_format import FileFormat
from localcast.io.tabular.number_parser import parse_numbers
from localcast.io.tabular.raw_table import RawTable


@dataclass
class ColumnRoles:
    """The role of each column of a raw table, by column index."""

    raw_table: RawTable
    file_format: FileFormat
    time_indices: dict[str, int] = field(default_factory=dict)
    """Time role -> column index."""
    has_date_override: bool = False
    """Whether the `columns` option named the date column."""
    coordinate_indices: dict[str, int] = field(default_factory=dict)
    site_indices: list[int] = field(default_factory=list)
    """Candidates for the site column, in descending priority."""
    variable_matches: dict[int, VariableMatch] = field(default_factory=dict)
    """Column index -> match. Several columns can be candidates for one variable."""
    custom_indices: list[int] = field(default_factory=list)
    """Numeric columns that are no known variable."""
    column_uses: dict[str, ColumnUse] = field(default_factory=dict)
    """Header -> the use of each column that holds no quantity, for the provenance table."""
    diagnostics: list[Diagnostic] = field(default_factory=list)
    custom_names: dict[int, str] = field(default_factory=dict)
    """The names under which a stored model knows some of `custom_indices`."""

    def find_column_index(self, header_key: str) -> int:
        """Return the index of the first column whose `get_header_key` is `header_key`, or -1."""
        return next(
            (
                i
                for i, name in enumerate(self.raw_table.header)
                if get_header_key(name) == header_key
            ),
            -1,
        )


def get_header_unit(header: str, variable: str) -> str | None:
    """Return the unit in `header`, if it is a unit of `variable`."""
    match = match_variable(header)
    if match and match.unit and parse_unit(match.unit, variable):
        return match.unit
    return find_unit(header, variable)


def is_numeric_column(raw_table: RawTable, column_index: int) -> bool:
    """Return whether a sample of the column has numbers, and at least as many as it has text."""
    raw_values = raw_table.raw_values[column_index]
    if raw_values.dtype.kind in "mM":
        return False
    if raw_values.dtype.kind in "biuf":
        return True
    nonempty = raw_values[raw_values.notna() & (raw_values != "")]
    sample = parse_numbers(nonempty.iloc[:: max(1, len(nonempty) // 200)])
    number_count = (~np.isnan(sample.values)).sum()
    return bool(number_count and number_count >= sample.is_unreadable.sum())
