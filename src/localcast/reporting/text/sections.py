"""The sections of terminal and notebook output for models, forecasts and backtests."""

from collections.abc import Sequence

import pandas as pd
import xarray as xr

from localcast.core.formatting import format_count
from localcast.data.observations import ObservationDataset
from localcast.events.expressions import Event
from localcast.inference.model_artifact import ModelArtifact
from localcast.reporting.area_tables import (
    AREA_LEGEND,
    build_area_event_table,
    build_area_forecast_table,
)
from localcast.reporting.display_options import DisplayOptions
from localcast.reporting.event_score_tables import EVENT_SCORES_LEGEND, build_event_score_tables
from localcast.reporting.event_tables import (
    build_event_tables,
    build_rain_class_table,
    describe_event_probability,
    describe_negligible_events,
    format_event_legend,
    select_displayed_events,
)
from localcast.reporting.forecast_tables import build_site_forecast_table, format_forecast_legend
from localcast.reporting.messages.renderer import format_diagnostics
from localcast.reporting.messages.style import MessageStyle
from localcast.reporting.preset_tables import (
    build_layer_table,
    build_preset_score_table,
    describe_preset_training,
    format_preset_legend,
)
from localcast.reporting.score_tables import (
    BASELINES_LEGEND,
    COVERAGE_LEGEND,
    build_guided_rmse_table,
    build_rmse_table,
)
from localcast.reporting.site_forecast import SiteForecast, iter_site_forecasts
from localcast.reporting.text.terminal import OutputSection, TitledTable

MAX_PRINTED_SITES = 5
EVENT_TABLE_TITLE = "Chance of each event (in brackets, the usual chance for the time of year)"
RAIN_CLASS_TABLE_TITLE = "Chance of each rain class (headings give its lower limit, in {} a day)"


def build_forecast_sections(
    forecasts: xr.Dataset,
    events: Sequence[Event],
    gridded: bool,
    notes: Sequence[str],
    display: DisplayOptions,
) -> list[OutputSection]:
    """Return the tables of the first `MAX_PRINTED_SITES` sites, or a grid's area summary."""
    issue_label = display.format_dates(forecasts["issue_time"], include_year=True)[0]
    if gridded:
        area_sections = _build_area_sections(forecasts, events, issue_label, display)
        return [*area_sections, [*notes, f"{AREA_LEGEND} Save the forecast to get every cell."]]
    sites, sections, event_legends = forecasts.indexes["site"], [], []
    for site in iter_site_forecasts(forecasts, events, sites[:MAX_PRINTED_SITES]):
        sections += _build_site_sections(site, issue_label, display)
        event_legends += format_event_legend(site.event_probabilities, display)
    footer = list(notes)
    if len(sites) > MAX_PRINTED_SITES:
        omitted_sites = format_count(len(sites) - MAX_PRINTED_SITES, "more site")
        footer.append(f"Save the forecast to get {omitted_sites}.")
    footer += [format_forecast_legend(forecasts, display), " ".join(dict.fromkeys(event_legends))]
    return [*sections, footer]


def _build_area_sections(
    forecasts: xr.Dataset, events: Sequence[Event], issue_label: str, display: DisplayOptions
) -> list[OutputSection]:
    first_issue = forecasts.isel(issue_time=0)
    cells = format_count(forecasts.sizes["site"], "cell")
    table = build_area_forecast_table(first_issue, display)
    sections: list[OutputSection] = [TitledTable(f"{cells}: forecast from {issue_label}", table)]
    event_table = build_area_event_table(first_issue, events, display)
    if len(event_table):
        sections.append(TitledTable("Chances", event_table, label_column_count=2))
    return sections


def _build_site_sections(
    site: SiteForecast, issue_label: str, display: DisplayOptions
) -> list[OutputSection]:
    probabilities, valid_times = site.event_probabilities, site.valid_times
    table = build_site_forecast_table(site, display)
    sections: list[OutputSection] = [
        TitledTable(f"{site.name}: forecast from {issue_label}", table)
    ]
    class_table = build_rain_class_table(probabilities, valid_times, display)
    if class_table is not None:
        title = RAIN_CLASS_TABLE_TITLE.format(display.get_symbol("precip"))
        sections.append(TitledTable(title, class_table))
    for event_table in build_event_tables(probabilities, valid_times, display):
        sections.append(TitledTable(EVENT_TABLE_TITLE, event_table))
    single_window_sentences = [
        describe_event_probability(item, valid_times, display)
        for item in select_displayed_events(probabilities)
        if not item.event.has_union_window
    ]
    return [*sections, single_window_sentences + describe_negligible_events(probabilities)]


def build_model_sections(
    artifact: ModelArtifact, observations: ObservationDataset | None, style: MessageStyle
) -> list[OutputSection]:
    """Return the model's provenance and, for a preset, its layers and training details."""
    provenance = format_diagnostics(artifact.describe_provenance(observations), style)
    sections: list[OutputSection] = [list(provenance)]
    if artifact.settings.preset:
        sections.append(TitledTable("Network layers", build_layer_table(artifact)))
        sections.append(describe_preset_training(artifact))
    return sections


def build_score_sections(
    artifact: ModelArtifact, scores: pd.DataFrame, display: DisplayOptions
) -> list[OutputSection]:
    """Return each variable's scores with the baselines'. A preset gets those of its source."""
    if artifact.settings.preset:
        tables = [
            TitledTable(
                display.format_heading(name),
                build_preset_score_table(artifact, scores, name, display),
            )
            for name in scores["variable"].unique()
        ]
        legend = format_preset_legend(artifact)
    else:
        tables, legend = build_rmse_sections(scores, display), [COVERAGE_LEGEND]
    return [*tables, [" ".join([BASELINES_LEGEND, *legend])]] if tables else []


def build_rmse_sections(scores: pd.DataFrame, display: DisplayOptions) -> list[TitledTable]:
    """Return each variable's RMSE by lead, over all cases and over any cases with guidance."""
    tables = []
    for name in scores["variable"].unique():
        title = f"{display.format_heading(name)}: RMSE"
        tables.append(TitledTable(title, build_rmse_table(scores, name, display)))
        guided_table = build_guided_rmse_table(scores, name, display)
        if guided_table is not None:
            tables.append(TitledTable(f"{title} where there was guidance", guided_table))
    return tables


def build_event_score_sections(
    scores: pd.DataFrame, events: Sequence[Event], display: DisplayOptions
) -> list[OutputSection]:
    """Return each event's scores over all sites, followed by their legend."""
    tables = build_event_score_tables(scores, events, display)
    return [*(TitledTable(title, table) for title, table in tables.items()), [EVENT_SCORES_LEGEND]]
