"""The HTML report of a model comparison."""

from collections.abc import Sequence

import pandas as pd

from localcast.core.diagnostics import Diagnostic
from localcast.core.formatting import summarize_names
from localcast.reporting.comparison_summary import (
    ErrorsBySiteAndVariable,
    format_comparison_legend,
    format_comparison_table,
    select_pooled_errors,
)
from localcast.reporting.display_options import DisplayOptions
from localcast.reporting.messages.renderer import format_diagnostics
from localcast.reporting.plots.embedding import render_standalone_page
from localcast.reporting.plots.verification_figures import plot_system_ranking
from localcast.verification.scores import POOLED_LABEL


def render_comparison_page(
    model_errors: ErrorsBySiteAndVariable,
    rows: pd.DataFrame,
    summary: str,
    verdict: Sequence[str],
    diagnostics: Sequence[Diagnostic],
    display: DisplayOptions,
) -> str:
    """Render the ranking plots and `rows`, from `build_comparison_table`, as a standalone page."""
    sites = [site for site in rows["site"].unique() if site != POOLED_LABEL]
    return render_standalone_page(
        "comparison.html",
        title=summarize_names(sites or [POOLED_LABEL], "site", 3),
        ranking_plots={
            display.format_heading(name): plot_system_ranking(errors, name, display)
            for name, errors in select_pooled_errors(model_errors).items()
        },
        score_table=format_comparison_table(rows, display),
        summary=summary,
        verdict=verdict,
        notes=format_diagnostics(diagnostics, display.page_style),
        legend=format_comparison_legend(rows),
    )
