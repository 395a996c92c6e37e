"""The HTML report of a run or an update."""

import logging
from typing import Any

from bokeh.plotting import figure

from localcast.core.formatting import format_count, format_list, summarize_names
from localcast.core.variables import get_variable
from localcast.data.observations import ObservationDataset
from localcast.inference.model_artifact import ModelArtifact
from localcast.models.residual_rnn.model import ResidualRNNModel
from localcast.reporting.area_tables import (
    AREA_LEGEND,
    build_area_event_table,
    build_area_forecast_table,
)
from localcast.reporting.display_options import DisplayOptions
from localcast.reporting.forecast_tables import format_forecast_legend
from localcast.reporting.html.site_selector import build_site_selector, serialize_sources
from localcast.reporting.html.site_skill import SITE_SKILL_LEGEND
from localcast.reporting.html.verification_section import build_backtest_context, build_live_context
from localcast.reporting.messages.renderer import format_diagnostics
from localcast.reporting.messages.style import MessageStyle
from localcast.reporting.model_card import format_architecture, format_area
from localcast.reporting.plots.embedding import render_standalone_page
from localcast.reporting.plots.learning_curves import plot_loss_by_update, plot_metric_by_epoch
from localcast.reporting.plots.maps import MapBuilder
from localcast.reporting.plots.meteogram import METEOGRAM_LEGEND, plot_meteogram
from localcast.reporting.preset_tables import (
    build_layer_table,
    describe_preset_training,
    get_learning_curves,
)
from localcast.reporting.report_data import ReportData
from localcast.reporting.text.observation_summary import (
    build_observation_tables,
    format_observation_summary,
)
from localcast.storage.run_directory import FIRST_REPORT_FILENAME

logger = logging.getLogger(__name__)

MAX_LEARNING_CURVES = 40
MAPS_PER_VARIABLE = 6
"""Three of the forecast and three of the skill."""


def render_report_page(
    artifact: ModelArtifact,
    observations: ObservationDataset,
    report: ReportData,
    display: DisplayOptions,
) -> str:
    """Render the report as standalone HTML. A grid gets maps, and details for a subset of cells."""
    forecasts, grid = report.forecasts, observations.grid
    names, sites = list(forecasts.indexes["variable"]), forecasts.indexes["site"]
    selector = build_site_selector(observations, report, display)
    logger.info("Rendering a report with %d of %d sites", len(selector.sites), len(sites))
    initial_sources, style = selector.sources[0], display.page_style
    map_count = MAPS_PER_VARIABLE * len(names) + len(report.events)
    map_builder = MapBuilder(grid, display, map_count) if grid else None
    covers_model_grid = grid and len(sites) == len(artifact.pipeline.site_names)
    return render_standalone_page(
        "report.html",
        title=format_area(artifact) if covers_model_grid else summarize_names(sites, "site", 3),
        issue_label=display.format_dates(forecasts["issue_time"], include_year=True)[0],
        is_daily=display.is_daily,
        timezone=display.timezone or "UTC",
        pooled_label=_describe_pooled_sites(report, "cell" if grid else "site"),
        site_skill_legend=SITE_SKILL_LEGEND,
        first_report_url=FIRST_REPORT_FILENAME,
        notes=format_diagnostics(report.diagnostics, style),
        sites=selector.sites,
        site_fragments=selector.fragments,
        site_data=list(map(serialize_sources, selector.sources)) if len(selector.sites) > 1 else [],
        omitted_site_count=len(sites) - len(selector.sites),
        meteogram=plot_meteogram(initial_sources, names, display),
        forecast_legend=format_forecast_legend(forecasts, display, METEOGRAM_LEGEND),
        area=map_builder and _build_area_context(report, map_builder, display),
        has_events=bool(report.events),
        live=report.live and build_live_context(report.live, initial_sources, display),
        backtest=build_backtest_context(
            artifact, report, selector.sites, initial_sources, map_builder, display
        ),
        stored_backtest_summary=report.stored_backtest_summary,
        attribution=format_diagnostics(report.attribution, style),
        data_summary=format_observation_summary(observations, style),
        provenance_tables=build_observation_tables(observations, style),
        model=_build_model_context(artifact, observations, style, include_curves=not report.live),
    )


def _describe_pooled_sites(report: ReportData, noun: str) -> str:
    """Return what the pooled scores cover, or "" if that is the only site on the page."""
    verification = report.backtest or report.live
    site_count = verification.sums.sizes["site"] if verification else 1
    if max(site_count, report.forecasts.sizes["site"]) == 1:
        return ""
    return f"all {format_count(site_count, noun)}"


def _build_area_context(
    report: ReportData, map_builder: MapBuilder, display: DisplayOptions
) -> dict[str, Any]:
    forecast = report.forecasts.isel(issue_time=0)
    return {
        "forecast_maps": [
            map_builder.plot_forecast(forecast, name) for name in forecast.indexes["variable"]
        ],
        "forecast_table": build_area_forecast_table(forecast, display),
        "legend": AREA_LEGEND,
        "event_maps": map_builder.plot_event_probabilities(forecast, report.events),
        "event_table": build_area_event_table(forecast, report.events, display),
    }


def _build_model_context(
    artifact: ModelArtifact,
    observations: ObservationDataset,
    style: MessageStyle,
    include_curves: bool,
) -> dict[str, Any]:
    preset, variables = artifact.settings.preset, artifact.pipeline.task.variables
    return {
        "uses_guidance": bool(artifact.pipeline.guidance_postprocessor),
        "provenance": format_diagnostics(artifact.describe_provenance(observations), style),
        "inputs": format_list([get_variable(name).label.lower() for name in variables], 12),
        "description": describe_preset_training(artifact)
        if preset
        else [format_architecture(artifact)],
        "layer_table": build_layer_table(artifact) if preset else None,
        "learning_curves": _plot_learning_curves(artifact) if include_curves else [],
    }


def _plot_learning_curves(artifact: ModelArtifact) -> list[figure]:
    if not artifact.settings.preset:
        losses = [
            network_losses
            for model in artifact.pipeline.models
            if isinstance(model, ResidualRNNModel)
            for network_losses in model.predictor.ensemble.losses
        ]
        return [plot_loss_by_update(losses)] if losses else []
    curves = get_learning_curves(artifact)[:MAX_LEARNING_CURVES]
    return [
        plot_metric_by_epoch(
            label,
            training_curves=[curve[:, column] for curve in curves],
            validation_curves=[curve[:, column + 2] for curve in curves],
        )
        for column, label in enumerate(("Loss (MSE)", "MAE"))
    ]
