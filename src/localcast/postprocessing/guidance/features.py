"""Predictors from NWP guidance: its values, their climatology and its recent errors."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from localcast.core.array_utils import (
    BoolArray,
    FloatArray,
    IntArray,
    compute_nanmean,
    fill_nan_with_zero,
    safe_divide,
)
from localcast.core.variables import get_variable
from localcast.features.batch import FeatureBatch
from localcast.features.calendar import count_steps, to_epoch_days
from localcast.features.climatology import HarmonicClimatology
from localcast.features.encoding import find_channel_indices
from localcast.features.rolling import compute_rolling_sums, forward_fill_with_age
from localcast.features.task import ForecastTask
from localcast.postprocessing.guidance.asof_index import GuidanceIndex, to_step_numbers
from localcast.postprocessing.guidance.config import GuidanceFeatureConfig

EXPECTED_ABSOLUTE_ANOMALY = 0.8
"""The mean absolute value of a standard normal variable, rounded. It centers a predictor."""
MIN_SKEWED_FRACTION = 0.65
"""A non-negative column is right-skewed if more than this fraction is below its mean."""
AUGMENTATION_PROBABILITY = 0.3
"""The probability that an augmented issue time loses its earlier runs, or its covariates."""
MeanAndStd = tuple[FloatArray, FloatArray]


@dataclass(frozen=True)
class GuidanceSchema:
    """The columns of the guidance and their transforms."""

    columns: tuple[str, ...]
    sqrt_mask: BoolArray
    """(column,): True for right-skewed amounts, which get a square-root transform."""

    @classmethod
    def from_index(cls, columns: tuple[str, ...], index: GuidanceIndex, task: ForecastTask) -> Self:
        """Transform precipitation, and any right-skewed generic column that is not a target."""
        values = index.values[1:]
        is_below_mean = np.where(np.isnan(values), np.nan, values < compute_nanmean(values, 0))
        is_skewed = ~(values < 0).any(0) & (compute_nanmean(is_below_mean, 0) > MIN_SKEWED_FRACTION)
        kinds = np.array([get_variable(name).kind for name in columns])
        is_generic_covariate = (kinds == "plain") & ~np.isin(columns, task.targets)
        return cls(columns, (kinds == "rain") | (is_skewed & is_generic_covariate))

    def read_values(self, index: GuidanceIndex, row_indices: IntArray) -> FloatArray:
        """Return the transformed values at `row_indices`, with a last axis of columns."""
        values = index.values[row_indices]
        values[..., self.sqrt_mask] = np.sqrt(np.maximum(values[..., self.sqrt_mask], 0))
        return values

    def compute_latest_forecasts(
        self,
        index: GuidanceIndex,
        site_indices: IntArray,
        values: FloatArray,
        valid_steps: IntArray,
        task: ForecastTask,
    ) -> FloatArray:
        """Return the last forecast of each column before each valid time, then its target errors.

        `values` holds the encoded observations (site, time, channel). The result is (site, time,
        column + target). An error is observed minus forecast, and NaN if the target has no column.
        """
        forecast = self.read_values(
            index, index.find_rows(site_indices[:, None], valid_steps, valid_steps - 1)
        )
        errors = np.full((*forecast.shape[:2], len(task.targets)), np.nan, np.float32)
        for target_index, name in enumerate(task.targets):
            if name in self.columns:
                observed = values[..., find_channel_indices(task.targets, name)[-1]]
                if get_variable(name).kind == "rain":
                    observed = np.sqrt(np.expm1(observed))
                errors[..., target_index] = observed - forecast[..., self.columns.index(name)]
        return np.concatenate([forecast, errors], -1)


@dataclass(frozen=True)
class GuidanceInputs:
    """The inputs of `GuidanceFeatures`, for a chunk of sites followed by their neighbors."""

    guidance_index: GuidanceIndex
    site_indices: IntArray
    """(site,): the site indices in the guidance index."""
    neighbor_rows: IntArray
    """(site of the chunk, neighbor): row indices into the site axis of these arrays."""
    values: FloatArray
    """(site, time, channel): encoded observations. They end with the features, and may start
    earlier."""
    climatology: HarmonicClimatology
    """The climatology of the channels of `GuidanceSchema.compute_latest_forecasts`."""
    mean_and_std: MeanAndStd
    """That climatology as (site, time, channel), from the start of `values` to the last valid time
    that is required."""


@dataclass(frozen=True)
class GuidanceFeatures:
    """Guidance predictors for a chunk of sites.

    Each array broadcasts to (site, issue, lead), followed by the axes that its docstring gives.
    Guidance values are NaN where no run covers the valid time.
    """

    task: ForecastTask
    schema: GuidanceSchema
    values: FloatArray
    """(column): the transformed values of the latest run."""
    leads: IntArray
    """(column): the lead time, in steps, within the run that provided each value."""
    previous_run_values: FloatArray
    """(column): the values as of one day before the issue time."""
    adjacent_values: FloatArray
    """(column, 2): the values for the steps before and after the valid time."""
    mean_and_std: MeanAndStd
    """(column + target): the climatology of the guidance and of its errors at the valid time."""
    overall_mean_and_std: MeanAndStd
    """(column + target): the same over all seasons."""
    recent_errors: FloatArray
    """(target, statistic): see `_compute_recent_errors`. Standardized, and 0 if unknown."""
    recent_absolute_errors: FloatArray
    """(target, window): the running mean of the absolute standardized error, centered."""
    error_coverage: FloatArray
    """(target): the square root of the fraction of the recent errors that is known."""
    neighbor_contrast: FloatArray
    """(column): the neighbors' mean guidance anomaly minus the site's."""
    neighbor_error_contrast: FloatArray
    """(target, statistic): the neighbors' mean recent error minus the site's."""
    damped_anomalies: FloatArray
    """(2 * channel): the site's residual anomalies and its neighbors' mean residuals at the issue
    time, decaying exponentially with the lead."""
    valid_epoch_days: FloatArray
    """The valid times as epoch days. The shape is (issue, lead), with no site axis."""

    @classmethod
    def from_inputs(
        cls,
        config: GuidanceFeatureConfig,
        schema: GuidanceSchema,
        inputs: GuidanceInputs,
        features: FeatureBatch,
        issue_indices: IntArray,
    ) -> Self:
        """Compute the predictors at `issue_indices`, which index `features.time`."""
        task, index, column_count = features.task, inputs.guidance_index, len(schema.columns)
        steps_per_day, chunk = count_steps(1, task.step), slice(len(features.site_indices))
        damped_anomalies = _compute_damped_anomalies(config, features, issue_indices)

        # From here on, time indices refer to `inputs.values`, which may start earlier.
        time = pd.date_range(end=features.time[-1], periods=inputs.values.shape[1], freq=task.step)
        issue_indices = issue_indices + len(time) - len(features.time)
        valid_indices = issue_indices[:, None] + task.leads
        step_numbers = to_step_numbers(time, task.step)

        def find_rows(sites: slice, valid_offset: int = 0, issue_lag: int = 0) -> IntArray:
            valid_steps = step_numbers[0] + valid_indices + valid_offset
            issue_steps = step_numbers[issue_indices, None] - issue_lag
            return index.find_rows(inputs.site_indices[sites, None, None], valid_steps, issue_steps)

        latest_rows = find_rows(slice(None))
        values = schema.read_values(index, latest_rows)
        mean, std = (array.take(valid_indices, 1, mode="clip") for array in inputs.mean_and_std)
        anomalies = (values - mean[..., :column_count]) / std[..., :column_count]
        anomalies = np.clip(anomalies, -config.max_guidance_anomaly, config.max_guidance_anomaly)
        adjacent_values = [
            schema.read_values(index, find_rows(chunk, offset)) for offset in (-1, 1)
        ]
        overall_mean = inputs.climatology.mean_weights[chunk, None, None, :, 0]
        overall_variance = inputs.climatology.variance_weights[chunk, None, None, :, 0]
        overall_std = np.sqrt(np.abs(overall_variance) + 1e-8)

        errors = _compute_standardized_errors(schema, inputs, step_numbers, task)
        errors = np.clip(errors, -config.max_standardized_error, config.max_standardized_error)
        recent_errors = _compute_recent_errors(config, errors, issue_indices, task)
        absolute_errors = _compute_shrunk_means(
            config,
            np.abs(errors[chunk]) - EXPECTED_ABSOLUTE_ANOMALY,
            config.absolute_error_window_days,
            steps_per_day,
        )
        coverage_window = config.error_coverage_days * steps_per_day
        is_valid = np.float32(1) - np.isnan(errors[chunk])
        error_coverage = compute_rolling_sums(is_valid, [coverage_window])[0] / coverage_window
        return cls(
            task=task,
            schema=schema,
            values=values[chunk],
            leads=index.leads[latest_rows[chunk]],
            previous_run_values=schema.read_values(
                index, find_rows(chunk, issue_lag=steps_per_day)
            ),
            adjacent_values=np.stack(adjacent_values, -1),
            mean_and_std=(mean[chunk], std[chunk]),
            overall_mean_and_std=(overall_mean.astype(np.float32), overall_std.astype(np.float32)),
            recent_errors=recent_errors[chunk],
            recent_absolute_errors=absolute_errors[:, issue_indices, None],
            error_coverage=np.sqrt(error_coverage[:, issue_indices, None]),
            neighbor_contrast=_compute_neighbor_contrast(anomalies, inputs.neighbor_rows),
            neighbor_error_contrast=_compute_neighbor_contrast(
                np.where(recent_errors == 0, np.nan, recent_errors), inputs.neighbor_rows
            ),
            damped_anomalies=damped_anomalies,
            valid_epoch_days=to_epoch_days(time[:1])
            + valid_indices * (task.step / pd.Timedelta(days=1)),
        )

    def get_raw_forecast(self, name: str) -> FloatArray:
        """Return the raw guidance (site, issue, lead) for the variable `name`, in its unit."""
        if name not in self.schema.columns:
            return np.full(self.values.shape[:-1], np.nan, np.float32)
        column = self.schema.columns.index(name)
        return self.values[..., column] ** (2 if self.schema.sqrt_mask[column] else 1)

    def simulate_missing_inputs(self, rng: np.random.Generator) -> Self:
        """Return a copy with inputs removed that users may lack at forecast time.

        Random issue times lose all earlier runs, and others lose the columns that are not targets.
        """
        draws = rng.random((2, self.values.shape[1], 1, 1))
        drop_history, drop_covariates = draws < AUGMENTATION_PROBABILITY
        is_target = np.isin(self.schema.columns, self.task.targets)
        drop_columns = drop_covariates & ~is_target & is_target.any()
        return replace(
            self,
            values=np.where(drop_columns, np.nan, self.values),
            previous_run_values=np.where(drop_history, np.nan, self.previous_run_values),
            recent_errors=self.recent_errors * ~drop_history[..., None],
            recent_absolute_errors=self.recent_absolute_errors * ~drop_history[..., None],
            error_coverage=self.error_coverage * ~drop_history,
            neighbor_contrast=self.neighbor_contrast * ~drop_columns,
            neighbor_error_contrast=self.neighbor_error_contrast * ~drop_history[..., None],
        )


def _compute_damped_anomalies(
    config: GuidanceFeatureConfig, features: FeatureBatch, issue_indices: IntArray
) -> FloatArray:
    """Return `GuidanceFeatures.damped_anomalies`: (site, issue, lead, 2 * channel)."""
    task = features.task
    residuals = features.neighbor_residuals[:, issue_indices]
    neighbor_term = config.neighbor_residual_scale * (residuals.sum(2) / max(residuals.shape[2], 1))
    anomalies = np.concatenate([features.residual_anomaly[:, issue_indices], neighbor_term], -1)
    decay_steps = config.anomaly_decay_days * count_steps(1, task.step)
    return anomalies[:, :, None] * np.exp((1 - task.leads[:, None]) / decay_steps, dtype=np.float32)


def _compute_standardized_errors(
    schema: GuidanceSchema, inputs: GuidanceInputs, step_numbers: IntArray, task: ForecastTask
) -> FloatArray:
    """Return (site, time, target): the latest forecasts' errors as anomalies."""
    column_count = len(schema.columns)
    latest = schema.compute_latest_forecasts(
        inputs.guidance_index, inputs.site_indices, inputs.values, step_numbers, task
    )
    mean, std = (array[:, : len(step_numbers), column_count:] for array in inputs.mean_and_std)
    return (latest[..., column_count:] - mean) / std


def _compute_neighbor_contrast(values: FloatArray, neighbor_rows: IntArray) -> FloatArray:
    """Return the mean of the neighbors' valid `values` minus the site's, or 0 if undefined."""
    total, count = np.zeros((2, len(neighbor_rows), *values.shape[1:]), np.float32)
    is_valid, filled = ~np.isnan(values), fill_nan_with_zero(values)
    for row_indices in neighbor_rows.T:
        total += filled[row_indices]
        count += is_valid[row_indices]
    return fill_nan_with_zero(safe_divide(total, count, np.nan) - values[: len(neighbor_rows)])


def _compute_shrunk_means(
    config: GuidanceFeatureConfig,
    values: FloatArray,
    window_days: tuple[int, ...],
    steps_per_day: int,
) -> FloatArray:
    """Return the running means (site, time, target, window), shrunk to 0 by a pseudo-count."""
    windows = [steps_per_day * length for length in window_days]
    sums = compute_rolling_sums(fill_nan_with_zero(values), windows)
    valid_counts = compute_rolling_sums(np.float32(1) - np.isnan(values), windows)
    pseudo_counts = [
        steps_per_day
        * min(config.pseudo_count_scale * np.sqrt(length), config.max_pseudo_count_days)
        for length in window_days
    ]
    means = [
        total / (count + pseudo_count)
        for total, count, pseudo_count in zip(sums, valid_counts, pseudo_counts, strict=True)
    ]
    return np.stack(means, -1, dtype=np.float32)


def _compute_recent_errors(
    config: GuidanceFeatureConfig, errors: FloatArray, issue_indices: IntArray, task: ForecastTask
) -> FloatArray:
    """Return (site, issue, lead, target, statistic) from `errors` (site, time, target).

    The statistics are the latest error at each of `error_decay_days`, the running means and, for
    sub-daily data, the running means at the valid time's time of day.
    """
    steps_per_day = count_steps(1, task.step)
    last_valid, age_steps = forward_fill_with_age(errors)
    elapsed_steps = age_steps[:, issue_indices, None] + task.leads[:, None] - np.float32(1)
    elapsed_days = elapsed_steps / steps_per_day
    latest_error = fill_nan_with_zero(last_valid[:, issue_indices, None])
    damped = [
        latest_error * np.exp(-elapsed_days / decay_days) for decay_days in config.error_decay_days
    ]
    means = _compute_shrunk_means(config, errors, config.error_window_days, steps_per_day)
    statistics = [np.stack(damped, -1), np.repeat(means[:, issue_indices, None], task.horizon, 2)]
    if steps_per_day > 1:
        padded = np.pad(errors, ((0, 0), (0, -errors.shape[1] % steps_per_day), (0, 0)))
        by_day = padded.reshape(len(errors), -1, steps_per_day * errors.shape[-1])
        diurnal_means = _compute_shrunk_means(config, by_day, config.diurnal_error_window_days, 1)
        diurnal_means = diurnal_means.reshape(*padded.shape, -1)
        # The last step, up to the issue time, that has the valid time's time of day.
        time_indices = issue_indices[:, None] - -task.leads % steps_per_day
        is_in_range = (time_indices >= 0)[..., None, None]
        statistics.append(diurnal_means.take(time_indices, 1, mode="clip") * is_in_range)
    return np.concatenate(statistics, -1, dtype=np.float32)
