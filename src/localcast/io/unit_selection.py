"""The precedence of a column's possible units, and the errors of units, for tables and grids."""

from collections.abc import Mapping

from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import DiagnosticError, InputError, MessagePart
from localcast.core.options import Option
from localcast.core.unit_basis import UnitBasis
from localcast.data.provenance import ColumnMapping
from localcast.data.units import format_unit

MAX_OUT_OF_RANGE_FRACTION = 0.2
"""The fraction of out-of-range temperatures above which their unit is taken to be wrong."""


class UnitResolutionError(DiagnosticError):
    """A column's unit is ambiguous, inconsistent or wrong.

    `cause` is the message without its remedy, for input to which the `units` option does not apply.
    """

    def __init__(self, cause: str | Diagnostic, *remedy: MessagePart) -> None:
        super().__init__(cause, *remedy)
        self.cause = cause


def select_unit(
    option_unit: str | None,
    stored_override: str | None,
    stated_unit: str | None,
    stated_basis: UnitBasis | None,
) -> tuple[str | None, UnitBasis | None]:
    """Return the first of the three units that is not None, and its basis.

    Args:
        option_unit: The unit in the `units` option of this read.
        stored_override: The unit with which the user overrode the file's at training.
        stated_unit: The unit that the file states. If it too is None, the reader must infer one.
        stated_basis: Where the file states it.
    """
    if option_unit:
        return option_unit, UnitBasis.USER_OPTION
    if stored_override:
        return stored_override, UnitBasis.INFERRED_SCHEMA
    return stated_unit, stated_basis


def validate_unit_options(unit_options: Mapping[str, str], variables: list[str]) -> None:
    """Raise `InputError` if `unit_options` names a variable that is not in `variables`."""
    for name in unit_options.keys() - set(variables) - {"pressure"}:
        raise InputError(
            Option("units"),
            f" names {name}, which the data does not have. Its variables are: "
            f"{', '.join(dict.fromkeys(variables)) or 'none that localcast knows'}.",
        )


def make_wrong_unit_error(
    out_of_range_fraction: float, mapping: ColumnMapping
) -> UnitResolutionError:
    """Return the error for a temperature column whose values are impossible in its unit."""
    likely_unit = "degC" if mapping.unit == "K" else "degF"
    return UnitResolutionError(
        Diagnostic(
            "temperature_unit_impossible",
            source=mapping.source_label,
            column=mapping.header,
            out_of_range_fraction=out_of_range_fraction,
            unit=format_unit(mapping.unit),
            basis=mapping.unit_basis,
            basis_names=mapping.unit_basis_names,
        ),
        " Give its true unit, as in ",
        Option("units", {mapping.name: likely_unit}),
        ".",
    )
