"""Deaccumulation of gridded precipitation, with one accumulation convention per file."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from localcast.core.array_utils import DatetimeArray, FloatArray, IntArray
from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import DiagnosticError, InputError
from localcast.core.options import Option
from localcast.core.variables import DAY
from localcast.data.deaccumulation.conventions import (
    DAILY,
    LAST_HOUR,
    METAR,
    RATE,
    STEP,
    Accumulation,
    parse_accumulation,
)
from localcast.data.deaccumulation.detection import AmbiguousAccumulationError, infer_accumulation
from localcast.data.deaccumulation.gridded_totals import (
    GridAccumulation,
    find_grid_schedule,
    sample_wettest_cell,
)
from localcast.data.deaccumulation.reports import PrecipitationReports
from localcast.data.frequency import compute_common_step
from localcast.data.grid_store import split_cell_chunks
from localcast.io.era5_variables import ERA5_PRECIPITATION
from localcast.io.gridded.scan import GridScan

_MIN_FILE_STEPS = 12
"""Files with fewer times are pooled for inferring their convention."""


@dataclass(frozen=True)
class _FileGroup:
    """The files that have `quantity` in one accumulation convention."""

    quantity: str
    file_indices: set[int]
    convention: GridAccumulation


@dataclass
class GridDeaccumulator:
    """Reads the precipitation amount of each step from files whose conventions may differ."""

    scan: GridScan
    cell_indices: IntArray
    time: pd.DatetimeIndex
    step: pd.Timedelta
    unusable_reason: Diagnostic | None = field(init=False)
    """Why the files do not determine the amount of each step, or None if they do."""
    _groups: list[_FileGroup] = field(default_factory=list)

    def __post_init__(self) -> None:
        steps = [step for name, step in self.scan.labels_by_step if name == "precip"]
        self._file_step = max(steps, default=self.step)
        for quantity in ("precip", ERA5_PRECIPITATION):
            if quantity in self.scan.rechunker.quantities:
                self._group_files(quantity)
        self.unusable_reason = self._check_step_coverage()

    def read_amounts(self, cell_indices: IntArray) -> tuple[FloatArray, int]:
        """Return amounts of shape (cell, time), and how many values overlapping files replaced."""
        times = self.time.to_numpy("M8[s]")
        result, replaced_count = np.full((len(cell_indices), len(times)), np.nan, np.float32), 0
        for group in () if self.unusable_reason else self._groups:
            values, count = self.scan.rechunker.read_series(
                group.quantity, cell_indices, times, group.file_indices
            )
            amounts = group.convention.deaccumulate(values, times, self.step)
            np.copyto(result, amounts, where=~np.isnan(amounts))
            replaced_count += count
        return result, replaced_count

    def build_diagnostics(self) -> list[Diagnostic]:
        """Return one diagnostic for each kind of running total that is differenced."""
        if self.unusable_reason:
            return []
        kinds = {group.convention.accumulation.kind for group in self._groups}
        return [
            Diagnostic("grid_precipitation_deaccumulated", accumulation=kind)
            for kind in ("daily", "running")
            if kind in kinds
        ]

    def validate_usable(self) -> None:
        """Raise `InputError` if the precipitation, being the grid's only variable, is unusable."""
        if self.unusable_reason:
            raise DiagnosticError(
                "The grid has only precipitation, which cannot be used. ", self.unusable_reason
            )

    def _group_files(self, quantity: str) -> None:
        mapper, schema_key = self.scan.mapper, f"grid/{quantity}"
        declared = mapper.get_declared_accumulation()
        if declared == METAR:
            raise InputError(
                Option("accumulation", "metar"), " is for station reports, not for a grid."
            )
        files: dict[GridAccumulation, set[int]] = defaultdict(set)
        undecided: set[int] = set()
        for index, times in self.scan.rechunker.get_file_times(quantity).items():
            if index in self.scan.rate_file_indices:
                files[GridAccumulation(STEP)].add(index)
                continue
            convention = None
            if len(times) >= _MIN_FILE_STEPS and not declared:
                convention = self._infer_convention(quantity, {index}, times, None)
            if convention is None:
                undecided.add(index)
            elif convention.accumulation.is_running and not convention.period:
                # Each forecast run starts its own total.
                self._groups.append(_FileGroup(quantity, {index}, convention))
            else:
                files[convention].add(index)
        if undecided:
            times = self.time.to_numpy("M8[s]")
            if declared:
                reports = self._sample_reports(quantity, undecided, times)
                convention = find_grid_schedule(reports, declared)
            else:
                prior = self._choose_prior(quantity, schema_key, next(iter(files), None))
                convention = self._infer_convention(quantity, undecided, times, prior)
            files[convention or self._get_default_convention(quantity)] |= undecided
        self._groups += [
            _FileGroup(quantity, indices, convention) for convention, indices in files.items()
        ]
        last_group = max(self._groups, key=lambda group: max(group.file_indices))
        latest = last_group.convention.accumulation
        mapper.schema.accumulations[schema_key] = str(latest if latest.is_running else STEP)

    def _choose_prior(
        self, quantity: str, schema_key: str, other_convention: GridAccumulation | None
    ) -> Accumulation | None:
        """Prefer the convention of other files, then that of training, then the grid spacing."""
        if other_convention:
            accumulation = other_convention.accumulation
            return accumulation if accumulation.is_running else STEP
        if stored := self.scan.mapper.previous_schema.accumulations.get(schema_key):
            return parse_accumulation(stored)
        return DAILY if quantity == ERA5_PRECIPITATION and self.scan.has_era5_land_spacing else None

    def _infer_convention(
        self,
        quantity: str,
        file_indices: set[int],
        times: DatetimeArray,
        prior: Accumulation | None,
    ) -> GridAccumulation | None:
        reports = self._sample_reports(quantity, file_indices, times)
        try:
            accumulation = infer_accumulation(reports, prior)
        except AmbiguousAccumulationError as error:
            raise error.add_context("the grid's precipitation") from error
        if accumulation == STEP:
            return self._get_default_convention(quantity)
        return find_grid_schedule(reports, accumulation) if accumulation else None

    def _sample_reports(
        self, quantity: str, file_indices: set[int], times: DatetimeArray
    ) -> PrecipitationReports:
        rechunker = self.scan.rechunker
        chunks = (
            rechunker.read_series(quantity, self.cell_indices[indices], times, file_indices)[0]
            for indices in split_cell_chunks(len(self.cell_indices), len(times))
        )
        return sample_wettest_cell(chunks, times, compute_common_step(times) or self.step)

    def _get_default_convention(self, quantity: str) -> GridAccumulation:
        is_hourly = quantity == ERA5_PRECIPITATION and self._file_step < DAY
        return GridAccumulation(LAST_HOUR if is_hourly else STEP)

    def _check_step_coverage(self) -> Diagnostic | None:
        mapper = self.scan.mapper
        is_declared = mapper.get_declared_accumulation() in (STEP, RATE)
        is_declared |= "precip" in mapper.options.columns.values()
        for group in self._groups:
            is_daily_tp = group.quantity == ERA5_PRECIPITATION and self._file_step == DAY
            is_rate = group.file_indices <= self.scan.rate_file_indices
            if is_daily_tp and not (is_declared or is_rate):
                return Diagnostic("grid_daily_precipitation_ambiguous")
            if diagnostic := group.convention.check_step_coverage(self.time[0], self._file_step):
                return diagnostic
        if self._file_step != self.step:
            return Diagnostic("grid_precipitation_step_too_long", step=self._file_step)
        return None
