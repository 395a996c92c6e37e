"""Marginal statistics of each system's forecasts: mean, quantiles and wet probability."""

import numpy as np

from localcast.core.array_utils import BoolArray, FloatArray
from localcast.core.variables import get_variable, is_wet
from localcast.features.task import ForecastTask
from localcast.inference.request import FORECAST_DIMS, DatasetVariables, InferenceRequest
from localcast.postprocessing.constraints import enforce_temperature_order, get_guided_masks
from localcast.stats.distributions import Distribution, FallbackDistribution, ForecastsBySystem

DETERMINISTIC_SYSTEM_SOURCES = {"persistence": "climatology", "guidance": "model"}
"""For each system that gives a point forecast, the probabilistic system that it is derived from."""


def get_source_system(system: str) -> str:
    """Return the system whose distributions are needed to compute the output of `system`."""
    return DETERMINISTIC_SYSTEM_SOURCES.get(system, system)


def compute_marginals(
    forecasts: ForecastsBySystem,
    last_values: FloatArray,
    is_available: BoolArray,
    request: InferenceRequest,
    task: ForecastTask,
) -> DatasetVariables:
    """Return the variables `mean`, `wet_probability` and `quantiles` for `request.systems`.

    `last_values` (site, issue, target) are the most recent observations. All results are NaN where
    `is_available` (target, site) is False.
    """
    shape = (len(request.systems), len(task.targets), *last_values.shape[:2], task.horizon)
    mean, wet_probability = np.full((2, *shape), np.nan, np.float32)
    quantiles = np.empty((len(request.quantile_levels), *shape), np.float32)
    for system_index, system in enumerate(request.systems):
        by_target = forecasts[get_source_system(system)]
        for target_index, (target, forecast) in enumerate(by_target.items()):
            index = np.s_[..., system_index, target_index, :, :, :]
            is_precipitation = get_variable(target).kind == "rain"
            if system in DETERMINISTIC_SYSTEM_SOURCES:
                point = _get_point_forecast(system, forecast, last_values[..., [target_index]])
                quantiles[index] = mean[index] = point
                if is_precipitation:
                    wet_probability[index] = is_wet(mean[index], task.step)
            else:
                mean[index] = forecast.mean
                quantiles[index] = forecast.compute_quantiles(np.array(request.quantile_levels))
                if is_precipitation:
                    wet_probability[index] = getattr(forecast, "wet_probability", np.nan)
    wet_probability[:, ~is_available] = np.nan
    for array in (mean, quantiles):
        array[..., ~is_available, :, :] = np.nan
        by_system = np.moveaxis(array, (-5, -4), (0, 1))
        for system, values in zip(request.systems, by_system, strict=True):
            guided_masks = get_guided_masks(forecasts[get_source_system(system)])
            enforce_temperature_order(dict(zip(task.targets, values, strict=True)), guided_masks)
    return {
        "mean": (FORECAST_DIMS, mean),
        "wet_probability": (FORECAST_DIMS, wet_probability),
        "quantiles": (("quantile_level", *FORECAST_DIMS), quantiles),
    }


def _get_point_forecast(
    system: str, forecast: Distribution, last_values: FloatArray
) -> FloatArray | float:
    if system == "guidance":
        return forecast.raw_guidance if isinstance(forecast, FallbackDistribution) else np.nan
    # Without a recent observation, persistence falls back to the climatological mean.
    return np.where(np.isnan(last_values), forecast.mean, last_values)
