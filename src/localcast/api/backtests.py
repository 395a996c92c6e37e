"""The public `Backtest` object."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import xarray as xr

from localcast.api.context import open_default_context
from localcast.api.results import ChunkedResult
from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.inference.forecast_tables import build_event_table
from localcast.reporting.messages.style import PYTHON_STYLE
from localcast.reporting.text.terminal import OutputSection
from localcast.verification.skill_tests import SkillTest
from localcast.workflows.backtesting.backtest import BacktestResult, EventVerification
from localcast.workflows.backtesting.events import verify_backtest_events
from localcast.workflows.export import ChunkExporter, save_backtest_scores, save_table
from localcast.workflows.presentation import sections
from localcast.workflows.presentation.run_files import build_backtest_verification
from localcast.workflows.read import PathName

if TYPE_CHECKING:
    from localcast.reporting.plots.chart import Chart


class Backtest(ChunkedResult[BacktestResult]):
    """Forecasts from many past issue times, with the verifying observations.

    A large backtest keeps its scores in memory, and recomputes its forecasts on request.
    """

    @property
    def scores(self) -> pd.DataFrame:
        """A row per site, variable, lead and system. Pooled rows are marked `all`."""
        return self._wrapped.scores

    @property
    def verdict(self) -> tuple[str, ...]:
        """Sentences that state through which lead each variable beats the baselines."""
        return tuple(sections.format_backtest_verdict(self._wrapped))

    @property
    def skill_tests(self) -> tuple[SkillTest, ...]:
        """The significance tests behind `verdict`, by variable, reference and lead."""
        return self._wrapped.skill_tests

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """`notes` as codes with parameters, then those of `verdict` and of the verified events."""
        return self._wrapped.list_diagnostics()

    def scores_to_xarray(self) -> xr.Dataset:
        """Return each site's scores as a CF dataset, over `lat` and `lon` for gridded data."""
        return self._wrapped.build_score_dataset()

    def save_scores(self, path: PathName) -> None:
        """Write the scores as .csv, .xlsx, .parquet, .nc or .zarr."""
        save_backtest_scores(self._wrapped, Path(path))

    def verify_events(self) -> None:
        """Forecast and score the events, if there are any that have not been scored.

        `Model.backtest` does this if it is given `events` or `rain_classes`. Otherwise the events
        are the default rain classes, and the first member that shows them calls this method.
        """
        if self._wrapped.has_unverified_events:
            with open_default_context() as context:
                self._wrapped = verify_backtest_events(self._wrapped, context)

    @cached_property
    def events(self) -> pd.DataFrame:
        """The forecast and climatological probabilities of each event, with the outcome."""
        probabilities = self._require_event_verification().probabilities
        return build_event_table(probabilities, self._wrapped.observations.step)

    @property
    def event_scores(self) -> pd.DataFrame:
        """A row per site, event, lead and system. Pooled rows are marked `all`."""
        return self._require_event_verification().score_table

    @property
    def reliability(self) -> pd.DataFrame:
        """The observed frequency by event, lead, system and probability bin of width 0.1."""
        return self._require_event_verification().reliability_table

    def save_events(self, path: PathName) -> None:
        """Write `events` as .csv, .xlsx or .parquet."""
        save_table(self.events, Path(path), self._wrapped)

    def save_event_scores(self, path: PathName) -> None:
        """Write `event_scores` as .csv, .xlsx or .parquet."""
        save_table(self.event_scores, Path(path), self._wrapped)

    def plot(self, site: str | None = None, imperial: bool = False) -> "Chart":
        """Plot skill by lead, reliability, and the observed and forecast series at `site`."""
        from localcast.reporting.plots.result_charts import plot_backtest

        display = sections.make_display_options(self._wrapped, imperial)
        return plot_backtest(build_backtest_verification(self._wrapped), site, display)

    def _require_event_verification(self) -> EventVerification:
        self.verify_events()
        if self._wrapped.event_verification is None:
            raise InputError(
                'This backtest has no events. Name one, such as "frost", with ',
                Option("events"),
                ".",
            )
        return self._wrapped.event_verification

    def _build_sections(self, imperial: bool) -> list[OutputSection]:
        self.verify_events()
        return sections.build_backtest_sections(self._wrapped, imperial, PYTHON_STYLE)

    def _make_exporter(self) -> ChunkExporter:
        return ChunkExporter.from_backtest(self._wrapped)
