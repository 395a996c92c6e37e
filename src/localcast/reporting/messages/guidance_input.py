"""Messages for the diagnostics of the guidance reader."""

import pandas as pd

from localcast.core.formatting import format_count, format_duration, format_list, summarize_names
from localcast.reporting.messages.style import MessageStyle


def format_guidance_read(
    style: MessageStyle,
    files: list[str],
    columns: list[str],
    sites: list[str],
    first_issue_time: pd.Timestamp,
    last_issue_time: pd.Timestamp,
    step: pd.Timedelta,
) -> str:
    file_list, site_list = summarize_names(files, "file"), summarize_names(sites, "site", 3)
    first, last = (style.format_time(time, step) for time in (first_issue_time, last_issue_time))
    return (
        f"Read guidance from {file_list}: {format_list(columns, 8)} at {site_list}, "
        f"issued from {first} to {last}."
    )


def format_guidance_sheet_skipped(style: MessageStyle, source: str) -> str:
    return f"{source} has no issue times and was not read."


def format_guidance_observed_column_ignored(style: MessageStyle, column: str) -> str:
    return f'"{column}" is an observation, so it is not used as guidance.'


def format_guidance_init_time_assumed(style: MessageStyle, column: str, delay: pd.Timedelta) -> str:
    return (
        f'"{column}" is taken as when each run started, {format_duration(delay)} before it was '
        "available. To give the times at which runs arrived, name the column issue_time."
    )


def format_guidance_rows_without_issue_time(
    style: MessageStyle, count: int, source: str, row: int, value: str
) -> str:
    rows = format_count(count, "row")
    return f'Left out {rows} of {source} with no issue time (row {row}: "{value}").'


def format_guidance_rows_before_issue_time(style: MessageStyle, count: int) -> str:
    rows = format_count(count, "row")
    return f"Left out {rows} of guidance for times before their issue time."


def format_guidance_utc_days_assumed(style: MessageStyle) -> str:
    return (
        "The guidance's issue times were assigned to UTC days. If the observed days are local, "
        f"set {style.format_option('timezone')}."
    )


def format_guidance_issue_dates_without_time(style: MessageStyle) -> str:
    return (
        "Runs with a date but no time of issue are used from the end of that date. To use them "
        "sooner, give the time too, as in 2024-01-31 06:00Z."
    )


def format_guidance_site_assumed(style: MessageStyle, guidance_site: str, site: str) -> str:
    return f"The guidance for {guidance_site} is taken as that for {site}."


def format_guidance_sites_unobserved(style: MessageStyle, sites: list[str]) -> str:
    return f"Guidance for {format_list(sites)} is not used: there are no observations."


def format_guidance_file_lacks_sites(style: MessageStyle, sites: list[str]) -> str:
    return f"There is no guidance for {format_list(sites)}."


def format_guidance_resampled(
    style: MessageStyle, guidance_step: pd.Timedelta, step: pd.Timedelta
) -> str:
    old_step, new_step = format_duration(guidance_step), format_duration(step)
    return f"Guidance in steps of {old_step} was aggregated to steps of {new_step}."


def format_guidance_interpolated(style: MessageStyle, step: pd.Timedelta) -> str:
    return f"Guidance was interpolated to steps of {format_duration(step)}."


def format_guidance_multi_step_precipitation(
    style: MessageStyle, step: pd.Timedelta, rate_column: str | None
) -> str:
    text = f"Guidance's rain totals over more than {format_duration(step)} are not used as precip."
    return f"{text} Their mean rate is in {rate_column}, in mm/h." if rate_column else text


def format_guidance_precipitation_deaccumulated(style: MessageStyle, accumulation: str) -> str:
    description = {
        "daily": "a total since a daily reset",
        "running": "a total since each run began or since a reset",
        "window": "a rolling total",
    }[accumulation]
    return f"Guidance's rain is {description}, so its increases are used."


def format_guidance_values_masked(
    style: MessageStyle, variable: str, count: int, check: str
) -> str:
    if check == "out_of_range":
        values = format_count(count, "impossible value")
        return f"Set aside {values} of guidance for {variable}."
    cause = {"crossed_extremes": "Tmin above Tmax", "stuck": "stuck value", "spike": "spike"}[check]
    values = format_count(count, "value")
    return f"Set aside {values} of guidance for {variable} ({cause})."
