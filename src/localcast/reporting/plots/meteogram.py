"""The meteogram: recent observations and the forecast, in panels with a common time axis."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from bokeh.models import ColumnDataSource, DatetimeTickFormatter, Range1d
from bokeh.plotting import figure

from localcast.core.variables import AIR_TEMPERATURES, get_variable
from localcast.data.observations import ObservationDataset
from localcast.features.loading import load_site_values
from localcast.reporting.display_options import DisplayOptions
from localcast.reporting.plots.figure_style import (
    DARK_GRAY,
    GRAY,
    PlotColumns,
    add_legend,
    add_tooltip,
    build_plot_columns,
    create_figure,
    get_variable_color,
    to_epoch_milliseconds,
)
from localcast.reporting.site_forecast import DISPLAYED_PERCENTILES, SiteForecast

METEOGRAM_LEGEND = (
    "That range is the pale band or thin line, and the darker band should hold four times in ten. "
    "The dashed line is the normal."
)
TICK_FORMAT_SCALES = ("minutes", "hourmin", "hours", "days", "months", "years")
VALUE_COLUMNS = (
    "mean",
    "climatological_mean",
    *(f"q{percentile}" for percentile in DISPLAYED_PERCENTILES),
)
PROBABILITY_COLUMNS = ("wet_probability", "climatological_wet_probability")
BAR_WIDTH_MS_PER_STEP_SECOND = 700
"""A bar fills 70% of a step, on an axis in milliseconds."""


def build_meteogram_sources(
    sites: Sequence[SiteForecast],
    names: Sequence[str],
    observations: ObservationDataset,
    display: DisplayOptions,
) -> list[dict[str, PlotColumns]]:
    """Return each site's data sources "forecast <variable>" and "observed <variable>"."""
    valid_times, step = sites[0].valid_times, display.step
    issue_time, history_steps = valid_times[0] - step, len(valid_times) // 2 + 2
    # If the observations end before the issue time, extend the history to include some of them.
    delay_steps = min(max((issue_time - observations.time[-1]) // step, 0), len(valid_times))
    history_times = pd.date_range(end=issue_time, periods=history_steps + delay_steps, freq=step)
    site_indices = observations.sites.get_indexer([site.name for site in sites])
    if len(observations.sites) <= 1:
        # The only site of the data may be forecast under the model's name for it.
        site_indices = np.zeros_like(site_indices)
    history = load_site_values(observations, site_indices, tuple(names), history_times, True)
    missing, sources_by_site = np.full(len(valid_times), np.nan), []
    for site, site_history in zip(sites, history, strict=True):
        sources = {}
        for name, observed in zip(names, site_history.T, strict=True):
            arrays = site.variables.get(name, {})
            values = {key: arrays.get(key, missing) for key in VALUE_COLUMNS}
            columns = build_plot_columns(name, display, valid_times, **values)
            if get_variable(name).kind == "rain":
                columns |= {key: 100 * arrays.get(key, missing) for key in PROBABILITY_COLUMNS}
            sources[f"forecast {name}"] = columns
            sources[f"observed {name}"] = build_plot_columns(
                name, display, history_times, observed=observed
            )
        sources_by_site.append(sources)
    return sources_by_site


def plot_meteogram(
    site_columns: dict[str, PlotColumns], names: Sequence[str], display: DisplayOptions
) -> list[figure]:
    """Return the panels for one site of `build_meteogram_sources`.

    Air temperatures share a panel, which omits the mean if it has both the high and the low.
    """
    sources = {
        key: ColumnDataSource(dict(columns), name=key) for key, columns in site_columns.items()
    }
    temperature_names = [name for name in names if name in AIR_TEMPERATURES]
    if len(temperature_names) == len(AIR_TEMPERATURES):
        temperature_names.remove("temp")
    plots = [_plot_fan_chart(sources, temperature_names, display)] if temperature_names else []
    for name in names:
        if get_variable(name).kind == "rain":
            plots.append(_plot_wet_probability(sources[f"forecast {name}"], name, display))
            plots.append(_plot_precipitation_amount(sources, name, display))
        elif name not in AIR_TEMPERATURES:
            plots.append(_plot_fan_chart(sources, [name], display))
    history_times, valid_times = (
        pd.DatetimeIndex(site_columns[f"{prefix} {names[0]}"]["time"])
        for prefix in ("observed", "forecast")
    )
    _set_time_axes(plots, history_times, valid_times, display.step)
    return plots


def _set_time_axes(
    plots: list[figure],
    history_times: pd.DatetimeIndex,
    valid_times: pd.DatetimeIndex,
    step: pd.Timedelta,
) -> None:
    """Give all `plots` the same range and ticks, and shade the observed period."""
    start, end = history_times[0] - step / 2, valid_times[-1] + step / 2
    forecast_start = history_times[-1] + step / 2
    # Ticks on whole days or hours from the forecast's start are more legible than calendar ticks.
    day_count = (end - start) / pd.Timedelta(days=1)
    if day_count > 3:
        tick_interval, tick_format = pd.Timedelta(days=day_count // 7 + 1), "%a\n%d %b"
    else:
        tick_interval, tick_format = pd.Timedelta(hours=12 if day_count > 1 else 3), "%H:%M\n%a"
    tick_origin = forecast_start.ceil(min(tick_interval, pd.Timedelta(days=1)))
    ticks = [to_epoch_milliseconds(tick_origin + index * tick_interval) for index in range(-7, 8)]
    left, right = to_epoch_milliseconds(start), to_epoch_milliseconds(forecast_start)
    for plot in plots:
        plot.x_range = Range1d(start, end)
        plot.vstrip([left], [right], color=GRAY, alpha=0.08, level="underlay")
        plot.xaxis.ticker = list(ticks)
        plot.xaxis.formatter = DatetimeTickFormatter(
            **dict.fromkeys(TICK_FORMAT_SCALES, tick_format)
        )


def _plot_fan_chart(
    sources: dict[str, ColumnDataSource], names: list[str], display: DisplayOptions
) -> figure:
    height = 300 if len(names) > 1 else 250
    plot = create_figure(display.get_symbol(names[0]), has_time_axis=True, height=height)
    renderers: dict[str, Any] = {}
    for name in names:
        forecast, history = sources[f"forecast {name}"], sources[f"observed {name}"]
        color = get_variable_color(name)
        for lower, upper in (("q10", "q90"), ("q30", "q70")):
            plot.varea("time", lower, upper, source=forecast, color=color, alpha=0.17)
        if len(forecast.data["time"]) == 1:
            plot.segment("time", "q10", "time", "q90", source=forecast, color=color, line_width=2)
        plot.line("time", "climatological_mean", source=forecast, color=color, line_dash="dashed")
        plot.line("time", "observed", source=history, color=GRAY, line_width=1.5)
        observed_markers = plot.scatter("time", "observed", source=history, color=GRAY, size=5)
        plot.line("time", "mean", source=forecast, color=color, line_width=2.5)
        mean_markers = plot.scatter("time", "mean", source=forecast, color=color, size=6)
        renderers |= {"Observed": observed_markers, get_variable(name).label: mean_markers}
        add_tooltip(plot, observed_markers, display, name, {"Observed": "@observed"})
        templates = {"Forecast": "@mean", "Range": "@q10 to @q90", "Usual": "@climatological_mean"}
        add_tooltip(plot, mean_markers, display, name, templates)
    return add_legend(plot, renderers)


def _plot_wet_probability(forecast: ColumnDataSource, name: str, display: DisplayOptions) -> figure:
    plot = create_figure("%", has_time_axis=True, height=150, y_range=(0, 100))
    width, color = _compute_bar_width(display), get_variable_color(name)
    bars = plot.vbar("time", width, "wet_probability", source=forecast, color=color)
    climatology_line = plot.line(
        "time",
        "climatological_wet_probability",
        source=forecast,
        color=DARK_GRAY,
        line_dash="dashed",
    )
    plot.yaxis.ticker = [0, 50, 100]
    templates = {"Chance": "@wet_probability", "Usual": "@climatological_wet_probability"}
    add_tooltip(plot, bars, display, None, templates)
    return add_legend(plot, {"Chance of rain": bars, "Usual": climatology_line})


def _plot_precipitation_amount(
    sources: dict[str, ColumnDataSource], name: str, display: DisplayOptions
) -> figure:
    plot = create_figure(display.get_symbol(name), has_time_axis=True, height=170)
    width, color = _compute_bar_width(display), get_variable_color(name)
    forecast, history = sources[f"forecast {name}"], sources[f"observed {name}"]
    observed_bars = plot.vbar(
        "time", width, "observed", source=history, color=GRAY, line_color=None
    )
    mean_bars = plot.vbar("time", width, "mean", source=forecast, color=color, alpha=0.5)
    plot.segment("time", "q10", "time", "q90", source=forecast, color=color, line_width=2)
    plot.y_range.update(start=0, min_interval=float(display.convert_values(name, 1)))
    plot.yaxis.ticker.desired_num_ticks = 3
    add_tooltip(plot, observed_bars, display, name, {"Observed": "@observed"})
    add_tooltip(plot, mean_bars, display, name, {"Average": "@mean", "Range": "@q10 to @q90"})
    return add_legend(plot, {"Observed": observed_bars, "Amount of rain": mean_bars})


def _compute_bar_width(display: DisplayOptions) -> float:
    return BAR_WIDTH_MS_PER_STEP_SECOND * display.step.total_seconds()
