"""Reliability (calibration) of a variable's quantiles and precipitation probabilities."""

from datetime import timedelta

import numpy as np
import pandas as pd
import xarray as xr

from localcast.core.array_utils import FloatArray, IntArray
from localcast.core.variables import get_variable, is_wet

RELIABILITY_BIN_COUNT = 10


def assign_probability_bins(probabilities: FloatArray) -> IntArray:
    """Return the index of each probability's bin. Bins are [low, high), and the last includes 1."""
    return np.minimum(probabilities * RELIABILITY_BIN_COUNT, RELIABILITY_BIN_COUNT - 1).astype(int)


def compute_variable_reliability(forecasts: xr.Dataset, name: str, step: timedelta) -> pd.DataFrame:
    """Return the points of a reliability diagram for one system's forecasts of variable `name`.

    The columns are the forecast `probability`, the observed `frequency` and the number of `cases`.
    For precipitation, the outcome is a wet step and each row is a probability bin. For other
    variables, the outcome is a value below a quantile and each row is a quantile level.
    """
    selected, variable = forecasts.sel(variable=name), get_variable(name)
    is_observed = selected["observed"].notnull().to_numpy()
    unwrapped = variable.unwrap_direction(selected["observed"], selected["mean"])
    observed = unwrapped.to_numpy()[is_observed]
    if variable.kind == "rain":
        probabilities = selected["wet_probability"].to_numpy()[is_observed]
        cases = pd.DataFrame({"probability": probabilities, "frequency": is_wet(observed, step)})
        bins = cases.groupby(assign_probability_bins(probabilities))
        return bins.mean().assign(cases=bins.size())
    quantiles = selected["quantiles"].transpose("quantile_level", ...).to_numpy()
    is_below = observed < quantiles[:, is_observed]
    frequencies = is_below.sum(1) / max(len(observed), 1)
    return pd.DataFrame(
        {
            "probability": selected["quantile_level"],
            "frequency": frequencies,
            "cases": len(observed),
        }
    )
