"""The inputs of the residual RNN's encoder and head.

A change to the number, order or definition of the inputs needs a new
`ResidualScalingConfig.layout_version`.
"""

import numpy as np

from localcast.calibration.prediction import AnomalyPrediction
from localcast.core.array_utils import FloatArray
from localcast.features.batch import FeatureBatch
from localcast.features.calendar import (
    compute_annual_harmonics,
    compute_diurnal_harmonics,
    count_steps,
    to_epoch_days,
)
from localcast.features.rolling import shift_in_time
from localcast.models.residual_rnn.config import ResidualScalingConfig

MAX_BASE_FORECAST_LEADS = 8
"""The head reads the base forecast at up to this many evenly spaced leads."""
JITTER_STD = 0.25
"""The scale of the random input offsets in training, which prevent memorization of sequences."""


def build_encoder_inputs(
    scaling: ResidualScalingConfig, features: FeatureBatch
) -> tuple[FloatArray, FloatArray]:
    """Return the encoder's inputs (site, time, input) and their training jitter (input,)."""
    site_count, step_count, channel_count = features.residual_anomaly.shape
    epoch_days, step = to_epoch_days(features.time), features.task.step
    tendency = features.residual_anomaly - shift_in_time(features.residual_anomaly, 1)
    # One matrix product per site maps (neighbor, channel) to (direction, channel).
    identity = np.eye(channel_count, dtype=np.float32)
    projections = np.array([np.kron(weights, identity) for weights in features.direction_weights])
    neighbor_contrasts = (
        features.neighbor_residuals.reshape(site_count, step_count, -1) @ projections
    )
    groups = [
        (features.residual_anomaly, JITTER_STD),
        (tendency * count_steps(1, step) ** scaling.tendency_exponent, 0),
        (features.low_frequency_anomaly * features.has_seasonal_cycle[:, None], 2 * JITTER_STD),
        (np.sqrt(1 - features.imputation_confidence**2), 0),
        (features.neighbor_missing_fraction, 0),
        (scaling.neighbor_contrast_scale * neighbor_contrasts, JITTER_STD),
        (compute_annual_harmonics(epoch_days, 1), JITTER_STD),
        (compute_diurnal_harmonics(epoch_days, 2, step), 0),
    ]
    inputs = [
        np.broadcast_to(values, (site_count, step_count, values.shape[-1])) for values, _ in groups
    ]
    jitter_std = np.repeat([std for _, std in groups], [values.shape[-1] for values in inputs])
    return np.concatenate(inputs, -1, dtype=np.float32), jitter_std.astype(np.float32)


def build_head_inputs(features: FeatureBatch, base_forecast: AnomalyPrediction) -> FloatArray:
    """Return (site, issue, input): the base forecast at selected leads, then static features."""
    site_count, issue_count, horizon, _ = base_forecast.mean.shape
    lead_indices = np.unique(
        np.linspace(0, horizon - 1, MAX_BASE_FORECAST_LEADS).round().astype(int)
    )
    means = base_forecast.mean[:, :, lead_indices].reshape(site_count, issue_count, -1)
    static_features = np.repeat(features.static_features[:, None], issue_count, 1)
    return np.concatenate([means, static_features], -1)
