"""Maps of a grid's forecast, event probabilities and skill."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from bokeh.models import ColorBar, HoverTool, LinearColorMapper, Range1d
from bokeh.palettes import Blues256, Cividis256, Oranges256, RdBu11, interp_palette
from bokeh.plotting import figure

from localcast.core.geo import compute_grid_spacing
from localcast.core.variables import get_variable
from localcast.data.grid import Grid
from localcast.events.expressions import Event
from localcast.reporting.display_options import NEGLIGIBLE_PROBABILITY, DisplayOptions
from localcast.reporting.event_tables import format_event_title, format_lead_windows
from localcast.reporting.plots.figure_style import create_figure
from localcast.verification.scores import compute_rmse

MAPPED_LEAD_COUNT = 3
MAX_MAPPED_CELLS = 90_000
"""The total over all maps of a page. Larger grids are subsampled, to limit the page's size."""
SINGLE_CELL_DEGREES = 1.0
"""The plotted size of a grid's only cell, whose spacing is undefined."""
SKILL_REFERENCE_LABELS = {"damped_persistence": "damped persistence", "climatology": "the normal"}

CaptionedFigure = tuple[str, figure]


@dataclass(frozen=True)
class MapBuilder:
    """Plots the maps of one page, which has at most `map_count` of them."""

    grid: Grid
    display: DisplayOptions
    map_count: int

    def plot_forecast(self, forecasts: xr.Dataset, name: str) -> list[CaptionedFigure]:
        """Map the mean of variable `name` at evenly spaced leads, on a common color scale."""
        display = self.display
        positions = np.linspace(0, forecasts.sizes["lead"] - 1, MAPPED_LEAD_COUNT)
        lead_indices = np.unique(positions.round().astype(int))
        means = forecasts["mean"].sel(variable=name).isel(lead=lead_indices)
        fields = display.convert_values(name, self._unstack_sites(means))
        palette = Blues256[::-1] if get_variable(name).kind == "rain" else Cividis256
        limits = np.nanmin(fields), np.nanmax(fields)
        heading = display.format_heading(name)
        zone_suffix = "" if display.is_daily else f" {display.timezone or 'UTC'}"
        return [
            (f"{heading}, {date}{zone_suffix}", self._plot_field(field, palette, limits))
            for field, date in zip(fields, display.format_dates(means["time"]), strict=True)
        ]

    def plot_skill(self, sums: xr.Dataset, name: str) -> list[CaptionedFigure]:
        """Map the RMSE over all leads, and the skill score against two baselines."""
        totals = sums[["squared_error", "cases"]].sel(variable=name).sum("lead")
        values = compute_rmse(totals["squared_error"].to_numpy(), totals["cases"].to_numpy())
        rmse = self._unstack_sites(totals["cases"].copy(data=values))
        model_rmse = rmse.sel(system="model")
        field = self.display.convert_differences(name, model_rmse)
        plot = self._plot_field(field, Cividis256, (np.nanmin(field), np.nanmax(field)))
        maps = [(f"RMSE ({self.display.get_symbol(name)})", plot)]
        for system, label in SKILL_REFERENCE_LABELS.items():
            reference_rmse = rmse.sel(system=system)
            skill = (100 * (1 - model_rmse / reference_rmse.where(reference_rmse > 0))).to_numpy()
            limit = np.max(np.abs(skill), initial=1, where=~np.isnan(skill))
            plot = self._plot_field(skill, interp_palette(RdBu11[::-1], 255), (-limit, limit))
            maps.append((f"Skill against {label} (%). Blue is a gain.", plot))
        return maps

    def plot_event_probabilities(
        self, forecasts: xr.Dataset, events: Sequence[Event]
    ) -> list[CaptionedFigure]:
        """Map each event's probability over its entire period.

        Rain classes are omitted, as are events that were not requested and are negligible in all
        grid cells.
        """
        maps, valid_times = [], pd.DatetimeIndex(forecasts["time"])
        for event in events:
            is_event_window = forecasts["event"] == event.name
            probability = forecasts["event_probability"].isel(lead_window=is_event_window)[:, -1]
            min_probability = 0 if event.kind == "requested" else NEGLIGIBLE_PROBABILITY
            if event.kind != "rain_class" and probability.max() >= min_probability:
                field = 100 * self._unstack_sites(probability).to_numpy()
                plot = self._plot_field(field, Oranges256[::-1], (0, 100))
                window = format_lead_windows(event, valid_times, self.display)[-1]
                window = window.replace("At least", "at least")
                maps.append((f"{format_event_title(event)}, {window} (%)", plot))
        return maps

    def _plot_field(
        self, field: np.ndarray, palette: tuple[str, ...], limits: tuple[float, float]
    ) -> figure:
        """Plot `field`, with shape (lat, lon), with a color scale between `limits`."""
        lat, lon = self.grid.lat, self.grid.lon
        stride = math.ceil(math.sqrt(field.size * self.map_count / MAX_MAPPED_CELLS))
        spacings = compute_grid_spacing(lat, lon, np.min) or (SINGLE_CELL_DEGREES,) * 2
        cell_height, cell_width = (stride * spacing for spacing in spacings)
        values = pd.DataFrame(field, lat, lon).iloc[::stride, ::stride].stack().dropna()
        source = values.rename_axis(["lat", "lon"]).reset_index(name="value").astype(np.float32)
        south, north = lat[0] - cell_height / 2, lat[-1] + cell_height / 2
        west, east = lon[0] - cell_width / 2, lon[-1] + cell_width / 2
        longitude_scale = math.cos(math.radians((north + south) / 2))
        aspect_ratio = (north - south) / ((east - west) * longitude_scale)
        plot = create_figure("°N", height=int(100 + 230 * min(max(aspect_ratio, 0.3), 1.5)))
        plot.update(
            x_range=Range1d(west, east),
            y_range=Range1d(south, north),
            background_fill_color="#e4e7eb",
        )
        plot.xaxis.axis_label, plot.grid.visible = "°E", False
        plot.axis.ticker.desired_num_ticks = 4
        color_mapper = LinearColorMapper(
            palette, low=float(limits[0]), high=float(max(limits[1], limits[0] + 1e-3))
        )
        color = {"field": "value", "transform": color_mapper}
        plot.rect(
            "lon",
            "lat",
            cell_width,
            cell_height,
            source=source.to_dict("series"),
            fill_color=color,
            line_color=color,
        )
        plot.add_layout(ColorBar(color_mapper=color_mapper, height=8, padding=2), "above")
        plot.add_tools(
            HoverTool(tooltips=[("Cell", "@lat{0.00}°N @lon{0.00}°E"), ("Value", "@value{0.00}")])
        )
        return plot

    def _unstack_sites(self, array: xr.DataArray) -> xr.DataArray:
        """Replace the dimension `site` with `lat` and `lon`."""
        return self.grid.unstack_to_grid(array.reset_coords(drop=True).to_dataset(name="values"))[
            "values"
        ]
