"""Diurnal sampling coverage: rarely observed times of day, and their effect on the climatology."""

import numpy as np
import pandas as pd

from localcast.core.array_utils import BoolArray, FloatArray, IntArray
from localcast.features.calendar import DAYS_PER_YEAR, count_steps

DIURNAL_SMOOTHING_PENALTY = 0.05
"""The penalty on a diurnal harmonic as a fraction of the data, per squared order."""
MAX_UNSMOOTHED_GAP_HOURS = 3
"""Unpenalized harmonics oscillate across a longer gap in the diurnal sampling."""
MIN_EVEN_FREQUENCY = 0.5
"""A time of day's count over the maximum count, from which its sampling counts as even."""
MIN_OBSERVED_FREQUENCY = 0.05
"""The same ratio, from which the climatological mean has no interpolation error."""
INTERPOLATION_STD_PER_SQUARED_HOUR = 0.05
"""In °C. Interpolation error grows with the product of the distances to the gap's two ends."""


def compute_step_of_day(time: pd.DatetimeIndex, step: pd.Timedelta) -> IntArray:
    """Return the index of each time's step within its UTC day."""
    return np.asarray((time - time.normalize()) // step)


def count_by_step_of_day(
    is_observed: BoolArray, time: pd.DatetimeIndex, step: pd.Timedelta
) -> FloatArray:
    """Return the observation counts (site, step of day) from `is_observed` (site, time)."""
    steps_per_day, offset = count_steps(1, step), compute_step_of_day(time[:1], step)[0]
    padded = np.pad(is_observed, ((0, 0), (offset, -(offset + len(time)) % steps_per_day)))
    return padded.reshape(len(is_observed), -1, steps_per_day).sum(1, float)


def is_unevenly_sampled(observation_counts: FloatArray) -> BoolArray:
    """Return (site,): whether `observation_counts` (site, step of day) vary by time of day."""
    return observation_counts.min(1) < MIN_EVEN_FREQUENCY * observation_counts.max(1)


def compute_diurnal_penalty(observation_counts: FloatArray) -> FloatArray:
    """Return (site,): the roughness penalty on the diurnal cycle, in years of data.

    It is 0 unless the sampling has a gap longer than `MAX_UNSMOOTHED_GAP_HOURS`.
    """
    max_product = _compute_gap_distance_product(observation_counts, MIN_EVEN_FREQUENCY).max(1)
    has_long_gap = max_product > (MAX_UNSMOOTHED_GAP_HOURS / 2) ** 2
    return has_long_gap * DIURNAL_SMOOTHING_PENALTY * observation_counts.mean(1) / DAYS_PER_YEAR


def compute_unobserved_hour_std(observation_counts: FloatArray) -> FloatArray:
    """Return (site, step of day): the error in °C of a mean temperature interpolated over a gap."""
    product = _compute_gap_distance_product(observation_counts, MIN_OBSERVED_FREQUENCY)
    return INTERPOLATION_STD_PER_SQUARED_HOUR * product


def _compute_gap_distance_product(
    observation_counts: FloatArray, min_frequency: float
) -> FloatArray:
    """Return (site, step of day): the hours since a sampled step times the hours until the next.

    A step is sampled if its count is at least `min_frequency` times the site's maximum.
    """
    steps_per_day = observation_counts.shape[1]
    threshold = min_frequency * observation_counts.max(1, keepdims=True)
    # Three copies of the day make the distances in the middle copy cyclic.
    is_sampled, indices = np.tile(observation_counts >= threshold, 3), np.arange(3 * steps_per_day)
    since = indices - np.maximum.accumulate(np.where(is_sampled, indices, 0), 1)
    until = (indices - np.maximum.accumulate(np.where(is_sampled[:, ::-1], indices, 0), 1))[:, ::-1]
    return (since * until)[:, steps_per_day : 2 * steps_per_day] * (24 / steps_per_day) ** 2
