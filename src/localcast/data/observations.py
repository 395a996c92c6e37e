"""`ObservationDataset`: quality-controlled time series on a regular time grid."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr

from localcast.core.array_utils import BoolArray, FloatArray, IntArray
from localcast.core.config import ReadOptions
from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.core.quality_flags import QualityFlag
from localcast.core.time_steps import format_step, format_step_option, validate_step_options
from localcast.core.variables import VARIABLES
from localcast.data.grid import Grid
from localcast.data.provenance import Provenance
from localcast.data.resampling import describe_resampling, get_alignment_seconds
from localcast.data.site_coordinates import COORDINATE_NAMES

_MIN_VALUE_COUNT = 30
_MAX_LISTED_SITES = 3


@dataclass(frozen=True, eq=False, repr=False)
class ObservationDataset(ABC):
    """Values by site and time in standard units, with the results of quality control (QC).

    Every Dataset here has float variables with dimensions (site, time), NaN where missing. `site`
    holds strings, with `lat`, `lon` and `elevation` coordinates that are NaN where unknown. `time`
    is naive datetime64 without gaps: UTC if sub-daily, else midnight of the date.

    The sites of a grid are its cells. Only the members that return values load them, so call
    `select_sites` for a chunk of a large grid first.
    """

    step: pd.Timedelta
    timezone: str | None
    """The time zone for display, if known, as a name that pandas accepts."""
    has_site_names: bool
    """False for a single site whose name is a default, or comes only from a file name."""
    is_reanalysis: bool
    """True if the values come from a weather model, not from instruments."""
    read_options: ReadOptions
    """The options, with the inferred schema, for reading later files of the same format."""
    paths: tuple[Path, ...]
    provenance: Provenance
    grid: Grid | None
    """None for stations and for a single cell."""
    excluded_variables: dict[str, Diagnostic]
    """The variables that are NaN because the files hold them incompletely, each with the reason."""

    @property
    @abstractmethod
    def sites(self) -> pd.Index:
        """The names of the sites."""

    @property
    @abstractmethod
    def time(self) -> pd.DatetimeIndex:
        """Every step of the time grid."""

    @property
    @abstractmethod
    def variables(self) -> tuple[str, ...]:
        """The names of the variables."""

    @property
    @abstractmethod
    def coordinates(self) -> FloatArray:
        """The latitudes and longitudes, of shape (site, 2), with NaN where unknown."""

    @property
    @abstractmethod
    def raw_values(self) -> xr.Dataset:
        """The values as the files gave them, including those that QC rejected."""

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """`observations_read`, each assumption made in reading, and any `values_rejected`."""
        sites = self.sites
        times = self.time
        overview = Diagnostic(
            "observations_read",
            source=self.provenance.source,
            variables=self.variables,
            site_count=len(sites),
            sites=sites[:_MAX_LISTED_SITES],
            is_gridded=self.grid is not None,
            step=self.step,
            start=times[0] if len(times) else None,
            end=times[-1] if len(times) else None,
        )
        return (overview, *self.provenance.diagnostics, *self.describe_rejected_values())

    def to_archive_rows(self) -> pd.DataFrame:
        """Return the columns `site, time, variable, value`, with a row for each reported value.

        A value that its provider rejected is NaN. A grid raises `InputError`.
        """
        raise make_grid_archive_error()

    @abstractmethod
    def get_causal_values(self) -> xr.Dataset:
        """Return the values that pass causal QC, which uses nothing later than each value.

        Calls share their arrays, which are read-only.
        """

    @abstractmethod
    def get_verification_values(self) -> xr.Dataset:
        """Return the values that also pass retrospective QC. They are for verification only."""

    @abstractmethod
    def get_training_values(self) -> xr.Dataset:
        """Return the causal values, with NaN throughout each series that would bias a model."""

    @abstractmethod
    def select_sites(
        self, site_indices: IntArray, start_time: pd.Timestamp | None = None
    ) -> "ObservationDataset":
        """Load the sites at `site_indices`, from `start_time` on. Thread-safe."""

    @abstractmethod
    def truncate(self, time: pd.Timestamp) -> Self:
        """Return all sites through `time`, inclusive, as if no later data existed."""

    @abstractmethod
    def find_observed_steps(self, variables: Iterable[str]) -> BoolArray:
        """Return True at each step where a site has a causal value of any of `variables`."""

    @abstractmethod
    def find_unusable_variables(self) -> dict[str, Diagnostic]:
        """Return the variables that a model should not use at any site, each with the reason."""

    def list_unusable_series(self) -> list[tuple[str, str, Diagnostic]]:
        """Return the variable, site and reason of each unusable series. A site of "" means all."""
        return [
            (name, "", diagnostic) for name, diagnostic in self.find_unusable_variables().items()
        ]

    @abstractmethod
    def count_rejected_values(self) -> pd.Series:
        """Return the counts of rejected values, indexed by `variable` and `reason`."""

    def describe_rejected_values(self) -> list[Diagnostic]:
        """Return a `values_rejected` diagnostic if QC rejected any value of a known variable."""
        counts = self.count_rejected_values()
        counts = counts[counts.index.isin(VARIABLES, "variable")]
        counts = counts.groupby("reason").sum().sort_values(ascending=False)
        if counts.empty:
            return []
        counts_by_flag = {QualityFlag(flag).name.lower(): count for flag, count in counts.items()}
        return [Diagnostic("values_rejected", counts_by_flag=counts_by_flag)]

    def resample_to_step(self, step: timedelta) -> Self:
        """Resample to the longer `step`. The result equals that of reading with this `step`."""
        if step == self.step:
            return self
        options = replace(self.read_options, step=format_step_option(step))
        validate_step_options(options)
        if step % self.step:
            raise InputError(
                f"A value every {format_step(step)} cannot be built from one every "
                f"{format_step(self.step)}. Give a multiple of that step."
            )
        schema = {**options.inferred_schema, "step_seconds": get_alignment_seconds(self.step, step)}
        diagnostics = describe_resampling(self.step, step, options.day_ends, self.timezone)
        return replace(
            self._resample_values(pd.Timedelta(step)),
            read_options=replace(options, inferred_schema=schema),
            provenance=replace(
                self.provenance, diagnostics=(*self.provenance.diagnostics, *diagnostics)
            ),
        )

    def to_xarray(self) -> xr.Dataset:
        """Return the verification values with unit attributes, as (site, time) or as a CF grid."""
        data = self.get_verification_values()
        for name in VARIABLES.keys() & data.keys():
            data[name].attrs = {"units": VARIABLES[name].unit, "long_name": VARIABLES[name].label}
        for name, unit in self.read_options.inferred_schema.get("custom_units", {}).items():
            if name in data:
                data[name].attrs = {"units": unit}
        return self.grid.unstack_to_grid(data) if self.grid else data

    def to_pandas(self) -> pd.DataFrame:
        """Return the clean table: a row for every site and step, NaN where QC rejected a value."""
        data = self.get_verification_values()
        coordinate_names = [name for name in COORDINATE_NAMES if data[name].notnull().any()]
        table = data.to_dataframe(["site", "time"]).reset_index()
        return table[["site", "time", *data, *coordinate_names]].astype({"site": "str"})

    @abstractmethod
    def _resample_values(self, step: pd.Timedelta) -> Self:
        """Return a copy with the values resampled to `step`, and unchanged metadata."""


def check_series_usable(
    valid_counts: BoolArray | IntArray, out_of_range_counts: BoolArray | IntArray, has_flags: bool
) -> Diagnostic | None:
    """Return a diagnostic if a series is unusable for training. The counts have shape (time,)."""
    valid_step_count = np.count_nonzero(valid_counts)
    if valid_step_count == 0:
        return Diagnostic("series_all_rejected") if has_flags else Diagnostic("series_empty")
    if out_of_range_counts.sum() > valid_counts.sum():
        return Diagnostic("series_mostly_out_of_range")
    if valid_step_count < min(_MIN_VALUE_COUNT, len(valid_counts) / 10):
        return Diagnostic("series_too_short", value_count=valid_step_count)
    return None


def make_grid_archive_error() -> InputError:
    """Return the error for an attempt to archive gridded observations."""
    return InputError(
        "A grid has no archive. Run `localcast forecast` on it, or select a cell with ",
        Option("point"),
        ".",
    )
