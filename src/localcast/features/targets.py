"""Multi-step targets: the values at leads 1 to `horizon` after each issue time."""

import numpy as np

from localcast.core.array_utils import BoolArray, FloatArray, IntArray


def build_target_windows(values: FloatArray, horizon: int) -> FloatArray:
    """Return a (site, time, lead, ...) view of (site, time, ...), with NaN past the last step."""
    padding = np.full((len(values), horizon, *values.shape[2:]), np.nan, values.dtype)
    padded = np.concatenate([values[:, 1:], padding], 1)
    return np.moveaxis(np.lib.stride_tricks.sliding_window_view(padded, horizon, 1), -1, 2)


def select_targets(values: FloatArray, horizon: int, issue_indices: IntArray) -> FloatArray:
    """Return the target windows (site, issue, lead, ...) of `values` at `issue_indices`."""
    return build_target_windows(values, horizon)[:, issue_indices]


def compute_target_mask(is_observed: BoolArray, horizon: int) -> BoolArray:
    """Return (site, time): whether `is_observed` is True at any of the next `horizon` steps."""
    counts, step_count = np.cumsum(is_observed, 1), is_observed.shape[1]
    return counts[:, np.minimum(np.arange(step_count) + horizon, step_count - 1)] > counts
