"""Calendar arithmetic, and Fourier harmonics of the annual and diurnal cycles."""

from functools import cache

import numpy as np
import pandas as pd

from localcast.core.array_utils import FloatArray

DAYS_PER_YEAR = 365.2425


def to_epoch_days(time: pd.DatetimeIndex) -> FloatArray:
    """Return `time` as fractional days since 1970-01-01 00:00."""
    return time.as_unit("s").asi8 / 86400


@cache
def count_steps(span_days: float, step: pd.Timedelta) -> int:
    """Return `span_days` as the nearest whole number of steps, and at least 1."""
    return max(1, round(span_days * (pd.Timedelta(days=1) / step)))


def compute_annual_harmonics(epoch_days: FloatArray, order: int) -> FloatArray:
    """Return the sine and cosine of the first `order` annual harmonics: (time, 2 * order)."""
    return _compute_harmonics(epoch_days / DAYS_PER_YEAR, order)


def compute_diurnal_harmonics(epoch_days: FloatArray, order: int, step: pd.Timedelta) -> FloatArray:
    """Return the sine and cosine of up to `order` diurnal harmonics: (time, column).

    Harmonics above the Nyquist frequency of `step` are omitted, so a daily step has no columns.
    """
    return _compute_harmonics(epoch_days, min(order, count_steps(1, step) // 2))


def compute_interactions(left: FloatArray, right: FloatArray) -> FloatArray:
    """Return the row-wise Kronecker product: each column of `left` times each of `right`."""
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), left.shape[1] * right.shape[1])


def _compute_harmonics(cycles: FloatArray, order: int) -> FloatArray:
    angle = (2 * np.pi * (cycles % 1)[:, None] * np.arange(1, order + 1)).astype(np.float32)
    return np.stack([np.sin(angle), np.cos(angle)], -1).reshape(len(cycles), 2 * order)
