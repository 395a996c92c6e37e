"""Messages for the diagnostics of gridded files, and of precipitation deaccumulation."""

import pandas as pd

from localcast.core.formatting import format_duration
from localcast.reporting.messages.style import MessageStyle


def format_grid_nearest_cell(style: MessageStyle, cell: str, distance_km: float) -> str:
    return f"The nearest cell with values is {cell}, {distance_km:.1f} km away."


def format_grid_empty_cells_dropped(style: MessageStyle, count: int) -> str:
    return f"Cells without any value, as over the sea, are left out: {count:,}."


def format_grid_files_overlap(style: MessageStyle, replaced_count: int) -> str:
    return f"Where files overlap, {replaced_count:,} values were replaced by later ones."


def format_grid_site_option_ignored(style: MessageStyle, site: str) -> str:
    option = style.format_option("site", site)
    return f"Cells are named by their coordinates, so {option} is not used."


def format_grid_values_modeled(style: MessageStyle) -> str:
    return "These values come from a weather model or an analysis, not from instruments."


def format_grid_daily_snapshot(style: MessageStyle, first_time: pd.Timestamp) -> str:
    return f"The value at {first_time:%H:%M} UTC is used as the value of each day."


def format_grid_variable_unsupported(
    style: MessageStyle, name: str, source: str, reason: str, dimension: str | None
) -> str:
    option = style.format_option("columns", {name: "temp"})
    cause = {
        "vertical_levels": "is on pressure or model levels. Download single levels",
        "upper_air_temperature": "is ECMWF's name for the temperature on a pressure or model "
        f"level, not at 2 m. Download 2m_temperature or, if it is at 2 m, set {option}",
        "no_times": "has no times in the standard calendar. Add a time coordinate",
        "no_cells": "has no cells",
        "overlapping_forecasts": "has several forecasts for each time. Download the reanalysis",
        "ensemble": "is an ensemble. Download the reanalysis, or select one member",
        "extra_dimension": f'has an extra dimension, "{dimension}". Select one value of it',
    }[reason]
    return f'Not read: "{name}" in {source} {cause}.'


def format_grid_precipitation_deaccumulated(style: MessageStyle, accumulation: str) -> str:
    description = {
        "daily": "a total since a daily reset, as in ERA5-Land",
        "running": "a running total, as in a forecast run",
    }[accumulation]
    return f"Rain is {description}, so its increases are used."


def format_grid_daily_precipitation_ambiguous(style: MessageStyle) -> str:
    return (
        "A daily tp may be the rain of one hour, the day's mean or its total. Download every hour "
        f"or, if these are daily totals, set {style.format_option('accumulation', 'step')}."
    )


def format_grid_precipitation_lacks_midnight(style: MessageStyle) -> str:
    return "Its running total lacks 00:00, which ends each day. Download that hour too."


def format_grid_hourly_precipitation_subsampled(style: MessageStyle, step: pd.Timedelta) -> str:
    return (
        f"Each value is the rain of one hour only, and the step is {format_duration(step)}, so the "
        "rest of the rain is missing. Download every hour or, if each value covers its whole step, "
        f"set {style.format_option('accumulation', 'step')}."
    )


def format_grid_precipitation_window_mismatch(
    style: MessageStyle, window: pd.Timedelta, step: pd.Timedelta
) -> str:
    return (
        f"Each value is a total over {format_duration(window)}, but the step is "
        f"{format_duration(step)}. Download the amount of each step."
    )


def format_grid_precipitation_step_too_long(style: MessageStyle, step: pd.Timedelta) -> str:
    return (
        f"A total over {format_duration(step)} cannot be divided among shorter steps. "
        "Download the amount of each step."
    )


def format_precipitation_column_deaccumulated(
    style: MessageStyle, column: str, source: str, accumulation: str
) -> str:
    """`accumulation` is a value of that option: a kind, or a window length such as "24h"."""
    description = {
        "rate": "a rate, so it is multiplied by the logging interval",
        "daily": "a total since a daily reset, so its increases are used",
        "running": "a running total, so its increases are used",
        "metar": "a total since the last routine report, so only routine reports are used",
    }.get(accumulation, f"the total of the last {accumulation}")
    return f'"{column}" in {source} is {description}.'
