"""The physical constraint tmin <= temp <= tmax on forecasts."""

from itertools import combinations

import numpy as np

from localcast.core.array_utils import BoolArray, FloatArray
from localcast.core.variables import AIR_TEMPERATURES
from localcast.stats.distributions import FallbackDistribution, ForecastsByTarget


def get_guided_masks(forecasts: ForecastsByTarget) -> dict[str, BoolArray]:
    """Return `is_guided` (site, issue, lead) for each target that has a guidance model."""
    return {
        target: forecast.is_guided
        for target, forecast in forecasts.items()
        if isinstance(forecast, FallbackDistribution)
    }


def enforce_temperature_order(
    values: dict[str, FloatArray], guided_masks: dict[str, BoolArray]
) -> None:
    """Enforce tmin <= temp <= tmax in place, ignoring NaN.

    Two values in the wrong order are swapped. If only one of them is guided, it is kept and the
    other is set equal to it.
    """
    targets = [target for target in AIR_TEMPERATURES if target in values]
    for lower_target, upper_target in combinations(targets, 2):
        lower, upper = values[lower_target], values[upper_target]
        is_inverted = lower > upper
        is_lower_guided = np.asarray(guided_masks.get(lower_target, False))
        is_upper_guided = np.asarray(guided_masks.get(upper_target, False))
        should_decrease = is_inverted & (is_upper_guided >= is_lower_guided)
        should_increase = is_inverted & (is_lower_guided >= is_upper_guided)
        lower[should_decrease], upper[should_increase] = (
            upper[should_decrease],
            lower[should_increase],
        )


def compute_constrained_cdf(
    forecasts: ForecastsByTarget,
    is_available: dict[str, BoolArray],
    target: str,
    value: float | FloatArray,
) -> FloatArray:
    """Return the CDF of `target` that corresponds to quantiles after `enforce_temperature_order`.

    `is_available` has shape (site,) for each target. The result has shape (site, issue, lead).
    """
    if target not in AIR_TEMPERATURES:
        return forecasts[target].cdf(value)
    # Exceedance probabilities have the same order as the quantiles: tmin <= temp <= tmax.
    exceedance = {
        name: np.where(is_available[name][:, None, None], 1 - forecasts[name].cdf(value), np.nan)
        for name in forecasts.keys() & AIR_TEMPERATURES
    }
    enforce_temperature_order(exceedance, get_guided_masks(forecasts))
    return 1 - exceedance[target]
