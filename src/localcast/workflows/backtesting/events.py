"""Verification of event probabilities, with decision thresholds from the validation period."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from localcast.core.diagnostics import Diagnostic
from localcast.core.executor import ExecutionContext
from localcast.data.observed_times import get_observed_times
from localcast.inference.engine import add_climatology
from localcast.inference.out_of_fold import iter_out_of_fold_pipelines
from localcast.inference.pipeline import ForecastPipeline
from localcast.inference.site_matching import SiteMapping
from localcast.verification.event_scores import (
    compute_event_reliability,
    compute_event_scores,
    select_warning_thresholds,
)
from localcast.workflows.backtesting.backtest import (
    EVENT_PROBABILITY_SYSTEMS,
    BacktestResult,
    EventVerification,
    select_event_probabilities,
)
from localcast.workflows.backtesting.origins import (
    DELAYED_ISSUE_COUNT,
    compute_issue_stride,
    compute_max_event_sites,
)
from localcast.workflows.site_chunks import iter_chunks_with_progress, sample_sites_evenly

logger = logging.getLogger(__name__)

MAX_THRESHOLD_ISSUE_COUNT = 400
"""The limit on the validation issue times from which decision thresholds are chosen."""
MAX_THRESHOLD_CASE_COUNT = 100_000
"""The corresponding limit on sites × issue times × leads."""


def verify_backtest_events(backtest: BacktestResult, context: ExecutionContext) -> BacktestResult:
    """Return `backtest` with its `event_verification`, if it has events and lacks one."""
    if not backtest.has_unverified_events:
        return backtest
    return replace(backtest, event_verification=_score_events(backtest, context))


def _score_events(backtest: BacktestResult, context: ExecutionContext) -> EventVerification:
    """Score the events at the issue times of `backtest`, forecasting them unless it already has.

    The probability thresholds for POD, FAR and CSI are chosen on out-of-fold forecasts for the
    validation period.
    """
    pipeline, split = backtest.artifact.pipeline, backtest.artifact.periods
    task, events = pipeline.task, backtest.events
    logger.info("Verifying %d events", len(events))
    request = replace(
        backtest.request,
        systems=EVENT_PROBABILITY_SYSTEMS,
        quantile_levels=(),
        events=events,
        event_system_count=None,
    )
    site_mapping = sample_sites_evenly(
        backtest.site_mapping, compute_max_event_sites(events, request.issue_times)
    )
    diagnostics = []
    if len(site_mapping.sites) < len(backtest.site_mapping.sites):
        diagnostics.append(Diagnostic("event_sites_subsampled", site_count=len(site_mapping.sites)))

    def forecast_events(
        predictor: ForecastPipeline, sites: SiteMapping, issue_times: pd.DatetimeIndex
    ) -> xr.Dataset:
        chunks = iter_chunks_with_progress(
            "Checking events",
            predictor,
            sites,
            replace(request, issue_times=issue_times),
            select_event_probabilities,
            context,
        )
        return xr.concat(list(chunks), "site")

    test_cases = backtest.event_probabilities
    if test_cases is None:
        test_cases = forecast_events(pipeline, site_mapping, request.issue_times)

    training_observations = site_mapping.observations.truncate(split.validation_end)
    times = get_observed_times(training_observations, task.targets)
    validation_start = max(split.train_end, pipeline.holdout_start or split.train_end)
    validation_times = times[(times >= validation_start) & (times < split.validation_end)]
    if len(validation_times):
        max_issue_count = DELAYED_ISSUE_COUNT if request.delay_steps else MAX_THRESHOLD_ISSUE_COUNT
        stride = compute_issue_stride(len(validation_times), max_issue_count, task)
        issue_times = validation_times[::stride]
        max_sites = MAX_THRESHOLD_CASE_COUNT // (len(issue_times) * task.horizon)
        validation_sites = replace(
            sample_sites_evenly(site_mapping, max_sites), observations=training_observations
        )
        fold_cases = [
            forecast_events(fold_pipeline, validation_sites, fold_times)
            for fold_pipeline, fold_times in iter_out_of_fold_pipelines(pipeline, issue_times)
        ]
        validation_cases = xr.concat(fold_cases, "issue_time").sortby("issue_time")
        decision_thresholds = select_warning_thresholds(validation_cases, task.step)
        if pipeline.holdout_start is None:
            diagnostics.append(Diagnostic("decision_thresholds_in_sample"))
    else:
        shape = (len(EVENT_PROBABILITY_SYSTEMS), test_cases.sizes["lead_window"])
        decision_thresholds = np.full(shape, np.nan)
        diagnostics.append(
            Diagnostic(
                "decision_thresholds_unavailable",
                validation_start=validation_start,
                validation_end=split.validation_end,
                step=task.step,
            )
        )

    is_out_of_sample = test_cases["issue_time"] >= split.validation_end
    scored_outcomes = test_cases["event_outcome"].where(is_out_of_sample)
    scored_cases = test_cases.assign(event_outcome=scored_outcomes)
    return EventVerification(
        add_climatology(test_cases),
        compute_event_scores(scored_cases, decision_thresholds, task.step),
        compute_event_reliability(scored_cases, task.step),
        tuple(diagnostics),
    )
