"""The text and JSON of the commands that use a model, with options spelled as flags."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from localcast.api.backtests import Backtest
from localcast.api.comparison import Comparison
from localcast.api.facade import unwrap_facade
from localcast.api.forecasts import Forecast
from localcast.api.runs import Run
from localcast.api.updates import Update
from localcast.cli.output import CommandOutput
from localcast.cli.reading_results import build_diagnostic_fields, render_input_summary
from localcast.core.diagnostics import to_json_value
from localcast.data.guidance import GuidanceDataset
from localcast.data.observations import ObservationDataset
from localcast.inference.model_artifact import ModelArtifact
from localcast.reporting.messages.style import CLI_STYLE
from localcast.reporting.text.sections import build_model_sections
from localcast.reporting.text.terminal import render_text_sections
from localcast.storage.run_directory import COMPARISON_OUTPUTS
from localcast.verification.scores import POOLED_LABEL
from localcast.verification.skill_tests import SkillTest
from localcast.workflows.presentation import sections
from localcast.workflows.presentation.comparison import render_comparison_text


def build_train_output(
    artifact: ModelArtifact,
    observations: ObservationDataset,
    guidance: GuidanceDataset | None,
    model_path: Path,
) -> CommandOutput:
    """Return the output of the command `train`."""
    text_sections = [
        render_input_summary(observations, guidance),
        render_text_sections(build_model_sections(artifact, observations, CLI_STYLE)),
        f"Model: {model_path}",
    ]
    fields = {"model": model_path, "settings": vars(artifact.settings)}
    provenance = artifact.describe_provenance(observations)
    return CommandOutput(text_sections, fields | build_diagnostic_fields(provenance))


def build_forecast_output(forecast: Forecast, out: Path | None, imperial: bool) -> CommandOutput:
    """Return the output of the command `forecast`, which wrote any scenarios to `out`."""
    result = unwrap_facade(forecast)
    text_sections = [
        render_input_summary(result.observations, result.guidance),
        render_text_sections(sections.build_forecast_sections(result, imperial, CLI_STYLE)),
    ]
    if forecast.scenarios:
        text_sections.append(f"{out}: {forecast.scenarios.to_text()}")
    fields = _build_forecast_fields(forecast) | build_diagnostic_fields(result.diagnostics)
    return CommandOutput(text_sections, fields)


def build_backtest_output(backtest: Backtest, imperial: bool) -> CommandOutput:
    """Return the output of the command `backtest`."""
    result = unwrap_facade(backtest)
    text_sections = [
        render_input_summary(result.observations, result.guidance),
        render_text_sections(sections.build_backtest_sections(result, imperial, CLI_STYLE)),
    ]
    diagnostic_fields = build_diagnostic_fields(result.diagnostics, backtest.diagnostics)
    return CommandOutput(text_sections, _build_backtest_fields(backtest) | diagnostic_fields)


def build_run_output(run: Run) -> CommandOutput:
    """Return the output of the commands `run` and `demo`."""
    result = unwrap_facade(run)
    notes = dict.fromkeys((*result.forecast.diagnostics, *result.backtest.diagnostics))
    fields = {
        "folder": run.folder,
        **_build_forecast_fields(run.forecast),
        **_build_backtest_fields(run.backtest),
        **build_diagnostic_fields(list(notes), run.diagnostics),
    }
    text = render_text_sections(sections.build_run_sections(result, CLI_STYLE))
    return CommandOutput([text], fields)


def build_update_output(update: Update) -> CommandOutput:
    """Return the output of the command `update`."""
    result = unwrap_facade(update)
    notes = (*result.diagnostics, *result.forecast.diagnostics)
    fields = {
        "folder": update.folder,
        **_build_forecast_fields(update.forecast),
        **build_diagnostic_fields(notes, update.diagnostics),
        "scores": _select_pooled_rows(update.scores),
        "verdict": sections.format_update_verdict(result, CLI_STYLE),
        "skill_tests": _encode_skill_tests(update.skill_tests),
        "drifted": update.drifted,
    }
    text = render_text_sections(sections.build_update_sections(result, CLI_STYLE))
    return CommandOutput([text], fields)


def build_comparison_output(
    comparison: Comparison, observations: ObservationDataset, directory: Path, imperial: bool
) -> CommandOutput:
    """Return the output of the command `compare`, which read `observations`."""
    text_sections = [
        render_input_summary(observations, None),
        render_comparison_text(unwrap_facade(comparison), imperial, CLI_STYLE),
        f"Written: {' and '.join(str(directory / name) for name in COMPARISON_OUTPUTS)}",
    ]
    fields = {
        "folder": directory,
        "comparison": comparison.to_pandas(),
        "summary": comparison.summary,
        "verdict": comparison.verdict,
    }
    return CommandOutput(text_sections, fields | build_diagnostic_fields(comparison.diagnostics))


def _build_forecast_fields(forecast: Forecast) -> dict[str, Any]:
    """Return the tables of `forecast`, or none if the data is gridded."""
    if unwrap_facade(forecast).observations.grid:
        return {}
    return {"forecast": forecast.to_pandas(), "events": forecast.events}


def _build_backtest_fields(backtest: Backtest) -> dict[str, Any]:
    """Return the verdict of `backtest`, and its scores pooled over sites."""
    result = unwrap_facade(backtest)
    fields = {
        "verdict": backtest.verdict,
        "skill_tests": _encode_skill_tests(backtest.skill_tests),
        "scores": _select_pooled_rows(result.display_scores),
    }
    if result.event_verification:
        fields["event_scores"] = _select_pooled_rows(result.event_verification.score_table)
    return fields


def _encode_skill_tests(tests: Sequence[SkillTest]) -> list[dict[str, Any]]:
    """Return the fields of each test, with None for a statistic that is not finite."""
    return [to_json_value(vars(test)) for test in tests]


def _select_pooled_rows(scores: pd.DataFrame) -> pd.DataFrame:
    return scores[scores["site"] == POOLED_LABEL]
