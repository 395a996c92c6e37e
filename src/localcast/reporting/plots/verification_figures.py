"""Verification figures: RMSE by lead, reliability diagrams, time series and system rankings."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from bokeh.models import BasicTicker, ColumnDataSource, HoverTool
from bokeh.plotting import figure

from localcast.reporting.comparison_summary import format_system_label
from localcast.reporting.display_options import DisplayOptions
from localcast.reporting.plots.figure_style import (
    BLUE,
    DARK_GRAY,
    GRAY,
    ORANGE,
    PURPLE,
    SKY_BLUE,
    VERMILION,
    PlotColumns,
    add_legend,
    add_tooltip,
    build_plot_columns,
    create_figure,
    get_variable_color,
    to_epoch_milliseconds,
)
from localcast.reporting.report_data import VerificationData
from localcast.reporting.score_tables import select_pooled_scores
from localcast.verification.model_comparison import ModelErrors
from localcast.verification.reliability import compute_variable_reliability
from localcast.verification.scores import POOLED_LABEL

SYSTEM_LINE_STYLES = {
    "persistence": (PURPLE, "dotted"),
    "climatology": (GRAY, "dashed"),
    "damped_persistence": (ORANGE, "dashdot"),
    "ridge": (SKY_BLUE, "solid"),
    "guidance": (VERMILION, "dashed"),
    "history": (SKY_BLUE, "dotted"),
    "model": (DARK_GRAY, "solid"),
}
MAX_TIME_SERIES_POINTS = 366
MIN_RELIABILITY_BIN_CASES = 20


class VerificationPlots(NamedTuple):
    """The figures that verify one variable."""

    rmse: figure
    reliability: figure
    time_series: figure


def build_time_series_sources(
    verification: VerificationData,
    sites: Sequence[str],
    display: DisplayOptions,
    point_count: int = MAX_TIME_SERIES_POINTS,
    prefix: str = "backtest",
) -> list[dict[str, PlotColumns]]:
    """Return each site's data sources "<prefix> <variable>" for `plot_time_series`.

    They hold the forecasts and observations of the last `point_count` issue times at one lead.
    """
    forecasts = verification.forecasts.sel(lead=verification.get_displayed_lead(display.step))
    forecasts = forecasts.isel(issue_time=slice(-point_count, None))
    arrays = {
        "mean": forecasts["mean"],
        "observed": forecasts["observed"],
        "q10": forecasts["quantiles"].sel(quantile_level=0.1),
        "q90": forecasts["quantiles"].sel(quantile_level=0.9),
    }
    values = {key: array.reindex(site=list(sites)).to_numpy() for key, array in arrays.items()}
    valid_times = forecasts["time"].to_numpy()
    return [
        {
            f"{prefix} {name}": build_plot_columns(
                name,
                display,
                valid_times,
                **{key: array[variable_index, site_index] for key, array in values.items()},
            )
            for variable_index, name in enumerate(forecasts.indexes["variable"])
        }
        for site_index in range(len(sites))
    ]


def plot_variable_verification(
    backtest: VerificationData, sources: dict[str, PlotColumns], name: str, display: DisplayOptions
) -> VerificationPlots:
    """Plot variable `name`. `sources` is one site of `build_time_series_sources`."""
    bins = compute_variable_reliability(backtest.forecasts, name, display.step)
    rmse = select_pooled_scores(backtest.scores, name)["rmse"].unstack("system")
    return VerificationPlots(
        plot_rmse_by_lead(rmse, display.system_labels, name, display),
        plot_reliability_diagram(drop_sparse_bins(bins), get_variable_color(name)),
        plot_time_series(sources, f"backtest {name}", name, display),
    )


def plot_time_series(
    sources: dict[str, PlotColumns], source_name: str, name: str, display: DisplayOptions
) -> figure:
    """Plot the observations and forecasts in `sources[source_name]`, for one site and lead."""
    plot = create_figure(display.get_symbol(name), has_time_axis=True, height=240)
    columns, color = sources[source_name], get_variable_color(name)
    source = ColumnDataSource(columns, name=source_name)
    band = plot.varea("time", "q10", "q90", source=source, color=color, alpha=0.2)
    mean_line = plot.line("time", "mean", source=source, color=color, line_width=1.5)
    size = 2.5 if len(columns["time"]) > 100 else 5
    markers = plot.scatter(
        "time", "observed", source=source, color=DARK_GRAY, size=size, line_color=None
    )
    add_tooltip(plot, markers, display, name, {"Observed": "@observed", "Forecast": "@mean"})
    return add_legend(plot, {"Observed": markers, "Forecast": mean_line, "80% range": band})


def plot_rmse_by_lead(
    rmse: pd.DataFrame, system_labels: dict[str, str], name: str, display: DisplayOptions
) -> figure:
    """Plot the columns of `rmse`, with shape (lead, system), that are in `system_labels`."""
    rmse = rmse.drop(POOLED_LABEL).sort_index()
    system_labels = {system: label for system, label in system_labels.items() if system in rmse}
    if len(rmse) == 1:
        return _plot_rmse_bars(rmse.iloc[0], system_labels, name, display)
    plot = create_figure(f"RMSE ({display.get_symbol(name)})".removesuffix(" ()"))
    axis_unit = pd.Timedelta("1D" if display.is_daily else "1h")
    lead_times = rmse.index.to_numpy(float) * (display.step / axis_unit)
    renderers = {}
    for system, label in reversed(system_labels.items()):
        (color, dash), width = SYSTEM_LINE_STYLES[system], 2.5 if system == "model" else 2
        values = display.convert_differences(name, rmse[system])
        style = {"source": ColumnDataSource({"lead": lead_times, "rmse": values}), "color": color}
        renderers[label] = plot.line("lead", "rmse", line_dash=dash, line_width=width, **style)
        markers = plot.scatter("lead", "rmse", size=5 if len(lead_times) < 15 else 2, **style)
        plot.add_tools(HoverTool(renderers=[markers], tooltips=[(label, "@rmse{0.00}")]))
    plot.xaxis.axis_label = "Days ahead" if display.is_daily else "Hours ahead"
    plot.xaxis.ticker = BasicTicker(min_interval=1)
    return add_legend(plot, dict(reversed(renderers.items())))


def _plot_rmse_bars(
    rmse: pd.Series, system_labels: dict[str, str], name: str, display: DisplayOptions
) -> figure:
    systems, labels = list(system_labels), list(system_labels.values())
    plot = create_figure("", y_range=labels[::-1])
    colors = [SYSTEM_LINE_STYLES[system][0] for system in systems]
    plot.hbar(labels, 0.6, display.convert_differences(name, rmse[systems]), color=colors)
    plot.add_tools(HoverTool(tooltips=[("System", "@y"), ("RMSE", "@right{0.00}")]))
    plot.xaxis.axis_label, plot.x_range.start = f"RMSE {display.get_symbol(name)}", 0
    return plot


def drop_sparse_bins(bins: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of a reliability table with at least `MIN_RELIABILITY_BIN_CASES` cases."""
    return bins[bins["cases"] >= MIN_RELIABILITY_BIN_CASES]


def plot_reliability_diagram(bins: pd.DataFrame, color: str, height: int = 280) -> figure:
    """Plot the observed `frequency` against the forecast `probability`, sized by `cases`."""
    plot = create_figure(
        "Observed frequency (%)", height=height, x_range=(-3, 103), y_range=(-3, 103)
    )
    plot.line([0, 100], [0, 100], color=GRAY, line_dash="dashed")
    percentages = bins[["probability", "frequency"]] * 100
    sizes = 4 + 6 * np.sqrt(bins["cases"] / bins["cases"].max())
    source = ColumnDataSource(percentages.assign(cases=bins["cases"], size=sizes).to_dict("list"))
    plot.line("probability", "frequency", source=source, color=color, line_width=2)
    markers = plot.scatter("probability", "frequency", size="size", source=source, color=color)
    tooltips = [
        ("Forecast probability", "@probability{0}%"),
        ("Observed frequency", "@frequency{0}%"),
        ("Cases", "@cases{0,0}"),
    ]
    plot.add_tools(HoverTool(renderers=[markers], tooltips=tooltips))
    plot.xaxis.axis_label = "Forecast probability (%)"
    return plot


def plot_system_ranking(errors: ModelErrors, name: str, display: DisplayOptions) -> figure:
    """Plot each system's RMSE for each seed, with the best system first.

    Persistence is omitted, because its large error would compress the axis.
    """
    systems = errors.sort_by_rmse(sorted(errors.mse.keys() - {"persistence"}))
    labels = [format_system_label(system, display) for system in systems]
    plot = create_figure("", height=70 + 26 * len(systems), y_range=labels[::-1])
    for system, label in zip(systems, labels, strict=True):
        seed_rmse = display.convert_differences(name, np.sqrt(errors.mse[system]))
        network_color = VERMILION if "mimo" in system else BLUE
        color = GRAY if system in display.system_labels else network_color
        plot.scatter(seed_rmse, [label] * len(seed_rmse), color=color, size=6, alpha=0.5)
        plot.scatter([seed_rmse.mean()], [label], color=color, size=12, alpha=0.8)
    plot.add_tools(HoverTool(tooltips=[("System", "@y"), ("RMSE", "@x{0.000}")]))
    plot.xaxis.axis_label = f"RMSE {display.get_symbol(name)}"
    return plot


def plot_full_record(
    forecasts: xr.Dataset, name: str, training_cutoff: pd.Timestamp, display: DisplayOptions
) -> figure:
    """Plot observations and forecasts over time, shading the period after `training_cutoff`."""
    plot = create_figure(display.get_symbol(name), has_time_axis=True, height=320)
    forecasts = forecasts[["mean", "observed"]].where(forecasts["observed"].notnull())
    source = ColumnDataSource(
        build_plot_columns(
            name, display, forecasts["time"], mean=forecasts["mean"], observed=forecasts["observed"]
        )
    )
    test_bounds = display.convert_times([training_cutoff, forecasts["time"].data[-1]])
    left, right = map(to_epoch_milliseconds, test_bounds)
    test_band = plot.vstrip([left], [right], color=SKY_BLUE, alpha=0.2, line_color=None)
    observed_line = plot.line("time", "observed", source=source, color=DARK_GRAY, line_width=1)
    mean_line = plot.line("time", "mean", source=source, color=VERMILION, line_width=1, alpha=0.9)
    add_tooltip(plot, observed_line, display, name, {"Actual": "@observed", "Predicted": "@mean"})
    return add_legend(
        plot, {"Actual": observed_line, "Predicted": mean_line, "Test period": test_band}
    )
