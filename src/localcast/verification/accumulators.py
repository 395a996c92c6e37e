"""Sufficient statistics of the scores, which are additive over chunks of sites."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

import numpy as np
import xarray as xr

from localcast.core.array_utils import FloatArray, fill_nan_with_zero
from localcast.core.errors import ComputationError
from localcast.core.variables import Variable, get_variable, is_wet

SCORE_DIMS = ("site", "variable", "lead", "system")
CASE_DIMS = ("variable", "site", "issue_time", "lead")
SUM_NAMES = (
    "cases",
    "squared_error",
    "absolute_error",
    "error",
    "quantile_score",
    "covered",
    "brier",
    "observed",
    "observed_squared",
)
GUIDED_SUM_NAMES = ("guided_cases", "guided_squared_error")
GUIDED_REFERENCE_SYSTEMS = ("history", "guidance")
"""The model's forecast without NWP guidance, and the raw guidance, which may have gaps."""


@dataclass(frozen=True)
class ScoreAccumulator:
    """Accumulated statistics of a set of sites.

    `build_score_table` converts the sums to scores, and `assess_skill` tests the losses.
    """

    sums: xr.Dataset
    """Sums over issue times, with the dimensions `SCORE_DIMS`."""
    losses: xr.DataArray
    """Squared error, or the Brier score for precipitation, summed over sites.

    The shape is (variable, system, issue_time, lead). It is NaN where no site was observed.
    """
    guided_losses: xr.DataArray | None = None
    """The same for the cases that had guidance, or None if no guidance was given."""

    @classmethod
    def from_forecasts(cls, forecasts: xr.Dataset, observed: xr.DataArray, step: timedelta) -> Self:
        """Score a chunk of forecasts that has the nine deciles, skipping missing observations.

        A missing forecast raises `ComputationError`, because skipping it would bias the scores in
        the system's favor. Only the raw guidance may have gaps.
        """
        forecasts = forecasts.transpose(
            "quantile_level", "system", *CASE_DIMS, ..., missing_dims="ignore"
        )
        mean, quantiles, wet_probability = (
            forecasts[name].to_numpy() for name in ("mean", "quantiles", "wet_probability")
        )
        observed_values = observed.transpose(*CASE_DIMS).to_numpy()
        quantile_levels = forecasts["quantile_level"].to_numpy()
        systems, variables = forecasts.indexes["system"], forecasts.indexes["variable"]
        has_guidance = "guidance" in systems
        sum_names = (*SUM_NAMES, *GUIDED_SUM_NAMES) if has_guidance else SUM_NAMES
        prefixes = ["", "guided_"] if has_guidance else [""]
        sums = np.zeros((len(sum_names), *mean.shape[:3], mean.shape[-1]))
        losses = np.empty((len(prefixes), *mean.shape[:2], *mean.shape[3:]), np.float32)
        for index in np.ndindex(len(systems), len(variables)):
            system_index, variable_index = index
            target = observed_values[variable_index]
            if systems[system_index] == "guidance":
                target = np.where(np.isnan(mean[index]), np.nan, target)
            terms = _compute_case_terms(
                get_variable(variables[variable_index]),
                target,
                mean[index],
                quantiles[:, *index],
                quantile_levels,
                wet_probability[index],
                step,
            )
            if has_guidance:
                is_guided = forecasts["is_guided"].to_numpy()[variable_index]
                for name in ("cases", "squared_error", "loss"):
                    terms[f"guided_{name}"] = terms[name] * is_guided
            for name in terms.keys() & sum_names:
                # A matrix product is several times faster than `sum` over the issue time axis.
                ones = np.ones(target.shape[1], terms[name].dtype)
                sums[sum_names.index(name), *index] = ones @ terms[name]
            for subset_losses, prefix in zip(losses, prefixes, strict=True):
                has_cases = terms[f"{prefix}cases"].any(0)
                subset_losses[index] = np.where(has_cases, terms[f"{prefix}loss"].sum(0), np.nan)
        if not np.isfinite(sums).all():
            raise ComputationError("A forecast of an observed value is NaN or infinite.")
        coords = {dim: forecasts.indexes[dim] for dim in ("system", *CASE_DIMS)}
        sum_coords = {dim: labels for dim, labels in coords.items() if dim != "issue_time"}
        loss_coords = {dim: labels for dim, labels in coords.items() if dim != "site"}
        sum_arrays = {
            name: (tuple(sum_coords), values) for name, values in zip(sum_names, sums, strict=True)
        }
        return cls(
            xr.Dataset(sum_arrays, sum_coords).transpose(*SCORE_DIMS),
            *(xr.DataArray(values, loss_coords).transpose("variable", ...) for values in losses),
        )

    @classmethod
    def merge(cls, chunks: Iterable[Self]) -> Self:
        """Merge accumulators of disjoint sites, holding only one chunk's losses at a time."""
        sums, total_losses = [], np.full(1, np.nan)
        for chunk in chunks:
            sums.append(chunk.sums)
            losses = np.array(
                [array for array in (chunk.losses, chunk.guided_losses) if array is not None]
            )
            total_losses = np.where(
                np.isnan(total_losses), losses, total_losses + fill_nan_with_zero(losses)
            )
        return cls(
            xr.concat(sums, "site"), *(chunk.losses.copy(data=values) for values in total_losses)
        )


def _compute_case_terms(
    variable: Variable,
    observed: FloatArray,
    mean: FloatArray,
    quantiles: FloatArray,
    quantile_levels: FloatArray,
    wet_probability: FloatArray,
    step: timedelta,
) -> dict[str, FloatArray]:
    """Return each case's contribution to the sums and to the `loss`, or 0 where `observed` is NaN.

    The arrays have shape (site, issue_time, lead), and `quantiles` has a leading level axis. The
    quantile score is twice the mean pinball loss.
    """
    target = variable.unwrap_direction(observed, mean)
    error, pinball_loss, excess = mean - target, np.zeros_like(mean), np.empty_like(mean)
    for quantile, quantile_level in zip(quantiles, quantile_levels.tolist(), strict=True):
        np.subtract(quantile, target, excess)
        pinball_loss -= quantile_level * excess
        pinball_loss += np.maximum(excess, 0, out=excess)
    terms = {
        "cases": np.ones_like(mean),
        "squared_error": error**2,
        "absolute_error": np.abs(error),
        "error": error,
        "quantile_score": pinball_loss * (2 / len(quantile_levels)),
        "covered": ((quantiles[0] <= target) & (target <= quantiles[-1])).astype(np.float32),
        "observed": target.astype(float),
        "observed_squared": np.square(target, dtype=float),
    }
    if variable.kind == "rain":
        terms["brier"] = (wet_probability - is_wet(target, step)) ** 2
    missing_indices = np.nonzero(np.isnan(observed))
    for values in terms.values():
        values[missing_indices] = 0
    return terms | {"loss": terms.get("brier", terms["squared_error"])}
