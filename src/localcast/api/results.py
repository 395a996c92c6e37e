"""The base class of `Forecast`, `Scenarios` and `Backtest`."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TypeVar

import pandas as pd
import xarray as xr

from localcast.api.context import open_default_context
from localcast.api.facade import Facade
from localcast.core.diagnostics import Diagnostic
from localcast.reporting.messages.renderer import format_diagnostics
from localcast.reporting.messages.style import PYTHON_STYLE
from localcast.reporting.text.terminal import OutputSection, render_text_sections
from localcast.workflows.backtesting.backtest import BacktestResult
from localcast.workflows.export import ChunkExporter
from localcast.workflows.forecast import ForecastResult
from localcast.workflows.read import PathName

SiteResultT = TypeVar("SiteResultT", bound=ForecastResult | BacktestResult)


class ChunkedResult(Facade[SiteResultT], ABC):
    """Values by site, which a large result computes one chunk of sites at a time."""

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on the conditions and caveats of this result."""
        return format_diagnostics(self._wrapped.diagnostics, PYTHON_STYLE)

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """`notes` as codes with parameters, in the same order."""
        return self._wrapped.diagnostics

    def to_pandas(self) -> pd.DataFrame:
        """Return the long table, in °C and mm."""
        with open_default_context() as context:
            return self._make_exporter().load_table(context)

    def to_xarray(self) -> xr.Dataset:
        """Return the values as a CF dataset, over `lat` and `lon` if the data is gridded."""
        with open_default_context() as context:
            return self._make_exporter().load_dataset(context)

    def save(self, path: PathName) -> None:
        """Write the values as .csv, .xlsx, .parquet, .nc or .zarr."""
        with open_default_context() as context:
            self._make_exporter().save_values(Path(path), context)

    def to_text(self, imperial: bool = False) -> str:
        """Return formatted tables, in °F and inches if `imperial`."""
        return render_text_sections(self._build_sections(imperial))

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        from localcast.reporting.html.notebook import render_html_sections

        return render_html_sections(self._build_sections(imperial=False))

    @abstractmethod
    def _build_sections(self, imperial: bool) -> list[OutputSection]:
        """Return the tables and paragraphs of the text and HTML representations."""

    @abstractmethod
    def _make_exporter(self) -> ChunkExporter:
        """Return the exporter of this result's values."""
