"""The design matrices of the EMOS regressions of one target on NWP guidance.

A change to the number, order or definition of the columns needs a new
`GuidanceDesignConfig.layout_version`.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from localcast.core.array_utils import BoolArray, FloatArray, IntArray, fill_nan_with_zero
from localcast.core.variables import get_variable, get_wet_threshold
from localcast.features.calendar import compute_annual_harmonics, compute_diurnal_harmonics
from localcast.postprocessing.guidance.config import GuidanceDesignConfig
from localcast.postprocessing.guidance.features import EXPECTED_ABSOLUTE_ANOMALY, GuidanceFeatures

LATEST_ERROR_INDEX = 1
"""The more slowly decaying latest error, among the statistics of `recent_errors`."""


@dataclass(frozen=True)
class UnguidedForecast:
    """The ridge forecast and the climatology of one target. Arrays are (site, issue, lead).

    For precipitation, a mean is the logit of the wet probability, and a standard deviation is the
    logarithm of the wet amount.
    """

    mean: FloatArray
    std: FloatArray
    climatological_mean: FloatArray
    climatological_std: FloatArray


@dataclass(frozen=True)
class GuidanceDesignMatrix:
    """The predictors of each forecast. Arrays are (site, issue, lead, ...)."""

    lead: FloatArray
    """The lead time within the NWP run, in steps. NaN where there is no guidance."""
    base_forecast: FloatArray
    """The guidance plus its climatological mean error. For precipitation, the square root of the
    guidance in units of the wet threshold."""
    scale: FloatArray
    """The unit in which the predictors are standardized."""
    location_predictors: FloatArray
    """The predictors of the location parameter."""
    covariate_anomalies: FloatArray
    """The guidance for other variables, as anomalies. NaN where missing."""
    scale_predictors: FloatArray
    """The predictors of the scale parameter."""
    site_indices: IntArray

    @classmethod
    def from_features(
        cls,
        config: GuidanceDesignConfig,
        features: GuidanceFeatures,
        name: str,
        unguided: UnguidedForecast,
        site_indices: IntArray,
    ) -> Self:
        """Build the predictors of the target `name`."""
        columns, target_index = features.schema.columns, features.task.targets.index(name)
        is_rain = get_variable(name).kind == "rain"
        mean_and_std = features.overall_mean_and_std if is_rain else features.mean_and_std
        mean, std = (array[..., : len(columns)] for array in mean_and_std)
        covariate_indices = [index for index, column in enumerate(columns) if column != name]
        anomalies = np.clip((features.values - mean) / std, *config.covariate_range)
        value, lead, mean_error, scale, changes = _extract_target_guidance(features, name, unguided)
        scale_predictors: list[FloatArray] = []
        if is_rain:
            scale = np.full_like(value, np.sqrt(get_wet_threshold(features.task.step)))
            base_forecast = value / scale
            location_predictors = _build_rain_predictors(
                config, base_forecast, mean_error / scale, unguided
            )
        else:
            base_forecast = value + mean_error
            location_predictors, scale_predictors = _build_continuous_predictors(
                config, features, base_forecast, scale, unguided
            )
        changes = np.clip(changes / scale[..., None], -config.max_change, config.max_change)
        other_errors = np.delete(features.recent_errors, target_index, -2)[..., LATEST_ERROR_INDEX]
        contrast_factors = np.where(
            np.array(columns) == name, config.target_contrast_scale, config.covariate_contrast_scale
        ).astype(np.float32)
        location_predictors += [
            *_unstack_columns(config.change_scale * fill_nan_with_zero(changes)),
            *_unstack_columns(features.recent_errors[..., target_index, :]),
            *_unstack_columns(config.observed_anomaly_scale * features.damped_anomalies),
            *_unstack_columns(config.other_error_scale * other_errors),
            *_unstack_columns(features.neighbor_contrast * contrast_factors),
            *_unstack_columns(
                config.error_contrast_scale * features.neighbor_error_contrast[..., target_index, :]
            ),
        ]
        scale_predictors += [
            *_unstack_columns(np.sqrt(np.abs(fill_nan_with_zero(changes)))),
            *_unstack_columns(np.isnan(changes)),
            *_unstack_columns(features.recent_absolute_errors[..., target_index, :]),
            1 - features.error_coverage[..., target_index],
        ]
        return cls(
            lead=lead.astype(np.float32),
            base_forecast=base_forecast,
            scale=scale + 0 * base_forecast,
            location_predictors=_stack_columns(location_predictors),
            covariate_anomalies=anomalies[..., covariate_indices],
            scale_predictors=_stack_columns(scale_predictors),
            site_indices=np.broadcast_to(site_indices[:, None, None], base_forecast.shape),
        )

    def concatenate_issues(self, other: Self) -> Self:
        """Return this matrix followed by `other` along the issue axis."""
        pairs = zip(self._get_arrays(), other._get_arrays(), strict=True)
        return type(self)(*(np.concatenate(pair, 1) for pair in pairs))

    def select_cases(self, selection: BoolArray | IntArray) -> Self:
        """Return each array indexed by `selection`, which leaves one leading axis of cases."""
        return type(self)(*(array[selection] for array in self._get_arrays()))

    def _get_arrays(self) -> tuple[np.ndarray, ...]:
        """Return the fields in the order of the constructor's parameters."""
        return (
            self.lead,
            self.base_forecast,
            self.scale,
            self.location_predictors,
            self.covariate_anomalies,
            self.scale_predictors,
            self.site_indices,
        )


class _TargetGuidance(NamedTuple):
    """The guidance for the target variable itself."""

    value: FloatArray
    lead: FloatArray
    mean_error: FloatArray
    """The climatological mean of the observation minus the guidance."""
    error_std: FloatArray
    changes: FloatArray
    """(..., 3): the previous day's run, the previous step and the next step, minus `value`."""


def _extract_target_guidance(
    features: GuidanceFeatures, name: str, unguided: UnguidedForecast
) -> _TargetGuidance:
    """A target with no column takes its climatological mean, at the shortest lead of any column."""
    columns, target_index = features.schema.columns, features.task.targets.index(name)
    if name not in columns:
        value = fill_nan_with_zero(
            unguided.climatological_mean * (get_variable(name).kind != "rain")
        )
        lead = np.fmin.reduce(np.where(np.isnan(features.values), np.nan, features.leads), -1)
        changes = np.zeros((*value.shape, 3), np.float32)
        return _TargetGuidance(
            value, lead, 0 * unguided.climatological_mean, unguided.climatological_std, changes
        )
    column = columns.index(name)
    value = features.values[..., column]
    lead = np.where(np.isnan(value), np.nan, features.leads[..., column])
    mean_error, error_std = (
        array[..., len(columns) + target_index] for array in features.mean_and_std
    )
    adjacent = np.concatenate(
        [features.previous_run_values[..., [column]], features.adjacent_values[..., column, :]], -1
    )
    changes = adjacent - value[..., None]
    return _TargetGuidance(fill_nan_with_zero(value), lead, mean_error, error_std, changes)


def _build_continuous_predictors(
    config: GuidanceDesignConfig,
    features: GuidanceFeatures,
    base_forecast: FloatArray,
    error_std: FloatArray,
    unguided: UnguidedForecast,
) -> tuple[list[FloatArray], list[FloatArray]]:
    """Return the predictors of the location and of the scale that a continuous target adds."""
    anomaly = base_forecast - unguided.climatological_mean
    disagreement = unguided.mean - base_forecast
    standardized_anomaly = anomaly / unguided.climatological_std
    scaled_disagreement = disagreement / error_std
    # The inverse-variance weight of the unguided forecast, which assumes independent errors.
    unguided_weight = error_std**2 / (error_std**2 + unguided.std**2)
    epoch_days = features.valid_epoch_days.ravel()
    cycles = np.hstack(
        [
            compute_annual_harmonics(epoch_days, 1),
            compute_diurnal_harmonics(epoch_days, 1, features.task.step),
        ]
    )
    harmonics = _unstack_columns(cycles.reshape(*features.valid_epoch_days.shape, -1))
    location_predictors = [
        anomaly / error_std,
        standardized_anomaly,
        np.abs(standardized_anomaly) - EXPECTED_ABSOLUTE_ANOMALY,
        config.disagreement_scale * scaled_disagreement,
        config.weighted_disagreement_scale * unguided_weight * scaled_disagreement,
        np.ones_like(base_forecast),
    ]
    location_predictors += [
        config.harmonic_scale * harmonic * factor
        for harmonic in harmonics
        for factor in (1, standardized_anomaly)
    ]
    scale_predictors = [
        np.log(unguided.climatological_std / error_std),
        np.log(unguided.std / unguided.climatological_std),
        np.sqrt(np.abs(disagreement) / unguided.std),
        np.clip(standardized_anomaly, 0, config.max_scale_anomaly),
        np.clip(standardized_anomaly, -config.max_scale_anomaly, 0),
        *harmonics,
    ]
    return location_predictors, scale_predictors


def _build_rain_predictors(
    config: GuidanceDesignConfig,
    sqrt_amount: FloatArray,
    mean_error: FloatArray,
    unguided: UnguidedForecast,
) -> list[FloatArray]:
    """`sqrt_amount` is the square root of the guidance, in units of the wet threshold."""
    return [
        np.ones_like(sqrt_amount),
        config.rain_log_scale * np.log1p(sqrt_amount),
        np.log(sqrt_amount**2 + config.rain_log_offset) / 2,
        config.rain_sqrt_scale * sqrt_amount,
        np.sign(sqrt_amount),
        unguided.mean - unguided.climatological_mean,
        unguided.climatological_mean,
        unguided.climatological_std,
        config.rain_bias_scale * mean_error,
    ]


def _unstack_columns(array: np.ndarray) -> list[FloatArray]:
    return list(np.moveaxis(array, -1, 0))


def _stack_columns(columns: list[FloatArray]) -> FloatArray:
    return np.stack(np.broadcast_arrays(*columns), -1, dtype=np.float32)
