"""The text and notebook sections of forecasts, scenarios, backtests, runs and updates."""

from localcast.core.diagnostics import Diagnostic
from localcast.core.formatting import format_count
from localcast.reporting import event_score_tables
from localcast.reporting.display_options import DisplayOptions
from localcast.reporting.messages.renderer import format_diagnostics
from localcast.reporting.messages.style import MessageStyle
from localcast.reporting.skill_summary import format_verdict
from localcast.reporting.text import sections
from localcast.reporting.text.terminal import OutputSection, describe_inputs
from localcast.storage.run_directory import REPORT_FILENAME
from localcast.workflows.backtesting.backtest import BacktestResult
from localcast.workflows.forecast import ForecastResult
from localcast.workflows.results import RunResult, UpdateResult


def make_display_options(result: ForecastResult | BacktestResult, imperial: bool) -> DisplayOptions:
    """Return the units, time zone and labels in which `result` is shown."""
    observations, preset = result.observations, result.artifact.settings.preset
    return DisplayOptions(observations.step, observations.timezone, imperial, preset)


def build_forecast_sections(
    result: ForecastResult, imperial: bool, style: MessageStyle
) -> list[OutputSection]:
    """Return the forecast and event tables, with their notes."""
    return sections.build_forecast_sections(
        result.forecasts,
        result.events,
        result.observations.grid is not None,
        format_diagnostics(result.diagnostics, style),
        make_display_options(result, imperial),
    )


def describe_scenarios(result: ForecastResult) -> str:
    """Return one sentence on the dimensions of the scenarios of `result`."""
    sampler, task = result.scenario_sampler, result.artifact.pipeline.task
    assert sampler
    display = make_display_options(result, imperial=False)
    issue_date = display.format_dates(sampler.request.issue_times, include_year=True)[0]
    return (
        f"{format_count(sampler.request.scenario_count, 'scenario')} of {', '.join(task.targets)} "
        f"at {format_count(len(sampler.site_mapping.sites), 'site')}, for "
        f"{format_count(task.horizon, 'step')} from {issue_date}."
    )


def format_backtest_verdict(result: BacktestResult) -> list[str]:
    """Return the sentences that state through which lead each variable beats the baselines."""
    return format_verdict(result.skill, result.guided_skill, result.observations.step)


def build_backtest_sections(
    result: BacktestResult, imperial: bool, style: MessageStyle
) -> list[OutputSection]:
    """Return the score tables, with those of the events if verified, then the verdict and notes."""
    display, diagnostics = make_display_options(result, imperial), result.diagnostics
    tables = sections.build_score_sections(result.artifact, result.display_scores, display)
    if tables and (verification := result.event_verification):
        tables += sections.build_event_score_sections(
            verification.score_table, result.events, display
        )
        diagnostics += verification.diagnostics
    return [*tables, [*format_backtest_verdict(result), *format_diagnostics(diagnostics, style)]]


def build_run_sections(result: RunResult, style: MessageStyle) -> list[OutputSection]:
    """Return the sections on the inputs, the model, the forecast and its skill."""
    backtest, artifact = result.backtest, result.backtest.artifact
    display = make_display_options(backtest, result.imperial)
    if result.fetched:
        input_section = list(format_diagnostics(result.fetched.diagnostics, style))
    else:
        input_section = describe_inputs(backtest.observations, backtest.guidance, style)
    score_sections = []
    if display.preset:
        score_sections = sections.build_score_sections(artifact, backtest.display_scores, display)
    return [
        input_section,
        *sections.build_model_sections(artifact, backtest.observations, style),
        *build_forecast_sections(result.forecast, result.imperial, style),
        *score_sections,
        _build_skill_section(result, display, style),
        [f"Report: {result.directory / REPORT_FILENAME}"],
    ]


def _build_skill_section(
    result: RunResult, display: DisplayOptions, style: MessageStyle
) -> list[str]:
    """Return the backtest's verdict, and its notes that no earlier section shows."""
    backtest = result.backtest
    verdict = format_backtest_verdict(backtest)
    requested_events = [event for event in backtest.events if event.kind == "requested"]
    if requested_events and verdict and backtest.event_verification:
        verdict += event_score_tables.summarize_event_skill(
            backtest.event_verification.score_table, requested_events, display
        )
    shown_diagnostics = {*backtest.artifact.describe_provenance(), *result.forecast.diagnostics}
    diagnostics = [item for item in backtest.diagnostics if item not in shown_diagnostics]
    if not backtest.has_all_sites:
        site_count = backtest.retained_forecasts.sizes["site"]
        diagnostics.append(Diagnostic("backtest_file_subsampled", site_count=site_count))
    return ["How far to trust it", *verdict, *format_diagnostics(diagnostics, style)]


def format_update_verdict(result: UpdateResult, style: MessageStyle) -> list[str]:
    """Return the sentences on drift, and on the skill of the archived forecasts and events."""
    monitoring, forecast = result.monitoring, result.forecast
    verdict = format_verdict(monitoring.skill, monitoring.guided_skill, forecast.observations.step)
    if verdict and monitoring.event_scores is not None:
        verdict += event_score_tables.summarize_event_skill(
            monitoring.event_scores,
            event_score_tables.select_summarized_events(forecast.events),
            make_display_options(forecast, imperial=False),
        )
    return [*format_diagnostics(result.drift_diagnostics, style), *verdict]


def build_update_sections(result: UpdateResult, style: MessageStyle) -> list[OutputSection]:
    """Return the sections on what was ingested, the forecast, and the operational scores."""
    display = make_display_options(result.forecast, result.imperial)
    coverage = format_diagnostics(result.monitoring.diagnostics, style)
    return [
        list(format_diagnostics(result.diagnostics, style)),
        *build_forecast_sections(result.forecast, result.imperial, style),
        *sections.build_rmse_sections(result.scores, display),
        ["The live record", *coverage, *format_update_verdict(result, style)],
        [f"Report: {result.directory / REPORT_FILENAME}"],
    ]
