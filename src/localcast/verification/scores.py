"""Scores from the sums of a `ScoreAccumulator`. Ratios and roots are taken after pooling."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import xarray as xr

from localcast.core.array_utils import FloatArray, safe_divide
from localcast.core.variables import get_variable, round_registered_variables
from localcast.verification.accumulators import SCORE_DIMS

POOLED_LABEL = "all"
UNIT_EXPONENTS = {"rmse": 1, "mae": 1, "bias": 1, "quantile_score": 1, "mse": 2, "guided_rmse": 1}
"""The exponent of the variable's unit in each score that is not dimensionless."""
MIN_RELATIVE_VARIANCE = 1e-10
"""A variance below this fraction of the mean square is rounding error."""


def escape_site_labels(sites: Iterable[str]) -> list[str]:
    """Return the sites' labels in score tables, renaming a site that is named `POOLED_LABEL`."""
    return [f"{site} (site)" if site == POOLED_LABEL else site for site in sites]


def compute_rmse(squared_error_sum: FloatArray, case_count: FloatArray) -> FloatArray:
    """Return the root mean squared error, or NaN where `case_count` is 0."""
    return np.sqrt(safe_divide(squared_error_sum, case_count, np.nan))


def build_score_table(sums: xr.Dataset, by_site: bool = True) -> pd.DataFrame:
    """Return a table with the columns `SCORE_DIMS` and one column per score.

    Rows that pool sites or leads are labeled `POOLED_LABEL`. Unless `by_site`, all rows pool sites.
    """
    labels = {dim: list(sums.indexes[dim]) for dim in SCORE_DIMS}
    labels["site"] = [*escape_site_labels(labels["site"] if by_site else []), POOLED_LABEL]
    labels["lead"].append(POOLED_LABEL)
    pooled_sums = {}
    for name, values in _to_numpy_dict(sums).items():
        site_total = values.sum(0, keepdims=True)
        by_lead = np.concatenate([values, site_total] if by_site else [site_total])
        pooled_sums[name] = np.concatenate([by_lead, by_lead.sum(2, keepdims=True)], 2)
    scores = _compute_scores(pooled_sums, sums.indexes["variable"], sums.indexes["system"])
    index = pd.MultiIndex.from_product(labels.values(), names=SCORE_DIMS)
    rows = pd.DataFrame({name: values.ravel() for name, values in scores.items()}, index)
    return round_registered_variables(rows[rows["cases"] > 0].reset_index(), 5)


def build_score_dataset(sums: xr.Dataset) -> xr.Dataset:
    """Return CF arrays `<variable>_<score>` with shape (system, lead, site).

    The arrays `<variable>_<score>_overall` pool the leads.
    """
    variables, systems = sums.indexes["variable"], sums.indexes["system"]
    data_vars: dict[str, xr.DataArray] = {}
    for suffix, lead_sums in (("", sums), ("_overall", sums.sum("lead", keepdims=True))):
        for score, values in _compute_scores(_to_numpy_dict(lead_sums), variables, systems).items():
            array = lead_sums["cases"].copy(data=values.astype(np.float32))
            array = (array.squeeze("lead") if suffix else array).transpose("system", ..., "site")
            data_vars |= {
                f"{name}_{score}{suffix}": _select_with_cf_attributes(array, name, score)
                for name in variables
                if score != "brier" or get_variable(name).kind == "rain"
            }
    return xr.Dataset(data_vars, attrs={"Conventions": "CF-1.10", "source": "localcast"})


def _select_with_cf_attributes(array: xr.DataArray, name: str, score: str) -> xr.DataArray:
    # A temperature error is a difference, which CF expresses in kelvin.
    unit = get_variable(name).unit.replace("degC", "K")
    units = ("1", unit, f"({unit})^2")[UNIT_EXPONENTS.get(score, 0)] if unit else "1"
    selected = array.sel(variable=name, drop=True)
    return selected.assign_attrs(long_name=f"{get_variable(name).label}, {score}", units=units)


def _to_numpy_dict(sums: xr.Dataset) -> dict[str, FloatArray]:
    return {str(name): array.to_numpy() for name, array in sums.items()}


def _compute_scores(
    sums: dict[str, FloatArray], variables: pd.Index, systems: pd.Index
) -> dict[str, np.ndarray]:
    """Return each score from `sums`. All arrays have shape (site, variable, lead, system)."""

    def mean(name: str) -> FloatArray:
        return safe_divide(sums[name], sums["cases"], np.nan)

    rmse = compute_rmse(sums["squared_error"], sums["cases"])
    variance = mean("observed_squared") - mean("observed") ** 2
    variance *= variance > MIN_RELATIVE_VARIANCE * mean("observed_squared")
    kinds = np.array([get_variable(name).kind for name in variables])[:, None, None]
    is_deterministic = systems.isin(["persistence", "guidance"])
    scores = {
        "cases": sums["cases"].astype(int),
        "rmse": rmse,
        "mae": mean("absolute_error"),
        "mse": mean("squared_error"),
        "bias": mean("error"),
        "r2": 1 - safe_divide(mean("squared_error"), variance * (kinds != "direction"), np.nan),
        "quantile_score": mean("quantile_score"),
        "coverage80": np.where(is_deterministic, np.nan, mean("covered")),
        "brier": np.where(kinds == "rain", mean("brier"), np.nan),
    }
    for index, system in enumerate(systems):
        if system not in ("model", "guidance"):
            skill = 1 - safe_divide(rmse, rmse[..., [index]], np.nan)
            scores[f"skill_{system}"] = np.where(systems != "guidance", skill, np.nan)
    if "guidance" in systems:
        guided_rmse = compute_rmse(sums["guided_squared_error"], sums["guided_cases"])
        raw_guidance_rmse = guided_rmse[..., systems == "guidance"]
        scores["guided_cases"] = sums["guided_cases"].astype(int)
        scores["guided_rmse"] = guided_rmse
        scores["skill_guidance"] = 1 - safe_divide(guided_rmse, raw_guidance_rmse, np.nan)
    return scores
