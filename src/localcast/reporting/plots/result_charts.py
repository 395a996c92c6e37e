"""The charts of forecasts, scenarios and backtests."""

import numpy as np
import xarray as xr
from bokeh.layouts import column, row

from localcast.core.formatting import format_lead_time
from localcast.core.variables import get_variable
from localcast.data.observations import ObservationDataset
from localcast.reporting.display_options import DisplayOptions
from localcast.reporting.plots.chart import Chart, resolve_plot_site, stack_figures
from localcast.reporting.plots.figure_style import (
    add_tooltip,
    build_plot_columns,
    create_figure,
    get_variable_color,
    set_title,
)
from localcast.reporting.plots.meteogram import build_meteogram_sources, plot_meteogram
from localcast.reporting.plots.verification_figures import (
    build_time_series_sources,
    plot_variable_verification,
)
from localcast.reporting.report_data import VerificationData
from localcast.reporting.site_forecast import iter_site_forecasts

MAX_PLOTTED_SCENARIOS = 50


def plot_forecast(
    forecasts: xr.Dataset,
    observations: ObservationDataset,
    site: str | None,
    display: DisplayOptions,
) -> Chart:
    """Plot the meteogram of `site`."""
    (site_forecast,) = iter_site_forecasts(
        forecasts, (), [resolve_plot_site(forecasts.indexes["site"], site)]
    )
    names = list(site_forecast.variables)
    issue_label = display.format_dates(forecasts["issue_time"], include_year=True)[0]
    sources = build_meteogram_sources([site_forecast], names, observations, display)[0]
    title = f"{site_forecast.name}: forecast from {issue_label}"
    return stack_figures(title, plot_meteogram(sources, names, display))


def plot_scenarios(scenarios: xr.Dataset, display: DisplayOptions) -> Chart:
    """Plot the first scenarios of the first site, accumulating rain from the issue time."""
    selected = scenarios.isel(site=0, issue_time=0, scenario=slice(MAX_PLOTTED_SCENARIOS))
    times, plots = display.convert_times(selected["time"]).to_numpy(), []
    for name in selected.indexes["variable"]:
        variable, color = get_variable(name), get_variable_color(name)
        is_cumulative = variable.kind == "rain"
        values = selected["scenarios"].sel(variable=name).to_numpy().T
        values = display.convert_values(name, np.cumsum(values, 1) if is_cumulative else values)
        plot = create_figure(display.get_symbol(name), has_time_axis=True, height=220)
        set_title(plot, f"{variable.label} so far" if is_cumulative else variable.label)
        plot.multi_line([times] * len(values), list(values), color=color, alpha=0.35)
        columns = build_plot_columns(name, display, np.tile(selected["time"], len(values)))
        columns["value"] = values.ravel()
        markers = plot.scatter("time", "value", source=columns, color=color, size=2)
        add_tooltip(plot, markers, display, name, {variable.label: "@value"})
        plots.append(plot)
    title = f"{selected['site'].item()}: {selected.sizes['scenario']} scenarios"
    return stack_figures(title, plots)


def plot_backtest(backtest: VerificationData, site: str | None, display: DisplayOptions) -> Chart:
    """Plot each variable's RMSE and reliability over all sites, and its time series at `site`."""
    site = resolve_plot_site(backtest.forecasts.indexes["site"], site)
    lead_label = format_lead_time(backtest.get_displayed_lead(display.step), display.step)
    sources = build_time_series_sources(backtest, [site], display)[0]
    rows, height = [], 0
    for name in backtest.scores["variable"].unique():
        plots = plot_variable_verification(backtest, sources, name, display)
        label = get_variable(name).label
        set_title(plots.rmse, f"{label}: RMSE by lead")
        set_title(plots.reliability, "Reliability")
        set_title(plots.time_series, f"{label} at {site}, {lead_label}")
        rows += [row(plots.rmse, plots.reliability, sizing_mode="stretch_width"), plots.time_series]
        height += plots.rmse.height + plots.time_series.height
    return Chart("Backtest", column(*rows, sizing_mode="stretch_width"), height)
