"""Rolling-origin backtest: forecasts from many past issue times, scored against the baselines."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from localcast.core.diagnostics import Diagnostic
from localcast.core.executor import ExecutionContext
from localcast.data.guidance import GuidanceDataset
from localcast.data.observations import ObservationDataset
from localcast.events.expressions import Event
from localcast.inference.engine import BASELINE_SYSTEMS, generate_forecasts, select_model_forecast
from localcast.inference.model_artifact import REANALYSIS_DIAGNOSTIC, ModelArtifact
from localcast.inference.request import InferenceRequest
from localcast.inference.site_matching import (
    SiteMapping,
    attach_guidance,
    match_sites,
    validate_data_compatibility,
)
from localcast.io.time_arguments import TimeLike
from localcast.verification.accumulators import GUIDED_REFERENCE_SYSTEMS, ScoreAccumulator
from localcast.verification.scores import build_score_dataset, build_score_table
from localcast.verification.skill_tests import (
    SkillAssessment,
    SkillTest,
    assess_guided_skill,
    assess_skill,
)
from localcast.workflows.backtesting.origins import (
    TARGET_ROW_COUNT,
    compute_issue_stride,
    compute_max_event_sites,
    describe_backtest_coverage,
    select_backtest_origins,
)
from localcast.workflows.site_chunks import iter_chunks_with_progress, sample_sites_evenly

logger = logging.getLogger(__name__)

EVENT_PROBABILITY_SYSTEMS = ("model", "climatology", "persistence")
"""The systems whose event probabilities are verified."""
MAX_IN_SAMPLE_ISSUE_COUNT = 10_000
MAX_RETAINED_ROWS = 2_000_000
"""A backtest with more rows keeps the forecasts of only a sample of its sites in memory."""


@dataclass(frozen=True)
class EventVerification:
    """The event probabilities of a backtest, with their scores and reliability table."""

    probabilities: xr.Dataset
    """The model's `event_probability`, `climatological_event_probability` and `event_outcome`."""
    score_table: pd.DataFrame
    reliability_table: pd.DataFrame
    diagnostics: tuple[Diagnostic, ...]


@dataclass(frozen=True)
class BacktestResult:
    """The scores of a backtest, and the state needed to regenerate all of its forecasts."""

    artifact: ModelArtifact
    observations: ObservationDataset
    guidance: GuidanceDataset | None
    events: tuple[Event, ...]
    site_mapping: SiteMapping
    request: InferenceRequest
    retained_forecasts: xr.Dataset
    """The model's forecasts and the `observed` values, at all sites or at a systematic sample."""
    event_probabilities: xr.Dataset | None
    """`select_event_probabilities` at all sites, if events were forecast in the same pass."""
    accumulator: ScoreAccumulator
    skill: SkillAssessment | None
    """The tests against the simple baselines, or None if every issue time is in-sample."""
    guided_skill: SkillAssessment | None
    diagnostics: tuple[Diagnostic, ...]
    event_verification: EventVerification | None = None
    """None until `verify_backtest_events` has run, and if there are no events."""

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row per site, variable, lead and system, and the rows that pool all sites."""
        return build_score_table(self.accumulator.sums)

    @cached_property
    def display_scores(self) -> pd.DataFrame:
        """`scores`, with only the pooled rows for gridded data."""
        if self.observations.grid:
            return build_score_table(self.accumulator.sums, by_site=False)
        return self.scores

    @property
    def skill_tests(self) -> tuple[SkillTest, ...]:
        """The tests against the simple baselines, then those over the guided cases."""
        return list_skill_tests(self.skill, self.guided_skill)

    def list_diagnostics(self) -> tuple[Diagnostic, ...]:
        """Return `diagnostics`, followed by those of the skill tests and of the verified events."""
        return (
            *self.diagnostics,
            *list_skill_diagnostics(self.skill, self.guided_skill),
            *(self.event_verification.diagnostics if self.event_verification else ()),
        )

    def build_score_dataset(self) -> xr.Dataset:
        """Return each site's scores as a CF dataset, over `lat` and `lon` for gridded data."""
        site_scores, grid = build_score_dataset(self.accumulator.sums), self.observations.grid
        return grid.unstack_to_grid(site_scores) if grid else site_scores

    @property
    def has_unverified_events(self) -> bool:
        """Whether `verify_backtest_events` has events to forecast and score."""
        return bool(self.events) and self.event_verification is None

    @property
    def has_all_sites(self) -> bool:
        """Whether `retained_forecasts` covers every site."""
        return self.retained_forecasts.sizes["site"] == len(self.site_mapping.sites)

    @property
    def row_count(self) -> int:
        """The number of rows in the long table of all sites."""
        return self.retained_forecasts["mean"][:, 0].size * len(self.site_mapping.sites)

    def iter_chunks(self, context: ExecutionContext) -> Iterator[xr.Dataset]:
        """Yield the model's forecasts at all sites, recomputing them unless all were retained."""
        if self.has_all_sites:
            yield self.retained_forecasts
            return
        request = replace(self.request, systems=("model",))
        yield from iter_chunks_with_progress(
            "Forecasting",
            self.artifact.pipeline,
            self.site_mapping,
            request,
            select_model_forecast,
            context,
        )


def list_skill_tests(*assessments: SkillAssessment | None) -> tuple[SkillTest, ...]:
    """Return the tests of each assessment that is not None."""
    return tuple(test for assessment in filter(None, assessments) for test in assessment.tests)


def list_skill_diagnostics(*assessments: SkillAssessment | None) -> list[Diagnostic]:
    """Return the diagnostics of each assessment that is not None."""
    return [item for assessment in filter(None, assessments) for item in assessment.diagnostics]


def run_backtest(
    artifact: ModelArtifact,
    observations: ObservationDataset,
    guidance: GuidanceDataset | None,
    start: TimeLike | None,
    every: int | None,
    delay: int,
    events: Sequence[Event],
    context: ExecutionContext,
) -> BacktestResult:
    """Forecast from rolling origins, and score those at or after the end of validation.

    Of `events`, only the precipitation classes that are columns of the forecast table are computed
    here, and `verify_backtest_events` computes the rest in a second pass. A `delay` makes that pass
    slow, so with one all events are computed here if they fit in memory.
    """
    pipeline, task = artifact.pipeline, artifact.pipeline.task
    training_cutoff = artifact.periods.validation_end
    validate_data_compatibility(pipeline, observations)
    issue_times = select_backtest_origins(task, training_cutoff, observations, start, every, delay)
    site_mapping = attach_guidance(
        match_sites(pipeline, observations, issue_times[0]), pipeline, guidance
    )
    site_count = len(site_mapping.sites)
    logger.info("Backtesting %d issue times at %d sites", len(issue_times), site_count)

    class_events = [
        event for event in events if event.kind == "rain_class" and event.marginal_condition
    ]
    systems = ("model", *BASELINE_SYSTEMS, *(GUIDED_REFERENCE_SYSTEMS if guidance else ()))
    request = InferenceRequest(
        issue_times,
        systems,
        delay_steps=delay,
        include_observed=True,
        events=class_events,
        event_system_count=1,
    )
    includes_events = bool(delay and events) and site_count <= compute_max_event_sites(
        events, issue_times
    )
    scoring_request = request
    if includes_events:
        scoring_request = replace(
            request, events=events, event_system_count=len(EVENT_PROBABILITY_SYSTEMS)
        )

    rows_per_site = len(issue_times) * task.horizon * len(task.targets)
    fits_in_memory = site_count * rows_per_site <= MAX_RETAINED_ROWS
    max_sites = site_count if fits_in_memory else TARGET_ROW_COUNT // rows_per_site
    retained_sites = [
        site_mapping.site_names[index]
        for index in sample_sites_evenly(site_mapping, max_sites).sites
    ]
    forecast_chunks, probability_chunks = [], []

    def reduce_chunk(chunk: xr.Dataset) -> tuple[ScoreAccumulator, xr.Dataset, xr.Dataset | None]:
        out_of_sample = chunk["observed"].where(chunk["issue_time"] >= training_cutoff)
        retained = chunk.isel(site=chunk.indexes["site"].isin(retained_sites))
        return (
            ScoreAccumulator.from_forecasts(chunk, out_of_sample, task.step),
            select_model_forecast(_filter_events(retained, class_events)),
            select_event_probabilities(chunk) if includes_events else None,
        )

    def iter_accumulators() -> Iterator[ScoreAccumulator]:
        with context.progress.track_task("Backtesting") as advance:
            chunks = generate_forecasts(
                pipeline, site_mapping, scoring_request, reduce_chunk, context.executor
            )
            for chunk_accumulator, forecasts, probabilities in chunks:
                if probabilities is not None:
                    probability_chunks.append(probabilities)
                if forecasts.sizes["site"]:
                    forecast_chunks.append(forecasts)
                advance(chunk_accumulator.sums.sizes["site"] / site_count)
                yield chunk_accumulator

    accumulator = ScoreAccumulator.merge(iter_accumulators())
    diagnostics = [
        *describe_backtest_coverage(issue_times, training_cutoff, task, delay),
        *site_mapping.diagnostics,
        *artifact.describe_ridge_only_targets(),
    ]
    if observations.is_reanalysis:
        diagnostics.append(REANALYSIS_DIAGNOSTIC)
    skill = guided_skill = None
    if issue_times[-1] >= training_cutoff:
        skill = assess_skill(accumulator.losses, task.step)
        if accumulator.guided_losses is not None:
            guided_skill = assess_guided_skill(accumulator.guided_losses, task.step)
    return BacktestResult(
        artifact,
        observations,
        guidance,
        tuple(events),
        site_mapping,
        request,
        xr.concat(forecast_chunks, "site"),
        xr.concat(probability_chunks, "site") if includes_events else None,
        accumulator,
        skill,
        guided_skill,
        tuple(diagnostics),
    )


def select_event_probabilities(chunk: xr.Dataset) -> xr.Dataset:
    """Return `event_outcome`, and `event_probability` for `EVENT_PROBABILITY_SYSTEMS`."""
    return chunk[["event_probability", "event_outcome"]].sel(system=list(EVENT_PROBABILITY_SYSTEMS))


def _filter_events(chunk: xr.Dataset, events: Sequence[Event]) -> xr.Dataset:
    """Drop the lead windows of every event that is not in `events`."""
    if not events:
        return chunk.drop_dims("lead_window", errors="ignore")
    is_selected = chunk["event"].isin([event.name for event in events])
    return chunk.isel(lead_window=is_selected.to_numpy())


def predict_in_sample(
    artifact: ModelArtifact, observations: ObservationDataset, site: str, context: ExecutionContext
) -> xr.Dataset:
    """Return the model's forecasts at `site` over the whole series, training period included."""
    pipeline, window_length = artifact.pipeline, artifact.settings.window or 1
    times = observations.time[window_length - 1 : -1]
    stride = compute_issue_stride(len(times), MAX_IN_SAMPLE_ISSUE_COUNT, pipeline.task)
    issue_times = times[::stride]
    site_mapping = match_sites(pipeline, observations, issue_times[0])
    site_mapping = replace(site_mapping, sites=np.array([site_mapping.site_names.index(site)]))
    (chunk,) = generate_forecasts(
        pipeline,
        site_mapping,
        InferenceRequest(issue_times, include_observed=True),
        select_model_forecast,
        context.executor,
    )
    return chunk.squeeze("site")
