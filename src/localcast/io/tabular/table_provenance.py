"""Construction of `Provenance` from parsed tables."""

from collections.abc import Sequence

import numpy as np

from localcast.core.diagnostics import Diagnostic
from localcast.core.unit_basis import UnitBasis
from localcast.core.variables import VARIABLES
from localcast.data.provenance import ColumnMapping, Provenance
from localcast.io.tabular.parsed_table import ParsedColumn, ParsedTable

_MAX_TABLE_DIAGNOSTICS = 8


def build_table_provenance(
    tables: list[ParsedTable], diagnostics: Sequence[Diagnostic]
) -> Provenance:
    """Collect the column mappings and diagnostics of `tables`, after the shared `diagnostics`."""
    table_diagnostics = list(dict.fromkeys(item for table in tables for item in table.diagnostics))
    if (omitted_count := len(table_diagnostics) - _MAX_TABLE_DIAGNOSTICS) > 0:
        table_diagnostics[_MAX_TABLE_DIAGNOSTICS:] = [
            Diagnostic("table_diagnostics_truncated", omitted_count=omitted_count)
        ]
    mappings = [mapping for table in tables for mapping in _list_column_mappings(table)]
    files = list(dict.fromkeys(table.raw_table.filename for table in tables))
    format_names = list(dict.fromkeys(table.file_format.name for table in tables))
    source = Diagnostic("source_tables", files=files, format_names=format_names)
    is_guidance = any(table.is_guidance for table in tables)
    return Provenance.from_column_mappings(
        source, mappings, [*diagnostics, *table_diagnostics], is_guidance
    )


def build_column_mapping(table: ParsedTable, column: ParsedColumn) -> ColumnMapping:
    """Return the mapping of a `column` whose unit has been resolved."""
    return ColumnMapping(
        source_label=table.raw_table.label,
        header=column.header,
        name=column.name,
        unit=column.unit or "",
        unit_basis=column.unit_basis if column.name in VARIABLES else UnitBasis.CUSTOM_COLUMN,
        unit_basis_names=column.unit_basis_names,
        is_unit_assumed=column.is_unit_assumed,
        is_empty=bool(np.isnan(column.values).all()),
    )


def _list_column_mappings(table: ParsedTable) -> list[ColumnMapping]:
    """Return a mapping for each named column of `table`, in the order of the file."""
    mappings = [
        ColumnMapping(table.raw_table.label, header, use)
        for header, use in table.column_uses.items()
        if header
    ]
    mappings += [build_column_mapping(table, column) for column in table.columns]
    indices = {header: index for index, header in enumerate(table.raw_table.header)}
    return sorted(mappings, key=lambda mapping: indices.get(mapping.header, len(indices)))
