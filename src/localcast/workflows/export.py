"""Tables, datasets and files of results that are computed one chunk of sites at a time."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import xarray as xr

from localcast.core.errors import InputError
from localcast.core.executor import ExecutionContext
from localcast.inference.forecast_tables import (
    build_forecast_table,
    build_scenario_table,
    iter_cf_datasets,
)
from localcast.io.export import table_writer
from localcast.workflows.backtesting.backtest import BacktestResult
from localcast.workflows.forecast import ForecastResult
from localcast.workflows.read import get_input_paths

MAX_IN_MEMORY_ROWS = 50_000_000
"""The limit on the rows that `load_table` and `load_dataset` hold. `save_values` has none."""


@dataclass(frozen=True, eq=False)
class ChunkExporter:
    """Exports the chunks that `iter_chunks` yields in site order."""

    result: ForecastResult | BacktestResult
    iter_chunks: Callable[[ExecutionContext], Iterable[xr.Dataset]]
    convert_to_table: Callable[[xr.Dataset], pd.DataFrame] = build_forecast_table
    row_count: int = 0
    """The length of the long table, or 0 for values that are already in memory."""

    @classmethod
    def from_forecast(cls, result: ForecastResult) -> "ChunkExporter":
        return cls(result, lambda context: [result.forecasts])

    @classmethod
    def from_scenarios(cls, result: ForecastResult) -> "ChunkExporter":
        sampler = result.scenario_sampler
        assert sampler
        return cls(result, sampler.iter_chunks, build_scenario_table, sampler.row_count)

    @classmethod
    def from_backtest(cls, result: BacktestResult) -> "ChunkExporter":
        return cls(result, result.iter_chunks, row_count=result.row_count)

    def load_table(self, context: ExecutionContext) -> pd.DataFrame:
        """Return the long table of all sites."""
        return self.convert_to_table(self._concatenate_chunks(context))

    def load_dataset(self, context: ExecutionContext) -> xr.Dataset:
        """Return the CF dataset of all sites."""
        values = self._concatenate_chunks(context)
        return next(iter_cf_datasets([values], self.result.observations.grid))

    def save_values(self, path: Path, context: ExecutionContext) -> None:
        """Stream the values into the format that the suffix of `path` names."""
        # Both iterators are lazy, and only the one for the format of `path` consumes `chunks`.
        chunks, observations = iter(self.iter_chunks(context)), self.result.observations
        table_writer.save_output(
            map(self.convert_to_table, chunks),
            iter_cf_datasets(chunks, observations.grid),
            path,
            get_input_paths(observations, self.result.guidance),
        )

    def _concatenate_chunks(self, context: ExecutionContext) -> xr.Dataset:
        if self.row_count > MAX_IN_MEMORY_ROWS:
            raise InputError(
                f"This result has {self.row_count:,} rows, and at most {MAX_IN_MEMORY_ROWS:,} are "
                "put in memory. Save it to a file, or ask for fewer sites, issue times or "
                "scenarios."
            )
        return xr.concat(list(self.iter_chunks(context)), "site")


def save_table(table: pd.DataFrame, path: Path, result: ForecastResult | BacktestResult) -> None:
    """Write `table` to `path`, which may not be an input of `result`."""
    input_paths = get_input_paths(result.observations, result.guidance)
    table_writer.save_output([table], None, path, input_paths)


def save_backtest_scores(result: BacktestResult, path: Path) -> None:
    """Write the scores as a table or as a CF dataset, according to the suffix of `path`."""
    table_writer.save_output(
        table_writer.iter_single_chunk(lambda: result.scores),
        table_writer.iter_single_chunk(result.build_score_dataset),
        path,
        get_input_paths(result.observations, result.guidance),
    )
