"""The template contexts of the report's backtest and live verification sections."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from localcast.core.formatting import ANY_LEAD_LABEL, format_lead_time
from localcast.core.variables import get_variable
from localcast.events.expressions import Event
from localcast.inference.model_artifact import ModelArtifact
from localcast.reporting.display_options import GUIDED_SYSTEM_LABELS, DisplayOptions
from localcast.reporting.event_score_tables import (
    EVENT_SCORES_LEGEND,
    build_event_score_tables,
    select_summarized_events,
    summarize_event_skill,
)
from localcast.reporting.event_tables import format_event_title
from localcast.reporting.messages.renderer import format_diagnostics
from localcast.reporting.plots.figure_style import BLUE, PlotColumns
from localcast.reporting.plots.maps import MapBuilder
from localcast.reporting.plots.verification_figures import (
    drop_sparse_bins,
    plot_full_record,
    plot_reliability_diagram,
    plot_rmse_by_lead,
    plot_time_series,
    plot_variable_verification,
)
from localcast.reporting.preset_tables import build_preset_score_table, format_preset_legend
from localcast.reporting.report_data import ReportData, VerificationData
from localcast.reporting.score_tables import (
    BASELINES_LEGEND,
    COVERAGE_LEGEND,
    build_guided_rmse_table,
    build_rmse_table,
    build_system_score_table,
    select_guided_rmse,
    select_pooled_scores,
)
from localcast.verification.scores import POOLED_LABEL

OVERALL_SCORE_NAMES = ("rmse", "mae", "bias", "quantile_score", "r2")


def build_backtest_context(
    artifact: ModelArtifact,
    report: ReportData,
    sites: Sequence[str],
    sources: dict[str, PlotColumns],
    map_builder: MapBuilder | None,
    display: DisplayOptions,
) -> dict[str, Any] | None:
    """Return the backtest section's context, or None if `report` has no backtest.

    `sources` holds the plot data of the first of `sites`, which is initially selected.
    """
    backtest, full_record = report.backtest, report.full_record_forecasts
    if backtest is None:
        return None
    variables = []
    for name in backtest.scores["variable"].unique():
        context = _build_variable_context(artifact, backtest, sources, name, display)
        context["maps"] = map_builder.plot_skill(backtest.sums, name) if map_builder else []
        context["full_record_plot"] = full_record and plot_full_record(
            full_record.sel(variable=name, lead=1), name, artifact.periods.validation_end, display
        )
        variables.append(context)
    return {
        **_build_summary_context(backtest, display),
        "variables": variables,
        "site_mae_sentences": _describe_site_mae(backtest, sites, display),
        "events": _build_event_context(backtest, report.events, display),
        "legend": " ".join([BASELINES_LEGEND, COVERAGE_LEGEND, *format_preset_legend(artifact)]),
        "full_record_site": full_record and full_record["site"].item(),
    }


def build_live_context(
    verification: VerificationData, sources: dict[str, PlotColumns], display: DisplayOptions
) -> dict[str, Any]:
    """Return the context of the section that verifies the operational forecasts."""
    variables = [
        {
            "heading": display.format_heading(name),
            "time_series_plot": plot_time_series(sources, f"live {name}", name, display),
            "rmse_table": build_rmse_table(verification.scores, name, display),
            "guided_rmse_table": build_guided_rmse_table(verification.scores, name, display),
        }
        for name in verification.scores["variable"].unique()
    ]
    return {**_build_summary_context(verification, display), "variables": variables}


def _build_summary_context(
    verification: VerificationData, display: DisplayOptions
) -> dict[str, Any]:
    return {
        "verdict": verification.verdict,
        "notes": format_diagnostics(verification.diagnostics, display.page_style),
        "lead_label": format_lead_time(verification.get_displayed_lead(display.step), display.step),
    }


def _build_variable_context(
    artifact: ModelArtifact,
    backtest: VerificationData,
    sources: dict[str, PlotColumns],
    name: str,
    display: DisplayOptions,
) -> dict[str, Any]:
    scores, is_precipitation = backtest.scores, get_variable(name).kind == "rain"
    score_names = (*OVERALL_SCORE_NAMES, "brier") if is_precipitation else OVERALL_SCORE_NAMES
    overall_scores = select_pooled_scores(scores, name).loc[POOLED_LABEL]
    plots = plot_variable_verification(backtest, sources, name, display)
    guided_table, guided_plot = build_guided_rmse_table(scores, name, display), None
    if guided_table is not None:
        guided_rmse = select_guided_rmse(scores, name)
        guided_plot = plot_rmse_by_lead(guided_rmse, GUIDED_SYSTEM_LABELS, name, display)
    return {
        "name": name,
        "heading": display.format_heading(name),
        "is_precipitation": is_precipitation,
        "rmse_plot": plots.rmse,
        "reliability_plot": plots.reliability,
        "time_series_plot": plots.time_series,
        "guided_rmse_plot": guided_plot,
        "guided_rmse_table": guided_table,
        "rmse_table": build_rmse_table(scores, name, display),
        "overall_table": build_system_score_table(overall_scores, name, score_names, display),
        "preset_table": (
            build_preset_score_table(artifact, scores, name, display) if display.preset else None
        ),
    }


def _describe_site_mae(
    backtest: VerificationData, sites: Sequence[str], display: DisplayOptions
) -> list[dict[str, str]]:
    """Return, for each site and variable, a sentence with the MAE at the displayed lead."""
    lead = backtest.get_displayed_lead(display.step)
    sums = backtest.sums.sel(lead=lead, system=["model", "climatology"])
    sums = sums[["absolute_error", "cases"]].reindex(site=list(sites))
    mae = (sums["absolute_error"] / sums["cases"].where(sums["cases"] > 0)).to_numpy()
    return [
        {
            name: _describe_mae(name, mae_by_system, display)
            for name, mae_by_system in zip(sums.indexes["variable"], site_mae, strict=True)
        }
        for site_mae in mae
    ]


def _describe_mae(name: str, mae_by_system: np.ndarray, display: DisplayOptions) -> str:
    if np.isnan(mae_by_system).any():
        return "It was not tested here."
    decimals = max(display.get_decimals(name), 1)
    model_mae, climatology_mae = (
        f"{mae:.{decimals}f} {display.get_symbol(name)}".strip()
        for mae in display.convert_differences(name, mae_by_system)
    )
    return f"It was off by {model_mae} on average, and the normal by {climatology_mae}."


def _build_event_context(
    backtest: VerificationData, events: Sequence[Event], display: DisplayOptions
) -> dict[str, Any] | None:
    """Return the sentences, reliability diagrams and tables of the verified `events`."""
    scores = backtest.event_scores
    if scores is None or backtest.reliability is None:
        return None
    events = [event for event in events if (scores["event"] == event.name).any()]
    summarized_events = select_summarized_events(events)
    model_bins = backtest.reliability[backtest.reliability["system"] == "model"]
    diagrams = []
    for event in summarized_events:
        bins = model_bins[
            (model_bins["event"] == event.name) & (model_bins["lead"] != ANY_LEAD_LABEL)
        ]
        if len(event.windows) > 1:
            bins = bins[bins["lead"] == POOLED_LABEL]
        bins = drop_sparse_bins(bins)
        if len(bins) > 1:
            plot = plot_reliability_diagram(bins, BLUE, height=220)
            diagrams.append((format_event_title(event), plot))
    return {
        "sentences": summarize_event_skill(scores, summarized_events, display),
        "reliability_plots": diagrams,
        "tables": build_event_score_tables(scores, events, display),
        "legend": EVENT_SCORES_LEGEND,
    }
