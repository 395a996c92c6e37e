"""Variance inflation for the times of year that a site's record does not cover.

Without a seasonal climatology, a forecast persists the low-frequency anomaly of the last weeks, or
else the record's mean, and its out-of-fold errors represent only the observed seasons. The missing
annual cycle is modeled as A cos(t + phi) with an unknown phase. The constants were chosen on real
stations with seasons withheld, outside the test periods of the benchmarks.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from localcast.core.array_utils import BoolArray, FloatArray
from localcast.core.variables import DAY, get_variable
from localcast.features.calendar import DAYS_PER_YEAR
from localcast.features.seasonal_coverage import BIN_COUNT, compute_novelty, find_bins
from localcast.stats.distributions import (
    Distribution,
    FallbackDistribution,
    HurdleDistribution,
    inflate_scale,
)

RUNNING_MEAN_LAG_DAYS = 8
"""The lag of the low-frequency anomaly behind the last observation."""
TEMPERATURE_AMPLITUDE = 8.0
"""A in °C, divided by the square root of the record's standard deviation in °C."""
RELATIVE_AMPLITUDE = 2.0
"""A for other variables, in standard deviations of the record."""
EXTRAPOLATION_ERROR_FRACTION = 0.7
"""A window RNN's error, as a fraction of the last value's distance from the record's mean."""
GENERIC_CLIMATE_WEIGHT = 0.5
"""The maximum mixture weight of the generic precipitation climate."""
PRIOR_WET_PROBABILITY, PRIOR_EXCESS_MM = 0.25, 8.0
"""The generic climate for a daily step. Both scale with the square root of the step."""


@dataclass(frozen=True)
class SeasonalUncertainty:
    """The error due to one target's unknown annual cycle. Arrays have shape (site, issue, lead)."""

    weight: FloatArray
    """The season's novelty, times the variance fraction that the last observation leaves."""
    error_std: FloatArray
    """The standard deviation of the unknown seasonal change, in the variable's unit."""

    @classmethod
    def estimate(
        cls,
        target: str,
        is_covered: BoolArray,
        record_std: FloatArray,
        valid_day: FloatArray,
        issue_day: FloatArray,
        last_observed_day: FloatArray,
        autocorrelation: FloatArray,
        tracking_window_days: int,
    ) -> Self:
        """Estimate it from the record's coverage (site, bin) and standard deviation (site,).

        Days count from the Unix epoch: `valid_day` (issue, lead), `issue_day` (issue,), and
        `last_observed_day` (site, issue), which is NaN without an observation. `autocorrelation`
        (site, issue, lead) is that between the last observation and the valid time.
        `tracking_window_days` is the longest window of the running mean that tracks the season.
        """
        novelty = compute_novelty(is_covered)[:, find_bins(valid_day)]
        bin_days = (np.arange(BIN_COUNT) + 0.5) * DAYS_PER_YEAR / BIN_COUNT
        record_phase = is_covered @ _to_phasor(bin_days) / is_covered.sum(1)
        has_running_mean = issue_day - last_observed_day < tracking_window_days
        # At a short lead the last observation determines the forecast, in any season.
        unexplained_fraction = 1 - autocorrelation**2
        lag_days = RUNNING_MEAN_LAG_DAYS * unexplained_fraction
        running_mean_phase = _to_phasor(np.nan_to_num(last_observed_day)[..., None] - lag_days)
        reference_phase = np.where(
            has_running_mean[..., None], running_mean_phase, record_phase[:, None, None]
        )
        amplitude = (
            TEMPERATURE_AMPLITUDE * np.sqrt(record_std)
            if get_variable(target).kind == "temperature"
            else RELATIVE_AMPLITUDE * record_std
        )
        # Over all phases, the change has the variance A^2 |z - z_reference|^2 / 2.
        change = amplitude[:, None, None] * np.abs(_to_phasor(valid_day) - reference_phase)
        error_std = (np.sqrt(novelty / 2) * change).astype(np.float32)
        return cls(novelty * unexplained_fraction, error_std)

    def add_extrapolation_error(self, anomaly: FloatArray) -> Self:
        """Add the error of a window RNN, whose output stays near its training range.

        `anomaly` (site, issue) is the last observation minus the record's mean, or NaN.
        """
        error = (
            EXTRAPOLATION_ERROR_FRACTION * np.nan_to_num(anomaly)[..., None] * np.sqrt(self.weight)
        )
        return replace(self, error_std=np.hypot(self.error_std, error))

    def apply(self, forecast: Distribution, step: pd.Timedelta) -> Distribution:
        """Add the uncertainty to `forecast`, except where NWP guidance supplies the season."""
        if isinstance(forecast, FallbackDistribution):
            return replace(forecast, unguided=self.apply(forecast.unguided, step))
        if not isinstance(forecast, HurdleDistribution):
            return inflate_scale(forecast, self.error_std)
        # Mix with a generic climate, because a dry season is uninformative about the wet one.
        prior_weight, step_factor = GENERIC_CLIMATE_WEIGHT * self.weight, (step / DAY) ** 0.5
        local_wet_probability = (1 - prior_weight) * forecast.wet_probability
        prior_wet_probability = prior_weight * PRIOR_WET_PROBABILITY * step_factor
        wet_probability = local_wet_probability + prior_wet_probability
        prior_fraction = prior_wet_probability / np.maximum(wet_probability, 1e-9)
        excess_shift = prior_fraction * (PRIOR_EXCESS_MM * step_factor - forecast.mean_excess)
        return replace(
            forecast,
            wet_probability=wet_probability,
            drizzle_probability=(1 - prior_weight) * forecast.drizzle_probability,
            mean_excess=forecast.mean_excess + excess_shift,
        )


def _to_phasor(day: FloatArray) -> np.ndarray:
    return np.exp(2j * np.pi * day / DAYS_PER_YEAR)
