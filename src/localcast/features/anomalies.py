"""Standardized anomalies, their low-frequency component and their volatility."""

import numpy as np

from localcast.core.array_utils import FloatArray
from localcast.features.calendar import count_steps
from localcast.features.climatology import HarmonicClimatology
from localcast.features.config import FeatureConfig
from localcast.features.rolling import compute_running_mean, shift_in_time
from localcast.features.task import ForecastTask

UNSHRUNK_PRIOR_WEIGHT = 1e-6
"""Only avoids a division by zero where a window has no observation."""
MIN_DECORRELATION = 0.01
"""The floor of 1 - r, which keeps the volatility of a nearly constant series finite."""


def standardize_values(
    values: FloatArray, mean: FloatArray, std: FloatArray, max_anomaly: float
) -> FloatArray:
    """Return the standardized anomalies of `values`, clipped to ±`max_anomaly`."""
    return np.clip((values - mean) / std, -max_anomaly, max_anomaly)


def compute_low_frequency_anomaly(
    task: ForecastTask,
    anomalies: FloatArray,
    climatology: HarmonicClimatology,
    config: FeatureConfig,
    warmup_steps: int = 0,
) -> FloatArray:
    """Return the running mean of `anomalies` (site, time, channel), after `warmup_steps`.

    It captures slow shifts, such as a warm year or a relocated sensor. It is 0 for precipitation.
    """

    def compute_mean(window_days: tuple[int, ...], prior_weight: float) -> FloatArray:
        windows = [count_steps(length, task.step) for length in window_days]
        return compute_running_mean(anomalies, windows, prior_weight, warmup_steps)

    result = compute_mean(config.low_frequency_window_days, config.low_frequency_prior_weight)
    if (climatology.is_fitted & ~climatology.has_seasonal_cycle).any():
        unshrunk_mean = compute_mean(config.season_tracking_window_days, UNSHRUNK_PRIOR_WEIGHT)
        result = np.where(climatology.has_seasonal_cycle[:, None], result, unshrunk_mean)
    result[..., np.array(task.channel_kinds) == "rain"] = 0
    return result


def compute_volatility(
    task: ForecastTask,
    anomalies: FloatArray,
    autocorrelation: FloatArray,
    config: FeatureConfig,
    warmup_steps: int,
) -> FloatArray:
    """Return the running mean of the absolute one-day change over its expected value, minus 1.

    `anomalies` is (site, time, channel) and `autocorrelation` is (lag, channel). The result is
    (site, time after `warmup_steps`, target channel).
    """
    steps_per_day, targets = count_steps(1, task.step), anomalies[..., : task.target_channel_count]
    change = np.abs(targets - shift_in_time(targets, steps_per_day))
    # For standard normal X and Y with correlation r, E|X - Y| = 2 * sqrt((1 - r) / pi).
    one_day_correlation = autocorrelation[steps_per_day, : task.target_channel_count]
    expected_change = 2 * np.sqrt(np.maximum(1 - one_day_correlation, MIN_DECORRELATION) / np.pi)
    windows = [steps_per_day * length for length in config.volatility_window_days]
    return compute_running_mean(
        change / expected_change - 1, windows, config.volatility_prior_weight, warmup_steps
    )
