"""The ridge forecaster's design matrix (issue, predictor) for one site.

A change to the number, order or definition of the columns needs a new `RidgeConfig.layout_version`.
"""

import numpy as np

from localcast.core.array_utils import FloatArray, IntArray
from localcast.features.batch import FeatureBatch
from localcast.features.calendar import (
    compute_annual_harmonics,
    compute_diurnal_harmonics,
    compute_interactions,
    count_steps,
    to_epoch_days,
)
from localcast.models.ridge.config import RidgeConfig

DIURNAL_INTERACTION_ORDER = 4
"""The number of diurnal harmonics by which a coefficient varies with the issue time."""
MAX_DIURNAL_LAGS = 24
"""Limits the number of predictors when the step is shorter than one hour."""


def build_site_predictors(
    config: RidgeConfig, features: FeatureBatch, row: int, issue_indices: IntArray
) -> FloatArray:
    """Return the autoregressive predictors of the site at `row` of `features`.

    They are lags and running means of the residual anomaly, and interactions of some of those with
    annual and diurnal harmonics and with the static features.
    """
    task, anomalies = features.task, features.residual_anomaly[row]
    steps_per_day = count_steps(1, task.step)
    epoch_days = to_epoch_days(features.time[issue_indices])
    lag_0, lag_1, lag_2 = (_take_or_zero(anomalies, issue_indices - lag) for lag in range(3))
    windows = _list_subdaily_windows(steps_per_day)
    windows += [steps_per_day * length for length in config.mean_window_days]
    means = _compute_window_means(anomalies, issue_indices, windows)
    low_frequency = (
        features.low_frequency_anomaly[row, issue_indices] * features.has_seasonal_cycle[row]
    )
    columns = [
        lag_0,
        lag_0 - lag_1,
        lag_1 - lag_2,
        *means,
        config.low_frequency_scale * low_frequency,
    ]
    interacting = [lag_0, lag_0 - lag_1, means[0]]
    if steps_per_day > 1:
        targets = anomalies[:, : task.target_channel_count]
        lags = np.unique(
            np.linspace(0, steps_per_day, MAX_DIURNAL_LAGS, endpoint=False).astype(int)
        )
        columns += [
            _take_or_zero(targets, issue_indices - lag) for lag in (*lags, steps_per_day) if lag > 2
        ]
        columns += [
            config.diurnal_profile_scale
            * _compute_diurnal_profile(targets, issue_indices, lags, steps_per_day, day_count)
            for day_count in config.diurnal_profile_window_days
        ]
        interacting += [means[1], _take_or_zero(anomalies, issue_indices - steps_per_day)]
    harmonics = np.concatenate(
        [
            config.annual_interaction_scale * compute_annual_harmonics(epoch_days, 1),
            compute_diurnal_harmonics(epoch_days, DIURNAL_INTERACTION_ORDER, task.step),
        ],
        1,
    )
    site_features = config.static_interaction_scale * features.static_features[row]
    static_features = np.tile(site_features, (len(issue_indices), 1))
    for modulators in (harmonics, static_features):
        columns.append(compute_interactions(np.concatenate(interacting, 1), modulators))
    return np.concatenate(columns, 1, dtype=np.float32)


def build_neighbor_predictors(
    config: RidgeConfig, features: FeatureBatch, row: int, issue_indices: IntArray
) -> FloatArray:
    """Return the neighbor residuals at lags 0 and 1, their means and harmonic interactions."""
    residuals = features.neighbor_residuals[row].reshape(len(features.time), -1)
    step = features.task.step
    epoch_days, lag_0 = to_epoch_days(features.time[issue_indices]), residuals[issue_indices]
    harmonics = config.neighbor_interaction_scale * np.concatenate(
        [compute_annual_harmonics(epoch_days, 1), compute_diurnal_harmonics(epoch_days, 1, step)], 1
    )
    windows = _list_subdaily_windows(count_steps(1, step))
    columns = [
        lag_0,
        config.neighbor_lag_scale * _take_or_zero(residuals, issue_indices - 1),
        *_compute_window_means(residuals, issue_indices, windows),
        compute_interactions(lag_0, harmonics),
    ]
    return np.concatenate(columns, 1, dtype=np.float32)


def _list_subdaily_windows(steps_per_day: int) -> list[int]:
    """Return windows of a quarter of a day and of one day, or none for daily data."""
    return [max(steps_per_day // 4, 2), steps_per_day] if steps_per_day > 1 else []


def _compute_window_means(
    values: FloatArray, issue_indices: IntArray, windows: list[int]
) -> list[FloatArray]:
    """Return the mean of `values` (time, channel) over each window that ends at an issue time."""
    if not windows:
        return []
    cumulative = np.cumsum(values, 0, float)
    means = (
        (cumulative[issue_indices] - _take_or_zero(cumulative, issue_indices - window)) / window
        for window in windows
    )
    return [mean.astype(np.float32) for mean in means]


def _compute_diurnal_profile(
    values: FloatArray, issue_indices: IntArray, lags: IntArray, steps_per_day: int, day_count: int
) -> FloatArray:
    """Return (issue, lag * channel): the centered mean diurnal cycle over `day_count` days."""
    window = day_count * steps_per_day
    start = max(issue_indices.min(initial=len(values)) - window, 0)
    weighted = values[start:] / day_count
    mean = weighted.copy()
    for offset in range(steps_per_day, min(window, len(weighted)), steps_per_day):
        mean[offset:] += weighted[:-offset]
    profile = _take_or_zero(mean, issue_indices[:, None] - start - lags)
    return (profile - profile.mean(1, keepdims=True)).reshape(len(issue_indices), -1)


def _take_or_zero(values: FloatArray, time_indices: IntArray) -> FloatArray:
    """Return `values[time_indices]`, with 0 at negative indices."""
    result = values.take(time_indices, 0, mode="clip")
    result[time_indices < 0] = 0
    return result
