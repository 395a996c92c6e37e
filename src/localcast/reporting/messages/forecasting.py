"""Messages for the diagnostics of forecasts and backtests."""

import pandas as pd

from localcast.core.formatting import format_count, format_duration, format_lead_time, format_list
from localcast.core.variables import get_variable
from localcast.reporting.messages.style import MessageStyle


def _format_variable_labels(variables: list[str]) -> str:
    return format_list([get_variable(name).label.lower() for name in variables])


def format_stale_data(
    style: MessageStyle, issue_time: pd.Timestamp, data_age: pd.Timedelta, step: pd.Timedelta
) -> str:
    return (
        f"The data ends on {style.format_time(issue_time, step)}, {format_duration(data_age)} "
        "ago, so this forecast starts then, not today. Add newer observations for a current one."
    )


def format_late_observations(
    style: MessageStyle,
    sites: list[str],
    variables: list[str],
    last_observation_time: pd.Timestamp | None,
    issue_time: pd.Timestamp,
    step: pd.Timedelta,
) -> str:
    period = "in over a year"
    if last_observation_time is not None:
        period = (
            f"since {style.format_time(last_observation_time, step)}, "
            f"{format_duration(issue_time - last_observation_time)} before the issue time"
        )
    return (
        f"{format_list(sites)}: no {_format_variable_labels(variables)} observed {period}. "
        "The ranges allow for that."
    )


def format_guidance_missing_for_leads(
    style: MessageStyle,
    sites: list[str],
    variables: list[str],
    first_lead: int,
    last_lead: int,
    lead_count: int,
    step: pd.Timedelta,
) -> str:
    leads = " to ".join(
        dict.fromkeys(format_lead_time(lead, step) for lead in (first_lead, last_lead))
    )
    if lead_count <= last_lead - first_lead:
        leads = f"some of {leads}"
    return (
        f"{format_list(sites)}: for {leads}, the {_format_variable_labels(variables)} had no "
        "guidance that the model has learned to use. Those forecasts come from history alone."
    )


def format_unobserved_times_of_day(
    style: MessageStyle,
    sites: list[str],
    unobserved_step_count: int,
    steps_per_day: int,
    window_days: int,
) -> str:
    return (
        f"{format_list(sites)}: up to {unobserved_step_count} of the day's {steps_per_day} steps "
        f"have not been observed in {window_days} days. Forecasts for such times are inferred from "
        "the others, and the scores do not cover them."
    )


def format_target_starts_after_training(
    style: MessageStyle,
    variable: str,
    first_observation_time: pd.Timestamp,
    training_cutoff: pd.Timestamp,
    step: pd.Timedelta,
) -> str:
    return (
        f"{get_variable(variable).sentence_subject} is not forecast: it has been observed since "
        f"{style.format_time(first_observation_time, step)}, and the model learned through "
        f"{style.format_time(training_cutoff, step)}. To include it, train with a later "
        f"{style.format_option('validation_end')}."
    )


def format_climatological_outlier(
    style: MessageStyle,
    source: str,
    site: str,
    variable: str,
    time: pd.Timestamp,
    value: float,
    climatological_mean: float,
    outlier_count: int,
    step: pd.Timedelta,
) -> str:
    subject = "The guidance's" if source == "guidance" else "The observed"
    others = (
        f", as for {format_count(outlier_count - 1, 'other value')}" if outlier_count > 1 else ""
    )
    return (
        f"{subject} {get_variable(variable).label.lower()} at {site} on "
        f"{style.format_time(time, step)} is {value:.4g}, where its normal is "
        f"{climatological_mean:z.0f} °C. That is all but impossible{others}. Check the data and "
        "its site."
    )


def format_in_sample_forecast(style: MessageStyle) -> str:
    return "The model learned from these dates, so this forecast may look too good."


def format_backtest_period(
    style: MessageStyle,
    issue_count: int,
    first_issue_time: pd.Timestamp,
    last_issue_time: pd.Timestamp,
    step: pd.Timedelta,
) -> str:
    return (
        f"Tested on {format_count(issue_count, 'forecast')} issued from "
        f"{style.format_time(first_issue_time, step)} to "
        f"{style.format_time(last_issue_time, step)}, for dates that the model never saw."
    )


def format_in_sample_forecasts_not_scored(
    style: MessageStyle, issue_count: int, training_cutoff: pd.Timestamp, step: pd.Timedelta
) -> str:
    return (
        f"Not scored: {format_count(issue_count, 'forecast')} issued before "
        f"{style.format_time(training_cutoff, step)}, because the model learned from those dates. "
        f"To test them, train with an earlier {style.format_option('validation_end')}."
    )


def format_backtest_skips_times_of_day(style: MessageStyle) -> str:
    return (
        f"With this {style.format_option('every')}, forecasts are issued at only some hours of the "
        "day."
    )


def format_backtest_observation_delay(style: MessageStyle, delay_steps: int) -> str:
    return f"Each forecast was made without the newest {format_count(delay_steps, 'step')}."


def format_backtest_file_subsampled(style: MessageStyle, site_count: int) -> str:
    return (
        f"backtest.parquet has only {format_count(site_count, 'site')}. "
        "`localcast backtest --out` writes all."
    )


def format_event_sites_subsampled(style: MessageStyle, site_count: int) -> str:
    return (
        f"Events were checked at {format_count(site_count, 'site')}, sampled evenly from all sites."
    )


def format_decision_thresholds_in_sample(style: MessageStyle) -> str:
    return (
        "This model was saved without its out-of-fold fits, so its yes/no thresholds come from "
        "dates that it learned from. Train it again for better ones."
    )


def format_decision_thresholds_unavailable(
    style: MessageStyle,
    validation_start: pd.Timestamp,
    validation_end: pd.Timestamp,
    step: pd.Timedelta,
) -> str:
    return (
        "Yes/no thresholds are chosen on the validation period, "
        f"{style.format_time(validation_start, step)} to "
        f"{style.format_time(validation_end, step)}, which the data does not cover. Include it to "
        "get POD, FAR and CSI."
    )
