"""Messages for the diagnostics of fetching and of the operational update."""

import pandas as pd

from localcast.core.formatting import format_count, format_list
from localcast.core.variables import get_variable
from localcast.reporting.messages.style import MessageStyle


def format_fetched_guidance_period(
    style: MessageStyle,
    nwp_model: str,
    first_issue_time: pd.Timestamp,
    last_issue_time: pd.Timestamp,
) -> str:
    return (
        f"Guidance: {nwp_model}, from Open-Meteo, issued from {first_issue_time:%Y-%m-%d} to "
        f"{style.format_time(last_issue_time, pd.Timedelta(hours=1))}."
    )


def format_fetched_guidance_gaps(
    style: MessageStyle, day_count: int, first_date: pd.Timestamp, last_date: pd.Timestamp
) -> str:
    return (
        f"Guidance is missing for {format_count(day_count, 'day')}, from {first_date:%Y-%m-%d} to "
        f"{last_date:%Y-%m-%d}."
    )


def format_fetched_files_written(style: MessageStyle, paths: list[str]) -> str:
    return f"Written: {' and '.join(paths)}"


def format_training_guidance_fetch_failed(style: MessageStyle, error: str) -> str:
    return f"No guidance could be fetched: {error}. This model uses history alone."


def format_observation_update_failed(style: MessageStyle, error: str) -> str:
    return f"No new observations could be fetched: {error}."


def format_guidance_update_failed(style: MessageStyle, error: str) -> str:
    return f"No new guidance could be fetched: {error}."


def format_run_input_files_missing(style: MessageStyle, paths: list[str]) -> str:
    return f"These files of the run no longer exist: {format_list(paths)}. Name the files to read."


def format_future_values_not_archived(
    style: MessageStyle, value_count: int, first_time: pd.Timestamp
) -> str:
    values = format_count(value_count, "value")
    return f"Left out {values} dated in the future, from {first_time:%Y-%m-%d}."


def format_observations_after_long_gap(
    style: MessageStyle, first_time: pd.Timestamp, gap_days: int, step: pd.Timedelta
) -> str:
    return (
        f"Ignored observations dated {style.format_time(first_time, step)}, more than {gap_days} "
        "days after the record ends. If the date is mistyped, give the corrected row. Otherwise "
        "they will be used once there are 3 such dates."
    )


def format_values_archived(style: MessageStyle, table: str, value_count: int) -> str:
    return f"New or revised {table}: {format_count(value_count, 'value')}."


def format_forecast_issued(
    style: MessageStyle, issue_time: pd.Timestamp, step: pd.Timedelta
) -> str:
    return f"Issued the forecast from {style.format_time(issue_time, step)}."


def format_forecast_already_issued(
    style: MessageStyle, issue_time: pd.Timestamp, step: pd.Timedelta
) -> str:
    return (
        f"The forecast from {style.format_time(issue_time, step)} was issued already, and is "
        "unchanged."
    )


def format_model_retrained(
    style: MessageStyle, training_cutoff: pd.Timestamp, step: pd.Timedelta
) -> str:
    return f"Retrained on everything through {style.format_time(training_cutoff, step)}."


def format_operational_verification_period(
    style: MessageStyle,
    issue_count: int,
    scored_count: int,
    first_issue_time: pd.Timestamp,
    step: pd.Timedelta,
) -> str:
    return (
        f"Of {format_count(issue_count, 'forecast')} issued since "
        f"{style.format_time(first_issue_time, step)}, {scored_count:,} can be scored so far."
    )


def format_model_drift(style: MessageStyle, variables: list[str], retrained: bool) -> str:
    labels = format_list([get_variable(name).label.lower() for name in variables])
    finding = f"The model has drifted: lately a simple forecast of the {labels} has done better."
    if retrained:
        return f"{finding} It has been retrained."
    return f"{finding} Check the station, or give {style.format_option('retrain', True)}."
