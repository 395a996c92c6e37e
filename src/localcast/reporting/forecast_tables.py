"""Formatted tables of forecast values, shared by the terminal output and the HTML report."""

import numpy as np
import pandas as pd
import xarray as xr

from localcast.core.variables import get_variable, get_wet_threshold
from localcast.reporting.display_options import DisplayOptions, format_probability
from localcast.reporting.site_forecast import SiteForecast


def build_site_forecast_table(site: SiteForecast, display: DisplayOptions) -> pd.DataFrame:
    """Return a row per lead, with each variable's mean and 80% prediction interval."""
    columns = [(display.time_heading, display.format_dates(site.valid_times))]
    for name, arrays in site.variables.items():
        kind, decimals = get_variable(name).kind, display.get_decimals(name)
        means = display.convert_values(name, arrays["mean"])
        bounds = np.array([arrays["q10"], arrays["q90"]])
        bounds = display.convert_values(name, bounds % 360 if kind == "direction" else bounds)
        has_wide_interval = kind == "temperature" or (kind == "rain" and display.is_daily)
        interval_decimals = 0 if has_wide_interval and decimals == 1 else decimals
        if kind == "rain":
            probabilities = list(map(format_probability, arrays["wet_probability"]))
            columns.append(("Chance of rain", probabilities))
        columns += [
            (display.format_heading(name), format_decimals(means, decimals)),
            ("Range", format_intervals(bounds, interval_decimals)),
        ]
    if site.is_guided is not None:
        conditions = [site.is_guided.all(0), site.is_guided.any(0)]
        columns.append(("From", np.select(conditions, ["guidance", "both"], "history").tolist()))
    return build_table_from_columns(columns)


def format_forecast_legend(
    forecasts: xr.Dataset, display: DisplayOptions, chart_legend: str = ""
) -> str:
    """Return the explanation of the forecast table's columns, including any `chart_legend`."""
    legend = f"Eight times in ten, the value should fall within its range. {chart_legend}".strip()
    for name in forecasts.indexes["variable"]:
        if get_variable(name).kind == "rain":
            threshold = display.convert_values(name, get_wet_threshold(display.step))
            legend += (
                f" The chance of rain is that of {threshold:.1g} {display.get_symbol(name)} or "
                "more, melted snow included. The amount is an average over wet and dry outcomes."
            )
    return legend


def build_table_from_columns(columns: list[tuple[str, list[str]]]) -> pd.DataFrame:
    """Build a table from (heading, values) pairs, in which headings may repeat."""
    headings, values = zip(*columns, strict=True)
    return pd.DataFrame(zip(*values, strict=True), columns=list(headings))


def format_decimals(values: np.ndarray, decimals: int) -> list[str]:
    """Format each value in fixed-point notation, without a negative zero."""
    return [f"{value:z.{decimals}f}" for value in values]


def format_intervals(bounds: np.ndarray, decimals: int) -> list[str]:
    """Format `bounds` with shape (2, interval) as "lower to upper"."""
    return [" to ".join(format_decimals(interval, decimals)) for interval in bounds.T]
