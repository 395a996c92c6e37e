"""Mapping of a grid's variable names and units to localcast's.

A quantity is either a localcast variable or an input from which one is derived: ERA5's `tp`,
whose accumulation period is not yet known, or a wind component.
"""

from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from localcast.core.array_utils import FloatArray
from localcast.core.config import ReadOptions
from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.core.unit_basis import UnitBasis
from localcast.core.variables import AIR_TEMPERATURES, VARIABLES
from localcast.data.deaccumulation.conventions import RATE, Accumulation, parse_accumulation
from localcast.data.provenance import ColumnMapping
from localcast.data.units import parse_unit
from localcast.io.column_aliases import match_variable
from localcast.io.column_overrides import get_column_override
from localcast.io.era5_variables import ERA5_VARIABLES, get_quantity_variable
from localcast.io.inferred_schema import InferredSchema
from localcast.io.read_options import IGNORE_COLUMN
from localcast.io.unit_selection import select_unit

_FRACTION_UNITS = {"1", "(0 - 1)", "0-1"}


@dataclass
class GridVariableMapper:
    """Applies the `columns`, `units` and `accumulation` options, or those stored with a model."""

    options: ReadOptions
    previous_schema: InferredSchema
    """The schema that was inferred when the model was trained."""
    schema: InferredSchema
    """The schema of this read, which the mapper updates."""

    def map_quantities(self, names: list[str]) -> dict[str, str]:
        """Return the quantity of each recognized name. Each quantity keeps its best-ranked name."""
        matches = sorted((*match, name) for name in names if (match := self._match_quantity(name)))
        best_names = {quantity: name for _, quantity, name in reversed(matches)}
        return {name: quantity for quantity, name in best_names.items()}

    def get_declared_accumulation(self) -> Accumulation | None:
        """Return the `accumulation` option of this read, or else that of training."""
        previous = self.previous_schema.declared_accumulations.get("grid")
        declared = self.options.accumulation or previous
        if declared is None:
            return None
        self.schema.declared_accumulations["grid"] = declared
        return parse_accumulation(declared)

    def map_variable(self, array: xr.DataArray, quantity: str, label: str) -> ColumnMapping:
        """Return the variable that `array` provides, with its unit and the source of that unit."""
        mapping = self._resolve_unit(array, quantity, label)
        is_depth = mapping.name == "precip" and "/" not in mapping.unit
        if is_depth and self.get_declared_accumulation() == RATE:
            return replace(mapping, unit=f"{mapping.unit}/hour")
        return mapping

    def _resolve_unit(self, array: xr.DataArray, quantity: str, label: str) -> ColumnMapping:
        name = str(array.name)
        variable = get_quantity_variable(quantity)
        unit_text = str(array.attrs.get("units", "")).strip()
        file_unit = parse_unit("fraction" if unit_text in _FRACTION_UNITS else unit_text, variable)
        schema_key = f"grid/{name}/{unit_text}"
        option_unit = self.options.units.get(variable)
        stored_override = self.previous_schema.unit_overrides.get(schema_key)
        unit, basis = select_unit(option_unit, stored_override, file_unit, UnitBasis.FILE_ATTRIBUTE)
        if unit:
            if basis != UnitBasis.FILE_ATTRIBUTE:
                self.schema.unit_overrides[schema_key] = unit
            return ColumnMapping(label, name, variable, unit, basis)
        if unit_text:
            raise InputError(
                f'"{name}" in {label} is in "{unit_text}", which is not a unit of {variable}. '
                "Set its unit with ",
                Option("units", {variable: "UNIT"}),
                ", or exclude it with ",
                Option("columns", {name: IGNORE_COLUMN}),
                ".",
            )
        era5_variable = ERA5_VARIABLES.get(name.lower())
        if era5_variable and era5_variable.variable == variable:
            unit, basis = era5_variable.unit, UnitBasis.ERA5_DEFAULT
        else:
            unit, basis = VARIABLES[variable].unit, UnitBasis.METRIC_DEFAULT
        return ColumnMapping(label, name, variable, unit, basis, is_unit_assumed=True)

    def _match_quantity(self, name: str) -> tuple[int, str] | None:
        """Return a rank and a quantity. The `columns` option ranks first, then ERA5's names."""
        era5_variable = ERA5_VARIABLES.get(name.lower())
        era5_quantity = era5_variable.quantity if era5_variable else ""
        override = get_column_override(name, self.options.columns)
        if era5_quantity == "skin_temp" and override in AIR_TEMPERATURES:
            raise InputError(
                f'"{name}" is the temperature of the ground or the sea, not of the air. Omit ',
                Option("columns", {name: override}),
                " to forecast it as skin_temp, or download 2m_temperature.",
            )
        if override == IGNORE_COLUMN:
            return None
        if override in VARIABLES:
            is_derived = get_quantity_variable(era5_quantity) == override
            return -1, era5_quantity if is_derived else override
        if era5_quantity:
            return 0, era5_quantity
        match = match_variable(name)
        return (match.rank, match.variable) if match else None


def convert_wind_components(eastward: FloatArray, northward: FloatArray) -> dict[str, FloatArray]:
    """Return the speed and the meteorological direction (blowing from), which is NaN in a calm."""
    direction = np.degrees(np.arctan2(-eastward, -northward)) % 360
    speed = np.hypot(eastward, northward)
    return {"wind_speed": speed, "wind_direction": np.where(speed == 0, np.nan, direction)}
