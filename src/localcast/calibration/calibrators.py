"""Calibration of predicted anomalies into distributions, fitted to out-of-fold predictions."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from localcast.calibration.hurdle import HurdleCalibrator
from localcast.calibration.prediction import AnomalyPrediction
from localcast.calibration.valid_time_climatology import ValidTimeClimatology
from localcast.core.array_utils import FloatArray, compute_nanmean, safe_divide
from localcast.core.variables import get_variable, get_wet_threshold
from localcast.data.reporting_resolution import dither_readings
from localcast.features.encoding import find_channel_indices
from localcast.features.task import ForecastTask
from localcast.stats.distributions import ForecastsByTarget, LocationScaleDistribution, remove_skew
from localcast.stats.quantiles import build_knots, estimate_shrunk_quantiles

PARTIAL_YEAR_SCALE_INFLATION = 0.1
"""The relative scale inflation for a record that does not cover the annual cycle, whose
out-of-fold errors understate those of the following months."""
RESULTANT_LENGTH_RANGE = (0.05, 0.9999)
"""Keeps the circular standard deviation of a direction finite and positive."""


@dataclass(frozen=True)
class ResidualQuantileCalibrator:
    """Empirical quantiles of the standardized residuals of a continuous variable or a direction."""

    residual_quantiles: FloatArray
    """Shape (lead, knot)."""
    knots: FloatArray
    """Shape (knot,): the standard normal scores of the quantiles."""
    is_nonnegative: bool
    """True if the variable has no lower limit of its own and no negative value was observed."""

    @classmethod
    def fit(
        cls,
        uncalibrated: LocationScaleDistribution,
        observed: FloatArray,
        dithered: FloatArray,
        scale_inflation: float,
    ) -> Self:
        """Estimate the residuals' RMS from `observed`, and their quantiles from `dithered`."""
        residuals, dithered_residuals = (
            remove_skew((values - uncalibrated.location) / uncalibrated.scale, uncalibrated.skew)
            for values in (observed, dithered)
        )
        rms, dithered_rms = (
            np.sqrt(compute_nanmean(array**2, (0, 1), 1))
            for array in (residuals, dithered_residuals)
        )
        residuals_by_lead = np.moveaxis(
            dithered_residuals * safe_divide(rms, dithered_rms, 1), -1, 0
        )
        knots = build_knots()
        quantiles = [
            estimate_shrunk_quantiles(samples[~np.isnan(samples)], knots, knots * lead_rms)
            for samples, lead_rms in zip(residuals_by_lead, rms, strict=True)
        ]
        is_unbounded = bool(np.isinf(uncalibrated.limits[0]).all())
        is_nonnegative = is_unbounded and not (observed < 0).any()
        return cls(np.array(quantiles) * (1 + scale_inflation), knots, is_nonnegative)

    def apply(self, uncalibrated: LocationScaleDistribution) -> LocationScaleDistribution:
        limits = (0, np.inf) if self.is_nonnegative else uncalibrated.limits
        return replace(
            uncalibrated,
            residual_quantiles=self.residual_quantiles,
            knots=self.knots,
            limits=limits,
        )


@dataclass(frozen=True)
class Calibration:
    """The calibrators of one predictor, by target."""

    residual_calibrators: dict[str, ResidualQuantileCalibrator]
    hurdle_calibrators: dict[str, HurdleCalibrator]

    @classmethod
    def fit(
        cls,
        task: ForecastTask,
        out_of_fold: AnomalyPrediction,
        climatology: ValidTimeClimatology,
        observed: dict[str, FloatArray],
    ) -> Self:
        """Fit to `out_of_fold` predictions and each target's `observed` (site, issue, lead)."""
        residual_calibrators, hurdle_calibrators = {}, {}
        for target in task.targets:
            variable = get_variable(target)
            prediction, target_climatology = _select_target(target, task, out_of_fold, climatology)
            if variable.kind == "rain":
                hurdle_calibrators[target] = HurdleCalibrator.fit(
                    prediction.mean, target_climatology, observed[target], task
                )
                continue
            uncalibrated = _build_uncalibrated_distribution(target, prediction, target_climatology)
            values = variable.unwrap_direction(observed[target], uncalibrated.location)
            dithered = dither_readings(values, variable, get_wet_threshold(task.step))
            scale_inflation = (
                PARTIAL_YEAR_SCALE_INFLATION * target_climatology.lacks_seasonal_cycle.mean()
            )
            residual_calibrators[target] = ResidualQuantileCalibrator.fit(
                uncalibrated, values, dithered, scale_inflation
            )
        return cls(residual_calibrators, hurdle_calibrators)

    def apply(
        self, task: ForecastTask, predicted: AnomalyPrediction, climatology: ValidTimeClimatology
    ) -> ForecastsByTarget:
        """Convert `predicted` anomalies to calibrated distributions in physical units."""
        forecasts: ForecastsByTarget = {}
        for target in task.targets:
            prediction, target_climatology = _select_target(target, task, predicted, climatology)
            if target in self.hurdle_calibrators:
                calibrator = self.hurdle_calibrators[target]
                forecasts[target] = calibrator.apply(prediction.mean, target_climatology, task)
            else:
                forecasts[target] = self.residual_calibrators[target].apply(
                    _build_uncalibrated_distribution(target, prediction, target_climatology)
                )
        return forecasts


def _select_target(
    target: str,
    task: ForecastTask,
    prediction: AnomalyPrediction,
    climatology: ValidTimeClimatology,
) -> tuple[AnomalyPrediction, ValidTimeClimatology]:
    """Return the channels of `target` from `prediction` and from `climatology`."""
    channel_indices = find_channel_indices(task.targets, target)
    target_prediction = AnomalyPrediction(
        prediction.mean[..., channel_indices],
        prediction.scale[..., channel_indices],
        prediction.skew[..., channel_indices],
    )
    return target_prediction, climatology.select_channels(channel_indices)


def _build_uncalibrated_distribution(
    target: str, prediction: AnomalyPrediction, climatology: ValidTimeClimatology
) -> LocationScaleDistribution:
    """Convert anomalies to physical units. The result has no quantiles yet."""
    variable, empty = get_variable(target), np.empty(0)
    location = climatology.mean + climatology.std * prediction.mean
    if variable.kind != "direction":
        scale, skew = (climatology.std * prediction.scale)[..., 0], prediction.skew[..., 0]
        return LocationScaleDistribution(
            location[..., 0], scale, skew, empty, empty, variable.valid_range
        )
    # The circular standard deviation follows from the length of the mean (sin, cos) vector.
    angle = np.degrees(np.arctan2(location[..., 0], location[..., 1])) % 360
    resultant_length = np.clip(np.linalg.norm(location, axis=-1), *RESULTANT_LENGTH_RANGE)
    scale = np.degrees(np.sqrt(-2 * np.log(resultant_length)))
    return LocationScaleDistribution(
        angle, scale, np.zeros_like(angle), empty, empty, (angle - 180, angle + 180)
    )
