"""Causal rolling-window statistics and the autocorrelation function.

Time is the second-last axis of every array in this module.
"""

import numpy as np

from localcast.core.array_utils import FloatArray, IntArray, fill_nan_with_zero, safe_divide

MIN_PAIR_FRACTION = 0.05
"""A lag needs this fraction of the pairs at lag 0 for its autocorrelation to be estimated."""


def compute_rolling_sums(
    values: FloatArray, windows: list[int], warmup_steps: int = 0
) -> list[FloatArray]:
    """Return, for each window length, the sum over the window that ends at each step, inclusive.

    The first `warmup_steps` steps contribute to the sums but are omitted from the result.
    """
    cumulative, results = np.cumsum(values, axis=-2, dtype=float), []
    for window in windows:
        sums = np.empty_like(cumulative[..., warmup_steps:, :], np.float32)
        start = max(window, warmup_steps)
        sums[..., : start - warmup_steps, :] = cumulative[..., warmup_steps:start, :]
        before_window = cumulative[..., start - window : -window, :]
        np.subtract(cumulative[..., start:, :], before_window, sums[..., start - warmup_steps :, :])
        results.append(sums)
    return results


def shift_in_time(values: FloatArray, lag: int) -> FloatArray:
    """Return `values` delayed by `lag` steps, with zeros in the first `lag` steps."""
    result = np.zeros_like(values)
    result[..., lag:, :] = values[..., : max(values.shape[-2] - lag, 0), :]
    return result


def compute_running_mean(
    values: FloatArray, windows: list[int], prior_weight: float, warmup_steps: int = 0
) -> FloatArray:
    """Return a recency-weighted running mean of the valid values, shrunk toward zero.

    It blends boxcar means over `windows`, so it needs a finite history, unlike an exponential
    moving average. `prior_weight` is the weight of zero, relative to windows without gaps. The
    first `warmup_steps` steps contribute to the mean but are omitted from the result.
    """

    def sum_window_means(series: FloatArray) -> FloatArray:
        window_sums = zip(compute_rolling_sums(series, windows, warmup_steps), windows, strict=True)
        return np.asarray(sum(sums / window for sums, window in window_sums))

    is_missing = np.isnan(values)
    # Sites with identical gaps, such as the cells of a grid, share their weights.
    has_common_gaps = values.ndim == 3 and (is_missing == is_missing[:1]).all()
    gaps = is_missing[:1] if has_common_gaps else is_missing
    total = sum_window_means(np.where(is_missing, 0, values))
    weight = sum_window_means(np.float32(1) - gaps)
    return total * safe_divide(np.ones(1, np.float32), weight + prior_weight * len(windows))


def forward_fill_with_age(values: FloatArray) -> tuple[FloatArray, IntArray]:
    """Return the last valid value at each step, and its age in steps.

    Before the first valid value, the value is NaN and the age is at least 2**30.
    """
    step_indices = np.arange(values.shape[-2], dtype=np.int32)[:, None]
    last_indices = np.maximum.accumulate(
        np.where(np.isnan(values), -(2**30), step_indices), axis=-2
    )
    return np.take_along_axis(values, np.maximum(last_indices, 0), -2), step_indices - last_indices


def compute_autocovariance_sums(values: FloatArray, max_lag: int) -> FloatArray:
    """Return the additive statistics of the autocovariance at lags 0 to `max_lag`, by FFT.

    `values` is (site, time, channel), NaN where missing. The result is (2, lag, channel): the sum
    of the products of valid pairs over all sites, and the number of those pairs.
    """
    fft_length = 1 << (values.shape[1] + max_lag).bit_length()

    def sum_lagged_products(series: FloatArray) -> FloatArray:
        power = sum(np.abs(np.fft.rfft(site, fft_length, axis=0)) ** 2 for site in series)
        return np.fft.irfft(power, fft_length, axis=0)[: max_lag + 1]

    pair_counts = np.rint(sum_lagged_products(1.0 - np.isnan(values)))
    return np.stack([sum_lagged_products(fill_nan_with_zero(values)), pair_counts])


def compute_autocorrelation(sums: FloatArray) -> FloatArray:
    """Return the autocorrelation function (lag, channel) from `compute_autocovariance_sums`.

    It is clipped to [0, 1]. Lags with few pairs, such as one hour in three-hourly reports, are
    interpolated linearly.
    """
    covariance = safe_divide(sums[0], sums[1])
    correlation = np.clip(safe_divide(covariance, covariance[0]), 0, 1)
    correlation[0] = 1
    lags = np.arange(len(correlation))
    for column, pair_counts in zip(correlation.T, sums[1].T, strict=True):
        is_estimated = pair_counts >= MIN_PAIR_FRACTION * pair_counts[0]
        column[:] = np.interp(lags, lags[is_estimated], column[is_estimated], right=0)
    return correlation.astype(np.float32)
