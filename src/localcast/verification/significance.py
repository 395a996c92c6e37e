"""Tests of whether a mean loss differential is positive, for autocorrelated forecasts.

This is the Diebold-Mariano test in its small-sample form: the long-run variance comes from a few
cosine projections of the series (the equal-weighted cosine estimator), and the statistic is
referred to Student's t with that number of degrees of freedom.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

import numpy as np
import pandas as pd
from scipy.fft import dct
from scipy.special import stdtr

from localcast.core.array_utils import BoolArray, FloatArray, safe_divide
from localcast.core.variables import DAY

SIGNIFICANCE_LEVEL = 0.05
MAX_AUTOCORRELATION = 0.8
"""Above this, the AR(1) correction is unstable, and `block_length` accounts for the dependence."""
MIN_BLOCK_COUNT = 6
"""Callers do not test a series that is shorter than this many blocks."""
MIN_COSINE_COUNT = 3
"""The number of cosine projections that `MIN_BLOCK_COUNT` blocks provide."""
MIN_VARIANCE = 1e-30
RELATIVE_LOSS_MARGIN = 1e-4
DECORRELATION_TIME = 7 * DAY
"""Errors of forecasts that were issued less than this far apart are treated as dependent."""


@dataclass(frozen=True)
class MeanEstimate:
    """Sample means with their sampling variance. The arrays broadcast together."""

    mean: FloatArray
    variance: FloatArray
    degrees_of_freedom: FloatArray | float
    skewness: FloatArray
    """The skewness of the mean's sampling distribution."""

    @classmethod
    def from_time_series(cls, values: FloatArray, block_length: int) -> Self:
        """Estimate the mean over the first axis of `values`, shape (time, ...).

        Values less than `block_length` steps apart may be strongly dependent, so only cosines with
        a period of at least four such blocks are used. Their power is corrected for the slope of an
        AR(1) spectrum, without which the variance of a short series is underestimated.
        """
        count, mean = len(values), values.mean(0, dtype=float)
        cosine_count = max(count // (2 * block_length), MIN_COSINE_COUNT)
        centered = values - mean
        squares = centered**2
        second_moment, third_moment = squares.mean(0), (squares * centered).mean(0)
        lag1_autocorrelation = safe_divide(
            (centered[1:] * centered[:-1]).sum(0) / count, second_moment
        )
        # The sample autocorrelation is biased by about -(1 + 4 rho) / count.
        rho = np.clip(
            lag1_autocorrelation + (1 + 4 * lag1_autocorrelation) / count, 0, MAX_AUTOCORRELATION
        )
        frequencies = np.pi * np.arange(1, cosine_count + 1) / count
        correction = 1 + np.multiply.outer(2 - 2 * np.cos(frequencies), rho / (1 - rho) ** 2)
        power = dct(centered, axis=0, norm="ortho")[1 : cosine_count + 1] ** 2
        variance = (correction * power).mean(0) / count
        # Divide the sample skewness by the root of the effective size, second_moment / variance.
        skewness = safe_divide(third_moment * np.sqrt(variance), second_moment**2)
        return cls(mean, variance, cosine_count, skewness)

    def add_sampling_error(self, samples: Sequence[FloatArray], weight: float) -> Self:
        """Add the variance of `weight` times the mean of each independent sample.

        Degrees of freedom follow Welch and Satterthwaite. A sample of one value adds nothing.
        """
        variance, denominator = self.variance, self.variance**2 / self.degrees_of_freedom
        for sample in samples:
            if len(sample) > 1:
                term = weight**2 * sample.var(ddof=1) / len(sample)
                variance, denominator = variance + term, denominator + term**2 / (len(sample) - 1)
        skewness = self.skewness * safe_divide(self.variance, variance) ** 1.5
        return type(self)(self.mean, variance, safe_divide(variance**2, denominator, 1), skewness)

    def compute_statistic(self, null_mean: FloatArray | float = 0.0) -> FloatArray:
        """Return the skewness-corrected t statistic of the mean's excess over `null_mean`.

        Many small gains beside a few large losses, as a forecast that is too dry has in a dry
        season, inflate the t statistic, and a few large gains deflate it. Hall's monotone cubic
        transformation corrects both.
        """
        standard_error = np.sqrt(np.maximum(self.variance, MIN_VARIANCE))
        statistic = (self.mean - null_mean) / standard_error
        # A positive estimate is halved, since its sampling noise would otherwise add false wins.
        skewness = np.minimum(self.skewness, self.skewness / 2)
        product = skewness * statistic
        return statistic * (1 + product / 3 + product**2 / 27) + skewness / 6

    def compute_p_value(self, null_mean: FloatArray | float = 0.0) -> FloatArray:
        """Return the one-sided p-value for the null hypothesis of a mean of at most `null_mean`."""
        return stdtr(self.degrees_of_freedom, -self.compute_statistic(null_mean))


def compare_losses(
    losses: FloatArray, reference_losses: FloatArray, block_length: int
) -> tuple[FloatArray, FloatArray]:
    """Return the t statistics and p-values for `losses` being below `reference_losses`.

    Both arrays have shape (issue_time, ...) and broadcast together.
    """
    estimate = MeanEstimate.from_time_series(reference_losses - losses, block_length)
    margin = compute_loss_margin(reference_losses)
    return estimate.compute_statistic(margin), estimate.compute_p_value(margin)


def compute_loss_margin(losses: FloatArray, absolute_margin: float = 1e-8) -> FloatArray:
    """Return the difference from the mean of `losses` that rounding errors could explain."""
    return RELATIVE_LOSS_MARGIN * losses.mean(0) + absolute_margin


def compute_block_length(issue_times: pd.DatetimeIndex, horizon_duration: timedelta) -> int:
    """Return the number of consecutive forecasts whose errors are treated as dependent.

    A block covers the longer of `DECORRELATION_TIME` and `horizon_duration`, and at least the cube
    root of the number of forecasts.
    """
    interval = compute_issue_interval(issue_times, default=horizon_duration)
    dependent_count = math.ceil(max(DECORRELATION_TIME, horizon_duration) / interval)
    return max(dependent_count, round(len(issue_times) ** (1 / 3)))


def compute_issue_interval(issue_times: pd.DatetimeIndex, default: timedelta) -> pd.Timedelta:
    """Return the median interval between `issue_times`, or `default` for fewer than two times."""
    return pd.Timedelta(np.median(np.diff(issue_times)) if len(issue_times) > 1 else default)


def select_discoveries(p_values: FloatArray) -> BoolArray:
    """Return which of several tests are significant, by Benjamini and Hochberg's procedure.

    If no effect is real, any is selected with a probability of at most `SIGNIFICANCE_LEVEL`.
    """
    sorted_p_values = np.sort(p_values, axis=None)
    critical_values = (
        SIGNIFICANCE_LEVEL * np.arange(1, len(sorted_p_values) + 1) / len(sorted_p_values)
    )
    return p_values <= sorted_p_values[sorted_p_values <= critical_values].max(initial=-1)
