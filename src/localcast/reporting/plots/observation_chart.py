"""The chart of a site's observations. This module imports no model code."""

from bokeh.models import ColumnDataSource

from localcast.core.variables import DAY, get_variable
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

MAX_PLOTTED_STEPS = 20_000
"""A longer sub-daily record is resampled to days."""


def plot_observations(observations: ObservationDataset, site: str | None, imperial: bool) -> Chart:
    """Plot each variable's quality-controlled values at `site` over the entire record."""
    site = resolve_plot_site(observations.sites, site)
    selected = observations.select_sites(observations.sites.get_indexer([site]))
    if len(selected.time) > MAX_PLOTTED_STEPS and not DAY % selected.step:
        selected = selected.resample_to_step(DAY)
    display, plots = DisplayOptions(selected.step, selected.timezone, imperial), []
    values = selected.get_verification_values().isel(site=0)
    for name in selected.variables:
        label, color = get_variable(name).label, get_variable_color(name)
        plot = create_figure(display.get_symbol(name), has_time_axis=True, height=170)
        set_title(plot, label)
        columns = build_plot_columns(name, display, selected.time, value=values[name])
        source = ColumnDataSource(columns)
        plot.line("time", "value", source=source, color=color)
        markers = plot.scatter("time", "value", source=source, color=color, size=1.5)
        add_tooltip(plot, markers, display, name, {label: "@value"})
        plots.append(plot)
    return stack_figures(site, plots)
