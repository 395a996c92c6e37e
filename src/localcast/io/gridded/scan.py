"""The single pass over a grid's files, which stores their values and collects their metadata."""

import logging
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import xarray as xr

from localcast.core.array_utils import FloatArray
from localcast.core.errors import DiagnosticError, InputError
from localcast.core.formatting import format_list
from localcast.core.options import Option
from localcast.data.frequency import compute_common_step
from localcast.data.provenance import ColumnMapping, ColumnUse
from localcast.data.units import convert_to_standard_unit
from localcast.io.era5_variables import ERA5_PRECIPITATION
from localcast.io.gridded.normalize import (
    UnsupportedVariable,
    check_variable_layout,
    is_upper_air_temperature,
    read_distinct_times,
    split_into_fields,
)
from localcast.io.gridded.rechunk import Rechunker
from localcast.io.gridded.subset import SpatialSubset, estimate_grid_spacing
from localcast.io.gridded.variable_mapping import GridVariableMapper

logger = logging.getLogger(__name__)

DEFAULT_GRID_STEP = pd.Timedelta(hours=1)
"""ERA5's step, which is assumed for a file that has a single time."""
_ERA5_LAND_SPACING_DEGREES = 0.1


@dataclass
class GridScan:
    """Consumes Datasets one at a time, so that only one file is open at once."""

    mapper: GridVariableMapper
    subset: SpatialSubset
    rechunker: Rechunker = field(default_factory=Rechunker)
    mappings: list[ColumnMapping] = field(default_factory=list)
    """One entry per variable of each file. The unit is empty if the variable was not read."""
    unsupported: list[UnsupportedVariable] = field(default_factory=list)
    """The variables with a recognized name that could not be read."""
    labels_by_step: dict[tuple[str, pd.Timedelta], str] = field(default_factory=dict)
    """Maps each variable and step to the label of a file that has that variable at that step."""
    has_era5_land_spacing: bool = False
    """Whether any `tp` field is on the 0.1° grid of ERA5-Land."""
    rate_file_indices: set[int] = field(default_factory=set)
    """The indices of the Datasets whose precipitation is a rate."""
    _file_count: int = 0
    _unsupported_unrecognized: list[UnsupportedVariable] = field(default_factory=list)

    def add_dataset(self, dataset: xr.Dataset, label: str) -> None:
        """Store the recognized variables of `dataset` within the spatial subset."""
        file_index, self._file_count = self._file_count, self._file_count + 1
        arrays = {str(name): array for name, array in dataset.items()}
        unsupported = self._find_unsupported(dataset, label)
        times = {
            name: read_distinct_times(array, label)
            for name, array in arrays.items()
            if name not in unsupported
        }
        quantities = self.mapper.map_quantities(list(times))
        logger.debug("Scanning %s with quantities %s", label, quantities)
        for name, variable in unsupported.items():
            if self.mapper.map_quantities([name]):
                self.unsupported.append(variable)
            else:
                self._unsupported_unrecognized.append(variable)
        for name, array in arrays.items():
            if (quantity := quantities.get(name)) is None:
                self.mappings.append(ColumnMapping(label, name, ColumnUse.UNREAD_GRID_VARIABLE))
                continue
            mapping = self.mapper.map_variable(array, quantity, label)
            self.mappings.append(mapping)
            if step := compute_common_step(times[name]):
                self.labels_by_step[mapping.name, step] = label
            if mapping.name == "precip" and "/" in mapping.unit:
                self.rate_file_indices.add(file_index)
            self._store_fields(array, quantity, mapping, step or DEFAULT_GRID_STEP, file_index)

    def validate_has_values(self) -> None:
        """Raise an `InputError` that names the cause if no value was stored."""
        if not any(mapping.unit for mapping in self.mappings):
            if self.unsupported:
                raise DiagnosticError(self.unsupported[0].to_diagnostic())
            if len(self._unsupported_unrecognized) == len(self.mappings) > 0:
                raise DiagnosticError(self._unsupported_unrecognized[0].to_diagnostic())
            raise self.make_no_variables_error()
        self.subset.validate_selection(bool(self.rechunker.quantities))

    def make_no_variables_error(self) -> InputError:
        """Return the error for files from which no localcast variable can be derived."""
        names = list(dict.fromkeys(mapping.header for mapping in self.mappings))
        name_list = format_list(names, 12) or "none"
        return InputError(
            f"The grid has no variable that localcast recognizes. It has {name_list}. "
            "Download 2m_temperature, or map one of these to a variable with ",
            Option("columns", {"name": "temp"}),
            ".",
        )

    def _find_unsupported(self, dataset: xr.Dataset, label: str) -> dict[str, UnsupportedVariable]:
        unsupported = {
            str(name): variable
            for name, array in dataset.items()
            if (variable := check_variable_layout(array, label))
        }
        for key, array in dataset.items():
            name = str(key)
            is_exempt = name in unsupported or name in self.mapper.options.columns
            if not is_exempt and is_upper_air_temperature(array, dataset):
                unsupported[name] = UnsupportedVariable(name, label, "upper_air_temperature")
        return unsupported

    def _store_fields(
        self,
        array: xr.DataArray,
        quantity: str,
        mapping: ColumnMapping,
        step: pd.Timedelta,
        file_index: int,
    ) -> None:
        def convert_unit(values: FloatArray) -> FloatArray:
            return convert_to_standard_unit(values, mapping.unit, mapping.name, step)

        for grid_field in split_into_fields(array):
            lat, lon = grid_field.values["lat"].to_numpy(), grid_field.values["lon"].to_numpy()
            if quantity == ERA5_PRECIPITATION:
                self.has_era5_land_spacing |= np.allclose(
                    estimate_grid_spacing(lat, lon), _ERA5_LAND_SPACING_DEGREES, atol=0.002
                )
            axis_masks = self.subset.select_axes(lat, lon)
            self.rechunker.add_field(
                quantity, grid_field, axis_masks, convert_unit, mapping.source_label, file_index
            )
