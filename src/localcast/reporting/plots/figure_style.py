"""Colors, axes, tooltips and legends that all Bokeh figures share."""

from typing import Any

import numpy as np
import pandas as pd
from bokeh.models import DatetimeTickFormatter, HoverTool, Legend, Title
from bokeh.plotting import figure

from localcast.reporting.display_options import DisplayOptions

# Okabe and Ito's palette, which is distinguishable with color vision deficiency.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY_BLUE = (
    "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9"
)  # fmt: skip
DARK_GRAY, GRAY = "#1f2933", "#7b8794"
VARIABLE_COLORS = {"tmax": VERMILION, "tmin": BLUE, "temp": ORANGE, "precip": GREEN}

PlotColumns = dict[str, np.ndarray]
"""The data of a `ColumnDataSource`."""


def get_variable_color(name: str) -> str:
    return VARIABLE_COLORS.get(name, PURPLE)


def build_plot_columns(name: str, display: DisplayOptions, time: Any, **arrays: Any) -> PlotColumns:
    """Convert `time` and the `arrays` of variable `name` to the displayed time zone and unit."""
    converted = {
        key: display.convert_values(name, array).astype(np.float32) for key, array in arrays.items()
    }
    return {"time": display.convert_times(time).to_numpy(), **converted}


def to_epoch_milliseconds(time: pd.Timestamp) -> float:
    """Return the coordinate of `time` on a Bokeh datetime axis."""
    return time.timestamp() * 1000


def create_figure(
    y_label: str, has_time_axis: bool = False, height: int = 280, **options: Any
) -> figure:
    """Return an empty figure that fills its container's width and has no toolbar."""
    plot = figure(
        height=height,
        sizing_mode="stretch_width",
        x_axis_type="datetime" if has_time_axis else "linear",
        toolbar_location=None,
        tools="",
        outline_line_color=None,
        y_axis_label=y_label,
        min_border_left=54,
        min_border_right=16,
        **options,
    )
    plot.grid.grid_line_color = "#edf0f3"
    for axis in plot.axis:
        axis.update(
            axis_line_color=None,
            major_tick_line_color=None,
            minor_tick_line_color=None,
            axis_label_text_font_style="normal",
            major_label_text_font_size="12px",
        )
    if has_time_axis:
        plot.xaxis.formatter = DatetimeTickFormatter(
            hours="%H:%M\n%d %b", days="%d\n%b", months="%b\n%Y"
        )
        plot.xaxis.ticker.desired_num_ticks = 5
    return plot


def set_title(plot: figure, title: str) -> None:
    """Set the title, splitting any "$$" in it, which Bokeh would parse as a TeX delimiter."""
    plot.title = Title(text=title.replace("$$", "$ $"), text_font_style="normal")


def add_tooltip(
    plot: figure,
    renderer: object,
    display: DisplayOptions,
    name: str | None,
    templates: dict[str, str],
) -> None:
    """Add a tooltip with the time and a row per label of `templates`, such as "@q10 to @q90".

    Values have the unit of variable `name`, or are percentages if `name` is None.
    """
    number_format = "{0." + "0" * max(display.get_decimals(name), 1) + "}" if name else "{0}"
    symbol = display.get_symbol(name) if name else "%"
    time_template = "@time{%d %b %Y}" if display.is_daily else "@time{%d %b %Y %H:%M}"
    tooltips = [(display.time_heading, time_template)]
    for label, template in templates.items():
        tokens = [
            token + number_format if token.startswith("@") else token for token in template.split()
        ]
        tooltips.append((label, f"{' '.join(tokens)} {symbol}"))
    plot.add_tools(
        HoverTool(renderers=[renderer], tooltips=tooltips, formatters={"@time": "datetime"})
    )


def add_legend(plot: figure, renderers: dict[str, object]) -> figure:
    """Add a legend of `renderers` by label above `plot`, and return `plot`."""
    legend = Legend(
        items=[(label, [renderer]) for label, renderer in renderers.items()],
        orientation="horizontal",
        location="top_left",
        ncols=min(len(renderers), 3),
        label_standoff=3,
        border_line_color=None,
        padding=0,
        margin=2,
        spacing=8,
        label_text_font_size="12px",
    )
    plot.add_layout(legend, "above")
    return plot
