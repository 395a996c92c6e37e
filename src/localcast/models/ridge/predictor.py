"""The ridge forecaster, which is both the residual RNN's base model and the ridge baseline.

It starts from damped persistence: the low-frequency anomaly plus the damped residual anomaly. A
global ridge regression over all sites corrects that. A second regression per site, which also has
neighbor predictors, fits the remaining error. A grid has only the global regression, with static
features and, since all cells have the same stencil, neighbor predictors.
"""

import logging
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from typing import Self

import numpy as np

from localcast.calibration.prediction import AnomalyPrediction
from localcast.core.array_utils import (
    FloatArray,
    IntArray,
    compute_nanmean,
    concatenate_chunks,
    fill_nan_with_zero,
    safe_divide,
    split_into_chunks,
)
from localcast.core.parallel import imap_threads, map_threads
from localcast.features.batch import FeatureBatch
from localcast.features.calendar import DAYS_PER_YEAR, count_steps
from localcast.features.cross_validation import FOLD_COUNT
from localcast.features.diurnal_coverage import (
    compute_step_of_day,
    count_by_step_of_day,
    is_unevenly_sampled,
)
from localcast.features.rolling import compute_rolling_sums
from localcast.features.training_dataset import TrainingChunk, TrainingDataset
from localcast.models.ridge.config import RidgeConfig
from localcast.models.ridge.design_matrix import build_neighbor_predictors, build_site_predictors
from localcast.stats.ridge_cv import NormalEquations, solve_ridge_cv

logger = logging.getLogger(__name__)

MIN_FORECAST_VARIANCE = 1e-4
"""In climatological variances. Keeps the scale of a constant series positive."""
SITES_PER_PENALTY_GROUP = 16
"""The maximum number of sites whose regressions select their penalties jointly."""
MIN_PENALTY_PER_LEAD_DAY = 300
"""For one year of data. The folds of a short series share their seasons' anomalies, so
cross-validation would select too small a penalty."""
MIN_VALID_TARGET_FRACTION = 0.3
"""Bounds the inverse-probability weights that compensate for missing targets."""


@dataclass(frozen=True)
class RidgeForecaster:
    """Direct multi-step ridge regressions, whose outputs run over leads and then target channels.

    The weights have a `fit` axis: one fit without each fold, and lastly the fit to all folds.
    """

    damping_factors: FloatArray
    """(lead, target channel): the autocorrelation of the residual anomaly at each lead."""
    global_weights: FloatArray
    """(fit, predictor, output)"""
    site_weights: FloatArray
    """(site, fit, predictor, output), with no sites for a grid."""
    out_of_fold_mse: FloatArray
    """(site + 1, 2, lead, target channel): the out-of-fold mean squared error without and with
    neighbors. The last row applies to unseen sites and to all grid cells."""
    config: RidgeConfig

    @classmethod
    def fit(cls, dataset: TrainingDataset) -> Self:
        """Fit without each fold in turn, and then to all folds."""
        task, pipeline, config = dataset.task, dataset.context.pipeline, RidgeConfig()
        autocorrelation = pipeline.autocorrelation[
            :, pipeline.task.get_channel_indices(task.targets)
        ]
        damping = autocorrelation[np.minimum(task.leads, len(autocorrelation) - 1)]
        year_count = dataset.context.has_target.sum() / count_steps(DAYS_PER_YEAR, task.step)
        lead_days = np.ceil(task.leads / count_steps(1, task.step))[:, None]
        min_penalties = MIN_PENALTY_PER_LEAD_DAY * (1 - damping**2) * lead_days / max(year_count, 1)
        has_site_weights = pipeline.static_features is None
        logger.debug("Fitting the ridge for %s on %.1f years.", task.targets, year_count)

        def sum_normal_equations(chunk: TrainingChunk) -> NormalEquations:
            def build_equations(row: int) -> NormalEquations:
                return _SiteRegression(config, chunk, row, damping).build_normal_equations()

            return reduce(add, imap_threads(build_equations, range(len(chunk.has_target))))

        global_equations = reduce(add, dataset.map_chunks(sum_normal_equations))
        global_weights = solve_ridge_cv([global_equations], min_penalties, damping[0])[0]

        def fit_group(chunk: TrainingChunk, rows: IntArray) -> tuple[FloatArray, FloatArray]:
            problems = map_threads(lambda row: _SiteRegression(config, chunk, row, damping), rows)
            if has_site_weights:
                mse_without = map_threads(
                    lambda problem: problem.subtract_fit(global_weights), problems
                )
                equations = map_threads(_SiteRegression.build_equations_with_neighbors, problems)
                weights = solve_ridge_cv(equations, min_penalties, damping[0])
                pairs = zip(problems, weights, strict=True)
                mse_with = map_threads(lambda pair: pair[0].subtract_fit(pair[1]), pairs)
            else:
                mse_without = map_threads(
                    lambda problem: problem.compute_mse_without_neighbors(global_weights), problems
                )
                weights = np.empty((0, 1, 0, 0), np.float32)
                mse_with = map_threads(
                    lambda problem: problem.subtract_fit(global_weights), problems
                )
            return weights, np.stack([mse_without, mse_with], 1)

        def fit_chunk(chunk: TrainingChunk) -> tuple[FloatArray, FloatArray]:
            groups = split_into_chunks(np.arange(len(chunk.has_target)), SITES_PER_PENALTY_GROUP)
            return concatenate_chunks([fit_group(chunk, rows) for rows in groups])

        site_weights, site_mse = concatenate_chunks(list(dataset.map_chunks(fit_chunk)))
        pooled_mse = site_mse.mean(0, keepdims=True)
        fallback_mse = pooled_mse[:, [0, 0]] if has_site_weights else pooled_mse
        mse = np.concatenate([site_mse[: len(site_weights)], fallback_mse], dtype=np.float32)
        return cls(damping, global_weights, site_weights, mse, config)

    @cached_property
    def final_model(self) -> Self:
        """The model with two fits: without fold 0, which has the validation period, and to all."""
        return replace(
            self,
            global_weights=self.global_weights[[0, -1]],
            site_weights=self.site_weights[:, [0, -1]],
        )

    def exclude_validation(self) -> Self:
        """Return the model that was fitted without fold 0."""
        return replace(
            self, global_weights=self.global_weights[:1], site_weights=self.site_weights[:, :1]
        )

    def predict(
        self, features: FeatureBatch, issue_indices: IntArray, fold_ids: IntArray | None = None
    ) -> AnomalyPrediction:
        """Predict with the last fit, or out-of-fold if `fold_ids` (time,) is given."""
        if fold_ids is None:
            fit_indices = np.full(len(issue_indices), len(self.global_weights) - 1)
        else:
            fit_indices = fold_ids[issue_indices]

        def predict_site(row: int) -> FloatArray:
            site, weights = features.site_indices[row], self.global_weights
            predictors = build_site_predictors(self.config, features, row, issue_indices)
            if 0 <= site < len(self.site_weights):
                weights = self.site_weights[site].copy()
                weights[:, : self.global_weights.shape[1]] += self.global_weights
            if weights.shape[1] > predictors.shape[1]:
                predictors = _append_neighbor_predictors(
                    self.config, features, row, issue_indices, predictors
                )
            correction = _apply_weights(weights, predictors, fit_indices)
            persistence = _predict_damped_persistence(
                self.damping_factors, features, row, issue_indices
            )
            return persistence + correction.reshape(-1, *self.damping_factors.shape)

        mean = np.array(map_threads(predict_site, range(len(features.site_indices))))
        return AnomalyPrediction.from_normal(mean, self._predict_std(features, issue_indices))

    def _predict_std(self, features: FeatureBatch, issue_indices: IntArray) -> FloatArray:
        """Return the forecast standard deviation (site, issue, lead, target channel).

        The variance rises to its value without neighbors as their observations go missing, and to
        the climatological variance as the site's last observation ages.
        """
        rows = np.minimum(features.site_indices, len(self.site_weights))
        mse_without, mse_with = self.out_of_fold_mse[rows, :, None].swapaxes(0, 1)
        is_unseen = (features.site_indices < 0)[:, None, None, None]
        missing_fraction = np.maximum(
            features.neighbor_missing_fraction[:, issue_indices, None], is_unseen
        )
        mse = mse_with + missing_fraction * np.maximum(mse_without - mse_with, 0)
        confidence = features.imputation_confidence[..., : features.task.target_channel_count]
        explained = confidence[:, issue_indices, None] ** 2
        variance = explained * mse + (1 - explained) * np.maximum(mse, 1)
        volatility = np.minimum(
            features.volatility[:, issue_indices, None], self.config.max_volatility
        )
        scale_factor = 1 + self.config.volatility_weight * volatility
        return np.sqrt(np.maximum(variance, MIN_FORECAST_VARIANCE)) * scale_factor


class _SiteRegression:
    """One site's predictors (issue, predictor) and current residuals (issue, lead, channel)."""

    def __init__(
        self, config: RidgeConfig, chunk: TrainingChunk, row: int, damping: FloatArray
    ) -> None:
        self.config = config
        self.features = features = chunk.features
        task, issue_indices = features.task, np.flatnonzero(chunk.has_target[row])
        self.row, self.issue_indices = row, issue_indices
        self.fold_ids = chunk.fold_ids[issue_indices]
        self.train_masks = chunk.context.train_masks[:, issue_indices]
        self.predictors = build_site_predictors(config, features, row, issue_indices)
        self.site_predictor_count = self.predictors.shape[1]
        if features.static_features.size:
            self._add_neighbor_predictors()
        persistence = _predict_damped_persistence(damping, features, row, issue_indices)
        self.residuals = chunk.targets[row, issue_indices] - persistence
        is_valid = ~np.isnan(features.anomaly[row, :, : task.target_channel_count])
        (last_day_counts,) = compute_rolling_sums(is_valid * 1.0, [count_steps(1, task.step)])
        self.is_observed_at_issue = is_valid[issue_indices, None]
        self.is_active = last_day_counts[issue_indices, None] > 0
        self.strata: IntArray = np.zeros(len(issue_indices), int)
        if is_unevenly_sampled(count_by_step_of_day(is_valid.T, features.time, task.step)).any():
            self.strata = compute_step_of_day(features.time[issue_indices], task.step)

    def build_normal_equations(self) -> NormalEquations:
        """Return the normal equations, with inverse-probability weights for missing targets.

        Missing targets are set to 0 and the others are divided by the valid fraction, so all
        outputs share one Gram matrix. The fraction counts only issue times within a day of an
        observation, since the variable's predictors are also 0 during a long outage. It is
        stratified by time of day if the sampling is uneven.
        """
        outputs = fill_nan_with_zero(self.residuals)
        is_valid = self.is_active & ~np.isnan(self.residuals)
        for mask in (self.strata == stratum for stratum in np.unique(self.strata)):
            valid_fraction = safe_divide(is_valid[mask].sum(0), self.is_active[mask].sum(0), 1)
            outputs[mask] /= np.maximum(valid_fraction, MIN_VALID_TARGET_FRACTION).astype(
                np.float32
            )
        outputs = outputs.reshape(len(self.issue_indices), -1)
        return NormalEquations.from_arrays(
            self.predictors, outputs, self.fold_ids, FOLD_COUNT, self.train_masks
        )

    def build_equations_with_neighbors(self) -> NormalEquations:
        """Append the neighbor predictors in place, and return the normal equations."""
        self._add_neighbor_predictors()
        return self.build_normal_equations()

    def compute_mse_without_neighbors(self, weights: FloatArray) -> FloatArray:
        """Return the out-of-fold MSE of `weights` when all neighbor predictors are 0."""
        selection = np.s_[:, : self.site_predictor_count]
        residuals = self._compute_residuals(weights[selection], self.predictors[selection])
        return self._compute_mse(residuals)

    def subtract_fit(self, weights: FloatArray) -> FloatArray:
        """Subtract the out-of-fold predictions of `weights` in place, and return the new MSE."""
        self.residuals = self._compute_residuals(weights, self.predictors)
        return self._compute_mse(self.residuals)

    def _add_neighbor_predictors(self) -> None:
        self.predictors = _append_neighbor_predictors(
            self.config, self.features, self.row, self.issue_indices, self.predictors
        )

    def _compute_residuals(self, weights: FloatArray, predictors: FloatArray) -> FloatArray:
        predicted = _apply_weights(weights, predictors, self.fold_ids)
        return self.residuals - predicted.reshape(self.residuals.shape)

    def _compute_mse(self, residuals: FloatArray) -> FloatArray:
        """Return (lead, channel) over issue times with an observation, or 1 if there is none."""
        return compute_nanmean(np.where(self.is_observed_at_issue, residuals, np.nan) ** 2, 0, 1)


def _predict_damped_persistence(
    damping: FloatArray, features: FeatureBatch, row: int, issue_indices: IntArray
) -> FloatArray:
    selection = np.s_[row, issue_indices, None, : features.task.target_channel_count]
    return (
        features.low_frequency_anomaly[selection] + damping * features.residual_anomaly[selection]
    )


def _append_neighbor_predictors(
    config: RidgeConfig,
    features: FeatureBatch,
    row: int,
    issue_indices: IntArray,
    predictors: FloatArray,
) -> FloatArray:
    neighbor_predictors = build_neighbor_predictors(config, features, row, issue_indices)
    return np.concatenate([predictors, neighbor_predictors], 1)


def _apply_weights(
    weights: FloatArray, predictors: FloatArray, fit_indices: IntArray
) -> FloatArray:
    """Return (issue, output), with each row of `predictors` times its own fit's `weights`."""
    result = np.empty((len(predictors), weights.shape[-1]), np.float32)
    starts = np.flatnonzero(np.diff(fit_indices, prepend=-1))
    for start, stop in zip(starts, [*starts[1:], len(fit_indices)], strict=True):
        result[start:stop] = predictors[start:stop] @ weights[fit_indices[start]]
    return result
