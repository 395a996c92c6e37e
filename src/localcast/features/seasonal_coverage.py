"""The seasonal coverage of a time series, in calendar bins of five days."""

import numpy as np

from localcast.core.array_utils import BoolArray, FloatArray, IntArray
from localcast.features.calendar import DAYS_PER_YEAR

BIN_COUNT = 73
MIN_DAYS_PER_BIN = 3
"""Counted over all years. An isolated observation does not establish a season."""
RAMP_DAYS = 30
"""The distance from a covered bin at which the novelty reaches 1."""


def find_bins(epoch_days: FloatArray) -> IntArray:
    """Return the calendar bin of each of `epoch_days`."""
    return (np.floor(epoch_days) / DAYS_PER_YEAR % 1 * BIN_COUNT).astype(int)


def compute_coverage(is_observed: BoolArray, epoch_days: FloatArray) -> BoolArray:
    """Return (site, bin) from `is_observed` (site, time): whether the bin was observed."""
    day_starts = np.flatnonzero(np.diff(np.floor(epoch_days), prepend=np.nan))
    is_day_observed = np.logical_or.reduceat(is_observed, day_starts, 1)
    counts = is_day_observed.astype(float) @ np.eye(BIN_COUNT)[find_bins(epoch_days[day_starts])]
    # A sparse series, such as weekly observations, may reach MIN_DAYS_PER_BIN in no bin.
    return counts >= np.minimum(MIN_DAYS_PER_BIN, counts.max(1, keepdims=True))


def compute_novelty(coverage: BoolArray) -> FloatArray:
    """Return an array like `coverage` (..., bin): 0 in a covered bin, 1 from `RAMP_DAYS` away."""
    novelty = np.ones(coverage.shape, np.float32)
    bin_days = DAYS_PER_YEAR / BIN_COUNT
    for offset in range(int(RAMP_DAYS / bin_days), -1, -1):
        is_near = np.roll(coverage, offset, -1) | np.roll(coverage, -offset, -1)
        novelty[is_near] = offset * bin_days / RAMP_DAYS
    return novelty
