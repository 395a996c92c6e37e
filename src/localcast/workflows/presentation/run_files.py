"""The contents of the files that `run` and `update` write into a run directory."""

from functools import partial

import xarray as xr

from localcast.core.executor import ExecutionContext
from localcast.inference.forecast_tables import (
    build_event_table,
    build_forecast_table,
    build_scenario_table,
    iter_cf_datasets,
)
from localcast.reporting import event_score_tables
from localcast.reporting.messages.renderer import format_diagnostics
from localcast.reporting.model_card import format_model_card
from localcast.reporting.report_data import ReportData, VerificationData
from localcast.storage import model_directory, run_config, run_directory
from localcast.storage.run_config import RunConfig
from localcast.storage.run_directory import OutputContent
from localcast.workflows.backtesting.backtest import BacktestResult
from localcast.workflows.fetch import get_attributions
from localcast.workflows.forecast import ForecastResult
from localcast.workflows.presentation.sections import (
    format_backtest_verdict,
    format_update_verdict,
    make_display_options,
)
from localcast.workflows.results import RunResult, UpdateResult

MAX_SCORE_TABLE_CELLS = 1000
"""For a grid with more cells, scores.csv has only the pooled rows."""


def build_backtest_verification(result: BacktestResult) -> VerificationData:
    """Return the inputs of the backtest's charts, with its events if they have been verified."""
    training_cutoff, events = result.artifact.periods.validation_end, result.event_verification
    return VerificationData(
        result.retained_forecasts.sel(issue_time=slice(training_cutoff, None)),
        result.accumulator.sums,
        result.display_scores,
        format_backtest_verdict(result),
        (*result.diagnostics, *(events.diagnostics if events else ())),
        events.score_table if events else None,
        events.reliability_table if events else None,
    )


def format_stored_summary(result: BacktestResult) -> tuple[str, ...]:
    """Return the backtest's verdict and then its notes, as the report of an update shows them."""
    verification = build_backtest_verification(result)
    display, event_summary = make_display_options(result, imperial=False), []
    if verification.event_scores is not None:
        events = event_score_tables.select_summarized_events(result.events)
        event_summary = event_score_tables.summarize_event_skill(
            verification.event_scores, events, display
        )
    notes = format_diagnostics(verification.diagnostics, display.page_style)
    return (*verification.verdict, *event_summary, " ".join(notes))


def render_run_report(result: RunResult, in_sample_forecasts: xr.Dataset | None) -> str:
    """Return the HTML report of a run."""
    forecast, spec = result.forecast, result.fetched.spec if result.fetched else None
    report_data = ReportData(
        forecast.forecasts,
        forecast.events,
        forecast.diagnostics,
        build_backtest_verification(result.backtest),
        full_record_forecasts=in_sample_forecasts,
        attribution=get_attributions(spec, bool(forecast.guidance)),
    )
    return _render_report(forecast, report_data, result.imperial)


def build_run_files(
    result: RunResult, report_html: str, context: ExecutionContext
) -> dict[str, OutputContent]:
    """Return the contents of the run directory, by file name, apart from its configuration."""
    backtest, observations = result.backtest, result.backtest.observations
    has_site_scores = not observations.grid or len(observations.sites) <= MAX_SCORE_TABLE_CELLS
    files: dict[str, OutputContent] = {
        **_build_forecast_files(result.forecast, context),
        run_directory.MODEL_DIRECTORY_NAME: partial(
            model_directory.write_model, backtest.artifact, format_model_card(backtest.artifact)
        ),
        run_directory.REPORT_FILENAME: report_html,
        "backtest.parquet": [build_forecast_table(backtest.retained_forecasts)],
        "scores.csv": [backtest.scores if has_site_scores else backtest.display_scores],
    }
    if backtest.event_verification:
        files["event_scores.csv"] = [backtest.event_verification.score_table]
    if observations.grid:
        files["scores.nc"] = [backtest.build_score_dataset()]
    return files


def build_update_files(
    result: UpdateResult, config: RunConfig, context: ExecutionContext
) -> dict[str, OutputContent]:
    """Return the files that an update writes into the run directory, by file name."""
    files = _build_forecast_files(result.forecast, context)
    score_tables = (result.scores, result.monitoring.event_scores)
    for file_name, score_table in zip(run_directory.OPERATIONAL_OUTPUTS, score_tables, strict=True):
        if score_table is not None:
            files[file_name] = [score_table]
    config_directory = result.directory / run_directory.RUN_CONFIG_DIRECTORY_NAME
    first_report_path = config_directory / run_config.REPORT_FILENAME
    if first_report_path.is_file():
        # This import is deferred because the template library is slow to load.
        from localcast.reporting.html.superseded import mark_superseded

        files[run_directory.FIRST_REPORT_FILENAME] = mark_superseded(
            first_report_path.read_text("utf-8"), run_directory.REPORT_FILENAME
        )
    return files | {run_directory.REPORT_FILENAME: _render_update_report(result, config)}


def _render_update_report(result: UpdateResult, config: RunConfig) -> str:
    forecast, monitoring = result.forecast, result.monitoring
    verification = VerificationData(
        monitoring.forecasts,
        monitoring.accumulator.sums,
        result.scores,
        format_update_verdict(result, make_display_options(forecast, result.imperial).page_style),
        monitoring.diagnostics,
        monitoring.event_scores,
    )
    report_data = ReportData(
        forecast.forecasts,
        forecast.events,
        forecast.diagnostics,
        backtest=None,
        live=verification,
        stored_backtest_summary=config.verdict,
        attribution=get_attributions(config.origin, bool(forecast.guidance)),
    )
    return _render_report(forecast, report_data, result.imperial)


def _render_report(forecast: ForecastResult, report_data: ReportData, imperial: bool) -> str:
    # This import is deferred because the plotting library is slow to load.
    from localcast.reporting.html.report_page import render_report_page

    display = make_display_options(forecast, imperial)
    return render_report_page(forecast.artifact, forecast.observations, report_data, display)


def _build_forecast_files(
    result: ForecastResult, context: ExecutionContext
) -> dict[str, OutputContent]:
    files: dict[str, OutputContent] = {"forecast.csv": [build_forecast_table(result.forecasts)]}
    grid, sampler = result.observations.grid, result.scenario_sampler
    if grid:
        files["forecast.nc"] = iter_cf_datasets([result.forecasts], grid)
    if result.events:
        files["events.csv"] = [build_event_table(result.forecasts, result.observations.step)]
    if sampler and grid:
        files["scenarios.nc"] = iter_cf_datasets(sampler.iter_chunks(context), grid)
    elif sampler:
        files["scenarios.csv"] = map(build_scenario_table, sampler.iter_chunks(context))
    return files
