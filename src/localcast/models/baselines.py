"""The reference models: climatology and damped persistence."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from localcast.calibration.calibrators import Calibration
from localcast.calibration.prediction import AnomalyPrediction
from localcast.calibration.valid_time_climatology import ValidTimeClimatology
from localcast.core.array_utils import FloatArray, compute_nanmean, safe_divide
from localcast.models.base import FitContext, FitResult, ForecastModel, ModelCapabilities
from localcast.models.inputs import ModelInputs
from localcast.models.persistence_state import PersistenceState
from localcast.stats.distributions import ForecastsByTarget

MIN_ANOMALY_VARIANCE = 1e-4


@dataclass(frozen=True)
class ClimatologyModel(ForecastModel):
    """The climatological distribution for the time of year and the time of day."""

    capabilities = ModelCapabilities(predicts_out_of_fold=True)

    calibration: Calibration
    uses_low_frequency_anomaly: bool = True
    """Whether the running mean replaces a missing seasonal cycle. False before format 5."""

    @classmethod
    def fit(cls, context: FitContext) -> FitResult[Self]:
        prediction = _predict_reference(_select_state(context), context.task.horizon)
        calibration, out_of_fold = context.calibration_set.calibrate(context.task, prediction)
        model = cls(context.task, calibration)
        return FitResult(model, out_of_fold, model)

    def predict(self, inputs: ModelInputs) -> ForecastsByTarget:
        state = _build_state(inputs, self.uses_low_frequency_anomaly)
        prediction = _predict_reference(state, self.task.horizon)
        return self.calibration.apply(self.task, prediction, inputs.climatology)

    def predict_zero_anomaly(self, climatology: ValidTimeClimatology) -> ForecastsByTarget:
        """Return the distributions around `climatology`, with no adjustment for recent weather."""
        zeros = np.zeros(climatology.mean.shape, np.float32)
        prediction = AnomalyPrediction.from_normal(zeros, np.ones(1, np.float32))
        return self.calibration.apply(self.task, prediction, climatology)


@dataclass(frozen=True)
class DampedPersistenceModel(ForecastModel):
    """The climatological mean plus a least-squares fraction of the latest anomaly."""

    capabilities = ModelCapabilities(predicts_out_of_fold=True)

    damping_factors: FloatArray
    """Shape (lead, target channel), in [0, 1]."""
    calibration: Calibration
    uses_low_frequency_anomaly: bool = True
    """As in `ClimatologyModel`."""

    @classmethod
    def fit(cls, context: FitContext) -> FitResult[Self]:
        state, calibration_set = _select_state(context), context.calibration_set
        channel_indices = calibration_set.task.get_channel_indices(context.task.targets)
        targets = calibration_set.observed_anomalies.take(channel_indices, -1)
        latest = np.where(np.isnan(targets), np.nan, state.latest_anomaly)
        covariance = compute_nanmean(latest * (targets - state.reference_anomaly), (0, 1))
        variance = compute_nanmean(latest**2, (0, 1))
        damping_factors = np.clip(safe_divide(covariance, variance), 0, 1).astype(np.float32)
        prediction = _predict_damped(state, damping_factors)
        calibration, out_of_fold = calibration_set.calibrate(context.task, prediction)
        model = cls(context.task, damping_factors, calibration)
        return FitResult(model, out_of_fold, model)

    def predict(self, inputs: ModelInputs) -> ForecastsByTarget:
        state = _build_state(inputs, self.uses_low_frequency_anomaly)
        prediction = _predict_damped(state, self.damping_factors)
        return self.calibration.apply(self.task, prediction, inputs.climatology)


def _select_state(context: FitContext) -> PersistenceState:
    calibration_set = context.calibration_set
    channel_indices = calibration_set.task.get_channel_indices(context.task.targets)
    return calibration_set.persistence_state.select_channels(channel_indices)


def _build_state(inputs: ModelInputs, uses_low_frequency_anomaly: bool) -> PersistenceState:
    features = inputs.features
    if not uses_low_frequency_anomaly:
        features = replace(features, has_seasonal_cycle=np.ones_like(features.has_seasonal_cycle))
    return PersistenceState.from_features(features, inputs.issue_indices)


def _predict_reference(state: PersistenceState, horizon: int) -> AnomalyPrediction:
    mean = np.repeat(state.reference_anomaly, horizon, 2)
    return AnomalyPrediction.from_normal(mean, np.ones(1, np.float32))


def _predict_damped(state: PersistenceState, damping_factors: FloatArray) -> AnomalyPrediction:
    variance = 1 - (damping_factors * state.imputation_confidence) ** 2
    mean = state.reference_anomaly + damping_factors * state.latest_anomaly
    return AnomalyPrediction.from_normal(mean, np.sqrt(np.maximum(variance, MIN_ANOMALY_VARIANCE)))
