"""The content behind the report's site selector, limited by a budget for the page's size."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from markupsafe import Markup

from localcast.core.bounding_box import compute_bounding_box, compute_box_offsets
from localcast.data.observations import ObservationDataset
from localcast.reporting.display_options import DisplayOptions
from localcast.reporting.html.site_fragments import render_site_fragments, render_skill_table
from localcast.reporting.html.site_skill import build_skill_tables
from localcast.reporting.plots.figure_style import PlotColumns
from localcast.reporting.plots.meteogram import build_meteogram_sources
from localcast.reporting.plots.verification_figures import (
    MAX_TIME_SERIES_POINTS,
    build_time_series_sources,
)
from localcast.reporting.report_data import ReportData
from localcast.reporting.site_forecast import SiteForecast, iter_site_forecasts

# These budgets keep a page under 5 MB. A grid's is smaller, because its page also has maps.
SITE_BUDGET_BYTES, GRID_CELL_BUDGET_BYTES = 2_800_000, 900_000
MAX_SELECTABLE_CELLS = 50
MIN_TIME_SERIES_POINTS = 60
# The estimated sizes of one serialized point of one variable, and of one row of a skill table.
POINT_BYTES, SKILL_ROW_BYTES = 22, 200


@dataclass(frozen=True)
class SiteSelector:
    """The selectable sites, with each one's HTML fragments and plot data sources by name."""

    sites: list[str]
    fragments: list[dict[str, Markup]]
    sources: list[dict[str, PlotColumns]]


def build_site_selector(
    observations: ObservationDataset, report: ReportData, display: DisplayOptions
) -> SiteSelector:
    """Render as many sites as fit the budget, and spend the remainder on longer time series."""
    verifications = {
        prefix: verification
        for prefix, verification in (("backtest", report.backtest), ("live", report.live))
        if verification
    }
    names = list(report.forecasts.indexes["variable"])
    candidates = _select_candidate_sites(report, is_gridded=bool(observations.grid))
    remaining_bytes = GRID_CELL_BUDGET_BYTES if observations.grid else SITE_BUDGET_BYTES
    step_bytes = POINT_BYTES * len(names) * max(len(verifications), 1)
    site_forecasts: list[SiteForecast] = []
    fragments = []
    for site in iter_site_forecasts(report.forecasts, report.events, candidates):
        site_fragments = render_site_fragments(site, display)
        remaining_bytes -= sum(map(len, site_fragments.values()))
        remaining_bytes -= step_bytes * (3 * len(site.valid_times) + MIN_TIME_SERIES_POINTS + 20)
        remaining_bytes -= SKILL_ROW_BYTES * (len(names) + 1) * len(verifications)
        if site_forecasts and remaining_bytes < 0:
            break
        site_forecasts.append(site)
        fragments.append(site_fragments)
    sites = [site.name for site in site_forecasts]
    extra_points = max(remaining_bytes, 0) // (step_bytes * len(sites))
    point_count = min(MIN_TIME_SERIES_POINTS + extra_points, MAX_TIME_SERIES_POINTS)
    sources = build_meteogram_sources(site_forecasts, names, observations, display)
    for prefix, verification in verifications.items():
        time_series = build_time_series_sources(verification, sites, display, point_count, prefix)
        skill_tables = build_skill_tables(verification.sums, sites, display)
        for index in range(len(sites)):
            sources[index] |= time_series[index]
            fragments[index][f"{prefix}_skill"] = render_skill_table(skill_tables[index])
    return SiteSelector(sites, fragments, sources)


def serialize_sources(sources: dict[str, PlotColumns]) -> dict[str, dict[str, str]]:
    """Encode each column as space-separated numbers, omitting `time`, which all sites share."""
    return {
        source_name: {
            column: _serialize_values(values)
            for column, values in columns.items()
            if column != "time"
        }
        for source_name, columns in sources.items()
    }


def _serialize_values(values: np.ndarray) -> str:
    decimals = 1 if (np.abs(values) > 9).any() else 2
    return " ".join(f"{value:g}" for value in values.astype(float).round(decimals).tolist())


def _select_candidate_sites(report: ReportData, is_gridded: bool) -> list[str]:
    """Return the sites in order of priority.

    For a grid, these are a subsample of the backtested cells, starting with the central one.
    """
    sites = list(report.forecasts.indexes["site"])
    if not (is_gridded and report.backtest):
        return sites
    tested = report.backtest.forecasts.indexes["site"]
    grid_cells = tested.intersection(sites) if tested.isin(sites).any() else pd.Index(sites)
    grid_cells = grid_cells[:: 1 + len(grid_cells) // MAX_SELECTABLE_CELLS]
    central_cell = _find_central_site(report.forecasts.sel(site=grid_cells))
    return [central_cell, *grid_cells.drop(central_cell)]


def _find_central_site(forecasts: xr.Dataset) -> str:
    """Return the site with the least L1 distance from the center of the sites' bounding box."""
    coordinates = np.column_stack([forecasts["lat"], forecasts["lon"]])
    bounding_box = compute_bounding_box(coordinates)
    distances = np.abs(compute_box_offsets(coordinates, bounding_box) - bounding_box[1] / 2).sum(1)
    return forecasts.indexes["site"][distances.argmin()]
