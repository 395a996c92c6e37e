"""Gridded observations, whose values are loaded only when cells are selected."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr

from localcast.core.array_utils import BoolArray, FloatArray, IntArray
from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.core.quality_flags import QualityFlag
from localcast.core.time_steps import parse_day_end
from localcast.data.grid import Grid
from localcast.data.grid_store import GridStore, split_cell_chunks
from localcast.data.in_memory import InMemoryObservations
from localcast.data.observations import ObservationDataset, check_series_usable
from localcast.data.quality_control import create_empty_qc_log, flag_out_of_range
from localcast.data.raw_observations import RawObservations, find_nonempty_slice
from localcast.data.resampling import resample

MAX_LOADED_VALUES = 50_000_000
"""The limit on cells × steps × variables for methods that load the whole grid."""


@dataclass(frozen=True, eq=False, repr=False)
class GriddedObservations(ObservationDataset):
    """Observations whose sites are the grid cells that have at least one value."""

    grid: Grid
    cell_indices: IntArray
    """The index on `grid` of each site."""
    store: GridStore
    time_range: range
    """The indices of the store's time axis that these observations cover."""

    @cached_property
    def sites(self) -> pd.Index:
        return self.grid.format_cell_names(self.cell_indices)

    @property
    def time(self) -> pd.DatetimeIndex:
        return self._valid_counts.index

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(self.store.arrays)

    @cached_property
    def coordinates(self) -> FloatArray:
        return self.grid.get_cell_coordinates(self.cell_indices)

    @property
    def raw_values(self) -> xr.Dataset:
        return self._in_memory.raw_values

    def get_causal_values(self) -> xr.Dataset:
        return self._in_memory.get_causal_values()

    def get_verification_values(self) -> xr.Dataset:
        return self._in_memory.get_verification_values()

    def get_training_values(self) -> xr.Dataset:
        return self._in_memory.get_training_values()

    def select_sites(
        self, site_indices: IntArray, start_time: pd.Timestamp | None = None
    ) -> InMemoryObservations:
        indices = np.arange(len(self.cell_indices))[site_indices]
        start_index = 0 if start_time is None else self.time.searchsorted(start_time)
        time_range = self.time_range[start_index:]
        lat, lon = self.coordinates[indices].T
        values = xr.Dataset(
            {
                name: (("site", "time"), self.store.read(name, indices, time_range))
                for name in self.variables
            },
            {
                "site": self.sites[indices].to_numpy(object),
                "time": self.time[start_index:],
                "lat": ("site", lat),
                "lon": ("site", lon),
                "elevation": ("site", np.full(len(lat), np.nan)),
            },
        )
        return InMemoryObservations(
            **{field.name: getattr(self, field.name) for field in fields(ObservationDataset)},
            values=values,
            flags=flag_out_of_range(values, self.step),
            qc_log=create_empty_qc_log(),
            is_model_output=True,
        )

    def truncate(self, time: pd.Timestamp) -> Self:
        stop_index = self.time.searchsorted(time, side="right")
        return replace(self, time_range=self.time_range[:stop_index])

    def find_observed_steps(self, variables: Iterable[str]) -> BoolArray:
        return self._valid_counts.filter(variables).to_numpy().sum(axis=1) > 0

    def find_unusable_variables(self) -> dict[str, Diagnostic]:
        diagnostics = {}
        for name in self.variables:
            valid = self._valid_counts[name].to_numpy()
            out_of_range = self._out_of_range_counts[name].to_numpy()
            if diagnostic := check_series_usable(valid, out_of_range, bool(out_of_range.any())):
                diagnostics[name] = diagnostic
        return diagnostics | self.excluded_variables

    def trim_empty_steps(self) -> Self:
        """Drop the leading and trailing steps in which no cell has a value."""
        has_values = (self._valid_counts + self._out_of_range_counts).to_numpy().any(axis=1)
        return replace(self, time_range=self.time_range[find_nonempty_slice(has_values, self.step)])

    def _resample_values(self, step: pd.Timedelta) -> Self:
        day_end_offset = parse_day_end(self.read_options)
        store = GridStore.from_chunks(
            resample(chunk, step, self.timezone, day_end_offset, is_model_output=True)
            for chunk in self._iterate_chunks()
        )
        resampled = replace(self, step=step, store=store, time_range=range(store.step_count))
        return resampled.trim_empty_steps()

    def _iterate_chunks(self) -> Iterator[RawObservations]:
        values_per_cell = len(self.time_range) * len(self.variables)
        for indices in split_cell_chunks(len(self.cell_indices), values_per_cell):
            yield RawObservations(
                self.select_sites(indices).values, {}, create_empty_qc_log(), self.step
            )

    def compute_coverage(self) -> dict[str, float]:
        """Return each variable's fraction of valid values, over all sites and steps."""
        value_count = max(1, len(self._valid_counts) * len(self.cell_indices))
        return (self._valid_counts.sum() / value_count).to_dict()

    def count_rejected_values(self) -> pd.Series:
        totals = self._out_of_range_counts.sum().rename_axis("variable")
        out_of_range = totals.reset_index(name="count").assign(reason=int(QualityFlag.OUT_OF_RANGE))
        dropped = self.store.dropped_counts.reset_index(name="count")
        dropped = dropped[dropped["time"] < self.time.max() + self.step]
        counts = pd.concat([out_of_range, dropped]).groupby(["variable", "reason"])["count"].sum()
        return counts[counts > 0]

    @property
    def _valid_counts(self) -> pd.DataFrame:
        return self.store.valid_counts.iloc[self.time_range.start : self.time_range.stop]

    @property
    def _out_of_range_counts(self) -> pd.DataFrame:
        return self.store.out_of_range_counts.iloc[self.time_range.start : self.time_range.stop]

    @cached_property
    def _in_memory(self) -> InMemoryObservations:
        value_count = len(self.cell_indices) * len(self.time_range) * len(self.variables)
        if value_count > MAX_LOADED_VALUES:
            raise InputError(
                f"The grid has {value_count:,} values, and at most {MAX_LOADED_VALUES:,} can be "
                "loaded at once. Select fewer cells with ",
                Option("box"),
                " or ",
                Option("point"),
                ", or resample with ",
                Option("step", "1D"),
                ".",
            )
        return self.select_sites(np.arange(len(self.cell_indices)))
