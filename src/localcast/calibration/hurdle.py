"""Calibration of precipitation by a hurdle model."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit, ndtr

from localcast.calibration.valid_time_climatology import ValidTimeClimatology
from localcast.core.array_utils import FloatArray, safe_divide, sample_indices
from localcast.core.variables import get_wet_threshold, is_wet
from localcast.features.task import ForecastTask
from localcast.stats.distributions import HurdleDistribution
from localcast.stats.glm import fit_penalized_glm, make_gamma_derivatives, make_logistic_derivatives
from localcast.stats.quantiles import build_knots, estimate_shrunk_quantiles

MAX_HURDLE_SAMPLE_COUNT = 300_000
PARETO_TAIL_INDEX = 0.15
"""The minimum tail index of the wet excess. A record is too short to estimate its own."""
PARETO_TAIL_START = 2.6
"""The normal score above which `PARETO_TAIL_INDEX` is enforced."""
MIN_RELATIVE_EXCESS = 0.02
"""In wet thresholds. An amount at the threshold has no excess, and so no logarithm."""
MIN_DRIZZLE_QUANTILE_LEVEL = 0.05
"""Estimates the gauges' smallest reported amount, and ignores a few smaller values."""
MAX_RELATIVE_MIN_DRIZZLE = 0.9
"""In wet thresholds. Keeps the range of drizzle amounts from being empty."""


@dataclass(frozen=True)
class HurdleConfig:
    """The columns of the hurdle model's regressions. A model stores its values."""

    probability_knots: tuple[float, ...] = (0.0, 0.25, 0.5, 0.75)
    """The knots of the linear spline in the predicted wet probability."""
    probability_scale: float = 4.0
    """The factor on the columns that are probabilities: the slope of the logit at 0.5."""
    min_relative_frequency: float = 0.03
    """The floor of the seasonal wet frequency over the annual one. Harmonics can be negative."""
    max_frequency: float = 0.98
    """Keeps the logit of the climatological wet frequency finite."""
    min_relative_probability: float = 0.2
    """The floor of the linearly predicted wet probability over the climatological one."""
    max_probability: float = 0.99
    """Keeps the logit of the predicted wet probability finite."""
    annual_pooling_weight: float = 0.3
    """The weight of the whole year in a season's wet amount. A dry season has few wet steps."""
    log_amount_range: tuple[float, float] = (0.1, 5.0)
    """The limits of the mean log1p(mm) of a wet step, which is a ratio of two noisy estimates."""
    anomaly_range: tuple[float, float] = (-2.0, 3.0)
    """In standard deviations. Clipping limits the extrapolation of the regressions."""
    layout_version: int = 1
    """Identifies the columns of `build_hurdle_design_matrices` and their order."""


@dataclass(frozen=True)
class HurdleCalibrator:
    """A hurdle model: logistic regression for occurrence, gamma regression for the wet excess."""

    occurrence_weights: FloatArray
    """Shape (lead, column). The rows differ only in models saved in formats 3 to 6."""
    excess_weights: FloatArray
    """Shape (column,)."""
    log_excess_quantiles: FloatArray
    """Shape (knot,): quantiles of log(excess / mean excess)."""
    knots: FloatArray
    """Shape (knot,): the standard normal scores of those quantiles."""
    drizzle_ratio: float
    """The drizzle probability divided by p (1 - p), where p is the wet probability."""
    min_drizzle: float
    """The smallest positive amount that the gauges report, in mm."""
    config: HurdleConfig

    @classmethod
    def fit(
        cls,
        anomalies: FloatArray,
        climatology: ValidTimeClimatology,
        observed: FloatArray,
        task: ForecastTask,
    ) -> Self:
        """Fit to predicted `anomalies` (site, issue, lead, channel) and `observed` amounts."""
        config, knots = HurdleConfig(), build_knots()
        threshold, horizon = get_wet_threshold(task.step), task.horizon
        sample_rows = sample_indices(np.flatnonzero(~np.isnan(observed)), MAX_HURDLE_SAMPLE_COUNT)
        occurrence_matrix, excess_matrix = (
            matrix.reshape(observed.size, -1)[sample_rows]
            for matrix in build_hurdle_design_matrices(config, anomalies, climatology)
        )
        amounts = observed.ravel()[sample_rows]
        wet_mask = is_wet(amounts, task.step)
        excess = np.maximum(amounts[wet_mask] - threshold, MIN_RELATIVE_EXCESS * threshold)

        occurrence_derivatives = make_logistic_derivatives(wet_mask)
        occurrence_weights = fit_penalized_glm(occurrence_matrix, occurrence_derivatives, horizon)

        wet_matrix = excess_matrix[wet_mask]
        excess_weights = fit_penalized_glm(wet_matrix, make_gamma_derivatives(excess), horizon)
        log_residuals = np.log(excess) - wet_matrix @ excess_weights
        prior_quantiles = compute_exponential_log_quantiles(knots)
        log_quantiles = estimate_shrunk_quantiles(log_residuals[::horizon], knots, prior_quantiles)

        logits = occurrence_matrix @ occurrence_weights
        variance_sum = occurrence_derivatives(logits)[1].sum()
        drizzle_amounts = amounts[~wet_mask & (amounts > 0)]
        min_drizzle = 0.0
        if len(drizzle_amounts):
            min_drizzle = round(float(np.quantile(drizzle_amounts, MIN_DRIZZLE_QUANTILE_LEVEL)), 4)
        return cls(
            np.tile(occurrence_weights, (horizon, 1)),
            excess_weights,
            enforce_pareto_tail(log_quantiles, knots),
            knots,
            float(safe_divide(np.array(len(drizzle_amounts)), variance_sum)),
            min(min_drizzle, MAX_RELATIVE_MIN_DRIZZLE * threshold),
            config,
        )

    def apply(
        self, anomalies: FloatArray, climatology: ValidTimeClimatology, task: ForecastTask
    ) -> HurdleDistribution:
        occurrence_matrix, excess_matrix = build_hurdle_design_matrices(
            self.config, anomalies, climatology
        )
        wet_probability = expit(
            np.einsum("silc,lc->sil", occurrence_matrix, self.occurrence_weights)
        )
        return HurdleDistribution(
            wet_probability,
            np.minimum(self.drizzle_ratio * wet_probability, 1) * (1 - wet_probability),
            np.exp(excess_matrix @ self.excess_weights),
            self.log_excess_quantiles,
            self.knots,
            get_wet_threshold(task.step),
            self.min_drizzle,
        )


def compute_exponential_log_quantiles(knots: FloatArray) -> FloatArray:
    """Return the log quantiles of the unit exponential distribution: the wet excess's prior."""
    return np.log(-np.log(ndtr(-knots)))


def enforce_pareto_tail(log_quantiles: FloatArray, knots: FloatArray) -> FloatArray:
    """Steepen the upper tail to at least a Pareto tail, which a record is too short to estimate."""
    pareto_quantiles = np.log(ndtr(-knots) ** -PARETO_TAIL_INDEX - 1)
    slope_deficit = np.maximum(np.diff(pareto_quantiles) - np.diff(log_quantiles), 0)
    return log_quantiles + np.append(0, np.cumsum(slope_deficit * (knots[1:] > PARETO_TAIL_START)))


def build_hurdle_design_matrices(
    config: HurdleConfig, anomalies: FloatArray, climatology: ValidTimeClimatology
) -> tuple[FloatArray, FloatArray]:
    """Return the occurrence and excess predictors, each of shape (site, issue, lead, column).

    The first column of each is the GLM's offset: an initial estimate on the link scale.
    """
    annual_mean = climatology.annual_mean
    min_frequency = np.maximum(config.min_relative_frequency * annual_mean[..., 0], 1e-6)
    frequency = np.clip(climatology.mean[..., 0], min_frequency, config.max_frequency)
    probability = np.clip(
        frequency + (climatology.std * anomalies)[..., 0],
        config.min_relative_probability * frequency,
        config.max_probability,
    )
    pooled_mean = (
        np.maximum(climatology.mean, 0) + config.annual_pooling_weight * annual_mean + 1e-6
    )
    mean_log1p = np.clip(pooled_mean[..., 1] / pooled_mean[..., 0], *config.log_amount_range)
    log_amount = np.log(np.expm1(mean_log1p))
    clipped_anomalies = np.clip(anomalies, *config.anomaly_range)
    shared_columns = [np.ones_like(log_amount), *np.moveaxis(clipped_anomalies, -1, 0)]
    predicted_logit, climatological_logit = logit(probability), logit(frequency)
    occurrence_columns = [
        predicted_logit,
        predicted_logit - climatological_logit,
        climatological_logit,
        *shared_columns,
        config.probability_scale * frequency,
        *(
            config.probability_scale * np.maximum(probability - knot, 0)
            for knot in config.probability_knots
        ),
    ]
    excess_columns = [log_amount, log_amount, *shared_columns]
    return np.stack(occurrence_columns, -1), np.stack(excess_columns, -1)
