"""Causal rolling statistics, against hand-computed and theoretical values."""

import numpy as np
import weather

from localcast.features.rolling import (
    compute_autocorrelation,
    compute_autocovariance_sums,
    compute_running_mean,
    forward_fill_with_age,
)

VALUES = np.array([np.nan, 1, 3, np.nan, np.nan, 5])[:, None]


def test_forward_fill_returns_last_valid_value_and_age():
    last_valid, age_steps = forward_fill_with_age(VALUES)
    np.testing.assert_array_equal(last_valid.ravel(), [np.nan, 1, 3, 3, 3, 5])
    np.testing.assert_array_equal(age_steps.ravel()[1:], [0, 0, 1, 2, 0])


def test_running_mean_skips_missing_values():
    np.testing.assert_allclose(compute_running_mean(VALUES, [3], 0).ravel(), [0, 1, 2, 2, 3, 5])


def test_autocorrelation_is_unbiased_with_missing_values():
    rng = np.random.default_rng(0)
    values = weather.generate_ar1_noise(rng, 40_000, 0.8)
    values[rng.random(len(values)) < 0.4] = np.nan
    actual = compute_autocorrelation(compute_autocovariance_sums(values[None, :, None], 3))
    np.testing.assert_allclose(actual.ravel(), 0.8 ** np.arange(4), atol=0.03)
