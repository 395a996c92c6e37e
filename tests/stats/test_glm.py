"""The penalized GLM, against SciPy's likelihoods and optimizer."""

import numpy as np
import pytest
from scipy import optimize, special, stats

from localcast.core.errors import ComputationError
from localcast.stats import glm

REPEAT_COUNT = 4


@pytest.fixture
def design_matrix():
    """Columns: an offset, an intercept and two predictors."""
    matrix = np.random.default_rng(0).normal(size=(500, 4))
    matrix[:, 1] = 1
    return matrix


@pytest.fixture
def outcomes(design_matrix):
    return np.random.default_rng(1).random(500) < special.expit(design_matrix @ [1, -0.5, 1.5, 0])


def fit_with_scipy(design_matrix, compute_log_likelihoods):
    def compute_loss(weights):
        log_likelihoods = compute_log_likelihoods(design_matrix @ np.append(1, weights))
        return glm.L2_PENALTY * REPEAT_COUNT * weights @ weights / 2 - log_likelihoods.sum()

    return np.append(1, optimize.minimize(compute_loss, np.zeros(3)).x)


def test_logistic_weights_maximize_penalized_likelihood(design_matrix, outcomes, caplog):
    derivatives = glm.make_logistic_derivatives(outcomes)
    actual = glm.fit_penalized_glm(design_matrix, derivatives, REPEAT_COUNT)
    expected = fit_with_scipy(
        design_matrix, lambda logits: stats.bernoulli.logpmf(outcomes, special.expit(logits))
    )
    np.testing.assert_allclose(actual, expected, atol=1e-4)
    assert not caplog.records


def test_gamma_weights_maximize_penalized_likelihood(design_matrix, caplog):
    amounts = np.random.default_rng(1).exponential(np.exp(design_matrix @ [1, 2, -0.5, 0.2]))
    actual = glm.fit_penalized_glm(design_matrix, glm.make_gamma_derivatives(amounts), REPEAT_COUNT)
    expected = fit_with_scipy(
        design_matrix, lambda log_mean: stats.gamma.logpdf(amounts, 1, scale=np.exp(log_mean))
    )
    np.testing.assert_allclose(actual, expected, atol=glm.NEWTON_TOLERANCE)
    assert not caplog.records


def test_unconverged_fit_logs_warning(design_matrix, outcomes, monkeypatch, caplog):
    monkeypatch.setattr(glm, "MAX_NEWTON_ITERATIONS", 1)
    weights = glm.fit_penalized_glm(design_matrix, glm.make_logistic_derivatives(outcomes), 1)
    assert np.isfinite(weights).all()
    assert [(record.name, record.levelname) for record in caplog.records] == [
        (glm.__name__, "WARNING")
    ]


def test_non_finite_weights_raise_computation_error(design_matrix, outcomes):
    design_matrix[7, 2] = np.nan
    with pytest.raises(ComputationError, match="not finite"):
        glm.fit_penalized_glm(design_matrix, glm.make_logistic_derivatives(outcomes), 1)


def test_glm_converges_from_a_saturated_offset(caplog):
    """Undamped Newton steps oscillate where the initial probabilities are near 0 and 1."""
    rng = np.random.default_rng(0)
    offset = rng.normal(0, 8, 5000)
    design_matrix = np.column_stack([offset, offset, offset + rng.normal(size=5000), np.ones(5000)])
    outcomes = rng.random(5000) < 0.3
    weights = glm.fit_penalized_glm(design_matrix, glm.make_logistic_derivatives(outcomes), 1)
    assert not caplog.records
    np.testing.assert_allclose(special.expit(design_matrix @ weights), outcomes.mean(), atol=0.1)
