"""Cross-validated ridge regression, against known coefficients."""

import numpy as np

from localcast.stats.ridge_cv import NormalEquations, solve_ridge_cv


def test_ridge_recovers_signal_and_shrinks_noise_to_zero():
    rng = np.random.default_rng(0)
    predictors = rng.normal(size=(20_000, 5))
    signal = np.stack([predictors @ [1, -2, 0, 0, 3], np.zeros(20_000)], 1)
    outputs = signal + rng.normal(size=(20_000, 2))
    equations = NormalEquations.from_arrays(predictors, outputs, np.arange(20_000) % 4, 4)
    weights = solve_ridge_cv([equations], np.zeros((1, 2)), np.zeros(2))[0, -1]
    np.testing.assert_allclose(weights[:, 0], [1, -2, 0, 0, 3], atol=0.03)
    np.testing.assert_allclose(weights[:, 1], 0, atol=0.01)


def test_large_penalty_shrinks_weights_toward_previous_lead():
    rng = np.random.default_rng(0)
    predictors, coefficients = rng.normal(size=(2000, 20)), rng.normal(size=20)
    outputs = np.stack([predictors @ coefficients, rng.normal(size=2000)], 1)
    equations = NormalEquations.from_arrays(predictors, outputs, np.arange(2000) % 4, 4)
    weights = solve_ridge_cv([equations], np.array([[0], [1e9]]), np.array([0.5]))[0, -1]
    np.testing.assert_allclose(weights, coefficients[:, None] * [1, 0.5], atol=0.02)
