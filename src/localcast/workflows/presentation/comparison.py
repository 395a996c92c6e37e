"""The table, text and files of a model comparison."""

from pathlib import Path

import pandas as pd

from localcast.reporting import comparison_summary
from localcast.reporting.display_options import DisplayOptions
from localcast.reporting.messages.renderer import format_diagnostics
from localcast.reporting.messages.style import MessageStyle
from localcast.reporting.text.terminal import render_paragraphs, render_table
from localcast.storage import run_directory
from localcast.workflows.comparison.compare import ComparisonResult


def build_comparison_scores(result: ComparisonResult) -> pd.DataFrame:
    """Return a row per site, variable and system."""
    return comparison_summary.build_comparison_table(result.model_errors, result.candidate_table)


def format_comparison_verdict(result: ComparisonResult) -> tuple[str, ...]:
    """Return the sentences that rank the levels of each varied factor."""
    display = _make_display_options(result, imperial=False)
    factors = result.candidates.varied_factors
    return (
        *comparison_summary.describe_rankings(
            result.model_errors, result.candidate_table, factors, display
        ),
        *comparison_summary.describe_ridge_only(result.ridge_only_fractions, display),
    )


def format_comparison_summary(result: ComparisonResult) -> str:
    """Return the result in one sentence."""
    display = _make_display_options(result, imperial=False)
    return comparison_summary.summarize_comparison(
        result.model_errors, result.candidate_table, result.ridge_only_fractions, display
    )


def render_comparison_text(result: ComparisonResult, imperial: bool, style: MessageStyle) -> str:
    """Return the formatted table, followed by the verdict, the notes and the summary."""
    score_table = build_comparison_scores(result)
    display_rows = comparison_summary.format_comparison_table(
        score_table, _make_display_options(result, imperial)
    )
    sections = [
        render_table("Errors over all leads", display_rows, label_column_count=3),
        render_paragraphs(comparison_summary.format_comparison_legend(score_table)),
        render_paragraphs(format_comparison_verdict(result)),
        render_paragraphs(format_diagnostics(result.diagnostics, style)),
        render_paragraphs([format_comparison_summary(result)]),
    ]
    return "\n\n".join(sections)


def save_comparison(result: ComparisonResult, directory: Path, imperial: bool) -> None:
    """Write `COMPARISON_OUTPUTS` into `directory`."""
    # This import is deferred because the plotting library is slow to load.
    from localcast.reporting.html.comparison_page import render_comparison_page

    input_paths = result.candidates.observations.paths
    run_directory.check_outputs_writable(directory, input_paths, run_directory.COMPARISON_OUTPUTS)
    score_table = build_comparison_scores(result)
    page_html = render_comparison_page(
        result.model_errors,
        score_table,
        format_comparison_summary(result),
        format_comparison_verdict(result),
        result.diagnostics,
        _make_display_options(result, imperial),
    )
    table_name, page_name = run_directory.COMPARISON_OUTPUTS
    run_directory.write_outputs(directory, {table_name: [score_table], page_name: page_html})


def _make_display_options(result: ComparisonResult, imperial: bool) -> DisplayOptions:
    observations = result.candidates.observations
    return DisplayOptions(observations.step, observations.timezone, imperial)
