"""Formatted tables of scores, shared by the terminal output and the HTML report."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from localcast.core.formatting import format_lead_time
from localcast.reporting.display_options import GUIDED_SYSTEM_LABELS, DisplayOptions
from localcast.verification.scores import POOLED_LABEL

SCORE_LABELS = {
    "rmse": "RMSE",
    "mae": "MAE",
    "mse": "MSE",
    "bias": "Bias",
    "quantile_score": "Quantile score",
    "r2": "R²",
    "brier": "Brier score",
    "skill_persistence": "Skill",
}
BASELINES_LEGEND = (
    "Persistence repeats the last observation. Normal is the climatology, the average for the time "
    "of year. Damped is damped persistence, which decays from the last observation to the normal. "
    "Ridge is localcast's ridge regression without its neural network."
)
COVERAGE_LEGEND = (
    "Coverage is the share of observations inside the 80% prediction interval; for rain, dry days "
    "raise it above 80%."
)
MAX_TABLE_LEADS = 7
MAX_TABLE_SITES = 12


def select_pooled_scores(scores: pd.DataFrame, name: str) -> pd.DataFrame:
    """Return the scores of variable `name` over all sites, indexed by lead and system."""
    rows = scores[(scores["site"] == POOLED_LABEL) & (scores["variable"] == name)]
    return rows.set_index(["lead", "system"])


def select_guided_rmse(scores: pd.DataFrame, name: str) -> pd.DataFrame:
    """Return the RMSE over the cases with guidance, with a row per lead and a column per system."""
    if "guided_rmse" not in scores:
        return pd.DataFrame()
    return select_pooled_scores(scores, name)["guided_rmse"].dropna().unstack("system")


def select_table_leads(leads: list[Any]) -> list[Any]:
    """Return at most `MAX_TABLE_LEADS` of `leads`, spaced geometrically to favor short leads."""
    if len(leads) <= MAX_TABLE_LEADS:
        return leads
    positions = np.unique(np.geomspace(1, len(leads), MAX_TABLE_LEADS).round().astype(int))
    return [leads[position - 1] for position in positions]


def build_rmse_table(scores: pd.DataFrame, name: str, display: DisplayOptions) -> pd.DataFrame:
    """Return each system's RMSE at selected leads, and the coverage of the model's 80% interval."""
    rows = select_pooled_scores(scores, name)
    rmse = rows["rmse"].unstack("system")
    table = _format_rmse_by_lead(rmse, display.system_labels, name, display)
    coverage = rows["coverage80"].xs("model", level="system")[table.index]
    return table.assign(Coverage=[f"{fraction:.0%}" for fraction in coverage])


def build_guided_rmse_table(
    scores: pd.DataFrame, name: str, display: DisplayOptions
) -> pd.DataFrame | None:
    """Return the RMSE at selected leads over the cases with guidance, or None if there are none."""
    rmse = select_guided_rmse(scores, name)
    return None if rmse.empty else _format_rmse_by_lead(rmse, GUIDED_SYSTEM_LABELS, name, display)


def build_system_score_table(
    rows: pd.DataFrame, name: str, score_names: Sequence[str], display: DisplayOptions
) -> pd.DataFrame:
    """Format the columns `score_names` of `rows`, which are scores indexed by system."""
    columns = {
        SCORE_LABELS[score]: display.convert_scores(name, score, rows[score])
        for score in score_names
    }
    table = pd.DataFrame(columns).map("{:z.3f}".format, na_action="ignore").fillna("")
    labels = GUIDED_SYSTEM_LABELS | display.system_labels
    table.insert(0, "System", [labels.get(system, system) for system in rows.index])
    return table


def _format_rmse_by_lead(
    rmse: pd.DataFrame, system_labels: dict[str, str], name: str, display: DisplayOptions
) -> pd.DataFrame:
    leads = select_table_leads(sorted(lead for lead in rmse.index if lead != POOLED_LABEL))
    index: list[Any] = [*leads, POOLED_LABEL]
    columns = {
        "Lead": [*(format_lead_time(lead, display.step).capitalize() for lead in leads), "All"]
    }
    decimals = max(2, display.get_decimals(name) + 1)
    for system, label in system_labels.items():
        if system in rmse:
            values = display.convert_differences(name, rmse[system][index])
            columns[label] = [f"{value:.{decimals}f}" for value in values]
    return pd.DataFrame(columns, pd.Index(index, object))
