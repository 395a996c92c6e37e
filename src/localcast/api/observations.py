"""The public `Observations` object. It imports no model code."""

from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import xarray as xr

from localcast.api.facade import Facade
from localcast.core.array_utils import FloatArray, IntArray
from localcast.core.diagnostics import Diagnostic
from localcast.data.observations import ObservationDataset
from localcast.reporting.messages.style import PYTHON_STYLE
from localcast.reporting.text import observation_summary
from localcast.reporting.text.terminal import build_inspection_sections

if TYPE_CHECKING:
    from localcast.reporting.plots.chart import Chart


class Observations(Facade[ObservationDataset]):
    """Quality-controlled values by site and time, in standard units. Get them from `read`.

    The sites of a grid are its cells. Only the members that return values load them, so `select` a
    chunk of a large grid first.
    """

    @property
    def sites(self) -> pd.Index:
        """The names of the sites."""
        return self._wrapped.sites

    @property
    def time(self) -> pd.DatetimeIndex:
        """Every time step: naive UTC if sub-daily, and else midnight of the date."""
        return self._wrapped.time

    @property
    def variables(self) -> tuple[str, ...]:
        """The names of the variables."""
        return self._wrapped.variables

    @property
    def places(self) -> FloatArray:
        """The latitudes and longitudes, of shape (site, 2), with NaN where unknown."""
        return self._wrapped.coordinates

    @property
    def step(self) -> pd.Timedelta:
        """The duration of one time step."""
        return self._wrapped.step

    @property
    def timezone(self) -> str | None:
        """The time zone for display, if it is known."""
        return self._wrapped.timezone

    @property
    def reanalysis(self) -> bool:
        """Whether the values come from a weather model instead of instruments."""
        return self._wrapped.is_reanalysis

    @property
    def paths(self) -> tuple[Path, ...]:
        """The files that were read."""
        return self._wrapped.paths

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """What was read, assumed and rejected, as codes with parameters."""
        return self._wrapped.diagnostics

    @property
    def reported(self) -> xr.Dataset:
        """The values as the files gave them, including those that quality control rejected."""
        return self._wrapped.raw_values

    def known(self) -> xr.Dataset:
        """Return the values that pass causal quality control, which forecasts use."""
        return self._wrapped.get_causal_values()

    def checked(self) -> xr.Dataset:
        """Return the values that also pass retrospective quality control, which scores use."""
        return self._wrapped.get_verification_values()

    def select(self, positions: IntArray, first: pd.Timestamp | None = None) -> "Observations":
        """Load the sites at the indices `positions`, from the time `first` on."""
        return Observations(self._wrapped.select_sites(positions, first))

    def coarsened(self, step: timedelta) -> "Observations":
        """Resample to the longer `step`. The result equals that of reading with this `step`."""
        return Observations(self._wrapped.resample_to_step(step))

    def summary(self) -> list[str]:
        """Return a few sentences on how the data was read, with every assumption made."""
        return observation_summary.format_observation_summary(self._wrapped, PYTHON_STYLE)

    def account(self) -> dict[str, pd.DataFrame]:
        """Return tables of text, by title: columns, sites or grid, rejected and unused data."""
        return observation_summary.build_observation_tables(self._wrapped, PYTHON_STYLE)

    def to_pandas(self) -> pd.DataFrame:
        """Return the clean table: a row for every site and step, NaN where a value is rejected."""
        return self._wrapped.to_pandas()

    def to_xarray(self) -> xr.Dataset:
        """Return `checked()` with unit attributes, as (site, time) or as a CF grid."""
        return self._wrapped.to_xarray()

    def plot(self, site: str | None = None, imperial: bool = False) -> "Chart":
        """Plot each variable over the whole period at `site`, which defaults to the first site."""
        from localcast.reporting.plots.observation_chart import plot_observations

        return plot_observations(self._wrapped, site, imperial)

    def __repr__(self) -> str:
        return observation_summary.format_observations_repr(self._wrapped)

    def _repr_html_(self) -> str:
        from localcast.reporting.html.notebook import render_html_sections

        return render_html_sections(build_inspection_sections(self._wrapped, PYTHON_STYLE))
