"""The inference engine. A live forecast is a backtest with one issue time."""

import logging
from collections.abc import Callable, Iterator

import pandas as pd
import xarray as xr

from localcast.core.array_utils import IntArray, split_into_chunks
from localcast.core.executor import Executor
from localcast.core.parallel import ResultT, limit_blas_threads
from localcast.features.loading import load_site_values
from localcast.inference.chunk import ChunkForecaster, SiteChunk
from localcast.inference.pipeline import ForecastPipeline
from localcast.inference.request import InferenceRequest
from localcast.inference.site_matching import SiteMapping
from localcast.postprocessing.guidance.asof_index import GuidanceIndex
from localcast.postprocessing.scenarios.sampling import EVENT_SCENARIO_COUNT

logger = logging.getLogger(__name__)

BASELINE_SYSTEMS = ("persistence", "climatology", "damped_persistence", "ridge")
MAX_CHUNK_STEPS = 400_000
"""The limit on steps of history or of forecasts in one chunk, summed over its sites."""
CLIMATOLOGY_VARIABLES = ("mean", "wet_probability", "event_probability")
"""`add_climatology` adds climatology's value of each, with the prefix `climatological_`."""


def generate_forecasts(
    pipeline: ForecastPipeline,
    site_mapping: SiteMapping,
    request: InferenceRequest,
    reduce_chunk: Callable[[xr.Dataset], ResultT],
    executor: Executor,
) -> Iterator[ResultT]:
    """Forecast by chunks of sites, on `executor`, and yield `reduce_chunk` of each dataset.

    A dataset has `mean` and `wet_probability` over `FORECAST_DIMS`, `quantiles` with an additional
    `quantile_level` dimension, and `last_observation_time`. Where a site has no history of a
    variable, `is_available` is False and the forecasts are NaN. Events add `event_probability` and
    `event_outcome` along `lead_window`. The model's `scenarios` have a `scenario` dimension.
    """
    task = pipeline.task
    feature_pipeline = site_mapping.feature_pipeline
    issue_times = request.issue_times
    start_time = issue_times[0] - pipeline.context_length * task.step
    end_time = issue_times[-1] + task.horizon * task.step
    time = pd.date_range(start_time, end_time, freq=task.step, unit="us")

    guidance = site_mapping.guidance
    if guidance is not None:
        is_in_period = guidance["time"].between(start_time, end_time + task.step)
        guidance = guidance[(guidance["issue_time"] <= issue_times[-1]) & is_in_period]

    def load_chunk(sites: IntArray) -> SiteChunk:
        observations, rows = site_mapping.observations, site_mapping.data_rows
        required_sites = feature_pipeline.get_required_sites(sites)
        inputs = load_site_values(
            observations, rows[required_sites], task.variables, time[: -task.horizon]
        )
        observed, guidance_index = None, None
        if request.include_observed:
            forecast_period = time[pipeline.context_length :]
            observed = load_site_values(
                observations, rows[sites], task.targets, forecast_period, retrospective=True
            )
        names = [site_mapping.site_names[site] for site in required_sites]
        if pipeline.guidance_postprocessor and guidance is not None:
            guidance_index = GuidanceIndex.from_table(
                guidance, names, pipeline.guidance_postprocessor.schema.columns, task.step
            )
        return SiteChunk(
            sites,
            names[: len(sites)],
            site_mapping.coordinates[sites],
            inputs,
            observed,
            guidance_index,
        )

    def forecast_chunk(chunk: SiteChunk) -> ResultT:
        with limit_blas_threads():
            forecaster = ChunkForecaster(pipeline, feature_pipeline, request, time, chunk)
            return reduce_chunk(forecaster.build_dataset())

    sample_count = request.scenario_count
    if any(event.needs_scenarios for event in request.events):
        sample_count += EVENT_SCENARIO_COUNT
    steps_per_site = max(len(time), max(len(issue_times), sample_count / 4) * task.horizon)
    site_chunks = split_into_chunks(site_mapping.sites, MAX_CHUNK_STEPS / steps_per_site)
    logger.debug(
        "Forecasting %d issue times at %d sites in %d chunks",
        len(issue_times),
        len(site_mapping.sites),
        len(site_chunks),
    )
    return executor(forecast_chunk, map(load_chunk, site_chunks))


def add_climatology(forecasts: xr.Dataset) -> xr.Dataset:
    """Return the model's forecasts, and climatology's values of `CLIMATOLOGY_VARIABLES`."""
    climatology = forecasts.sel(system="climatology", drop=True)
    return select_model_forecast(forecasts).assign(
        {
            f"climatological_{name}": climatology[name].copy()
            for name in CLIMATOLOGY_VARIABLES
            if name in climatology
        }
    )


def select_model_forecast(forecasts: xr.Dataset) -> xr.Dataset:
    """Return a copy of the model's forecasts, without the baselines."""
    return forecasts.sel(system="model", drop=True).copy(deep=True)
