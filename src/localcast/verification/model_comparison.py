"""Model comparison: each system's errors over seeds, and the significance of their differences.

The variance of a difference has two additive sources: the sampling of the test period, and each
system's random seeds.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from enum import StrEnum
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr

from localcast.core.array_utils import FloatArray
from localcast.core.errors import ComputationError
from localcast.core.variables import get_variable
from localcast.verification.scores import POOLED_LABEL, compute_rmse, escape_site_labels
from localcast.verification.significance import (
    MIN_BLOCK_COUNT,
    SIGNIFICANCE_LEVEL,
    MeanEstimate,
    compute_block_length,
    compute_loss_margin,
)

MIN_SEEDS = 3
"""Fewer give no usable estimate of the variance between seeds, so no two networks are ranked."""


class ComparisonOutcome(StrEnum):
    """The result of a test against the best system. The values fill the `versus_best` column."""

    BEST = "best"
    NOT_SIGNIFICANT = "within chance"
    WORSE = "worse"
    TOO_FEW_CASES = "too few cases"
    TOO_FEW_SEEDS = "too few seeds"


def compute_error_sums(chunk: xr.Dataset) -> xr.Dataset:
    """Return the `squared_error`, `absolute_error` and `cases` of a chunk, summed over leads.

    `chunk` has `mean` and `observed`. A missing forecast raises `ComputationError`.
    """
    mean = chunk["mean"].reset_coords(drop=True)
    observed = chunk["observed"].reset_coords(drop=True)
    errors = (observed - mean).transpose(*mean.dims).astype(float)
    if (observed.notnull() & ~np.isfinite(errors)).any():
        raise ComputationError("A forecast of an observed value is NaN or infinite.")
    for index, name in enumerate(errors.indexes["variable"]):
        errors[{"variable": index}] = get_variable(name).unwrap_direction(
            errors[{"variable": index}], 0
        )
    terms = {"squared_error": errors**2, "absolute_error": abs(errors), "cases": errors.notnull()}
    return xr.Dataset(terms).sum("lead")


@dataclass(frozen=True)
class ModelErrors:
    """The errors of each system for one variable, at one site or pooled over all sites."""

    mse: dict[str, FloatArray]
    """By system, with shape (seed,)."""
    mae: dict[str, FloatArray]
    """By system, with shape (seed,)."""
    case_count: int
    loss_series: dict[str, FloatArray]
    """By system, the seed-mean squared error at each issue time, scaled to average to the MSE."""
    block_length: int
    baselines: Collection[str]
    """The systems that do not depend on a seed."""

    @classmethod
    def from_error_sums(
        cls, runs: xr.Dataset, block_length: int, baselines: Collection[str] = ()
    ) -> Self:
        """Group `compute_error_sums` with shape (run, issue_time) by the coordinate `label`."""
        is_scored = runs["cases"].to_numpy()[0] > 0
        case_count = int(runs["cases"][0].sum())
        labels = runs["label"].to_numpy()
        squared_terms, absolute_terms = (
            {
                system: runs[name].to_numpy()[labels == system][:, is_scored] / case_count
                for system in dict.fromkeys(labels)
            }
            for name in ("squared_error", "absolute_error")
        )
        return cls(
            mse={system: terms.sum(1) for system, terms in squared_terms.items()},
            mae={system: terms.sum(1) for system, terms in absolute_terms.items()},
            case_count=case_count,
            loss_series={
                system: terms.mean(0) * is_scored.sum() for system, terms in squared_terms.items()
            },
            block_length=block_length,
            baselines=baselines,
        )

    def compute_group_rmse(self, systems: Sequence[str]) -> float:
        """Return the RMSE of a group of equally weighted systems."""
        mse_sum = np.sum([self.mse[system].mean() for system in systems])
        return float(compute_rmse(mse_sum, np.array(len(systems))))

    def sort_by_rmse(self, systems: Collection[str]) -> list[str]:
        """Return `systems` by increasing RMSE, keeping their order in ties."""
        return sorted(systems, key=lambda system: self.compute_group_rmse([system]))

    def compare_groups(
        self, systems: Sequence[str], best_systems: Sequence[str]
    ) -> ComparisonOutcome:
        """Test whether the group `systems` has a larger MSE than the group `best_systems`."""
        if systems == best_systems:
            return ComparisonOutcome.BEST
        groups = systems, best_systems
        series, best_series = (
            np.mean([self.loss_series[system] for system in group], 0) for group in groups
        )
        if len(series) < MIN_BLOCK_COUNT * self.block_length:
            return ComparisonOutcome.TOO_FEW_CASES
        margin = compute_loss_margin(best_series, absolute_margin=1e-9)
        if series.mean() - best_series.mean() <= margin:
            return ComparisonOutcome.NOT_SIGNIFICANT
        if all(any(map(self._has_too_few_seeds, group)) for group in groups):
            return ComparisonOutcome.TOO_FEW_SEEDS
        period_estimate = MeanEstimate.from_time_series(series - best_series, self.block_length)
        estimate = period_estimate
        for group in groups:
            seed_samples = [self.mse[system] for system in group]
            estimate = estimate.add_sampling_error(seed_samples, 1 / len(group))
        # The test is two-sided, because the best group was selected on the same data.
        alpha = SIGNIFICANCE_LEVEL / 2
        if estimate.compute_p_value(margin) < alpha:
            return ComparisonOutcome.WORSE
        # Check whether the difference would be significant if the seed variance were known.
        estimate = replace(estimate, degrees_of_freedom=period_estimate.degrees_of_freedom)
        if estimate.compute_p_value(margin) < alpha:
            return ComparisonOutcome.TOO_FEW_SEEDS
        return ComparisonOutcome.NOT_SIGNIFICANT

    def _has_too_few_seeds(self, system: str) -> bool:
        return system not in self.baselines and len(self.mse[system]) < MIN_SEEDS

    def to_table(self) -> pd.DataFrame:
        """Return a row per system, with each score's mean and standard deviation over seeds."""
        best_system = self.sort_by_rmse(self.mse)[0]
        rows = []
        for system, mse in self.mse.items():
            row: dict[str, object] = {"system": system, "seeds": len(mse), "cases": self.case_count}
            scores = {"mae": self.mae[system], "rmse": np.sqrt(mse), "mse": mse}
            for score, values in scores.items():
                row |= {score: values.mean(), f"{score}_sd": _compute_sample_std(values)}
            rows.append(row | {"versus_best": self.compare_groups([system], [best_system]).value})
        return pd.DataFrame(rows)


def group_model_errors(
    runs: xr.Dataset, horizon_duration: timedelta, baselines: Collection[str]
) -> dict[tuple[str, str], ModelErrors]:
    """Return the errors by (site, variable), over the cases that all `runs` have in common.

    The site `POOLED_LABEL` pools all sites.
    """
    runs = runs.where(runs["cases"].min("run") > 0, 0).transpose("run", ...)
    sums_by_site = {POOLED_LABEL: runs}
    if "site" in runs.dims:
        labels = escape_site_labels(runs.indexes["site"])
        sums_by_site = {label: runs.isel(site=index) for index, label in enumerate(labels)}
        sums_by_site[POOLED_LABEL] = runs.sum("site")
    block_length = compute_block_length(runs.indexes["issue_time"], horizon_duration)
    return {
        (site, name): ModelErrors.from_error_sums(variable_sums, block_length, baselines)
        for site, sums in sums_by_site.items()
        for name in runs.indexes["variable"]
        if (variable_sums := sums.sel(variable=name))["cases"].any()
    }


def _compute_sample_std(values: FloatArray) -> float:
    return float(values.std(ddof=1)) if len(values) > 1 else np.nan
