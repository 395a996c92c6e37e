"""Ensemble model output statistics (EMOS): non-homogeneous regression on NWP guidance.

Both the location and the scale of one target's predictive distribution depend on the predictors.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit

from localcast.core.array_utils import (
    HALF_NORMAL_MEAN,
    BoolArray,
    FloatArray,
    IntArray,
    sample_indices,
)
from localcast.core.variables import THRESHOLD_TOLERANCE, get_variable, get_wet_threshold
from localcast.features.cross_validation import FOLD_COUNT
from localcast.features.task import ForecastTask
from localcast.postprocessing.guidance.design_matrix import GuidanceDesignMatrix
from localcast.postprocessing.guidance.folds import SampleFolds
from localcast.postprocessing.guidance.lead_time_basis import LeadTimeBasis
from localcast.stats.distributions import CensoredLogistic, LocationScaleDistribution
from localcast.stats.glm import check_convergence, fit_penalized_glm, make_gamma_derivatives
from localcast.stats.quantiles import build_knots, estimate_shrunk_quantiles
from localcast.stats.ridge_cv import NormalEquations, solve_ridge_cv

MAX_SUBSAMPLE_SIZE = 100_000
"""The limit on samples in the iterative fits."""
OUTLIER_SIGMA = 2.0
"""The standardized residual above which a sample gets a Huber weight below 1."""
PRECIPITATION_PENALTIES = (6, 30)
"""The L2 penalties on the location weights and on the log-scale weights."""
MIN_RIDGE_PENALTY = 30
"""Per lead of the horizon, since each observation is the target of that many samples."""
SCALE_PENALTY_FACTOR = 30
"""Multiplies the GLM's default penalty in the regression of the scale."""
PRECIPITATION_PRIOR_WEIGHT = 0.5
"""The weight of the NWP amount toward which the regression is shrunk. Each fit stores it."""
INTERCEPT_PENALTY_DIVISOR = 100
"""Leaves the intercepts of the precipitation model almost unpenalized."""
CENSORING_QUANTILE_LEVEL = 0.02
"""Estimates the gauges' smallest reported amount, and ignores a few smaller values."""
MAX_LBFGS_ITERATIONS = 1000
PRECONDITIONER_CURVATURE = 0.5
"""A typical curvature of one sample's loss. It affects only the speed of convergence."""
LOG_SCALE_RANGE = (-8, 3)
"""Keeps a forecast's scale positive and finite when its predictors extrapolate."""
MAX_TRAINING_LOG_SCALE = 8
"""Prevents an overflow of the likelihood during the line search."""
MIN_RESIDUAL_MAGNITUDE = 1e-3
"""The gamma regression of the scale needs positive values."""
MAX_RESIDUAL_SIGMA = 8
"""Limits the effect of an outlier on the regression of the scale."""


@dataclass(frozen=True)
class ContinuousEMOS:
    """Ridge regressions of the NWP error, and a gamma regression of the absolute residual."""

    basis: LeadTimeBasis
    global_weights: FloatArray
    """Shape (column,): the location weights that all sites share."""
    site_weights: FloatArray
    """Shape (site, column): each site's offset to the weights that do not vary with the lead."""
    scale_weights: FloatArray
    """Shape (column,): the weights of the log scale."""
    residual_quantiles: FloatArray
    """Shape (knot,): quantiles of the standardized residuals."""
    knots: FloatArray
    """Shape (knot,): the standard normal scores of those quantiles."""

    @classmethod
    def fit(
        cls,
        samples: GuidanceDesignMatrix,
        observed: FloatArray,
        folds: SampleFolds,
        site_count: int,
        task: ForecastTask,
    ) -> list[Self]:
        """Return one fit without each fold, followed by the fit to all samples.

        All fits share the scale model and the quantiles, which come from out-of-fold residuals.
        """
        basis = LeadTimeBasis.fit(samples)
        location_columns, scale_columns = basis.expand(samples)
        errors = (observed - samples.base_forecast) / samples.scale
        all_rows = [slice(None)]
        _, residuals = _fit_weighted_ridge(
            location_columns, errors, np.ones_like(errors), folds, all_rows, task
        )
        # Refit by weighted least squares, with inverse-scale and Huber weights.
        _, scale = _fit_scale(scale_columns, residuals)
        outlier_factor = np.sqrt(np.maximum(np.abs(residuals / scale) / OUTLIER_SIGMA, 1))
        row_weights = 1 / (scale * outlier_factor)
        row_weights /= np.sqrt(np.mean(row_weights**2))
        (global_weights,), residuals = _fit_weighted_ridge(
            location_columns, errors, row_weights, folds, all_rows, task
        )
        column_count = basis.count_lead_invariant_columns(samples)
        site_weights = np.zeros((site_count, FOLD_COUNT + 1, column_count), np.float32)
        if len(sites := np.unique(samples.site_indices)) > 1:
            site_rows = [np.flatnonzero(samples.site_indices == site) for site in sites]
            site_weights[sites], residuals = _fit_weighted_ridge(
                location_columns[:, :column_count], residuals, row_weights, folds, site_rows, task
            )
        scale_weights, scale = _fit_scale(scale_columns, residuals)
        knots = build_knots()
        quantiles = estimate_shrunk_quantiles(residuals / scale, knots, prior_quantiles=knots)
        return [
            cls(
                basis,
                global_weights[index],
                site_weights[:, index],
                scale_weights,
                quantiles,
                knots,
            )
            for index in range(FOLD_COUNT + 1)
        ]

    def predict(
        self, samples: GuidanceDesignMatrix, target: str, mask: BoolArray, task: ForecastTask
    ) -> LocationScaleDistribution:
        """Predict `samples`, which are the True elements of `mask` (site, issue, lead).

        The location and the scale are placeholders where `mask` is False.
        """
        location_columns, scale_columns = self.basis.expand(samples)
        site_term = np.vecdot(
            location_columns[:, : self.site_weights.shape[1]],
            self.site_weights[samples.site_indices],
        )
        predicted_error = location_columns @ self.global_weights + site_term
        location, scale = np.ones((2, *mask.shape), np.float32)
        location[mask] = samples.base_forecast + samples.scale * predicted_error
        scale[mask] = samples.scale * _predict_scale(scale_columns, self.scale_weights)
        quantiles = np.tile(self.residual_quantiles, (task.horizon, 1))
        skew = np.zeros_like(location)
        return LocationScaleDistribution(
            location, scale, skew, quantiles, self.knots, get_variable(target).valid_range
        )


@dataclass(frozen=True)
class CensoredLogisticEMOS:
    """Heteroscedastic censored logistic regression of the square root of precipitation."""

    basis: LeadTimeBasis
    location_scale_weights: FloatArray
    """Shape (column, 2): the weights of the location and of the log scale."""
    censoring_threshold: float
    """In mm. Smaller amounts count as zero."""
    prior_weight: float
    """The weight of the root of the NWP amount in the location, besides the regression's."""

    @classmethod
    def fit(
        cls,
        samples: GuidanceDesignMatrix,
        observed: FloatArray,
        folds: SampleFolds,
        site_count: int,
        task: ForecastTask,
    ) -> list[Self]:
        """Fit by penalized maximum likelihood without each fold, and last to all samples."""
        # This import is slow, and only training needs it.
        from scipy.optimize import minimize

        basis, threshold = LeadTimeBasis.fit(samples), get_wet_threshold(task.step)
        subsample = sample_indices(len(observed), MAX_SUBSAMPLE_SIZE)
        samples, observed = samples.select_cases(subsample), observed[subsample]
        folds = folds.select(subsample)
        positive_amounts = np.append(observed[observed > 0], [threshold])
        min_amount = float(np.quantile(positive_amounts, CENSORING_QUANTILE_LEVEL))
        min_amount = min(round(min_amount, 4), threshold)
        sqrt_amounts = np.sqrt(np.maximum(observed, min_amount) / threshold)
        is_censored = observed < min_amount - THRESHOLD_TOLERANCE
        residuals = sqrt_amounts - PRECIPITATION_PRIOR_WEIGHT * samples.base_forecast
        columns = basis.expand(samples)[0].astype(float)
        penalty = np.outer(np.ones(columns.shape[1]), PRECIPITATION_PENALTIES)
        penalty *= np.sqrt(task.horizon)
        penalty[0] /= INTERCEPT_PENALTY_DIVISOR

        # The columns are strongly correlated. L-BFGS needs far fewer iterations in coordinates
        # that whiten an approximate Hessian, of shape (2, column, column).
        hessians = PRECONDITIONER_CURVATURE * columns.T @ columns + penalty.T[:, None] * np.eye(
            len(penalty)
        )
        preconditioner = np.linalg.inv(np.linalg.cholesky(hessians))

        def to_weights(coordinates: FloatArray) -> FloatArray:
            return np.einsum("kij,ik->jk", preconditioner, coordinates.reshape(-1, 2)).ravel()

        def minimize_loss(rows: BoolArray | slice, initial_coordinates: FloatArray) -> Any:
            arguments = columns[rows], residuals[rows], is_censored[rows], penalty

            def compute_loss(coordinates: FloatArray) -> tuple[float, FloatArray]:
                loss, gradient = _compute_censored_logistic_loss(
                    to_weights(coordinates), *arguments
                )
                return loss, np.einsum(
                    "kij,jk->ik", preconditioner, gradient.reshape(-1, 2)
                ).ravel()

            options = {"maxiter": MAX_LBFGS_ITERATIONS}
            return minimize(
                compute_loss, initial_coordinates, method="L-BFGS-B", jac=True, options=options
            )

        final_result = minimize_loss(slice(None), np.zeros(penalty.size))
        results = [minimize_loss(mask, final_result.x) for mask in folds.train_masks]
        results.append(final_result)
        # With a non-finite loss, L-BFGS returns its initial weights, which are finite.
        fits = np.array(
            [np.where(np.isfinite(result.fun), to_weights(result.x), np.nan) for result in results]
        )
        failure = next((result.message for result in results if not result.success), None)
        check_convergence("censored logistic regression", fits, failure)
        return [
            cls(
                basis,
                weights.reshape(-1, 2).astype(np.float32),
                min_amount,
                PRECIPITATION_PRIOR_WEIGHT,
            )
            for weights in fits
        ]

    def predict(
        self, samples: GuidanceDesignMatrix, target: str, mask: BoolArray, task: ForecastTask
    ) -> CensoredLogistic:
        """See `ContinuousEMOS.predict`."""
        columns = self.basis.expand(samples)[0]
        location, scale = np.ones((2, *mask.shape), np.float32)
        location[mask] = samples.scale * (
            self.prior_weight * samples.base_forecast + columns @ self.location_scale_weights[:, 0]
        )
        scale[mask] = samples.scale * _predict_scale(columns, self.location_scale_weights[:, 1])
        return CensoredLogistic(
            location, scale, self.censoring_threshold, get_wet_threshold(task.step)
        )


EMOSModel = ContinuousEMOS | CensoredLogisticEMOS


def _compute_censored_logistic_loss(
    flat_weights: FloatArray,
    columns: FloatArray,
    residuals: FloatArray,
    is_censored: BoolArray,
    penalty: FloatArray,
) -> tuple[float, FloatArray]:
    """Return the penalized negative log-likelihood and its gradient in `flat_weights`."""
    weights = flat_weights.reshape(-1, 2)
    location, log_scale = (columns @ weights).T
    scale = np.exp(np.clip(log_scale, -MAX_TRAINING_LOG_SCALE, MAX_TRAINING_LOG_SCALE))
    z = (residuals - location) / scale
    losses = np.logaddexp(0, -z) + ~is_censored * (np.logaddexp(0, z) + log_scale)
    z_gradient = np.where(is_censored, expit(z) - 1, 2 * expit(z) - 1)
    gradient = columns.T @ np.column_stack([-z_gradient / scale, ~is_censored - z_gradient * z])
    return losses.sum() + np.sum(penalty * weights**2), (gradient + 2 * penalty * weights).ravel()


def _fit_weighted_ridge(
    columns: FloatArray,
    errors: FloatArray,
    row_weights: FloatArray,
    folds: SampleFolds,
    row_groups: Sequence[IntArray | slice],
    task: ForecastTask,
) -> tuple[FloatArray, FloatArray]:
    """Fit a cross-validated ridge regression of `errors` in each of `row_groups`.

    Returns the weights (group, fold + 1, column) and the out-of-fold residuals (sample,).
    """
    weighted_errors, residuals = (errors * row_weights)[:, None], errors.copy()
    normal_equations = [
        NormalEquations.from_arrays(
            columns[rows] * row_weights[rows, None],
            weighted_errors[rows],
            folds.ids[rows],
            FOLD_COUNT,
            folds.train_masks[:, rows],
        )
        for rows in row_groups
    ]
    min_penalty = np.full((1, 1), MIN_RIDGE_PENALTY * task.horizon)
    group_weights = solve_ridge_cv(normal_equations, min_penalty, np.zeros(1))[..., 0]
    for rows, weights in zip(row_groups, group_weights, strict=True):
        residuals[rows] -= np.choose(folds.ids[rows], weights[:FOLD_COUNT] @ columns[rows].T)
    return group_weights, residuals


def _fit_scale(scale_columns: FloatArray, residuals: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the weights of the log scale, and each sample's scale. Column 0 is the intercept."""
    subsample = sample_indices(len(residuals), MAX_SUBSAMPLE_SIZE)
    magnitudes = np.clip(
        np.abs(residuals[subsample]) / HALF_NORMAL_MEAN,
        MIN_RESIDUAL_MAGNITUDE,
        MAX_RESIDUAL_SIGMA * np.std(residuals) + MIN_RESIDUAL_MAGNITUDE,
    )
    offset = np.full((len(magnitudes), 1), np.log(magnitudes.mean()))
    weights = fit_penalized_glm(
        np.hstack([offset, scale_columns[subsample]]),
        make_gamma_derivatives(magnitudes),
        SCALE_PENALTY_FACTOR,
    )[1:]
    weights[0] += offset[0, 0]
    return weights, _predict_scale(scale_columns, weights)


def _predict_scale(columns: FloatArray, weights: FloatArray) -> FloatArray:
    return np.exp(np.clip(columns @ weights, *LOG_SCALE_RANGE))
