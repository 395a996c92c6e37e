"""Penalized generalized linear models (GLM)."""

import logging
from collections.abc import Callable

import numpy as np
from scipy.special import expit

from localcast.core.array_utils import BoolArray, FloatArray
from localcast.core.errors import ComputationError

logger = logging.getLogger(__name__)

L2_PENALTY = 3.0
"""The prior precision of each weight, relative to independent samples."""
MAX_NEWTON_ITERATIONS = 100
MAX_STEP_HALVINGS = 20
MAX_WEIGHT_CHANGE = 4.0
"""The limit per iteration, which keeps the link function from overflowing."""
NEWTON_TOLERANCE = 2e-3
"""The largest change of a weight in the last iteration."""

LikelihoodDerivatives = Callable[[FloatArray], tuple[FloatArray, FloatArray]]
"""Maps the linear predictor (sample,) to the log-likelihood's gradient and negated curvature."""


def make_logistic_derivatives(outcomes: BoolArray) -> LikelihoodDerivatives:
    """Return the derivatives for Bernoulli `outcomes` with a logit link."""
    return lambda logits: (outcomes - expit(logits), expit(logits) * expit(-logits))


def make_gamma_derivatives(amounts: FloatArray) -> LikelihoodDerivatives:
    """Return the derivatives for positive, gamma-distributed `amounts` with a log link."""

    def compute_derivatives(log_mean: FloatArray) -> tuple[FloatArray, FloatArray]:
        relative_amounts = amounts * np.exp(-log_mean)
        return relative_amounts - 1, np.maximum(relative_amounts, 1)

    return compute_derivatives


def fit_penalized_glm(
    design_matrix: FloatArray, compute_derivatives: LikelihoodDerivatives, repeat_count: float
) -> FloatArray:
    """Fit an L2-penalized GLM by damped Newton steps, and return its weights (column,).

    The first column of `design_matrix` (sample, column) is an offset, with its weight fixed at 1.
    Each outcome occurs in `repeat_count` samples, so the penalty is multiplied by that. See
    `check_convergence` for a fit that fails.
    """
    offset, predictors = design_matrix[:, 0], design_matrix[:, 1:].astype(float)
    weights = np.zeros(predictors.shape[1])
    penalty = L2_PENALTY * repeat_count

    def evaluate(weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the penalized log-likelihood's gradient, and the curvature of each sample."""
        sample_gradient, curvature = compute_derivatives(offset + predictors @ weights)
        return sample_gradient @ predictors - penalty * weights, curvature

    gradient, curvature = evaluate(weights)
    for _ in range(MAX_NEWTON_ITERATIONS):
        hessian = (predictors.T * curvature) @ predictors + penalty * np.eye(len(weights))
        step = np.linalg.solve(hessian, gradient)
        step_size = np.abs(step).max()
        if step_size < NEWTON_TOLERANCE or np.isnan(step_size):
            weights += step
            break
        step /= max(step_size / MAX_WEIGHT_CHANGE, 1)
        # The objective is concave, so a steep downward slope at the step's end shows overshooting.
        initial_slope = gradient @ step
        for halving_count in range(MAX_STEP_HALVINGS):
            candidate = weights + step / 2**halving_count
            gradient, curvature = evaluate(candidate)
            if gradient @ step > -initial_slope / 2:
                break
        weights = candidate
    failure = f"the Newton step is {step_size:.3g} after {MAX_NEWTON_ITERATIONS} iterations"
    check_convergence("penalized GLM", weights, None if step_size < NEWTON_TOLERANCE else failure)
    return np.concatenate([[1], weights]).astype(np.float32)


def check_convergence(model_name: str, weights: FloatArray, failure: str | None) -> None:
    """Raise `ComputationError` unless `weights` are finite, and log the optimizer's `failure`.

    Finite weights are usable without convergence, so that is only a warning.
    """
    if not np.isfinite(weights).all():
        raise ComputationError(
            f"Fitting the {model_name} gave weights that are not finite. Check the observations "
            "and any guidance for extreme values and wrong units."
        )
    if failure:
        logger.warning("The %s did not converge: %s.", model_name, failure)
