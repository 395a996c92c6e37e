"""Diagnostics of a forecast's inputs: stale, late or missing observations, and missing guidance."""

import pandas as pd
import xarray as xr

from localcast.core.array_utils import has_any_valid
from localcast.core.clock import Clock
from localcast.core.diagnostics import Diagnostic
from localcast.core.variables import DAY
from localcast.data.observations import ObservationDataset
from localcast.data.observed_times import get_observed_times
from localcast.features.calendar import count_steps
from localcast.features.loading import MIN_VALID_VALUES, load_site_values
from localcast.inference.model_artifact import ModelArtifact
from localcast.inference.site_matching import SiteMapping, group_sites_by_variables
from localcast.io.time_arguments import get_current_step
from localcast.training.variable_selection import DEFAULT_TARGETS

MAX_DATA_AGE = 2 * DAY
"""A forecast whose issue time is older than this, and than one step, is reported as stale."""
MAX_GUIDANCE_DIAGNOSTICS = 5
DIURNAL_COVERAGE_DAYS = 30
"""The length of the window that is searched for times of day without observations."""


def check_stale_data(
    observations: ObservationDataset, issue_time: pd.Timestamp, clock: Clock
) -> list[Diagnostic]:
    """Return a `stale_data` diagnostic if `issue_time` is more than `MAX_DATA_AGE` in the past."""
    step, data_age = observations.step, get_current_step(observations, clock) - issue_time
    if data_age <= max(MAX_DATA_AGE, step):
        return []
    return [Diagnostic("stale_data", issue_time=issue_time, data_age=data_age, step=step)]


def check_missing_guidance(forecasts: xr.Dataset, step: pd.Timedelta) -> list[Diagnostic]:
    """Report the sites, variables and leads that fell back to the unguided forecast."""
    is_guided = forecasts["is_guided"].isel(issue_time=0)
    is_unguided = (forecasts["is_available"] & ~is_guided).to_series()
    unguided_cases = is_unguided[is_unguided].index.to_frame(index=False)
    leads = unguided_cases.groupby(["site", "variable"], sort=False)["lead"]
    lead_ranges = leads.agg(["min", "max", "size"]).groupby(["min", "max", "size"])
    diagnostics = [
        Diagnostic(
            "guidance_missing_for_leads",
            sites=sites,
            variables=variables,
            first_lead=first_lead,
            last_lead=last_lead,
            lead_count=lead_count,
            step=step,
        )
        for (first_lead, last_lead, lead_count), group in lead_ranges
        for variables, sites in group_sites_by_variables(group.index).items()
    ]
    return diagnostics[:MAX_GUIDANCE_DIAGNOSTICS]


def check_late_observations(
    forecasts: xr.Dataset, issue_time: pd.Timestamp, step: pd.Timedelta
) -> list[Diagnostic]:
    """Report the sites and variables whose last observation is older than `issue_time`."""
    last_times = forecasts["last_observation_time"].isel(issue_time=0).to_series()
    last_times = last_times[forecasts["is_available"].transpose("site", "variable").to_series()]
    late_groups = last_times[last_times != issue_time].groupby(last_times, dropna=False)
    return [
        Diagnostic(
            "late_observations",
            sites=sites,
            variables=variables,
            last_observation_time=last_time if pd.notna(last_time) else None,
            issue_time=issue_time,
            step=step,
        )
        for last_time, group in late_groups
        for variables, sites in group_sites_by_variables(group.index).items()
    ]


def check_diurnal_coverage(site_mapping: SiteMapping, issue_time: pd.Timestamp) -> list[Diagnostic]:
    """Report the sites that never observe some times of day, such as one that closes at night."""
    task, observations = site_mapping.feature_pipeline.task, site_mapping.observations
    day_count, steps_per_day = DIURNAL_COVERAGE_DAYS, count_steps(1, task.step)
    is_too_short = issue_time - observations.time[0] < day_count * DAY
    if steps_per_day == 1 or observations.grid or is_too_short:
        return []
    times = pd.date_range(end=issue_time, periods=day_count * steps_per_day, freq=task.step)
    values = load_site_values(
        observations, site_mapping.data_rows[site_mapping.sites], task.targets, times
    )
    # The shape is (site, time of day).
    observed_days = has_any_valid(values, -1).reshape(-1, day_count, steps_per_day).sum(1)
    is_unobserved = (observed_days == 0) & (observed_days.max(1, keepdims=True) > day_count / 2)
    sites = [site_mapping.site_names[index] for index in site_mapping.sites[is_unobserved.any(1)]]
    if not sites:
        return []
    return [
        Diagnostic(
            "unobserved_times_of_day",
            sites=sites,
            unobserved_step_count=is_unobserved.sum(1).max(),
            steps_per_day=steps_per_day,
            window_days=day_count,
        )
    ]


def check_untrained_targets(
    artifact: ModelArtifact, observations: ObservationDataset
) -> list[Diagnostic]:
    """Report the default targets whose observations begin after the training cut-off."""
    training_cutoff, task = artifact.periods.validation_end, artifact.pipeline.task
    if observations.time[0] > artifact.periods.train_end:
        return []
    observed_times = {
        variable: get_observed_times(observations, (variable,))
        for variable in DEFAULT_TARGETS
        if variable not in task.targets
    }
    return [
        Diagnostic(
            "target_starts_after_training",
            variable=variable,
            first_observation_time=times[0],
            training_cutoff=training_cutoff,
            step=task.step,
        )
        for variable, times in observed_times.items()
        if len(times) >= MIN_VALID_VALUES and times[0] > training_cutoff
    ]
