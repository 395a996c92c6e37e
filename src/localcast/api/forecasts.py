"""The public `Forecast` and `Scenarios` objects."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from localcast.api.context import open_default_context
from localcast.api.results import ChunkedResult
from localcast.inference.forecast_tables import build_event_table
from localcast.reporting.messages.style import PYTHON_STYLE
from localcast.reporting.text.terminal import OutputSection
from localcast.workflows.export import ChunkExporter, save_table
from localcast.workflows.forecast import ForecastResult
from localcast.workflows.presentation import sections
from localcast.workflows.read import PathName

if TYPE_CHECKING:
    from localcast.reporting.plots.chart import Chart


class Scenarios(ChunkedResult[ForecastResult]):
    """Equally likely sample paths. A scenario number denotes one joint sample over all sites."""

    def plot(self, site: str | None = None, imperial: bool = False) -> "Chart":
        """Plot the first 50 scenarios at `site`, which defaults to the first site."""
        from localcast.reporting.plots.chart import resolve_plot_site
        from localcast.reporting.plots.result_charts import plot_scenarios

        result, sampler = self._wrapped, self._wrapped.scenario_sampler
        assert sampler
        with open_default_context() as context:
            scenarios = sampler.sample_site(resolve_plot_site(sampler.site_names, site), context)
        return plot_scenarios(scenarios, sections.make_display_options(result, imperial))

    def _build_sections(self, imperial: bool) -> list[OutputSection]:
        return [[sections.describe_scenarios(self._wrapped)]]

    def _make_exporter(self) -> ChunkExporter:
        return ChunkExporter.from_scenarios(self._wrapped)


class Forecast(ChunkedResult[ForecastResult]):
    """The forecast from one issue time, by site, variable and lead."""

    @cached_property
    def events(self) -> pd.DataFrame:
        """The forecast and climatological probability of each event, by site and lead."""
        return build_event_table(self._wrapped.forecasts, self._wrapped.observations.step)

    @property
    def scenarios(self) -> Scenarios | None:
        """The sample paths, or None if `scenarios` was not given."""
        return Scenarios(self._wrapped) if self._wrapped.scenario_sampler else None

    def save_events(self, path: PathName) -> None:
        """Write `events` as .csv, .xlsx or .parquet."""
        save_table(self.events, Path(path), self._wrapped)

    def plot(self, site: str | None = None, imperial: bool = False) -> "Chart":
        """Plot the meteogram of `site`, which defaults to the first site."""
        from localcast.reporting.plots.result_charts import plot_forecast

        result = self._wrapped
        display = sections.make_display_options(result, imperial)
        return plot_forecast(result.forecasts, result.observations, site, display)

    def _build_sections(self, imperial: bool) -> list[OutputSection]:
        return sections.build_forecast_sections(self._wrapped, imperial, PYTHON_STYLE)

    def _make_exporter(self) -> ChunkExporter:
        return ChunkExporter.from_forecast(self._wrapped)
