"""Missing-data augmentation, which trains a model for late or missing observations."""

import numpy as np
import pandas as pd

from localcast.core.array_utils import FloatArray
from localcast.features.calendar import count_steps

MAX_OUTAGE_DAYS = 10
OUTAGE_FRACTION = 0.2
"""The approximate fraction of the time that each of the three scopes of outage covers."""


def simulate_outages(
    values: FloatArray, step: pd.Timedelta, rng: np.random.Generator
) -> FloatArray:
    """Return a copy of `values` (site, time, channel) with random intervals set to NaN.

    An outage affects all sites, one site, or one channel of one site. Lengths are log-uniform.
    """
    site_count, step_count, channel_count = values.shape
    max_length = count_steps(MAX_OUTAGE_DAYS, step)
    mean_length = max_length / np.log(max_length + 1)
    step_indices = np.arange(step_count)
    is_masked = np.zeros(values.shape, bool)
    for shape in ((1, 1), (site_count, 1), (site_count, channel_count)):
        is_start = rng.random((*shape, step_count)) < OUTAGE_FRACTION / mean_length
        lengths = (max_length + 1) ** rng.random((*shape, step_count))
        ends = np.where(is_start, step_indices + lengths.astype(int), 0)
        is_masked |= (np.maximum.accumulate(ends, axis=-1) > step_indices).swapaxes(1, 2)
    return np.where(is_masked, np.nan, values)
