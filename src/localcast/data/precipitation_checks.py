"""Detection of precipitation series that are missing not at random: absent when it is dry."""

import numpy as np
import pandas as pd

from localcast.core.array_utils import BoolArray, FloatArray, IntArray
from localcast.core.diagnostics import Diagnostic
from localcast.core.variables import get_wet_threshold


def check_reporting_bias(
    values: FloatArray, times: pd.DatetimeIndex, step: pd.Timedelta
) -> Diagnostic | None:
    """Return a diagnostic if the gaps in one site's precipitation would bias its climatology.

    `values` has shape (time,), in mm per step. A month without any report is an outage, which
    hides wet and dry steps alike. Only the gaps in the other months can depend on the weather.
    """
    reported_indices = np.flatnonzero(np.isfinite(values))
    if len(reported_indices) == 0:
        return None
    period = slice(reported_indices[0], reported_indices[-1] + 1)
    values, months = values[period], times.to_numpy()[period].astype("M8[M]").astype(int)
    is_reported, wet_mask = np.isfinite(values), values >= get_wet_threshold(step)
    month_indices = months - months[0]
    coverage = (np.bincount(month_indices, is_reported) / np.bincount(month_indices))[month_indices]
    missing_fraction = 1 - is_reported[coverage > 0].mean()
    if missing_fraction < 0.1 or (coverage > 0).sum() < 60:
        return None
    if (values == 0).sum() < 0.05 * len(reported_indices):
        return Diagnostic(
            "precipitation_zeros_unreported", missing_fraction=missing_fraction, step=step
        )
    is_sparse = (coverage > 0) & (coverage < 0.8)
    is_wetter = _is_wetter_in_sparse_months(is_reported, wet_mask, is_sparse, months % 12)
    if is_wetter or _is_missing_after_dry_steps(is_reported, wet_mask, is_sparse):
        return Diagnostic(
            "precipitation_missing_when_dry", missing_fraction=missing_fraction, step=step
        )
    if missing_fraction > 0.5:
        return Diagnostic(
            "precipitation_mostly_missing", missing_fraction=missing_fraction, step=step
        )
    return None


def _is_wetter_in_sparse_months(
    is_reported: BoolArray, wet_mask: BoolArray, is_sparse: BoolArray, calendar_months: IntArray
) -> bool:
    """Return whether sparse months have far more wet reports than the same complete months."""
    is_complete = is_reported & ~is_sparse
    report_counts = np.bincount(calendar_months, is_complete, 12)
    wet_counts = np.bincount(calendar_months, wet_mask & is_complete, 12)
    wet_probability = (wet_counts / np.maximum(report_counts, 1))[calendar_months]
    is_compared = is_reported & is_sparse & (report_counts[calendar_months] > 0)
    expected = wet_probability[is_compared].sum()
    excess = wet_mask[is_compared].sum() - expected
    return bool(excess > max(0.15 * wet_mask.sum(), 0.4 * expected, 4 * np.sqrt(expected + 1)))


def _is_missing_after_dry_steps(
    is_reported: BoolArray, wet_mask: BoolArray, is_sparse: BoolArray
) -> bool:
    """Return whether a gap is significantly likelier after a dry report than after a wet one."""
    missing_after_dry, missing_after_wet = (
        ~is_reported[1:][(is_reported & is_sparse & (wet_mask == state))[:-1]]
        for state in (False, True)
    )
    if min(len(missing_after_dry), len(missing_after_wet)) < 20:
        return False
    difference = missing_after_dry.mean() - missing_after_wet.mean()
    standard_error = 0.5 * np.sqrt(1 / len(missing_after_dry) + 1 / len(missing_after_wet))
    return bool(difference > max(0.08, 3.5 * standard_error) and is_sparse.mean() > 0.3)
