"""The forecast from a single issue time."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from localcast.core.clock import Clock
from localcast.core.config import validate_integer
from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import InputError
from localcast.core.executor import ExecutionContext
from localcast.core.formatting import format_timestamp
from localcast.core.options import Option
from localcast.core.variables import DAY
from localcast.data.guidance import GuidanceDataset
from localcast.data.observations import ObservationDataset
from localcast.data.observed_times import get_observed_times
from localcast.events.expressions import Event
from localcast.features.task import ForecastTask
from localcast.inference.engine import add_climatology
from localcast.inference.event_selection import EventRequest
from localcast.inference.model_artifact import ModelArtifact
from localcast.inference.pipeline import ForecastPipeline
from localcast.inference.request import DECILES, InferenceRequest
from localcast.inference.site_matching import (
    SiteMapping,
    attach_guidance,
    match_sites,
    validate_data_compatibility,
)
from localcast.io.time_arguments import TimeLike, get_current_step, parse_time_argument
from localcast.workflows.climatology_check import check_climatological_range
from localcast.workflows.forecast_diagnostics import (
    check_diurnal_coverage,
    check_late_observations,
    check_missing_guidance,
    check_stale_data,
    check_untrained_targets,
)
from localcast.workflows.site_chunks import iter_chunks_with_progress

logger = logging.getLogger(__name__)

QuantilesLike = Iterable[float] | float | str | None

MAX_QUANTILE_COUNT = 200
MAX_SCENARIO_COUNT = 10_000
MAX_SCENARIO_VALUES = 1_000_000_000
"""The limit on sites × scenarios × leads × targets."""
MAX_PROVIDER_LATENCY = 15 * DAY
"""The longest publication delay of a source of observations. An older series is discontinued."""


def parse_percentiles(quantiles: QuantilesLike) -> tuple[float, ...]:
    """Return percentages in (0, 100) from a number, an iterable or comma-separated text."""
    if quantiles is None:
        return ()
    items: Any = quantiles.split(",") if isinstance(quantiles, str) else quantiles
    if not isinstance(items, Iterable):
        items = [items]
    range_error = InputError(
        Option("quantiles"),
        f" takes percentages between 0 and 100, such as 5,95, not {quantiles!r}.",
    )
    try:
        percentiles = tuple(float(item) for item in items if str(item).strip())
    except (TypeError, ValueError):
        raise range_error from None
    if len(percentiles) > MAX_QUANTILE_COUNT:
        raise InputError(
            f"Give at most {MAX_QUANTILE_COUNT} ",
            Option("quantiles"),
            f", not {len(percentiles):,}.",
        )
    if not all(0 < percentile < 100 for percentile in percentiles):
        raise range_error
    if percentiles and max(percentiles) < 1:
        raise InputError(
            Option("quantiles"),
            f" takes percentages, so write 5,95 for 0.05,0.95. If {percentiles[0]:g}% is meant, "
            "add a percentage of at least 1, such as 50.",
        )
    return percentiles


@dataclass(frozen=True)
class ForecastOptions:
    """The user's options for one forecast."""

    at: TimeLike | None
    """The issue time, or "now". See `resolve_issue_time` for the default."""
    percentiles: Sequence[float]
    """The quantiles to compute in addition to the deciles, as percentages."""
    event_request: EventRequest
    scenario_count: int | None
    reference_systems: tuple[str, ...] = ()
    """The baselines to forecast in addition to the model and climatology."""

    def __post_init__(self) -> None:
        if self.scenario_count is not None:
            validate_integer("scenarios", self.scenario_count, 1, MAX_SCENARIO_COUNT)

    @property
    def quantile_levels(self) -> list[float]:
        """The deciles followed by `percentiles`, as distinct probabilities."""
        extra_levels = (float(f"{percentile:g}") / 100 for percentile in self.percentiles)
        return list(dict.fromkeys([*DECILES, *extra_levels]))


@dataclass(frozen=True)
class ScenarioSampler:
    """Samples scenarios lazily, one chunk of sites at a time."""

    pipeline: ForecastPipeline
    site_mapping: SiteMapping
    request: InferenceRequest

    @property
    def row_count(self) -> int:
        """The number of rows in the scenario table: sites × scenarios × leads."""
        return (
            len(self.site_mapping.sites) * self.request.scenario_count * self.pipeline.task.horizon
        )

    @property
    def site_names(self) -> list[str]:
        """The sites that have scenarios."""
        return [self.site_mapping.site_names[index] for index in self.site_mapping.sites]

    def sample_site(self, site: str, context: ExecutionContext) -> xr.Dataset:
        """Return the scenarios of one of `site_names`."""
        site_indices = np.array([self.site_mapping.site_names.index(site)])
        site_mapping = replace(self.site_mapping, sites=site_indices)
        (chunk,) = replace(self, site_mapping=site_mapping).iter_chunks(context)
        return chunk

    def iter_chunks(self, context: ExecutionContext) -> Iterator[xr.Dataset]:
        """Yield the `scenarios` of each chunk of sites."""

        def select_scenarios(chunk: xr.Dataset) -> xr.Dataset:
            return chunk[["scenarios"]]

        return iter_chunks_with_progress(
            "Sampling", self.pipeline, self.site_mapping, self.request, select_scenarios, context
        )


@dataclass(frozen=True)
class ForecastResult:
    """The forecasts from one issue time, with their inputs and diagnostics."""

    artifact: ModelArtifact
    observations: ObservationDataset
    guidance: GuidanceDataset | None
    forecasts: xr.Dataset
    """The model's forecasts, with the climatological values for the same times."""
    events: tuple[Event, ...]
    scenario_sampler: ScenarioSampler | None
    diagnostics: tuple[Diagnostic, ...]
    site_mapping: SiteMapping
    forecasts_by_system: xr.Dataset
    """The model, climatology and `ForecastOptions.reference_systems`, along `system`."""


def run_forecast(
    artifact: ModelArtifact,
    observations: ObservationDataset,
    guidance: GuidanceDataset | None,
    options: ForecastOptions,
    context: ExecutionContext,
) -> ForecastResult:
    """Forecast every site in `observations` that the model supports, from one issue time."""
    pipeline, task = artifact.pipeline, artifact.pipeline.task
    events = options.event_request.resolve_for_pipeline(pipeline)
    validate_data_compatibility(pipeline, observations)
    issue_time = resolve_issue_time(task, observations, guidance, options.at, context.clock)
    site_mapping = attach_guidance(
        match_sites(pipeline, observations, issue_time), pipeline, guidance
    )
    logger.info("Forecasting %d sites from %s", len(site_mapping.sites), issue_time)
    range_diagnostics = check_climatological_range(
        site_mapping, pipeline.guidance_postprocessor, issue_time
    )
    issue_times, sampler = pd.DatetimeIndex([issue_time]), None
    if options.scenario_count:
        scenario_request = InferenceRequest(
            issue_times, quantile_levels=(), scenario_count=options.scenario_count
        )
        sampler = ScenarioSampler(pipeline, site_mapping, scenario_request)
        pipeline.require_scenarios()
        if (value_count := sampler.row_count * len(task.targets)) > MAX_SCENARIO_VALUES:
            raise InputError(
                f"The scenarios would have {value_count:,} values, and the limit is "
                f"{MAX_SCENARIO_VALUES:,}. Give fewer ",
                Option("scenarios"),
                ", or fewer sites.",
            )
    systems = list(dict.fromkeys(["model", "climatology", *options.reference_systems]))
    request = InferenceRequest(
        issue_times, systems, options.quantile_levels, events=events, event_system_count=2
    )
    chunks = iter_chunks_with_progress(
        "Forecasting", pipeline, site_mapping, request, xr.Dataset.copy, context
    )
    forecasts_by_system = xr.concat(list(chunks), "site")
    forecasts = add_climatology(forecasts_by_system)

    diagnostics = (
        check_stale_data(observations, issue_time, context.clock) if options.at is None else []
    )
    diagnostics += range_diagnostics
    diagnostics += site_mapping.diagnostics
    diagnostics += check_late_observations(forecasts, issue_time, task.step)
    diagnostics += check_diurnal_coverage(site_mapping, issue_time)
    diagnostics += check_untrained_targets(artifact, observations)
    if guidance:
        diagnostics += check_missing_guidance(forecasts, task.step)
    if issue_time < artifact.periods.validation_end:
        diagnostics.append(Diagnostic("in_sample_forecast"))
    return ForecastResult(
        artifact,
        observations,
        guidance,
        forecasts,
        events,
        sampler,
        tuple(diagnostics),
        site_mapping,
        forecasts_by_system,
    )


def resolve_issue_time(
    task: ForecastTask,
    observations: ObservationDataset,
    guidance: GuidanceDataset | None,
    at: TimeLike | None,
    clock: Clock,
) -> pd.Timestamp:
    """Return the time step of `at`, or by default that of the last observation.

    Reanalysis is published days late, so with current guidance its default is the current step.
    """
    observed_times = get_observed_times(observations, task.targets)
    current_step = get_current_step(observations, clock)
    if guidance and task.step < DAY:
        # A run that was published during the current step is available from the end of that step.
        next_step = current_step + task.step
        if (guidance.mean_table["issue_time"] == next_step).any():
            current_step = next_step
    if at is None:
        last_time = observed_times[-1]
        is_recent = current_step - MAX_PROVIDER_LATENCY <= last_time < current_step
        has_current_run = guidance and guidance.mean_table["issue_time"].max() >= current_step - DAY
        if observations.is_reanalysis and is_recent and has_current_run:
            return current_step
        return last_time
    is_now = str(at).lower() == "now"
    issue_time = current_step if is_now else parse_time_argument(at, "at", observations)
    if issue_time < observed_times[0]:
        raise InputError(
            Option("at"),
            f" {format_timestamp(issue_time, task.step)} is before the first observation, "
            f"{format_timestamp(observed_times[0], task.step)}. Give a later time, or earlier "
            "data.",
        )
    return issue_time


def compute_observation_delay(result: ForecastResult) -> int:
    """Return the steps from the last observation to the issue time; 0 for a discontinued series."""
    last_time = result.forecasts["last_observation_time"].to_series().max()
    data_age = result.forecasts.indexes["issue_time"][0] - last_time
    step = result.observations.step
    return data_age // step if data_age <= MAX_PROVIDER_LATENCY else 0
