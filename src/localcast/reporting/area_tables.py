"""Formatted tables that summarize a gridded forecast from one issue time over its area."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from localcast.core.variables import get_variable
from localcast.events.expressions import Event
from localcast.reporting.display_options import (
    NEGLIGIBLE_PROBABILITY,
    DisplayOptions,
    format_probability,
)
from localcast.reporting.event_tables import format_lead_windows
from localcast.reporting.forecast_tables import (
    build_table_from_columns,
    format_decimals,
    format_intervals,
)

AREA_LEGEND = (
    "Each variable has its mean over the area, its lowest and highest cell, and ±, half the width "
    "of a typical cell's 80% range."
)


def build_area_forecast_table(forecast: xr.Dataset, display: DisplayOptions) -> pd.DataFrame:
    """Return a row per lead, with the columns that `AREA_LEGEND` describes."""
    columns = [(display.time_heading, display.format_dates(forecast["time"]))]
    for name in forecast.indexes["variable"]:
        selected, decimals = forecast.sel(variable=name), display.get_decimals(name)
        means, quantiles = selected["mean"], selected["quantiles"]
        is_circular = get_variable(name).kind == "direction"
        area_means = display.convert_values(
            name, _compute_mean_direction(means) if is_circular else _compute_area_mean(means)
        )
        columns.append((display.format_heading(name), format_decimals(area_means, decimals)))
        if not is_circular:
            bounds = display.convert_values(name, [means.min("site"), means.max("site")])
            columns.append(("Cells", format_intervals(bounds, decimals)))
        widths = abs(quantiles.sel(quantile_level=0.9) - quantiles.sel(quantile_level=0.1))
        half_widths = display.convert_differences(name, widths.median("site") / 2)
        columns.append(("±", format_decimals(half_widths, max(decimals, 1))))
    return build_table_from_columns(columns)


def build_area_event_table(
    forecast: xr.Dataset, events: Sequence[Event], display: DisplayOptions
) -> pd.DataFrame:
    """Return each event's probability over its entire period, or on day 1 for a rain class."""
    valid_times, rows = pd.DatetimeIndex(forecast["time"]), []
    for event in events:
        index = 0 if event.kind == "rain_class" else -1
        window_indices = np.flatnonzero(forecast["event"] == event.name)
        selected = forecast.isel(lead_window=window_indices[index])
        max_probability = selected["event_probability"].max().item()
        if max_probability >= (0 if event.kind == "requested" else NEGLIGIBLE_PROBABILITY):
            probabilities = (
                _compute_area_mean(selected["event_probability"]).item(),
                _compute_area_mean(selected["climatological_event_probability"]).item(),
                max_probability,
            )
            name = event.name.capitalize() if event.description else event.name
            window = format_lead_windows(event, valid_times, display)[index]
            rows.append((name, window, *map(format_probability, probabilities)))
    return pd.DataFrame(rows, columns=["Event", "When", "Mean chance", "Usual", "Highest cell"])


def _compute_area_mean(values: xr.DataArray) -> xr.DataArray:
    """Average over grid cells, weighting each by the cosine of its latitude."""
    return values.weighted(xr.ufuncs.cos(xr.ufuncs.radians(values["lat"]))).mean("site")


def _compute_mean_direction(degrees: xr.DataArray) -> np.ndarray:
    """Return the area-weighted circular mean, in [0, 360)."""
    angles = xr.ufuncs.radians(degrees)
    mean_sine = _compute_area_mean(xr.ufuncs.sin(angles))
    mean_cosine = _compute_area_mean(xr.ufuncs.cos(angles))
    return np.degrees(np.arctan2(mean_sine, mean_cosine)) % 360
