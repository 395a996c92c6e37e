"""Climatological range check of the temperatures from which a forecast starts.

A few rows are too little to detect their unit, but the model's climatology can: 40 °C is not a
plausible January maximum in Seattle, whereas 40 °F is.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import InputError
from localcast.core.formatting import format_timestamp
from localcast.core.options import Option
from localcast.core.variables import AIR_TEMPERATURES, get_variable
from localcast.data.observed_times import get_observed_times
from localcast.data.units import is_fahrenheit
from localcast.features.climatology import HarmonicClimatology
from localcast.features.encoding import list_channel_variables
from localcast.features.loading import load_site_values
from localcast.inference.site_matching import SiteMapping
from localcast.postprocessing.guidance.postprocessor import GuidancePostprocessor

OUTLIER_SIGMA = 6
"""The standardized anomaly of an outlier. The most extreme heat waves reach about 5."""
MIN_OUTLIER_ANOMALY_CELSIUS = 10
"""A lower bound on an outlier's anomaly, for climates with a small standard deviation."""
PLAUSIBLE_SIGMA = 3.5
"""The standardized anomaly within which a value is plausible in a given unit."""


def check_climatological_range(
    site_mapping: SiteMapping, postprocessor: GuidancePostprocessor | None, issue_time: pd.Timestamp
) -> list[Diagnostic]:
    """Report outliers among the latest observed temperatures and those of the latest NWP run.

    Raises:
        InputError: There is an outlier, and most values are plausible only as °F.
    """
    if site_mapping.observations.grid:
        return []
    task = site_mapping.feature_pipeline.task
    rows = _select_latest_observations(site_mapping, issue_time)
    cases = _join_climatology(
        rows,
        site_mapping.feature_pipeline.climatology,
        list_channel_variables(task.variables),
        task.step,
    )
    diagnostics = _check_outliers(cases, site_mapping, "observations")
    if postprocessor and site_mapping.guidance is not None:
        # Guidance is compared with the NWP model's climatology, which in mountains is far from
        # the site's.
        rows = _select_latest_run(site_mapping, site_mapping.guidance, issue_time)
        columns = postprocessor.schema.columns
        cases = _join_climatology(rows, postprocessor.guidance_climatology, columns, task.step)
        diagnostics += _check_outliers(cases, site_mapping, "guidance")
    return diagnostics


def _select_latest_observations(
    site_mapping: SiteMapping, issue_time: pd.Timestamp
) -> pd.DataFrame:
    """Return a row per site for the last step through `issue_time` with an air temperature."""
    observations, site_indices = site_mapping.observations, site_mapping.sites
    times = get_observed_times(observations, AIR_TEMPERATURES)
    latest = pd.DatetimeIndex(times[times <= issue_time][-1:].tolist() or [issue_time])
    values = load_site_values(
        observations, site_mapping.data_rows[site_indices], AIR_TEMPERATURES, latest
    )[:, 0]
    return pd.DataFrame(values, columns=AIR_TEMPERATURES).assign(site=site_indices, time=latest[0])


def _select_latest_run(
    site_mapping: SiteMapping, guidance_table: pd.DataFrame, issue_time: pd.Timestamp
) -> pd.DataFrame:
    """Return the rows of the latest NWP run available at `issue_time`, at the trained sites."""
    trained_sites = pd.Index(
        site_mapping.site_names[: site_mapping.feature_pipeline.training_site_count]
    )
    is_available = guidance_table["issue_time"] <= issue_time
    rows = guidance_table[is_available & (guidance_table["time"] > issue_time)]
    rows = rows[rows["site"].isin(trained_sites) & (rows["issue_time"] == rows["issue_time"].max())]
    return rows.assign(site=trained_sites.get_indexer(rows["site"]))


def _join_climatology(
    rows: pd.DataFrame,
    climatology: HarmonicClimatology,
    channel_variables: Sequence[str],
    step: pd.Timedelta,
) -> pd.DataFrame:
    """Melt the temperatures in `rows`, and add the columns `climate_mean` and `climate_std`.

    `rows` has a site index in `site`, and a `time`. `channel_variables` names the variable of each
    channel of `climatology`. Temperatures without a fitted seasonal cycle are dropped.
    """
    variables = [
        name for name in AIR_TEMPERATURES[::-1] if name in channel_variables and name in rows
    ]
    cases = rows[["site", "time", *variables]].melt(["site", "time"]).dropna()
    if cases.empty:
        return cases
    site_indices = cases["site"].to_numpy()
    time_indices, times = pd.factorize(cases["time"])
    channel_indices = [channel_variables.index(name) for name in cases["variable"]]
    mean, std = (
        moment[site_indices, time_indices, channel_indices]
        for moment in climatology.evaluate(times, step)
    )
    has_seasonal_cycle = climatology.has_seasonal_cycle[site_indices, channel_indices]
    return cases.assign(climate_mean=mean, climate_std=std)[has_seasonal_cycle]


def _check_outliers(
    cases: pd.DataFrame, site_mapping: SiteMapping, source: Literal["observations", "guidance"]
) -> list[Diagnostic]:
    """Report the first outlier in `cases`, or raise `InputError` if most of them are in °F."""
    if cases.empty:
        return []
    anomalies = cases["value"] - cases["climate_mean"]
    outlier_limits = np.maximum(OUTLIER_SIGMA * cases["climate_std"], MIN_OUTLIER_ANOMALY_CELSIUS)
    outliers = cases[anomalies.abs() > outlier_limits]
    if outliers.empty:
        return []
    outlier, step = outliers.iloc[0], site_mapping.observations.step
    site, variable = site_mapping.site_names[outlier["site"]], outlier["variable"]
    plausible_limits = PLAUSIBLE_SIGMA * cases["climate_std"]
    if is_fahrenheit(cases["value"], cases["climate_mean"], plausible_limits, plausible_limits):
        finding = (
            f"{get_variable(variable).label.lower()} at {site} on "
            f"{format_timestamp(outlier['time'], step)} is {outlier['value']:.4g}, where its "
            f"normal is {outlier['climate_mean']:z.0f} °C. That would be ordinary in °F."
        )
        if source == "guidance":
            raise InputError(
                f'The guidance\'s {finding} State the unit in its header, as in "{variable} (°F)".'
            )
        raise InputError(
            f"The observed {finding} Give ",
            Option("units", {variable: "degF"}),
            ", and likewise for the other columns, or correct the file.",
        )
    return [
        Diagnostic(
            "climatological_outlier",
            source=source,
            site=site,
            variable=variable,
            time=outlier["time"],
            value=outlier["value"],
            climatological_mean=outlier["climate_mean"],
            outlier_count=len(outliers),
            step=step,
        )
    ]
