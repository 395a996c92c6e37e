"""Provenance: the source of observations, and the decisions that were made in reading them."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from localcast.core.diagnostics import Diagnostic
from localcast.core.unit_basis import UnitBasis
from localcast.core.variables import VARIABLES
from localcast.data.units import format_unit


class ColumnUse(StrEnum):
    """The use of a column from which no variable is read."""

    TIME = "time"
    SITE = "site"
    LAT = "lat"
    LON = "lon"
    ELEVATION = "elevation"
    QUALITY_FLAGS = "quality_flags"
    ACCUMULATION_PERIOD = "accumulation_period"
    DATA_KIND = "data_kind"
    DISPLAY_TIMEZONE = "display_timezone"
    DAY_BOUNDARY = "day_boundary"
    IGNORED_BY_OPTION = "ignored_by_option"
    NON_NUMERIC = "non_numeric"
    UNUSED_SITE_CANDIDATE = "unused_site_candidate"
    UNREAD_GRID_VARIABLE = "unread_grid_variable"


@dataclass(frozen=True)
class ColumnMapping:
    """The mapping of one table column, or one variable of a grid file, to a variable or a use."""

    source_label: str
    """The file or worksheet."""
    header: str
    name: str | ColumnUse
    """The variable, or the use of a column that holds none."""
    unit: str = ""
    """The unit in the file."""
    unit_basis: UnitBasis | None = None
    unit_basis_names: tuple[str, ...] = ()
    """The format's name for `UnitBasis.FILE_FORMAT`, or the units for `CONVERTED_RUNS`."""
    is_unit_assumed: bool = False
    """True if the unit was detected or defaulted, and not stated."""
    is_empty: bool = False


@dataclass(frozen=True)
class Provenance:
    """The metadata that reading produced besides the values."""

    source: str | Diagnostic
    """The name of a provider, or a diagnostic that lists the files and their formats."""
    column_mappings: Sequence[ColumnMapping]
    diagnostics: tuple[Diagnostic, ...]

    @classmethod
    def from_column_mappings(
        cls,
        source: Diagnostic,
        mappings: list[ColumnMapping],
        diagnostics: Sequence[Diagnostic],
        is_guidance: bool = False,
    ) -> "Provenance":
        """Build from `mappings`, whose unit diagnostics precede the distinct `diagnostics`."""
        unit_diagnostics = _describe_units(mappings, is_guidance)
        return cls(source, tuple(mappings), (*unit_diagnostics, *dict.fromkeys(diagnostics)))


def _describe_units(mappings: list[ColumnMapping], is_guidance: bool) -> list[Diagnostic]:
    """Return a diagnostic for each basis of assumed units, and one for all converted units."""
    assumed_by_basis: dict[UnitBasis | None, dict[str, list[str]]] = {}
    converted: dict[str, list[str]] = {}
    for mapping in mappings:
        if not mapping.unit or mapping.is_empty:
            continue
        if mapping.is_unit_assumed:
            variables_by_unit = assumed_by_basis.setdefault(mapping.unit_basis, {})
        elif mapping.name in VARIABLES and mapping.unit != VARIABLES[mapping.name].unit:
            variables_by_unit = converted
        else:
            continue
        variables = variables_by_unit.setdefault(format_unit(mapping.unit), [])
        if mapping.name not in variables:
            variables.append(mapping.name)
    diagnostics = [
        Diagnostic(
            "units_assumed",
            variables_by_unit=variables_by_unit,
            basis=basis,
            is_guidance=is_guidance,
            includes_remedy=index == len(assumed_by_basis) - 1,
        )
        for index, (basis, variables_by_unit) in enumerate(assumed_by_basis.items())
    ]
    if converted:
        diagnostics.append(Diagnostic("units_converted", variables_by_unit=converted))
    return diagnostics
