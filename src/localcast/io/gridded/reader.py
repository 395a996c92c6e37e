"""The grid reader: scan the files, choose cells and times, derive the variables, and resample."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from localcast.core.array_utils import FloatArray, IntArray
from localcast.core.config import ReadOptions
from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import InputError
from localcast.core.geo import compute_distances_km
from localcast.core.options import Option
from localcast.core.time_steps import parse_step_option
from localcast.core.variables import AIR_TEMPERATURES, DAY, VARIABLES
from localcast.data.frequency import (
    compute_common_step,
    find_outlier_dates,
    make_step_too_short_error,
)
from localcast.data.grid import Grid
from localcast.data.grid_store import GridStore, split_cell_chunks
from localcast.data.gridded_observations import GriddedObservations
from localcast.data.observations import ObservationDataset
from localcast.data.provenance import ColumnMapping, Provenance
from localcast.data.quality_control import create_empty_qc_log
from localcast.data.raw_observations import RawObservations
from localcast.data.time_grid import TimeGrid
from localcast.io.array_files import IN_MEMORY_LABEL, open_datasets
from localcast.io.column_overrides import validate_column_overrides
from localcast.io.era5_variables import EASTWARD_WIND, ERA5_PRECIPITATION, NORTHWARD_WIND
from localcast.io.filenames import decode_filename
from localcast.io.grid_detection import is_grid, make_mixed_sources_error
from localcast.io.gridded.deaccumulation import GridDeaccumulator
from localcast.io.gridded.rechunk import Rechunker
from localcast.io.gridded.scan import DEFAULT_GRID_STEP, GridScan
from localcast.io.gridded.subset import SpatialSubset
from localcast.io.gridded.variable_mapping import GridVariableMapper, convert_wind_components
from localcast.io.inferred_schema import InferredSchema
from localcast.io.read_errors import translate_read_errors
from localcast.io.unit_selection import (
    MAX_OUT_OF_RANGE_FRACTION,
    make_wrong_unit_error,
    validate_unit_options,
)

logger = logging.getLogger(__name__)

_MAX_UNSUPPORTED_DIAGNOSTICS = 3


def read_grid(
    sources: list[Any], options: ReadOptions, diagnostics: list[Diagnostic]
) -> ObservationDataset | None:
    """Read paths and Datasets as one grid, or return None if they contain station series.

    `diagnostics` is extended, and becomes part of the provenance. A grid of one cell is returned
    as in-memory observations of one site.
    """
    previous_schema = InferredSchema.from_options(options)
    schema = InferredSchema(timezone=options.timezone or previous_schema.timezone)
    mapper = GridVariableMapper(options, previous_schema, schema)
    scan = GridScan(mapper, SpatialSubset(options.box, options.point))
    for source in sources:
        for label, dataset in open_datasets(source):
            if is_grid(dataset, label):
                with translate_read_errors(label):
                    scan.add_dataset(dataset, label)
            elif scan.mappings:
                raise make_mixed_sources_error(label)
            else:
                return None
    scan.validate_has_values()
    _validate_options(scan.mappings, options)
    grid, cell_indices = _select_cells(scan.rechunker, options.point, diagnostics)
    time, step, output_step = _build_time_axis(scan, options, previous_schema, diagnostics)
    logger.info("Reading a grid of %d cells and %d steps of %s", len(cell_indices), len(time), step)
    schema.step_seconds = int(step.total_seconds())
    deaccumulator = GridDeaccumulator(scan, cell_indices, time, step)
    diagnostics += deaccumulator.build_diagnostics()
    builder = _VariableBuilder(scan.rechunker, cell_indices, time, step, deaccumulator)
    if not builder.variables:
        raise scan.make_no_variables_error()
    store = GridStore.from_chunks(builder.iterate_chunks())
    if builder.variables == ["precip"]:
        deaccumulator.validate_usable()
    _validate_temperature_units(store, scan.mappings)
    if builder.replaced_count:
        diagnostics.append(Diagnostic("grid_files_overlap", replaced_count=builder.replaced_count))
    if options.site and len(cell_indices) > 1:
        diagnostics.append(Diagnostic("grid_site_option_ignored", site=options.site))
    diagnostics += [
        variable.to_diagnostic() for variable in scan.unsupported[:_MAX_UNSUPPORTED_DIAGNOSTICS]
    ]
    diagnostics.append(Diagnostic("grid_values_modeled"))
    labels = [
        decode_filename(source.name) if isinstance(source, Path) else IN_MEMORY_LABEL
        for source in sources
    ]
    grid_source = Diagnostic("source_grid", files=labels)
    unusable_reason = deaccumulator.unusable_reason
    observations = GriddedObservations(
        step=step,
        timezone=schema.timezone,
        has_site_names=True,
        is_reanalysis=True,
        read_options=schema.store_in_options(options),
        paths=tuple(source for source in sources if isinstance(source, Path)),
        provenance=Provenance.from_column_mappings(grid_source, scan.mappings, diagnostics),
        grid=grid,
        excluded_variables={"precip": unusable_reason} if unusable_reason else {},
        cell_indices=cell_indices,
        store=store,
        time_range=range(len(time)),
    )
    observations = observations.trim_empty_steps().resample_to_step(output_step)
    observations = replace(
        observations, read_options=replace(observations.read_options, step=options.step)
    )
    if len(cell_indices) > 1:
        return observations
    return _convert_to_single_site(observations, options.site)


@dataclass
class _VariableBuilder:
    """Derives localcast's variables from the stored quantities, one chunk of cells at a time."""

    rechunker: Rechunker
    cell_indices: IntArray
    time: pd.DatetimeIndex
    step: pd.Timedelta
    deaccumulator: GridDeaccumulator
    replaced_count: int = 0
    """The number of values that overlapping files replaced in the chunks yielded so far."""

    @property
    def variables(self) -> list[str]:
        names = set(self.rechunker.quantities)
        if ERA5_PRECIPITATION in names:
            names.add("precip")
        if {EASTWARD_WIND, NORTHWARD_WIND} <= names:
            names |= {"wind_speed", "wind_direction"}
        return [name for name in VARIABLES if name in names]

    def iterate_chunks(self) -> Iterator[RawObservations]:
        values_per_cell = len(self.time) * len(self.rechunker.quantities)
        for indices in split_cell_chunks(len(self.cell_indices), values_per_cell):
            arrays = self._read_quantities(self.cell_indices[indices])
            if EASTWARD_WIND in arrays and NORTHWARD_WIND in arrays:
                wind = convert_wind_components(arrays[EASTWARD_WIND], arrays[NORTHWARD_WIND])
                for name, values in wind.items():
                    arrays[name] = np.where(np.isnan(values), arrays.get(name, values), values)
            data_vars = {name: (("site", "time"), arrays[name]) for name in self.variables}
            dataset = xr.Dataset(data_vars, {"time": self.time})
            yield RawObservations(dataset, {}, create_empty_qc_log(), self.step)

    def _read_quantities(self, cell_indices: IntArray) -> dict[str, FloatArray]:
        arrays, times = {}, self.time.to_numpy("M8[s]")
        quantities = self.rechunker.quantities
        for name in {"precip" if name == ERA5_PRECIPITATION else name for name in quantities}:
            if name == "precip":
                arrays[name], replaced_count = self.deaccumulator.read_amounts(cell_indices)
            else:
                arrays[name], replaced_count = self.rechunker.read_series(name, cell_indices, times)
            self.replaced_count += replaced_count
        return arrays


def _validate_options(mappings: list[ColumnMapping], options: ReadOptions) -> None:
    validate_unit_options(options.units, [mapping.name for mapping in mappings if mapping.unit])
    if options.inferred_schema:
        return
    validate_column_overrides(options.columns, [mapping.header for mapping in mappings])
    if options.position or options.elevation is not None:
        raise InputError(
            Option("position"),
            " and ",
            Option("elevation"),
            " are for a station. On a grid, set ",
            Option("point"),
            ".",
        )
    if options.variables:
        raise InputError(
            Option("variable"),
            " is for tables. On a grid, set ",
            Option("columns", {"name": "variable"}),
            ".",
        )


def _select_cells(
    rechunker: Rechunker, point: tuple[float, ...] | None, diagnostics: list[Diagnostic]
) -> tuple[Grid, IntArray]:
    """Return the grid and its cells that have values, or only the one nearest to `point`."""
    grid, cell_indices = rechunker.build_grid()
    if point:
        distances = compute_distances_km(
            np.array([point]), grid.get_cell_coordinates(cell_indices)
        )[0]
        cell_indices = cell_indices[[distances.argmin()]]
        cell = grid.format_cell_names(cell_indices)[0]
        diagnostics.append(Diagnostic("grid_nearest_cell", cell=cell, distance_km=distances.min()))
    elif empty_count := grid.cell_count - len(cell_indices):
        diagnostics.append(Diagnostic("grid_empty_cells_dropped", count=empty_count))
    return grid, cell_indices


def _build_time_axis(
    scan: GridScan,
    options: ReadOptions,
    previous_schema: InferredSchema,
    diagnostics: list[Diagnostic],
) -> tuple[pd.DatetimeIndex, pd.Timedelta, pd.Timedelta]:
    """Return the regular times at which to store the values, their step, and the output step."""
    file_times = scan.rechunker.get_times()
    if len(outliers := file_times[find_outlier_dates(file_times)]):
        raise InputError(
            f"The grid has values for {outliers[0].astype('M8[D]')}, over a year from all the "
            "others. Correct that date, or omit its file."
        )
    has_previous_step = bool(previous_schema.step_seconds)
    previous_step = pd.Timedelta(seconds=previous_schema.step_seconds or 86400)
    default_step = previous_step if has_previous_step else DEFAULT_GRID_STEP
    file_step = compute_common_step(file_times) or default_step
    is_sub_daily = max(previous_step, file_step) < DAY
    output_step = parse_step_option(options) or (previous_step if is_sub_daily else file_step)
    daily_labels = [label for (_, step), label in scan.labels_by_step.items() if step == DAY]
    if daily_labels and file_step < DAY:
        raise InputError(
            f"{daily_labels[0]} is daily, but other values are sub-daily. Read them separately."
        )
    if output_step < file_step and (file_step == DAY or not has_previous_step):
        raise make_step_too_short_error(output_step, file_step)
    step_seconds = int(np.gcd(int(file_step.total_seconds()), int(output_step.total_seconds())))
    time_grid = TimeGrid(step_seconds, int(file_times[0].astype(int)) % step_seconds)
    first_index, last_index = time_grid.find_nearest_indices(file_times[[0, -1]]).tolist()
    if file_step == DAY and time_grid.phase_seconds:
        diagnostics.append(Diagnostic("grid_daily_snapshot", first_time=file_times[0]))
        time_grid = TimeGrid(step_seconds)
    time = time_grid.build_time_index(first_index, last_index, 1)
    return time, pd.Timedelta(seconds=step_seconds), output_step


def _validate_temperature_units(store: GridStore, mappings: list[ColumnMapping]) -> None:
    """Raise `InputError` if so many temperatures are out of range that their unit is wrong."""
    for mapping in mappings:
        if mapping.name in (*AIR_TEMPERATURES, "skin_temp") and mapping.name in store.arrays:
            out_of_range_count = store.out_of_range_counts[mapping.name].sum()
            valid_count = store.valid_counts[mapping.name].sum()
            fraction = out_of_range_count / (out_of_range_count + valid_count)
            if fraction > MAX_OUT_OF_RANGE_FRACTION:
                raise make_wrong_unit_error(fraction, mapping)


def _convert_to_single_site(
    observations: GriddedObservations, site: str | None
) -> ObservationDataset:
    cell = observations.select_sites(np.array([0]))
    values = cell.values.assign_coords(site=np.array([site or cell.sites[0]], object))
    return replace(cell, values=values, grid=None)
