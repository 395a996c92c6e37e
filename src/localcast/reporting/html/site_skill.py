"""Each site's RMSE relative to the reference forecasts, which pooled scores do not show."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from localcast.core.variables import get_variable
from localcast.reporting.display_options import DisplayOptions
from localcast.verification.scores import compute_rmse

REFERENCE_COLUMNS = {
    "guidance": ("Against raw weather model", "guided_squared_error"),
    "history": ("Against history alone", "guided_squared_error"),
    "climatology": ("Against normal", "squared_error"),
    "persistence": ("Against persistence", "squared_error"),
}
"""By system: the column's heading, and the sum over the cases that it shares with the model."""
SITE_SKILL_LEGEND = (
    "This site's root mean squared error over all leads, and how much less or more that is than "
    "each other forecast's. Small differences can be chance."
)


def build_skill_tables(
    sums: xr.Dataset, sites: Sequence[str], display: DisplayOptions
) -> list[pd.DataFrame]:
    """Return a formatted table per site, with a row per variable that was scored there.

    `sums` is `ScoreAccumulator.sums`.
    """
    totals = sums.sum("lead").reindex(site=list(sites), fill_value=0)
    totals = totals.transpose("site", "variable", "system")
    model_totals = totals.sel(system="model")
    rmse = compute_rmse(model_totals["squared_error"].to_numpy(), model_totals["cases"].to_numpy())
    rmse_ratios = {}
    for system, (heading, sum_name) in REFERENCE_COLUMNS.items():
        if system in totals.indexes["system"] and sum_name in totals:
            reference_total = totals[sum_name].sel(system=system)
            mse_ratio = model_totals[sum_name] / reference_total.where(reference_total > 0)
            rmse_ratios[heading] = np.sqrt(mse_ratio.to_numpy())
    tables = []
    for site_index in range(len(sites)):
        rows = [
            [
                display.format_heading(name)
                + (", amount" if get_variable(name).kind == "rain" else ""),
                f"{display.convert_differences(name, rmse[site_index, index]):.2f}",
                *(_format_ratio(ratios[site_index, index]) for ratios in rmse_ratios.values()),
            ]
            for index, name in enumerate(totals.indexes["variable"])
            if np.isfinite(rmse[site_index, index])
        ]
        tables.append(pd.DataFrame(rows, columns=["", "Error", *rmse_ratios]))
    return tables


def _format_ratio(rmse_ratio: float) -> str:
    if np.isnan(rmse_ratio):
        return "–"
    percentage = round(100 * abs(rmse_ratio - 1))
    return f"{percentage}% {'more' if rmse_ratio > 1 else 'less'}" if percentage else "the same"
