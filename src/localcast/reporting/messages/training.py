"""Messages for the diagnostics of training and model comparison."""

import pandas as pd

from localcast.core.formatting import (
    format_count,
    format_duration,
    format_lead_time,
    format_list,
    group_sites_by_variables,
)
from localcast.core.variables import get_variable
from localcast.reporting.messages.style import MessageStyle

_MAX_LISTED_GROUPS = 5


def _format_excluded_target(
    style: MessageStyle, variable: str, cutoff: pd.Timestamp, step: pd.Timedelta
) -> str:
    return (
        f"{get_variable(variable).sentence_subject} is not forecast, given the record through "
        f"{style.format_time(cutoff, step)}."
    )


def format_variable_too_few_values(
    style: MessageStyle, min_value_count: int, cutoff: pd.Timestamp, step: pd.Timedelta
) -> str:
    return f"It has under {min_value_count} values through {style.format_time(cutoff, step)}."


def format_variable_discontinued(
    style: MessageStyle, last_observation_time: pd.Timestamp, step: pd.Timedelta
) -> str:
    return f"It was last observed on {style.format_time(last_observation_time, step)}."


def format_target_unusable(
    style: MessageStyle, variable: str, reason: str, cutoff: pd.Timestamp, step: pd.Timedelta
) -> str:
    return f"{_format_excluded_target(style, variable, cutoff, step)} {reason}"


def format_sites_excluded_from_training(
    style: MessageStyle, sites: list[str], min_value_count: int
) -> str:
    return f"Left out of training, with under {min_value_count} values: {format_list(sites)}."


def format_training_period_lacks_seasons(
    style: MessageStyle,
    site_variable_pairs: list[tuple[str, str]],
    training_cutoff: pd.Timestamp,
    step: pd.Timedelta,
) -> str:
    groups = group_sites_by_variables(site_variable_pairs)[:_MAX_LISTED_GROUPS]
    subjects = "; ".join(f"the {variables} at {sites}" for sites, variables in groups)
    return (
        f"The seasons are not known for {subjects}, because the record through "
        f"{style.format_time(training_cutoff, step)} does not cover the whole year."
    )


def format_short_climatology_period(style: MessageStyle, observed_length: pd.Timedelta) -> str:
    return (
        f"The seasons are not known well from {format_duration(observed_length)}, so the "
        "normals are rough."
    )


def format_guidance_training_period(
    style: MessageStyle,
    max_lead: int,
    first_time: pd.Timestamp,
    last_time: pd.Timestamp,
    step: pd.Timedelta,
) -> str:
    return (
        f"It corrects a weather model's guidance through {format_lead_time(max_lead, step)}, which "
        f"it learned from {style.format_time(first_time, step)} to "
        f"{style.format_time(last_time, step)}."
    )


def format_insufficient_guidance_for_targets(style: MessageStyle, variables: list[str]) -> str:
    return f"There was too little guidance to learn for {format_list(variables)}."


def format_insufficient_guidance_at_sites(style: MessageStyle, sites: list[str]) -> str:
    return f"There was too little guidance to learn at {format_list(sites)}."


def format_comparison_on_common_task(style: MessageStyle, targets: list[str], horizon: int) -> str:
    return (
        "Each system has its own targets and horizon, and is scored on what they all forecast: "
        f"{format_list(targets)}, {format_count(horizon, 'step')} ahead."
    )


def format_univariate_modes_merged(style: MessageStyle) -> str:
    return "With one variable, SISO and MIMO are the same model, so it is shown once."
