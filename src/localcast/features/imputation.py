"""Causal imputation of missing anomalies."""

import numpy as np

from localcast.core.array_utils import FloatArray, fill_nan_with_zero
from localcast.features.rolling import forward_fill_with_age


def impute_by_damped_persistence(
    anomalies: FloatArray, autocorrelation: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Replace each NaN with the last valid anomaly times the autocorrelation at its age.

    Args:
        anomalies: Shape (site, time, channel), NaN where missing.
        autocorrelation: Shape (lag, channel), 1 at lag 0 and 0 at the last lag.

    Returns:
        The imputed anomalies, and their confidence: 1 where observed, else the factor applied.
    """
    if not np.isnan(anomalies).any():
        return anomalies.copy(), np.ones_like(anomalies)
    last_valid, age_steps = forward_fill_with_age(anomalies)
    channel_indices = np.arange(anomalies.shape[-1])
    confidence = autocorrelation[np.minimum(age_steps, len(autocorrelation) - 1), channel_indices]
    return fill_nan_with_zero(last_valid) * confidence, confidence
