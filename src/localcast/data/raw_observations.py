"""Observations on a regular time grid, before quality control."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from localcast.core.array_utils import BoolArray
from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.core.time_steps import format_step
from localcast.core.variables import VARIABLES


@dataclass(frozen=True)
class RawObservations:
    """Reported values with dimensions (site, time), and what reading has already rejected."""

    values: xr.Dataset
    provider_rejected: dict[str, BoolArray]
    """For each variable, True where the provider's own QC rejected a value in `values`."""
    qc_log: pd.DataFrame
    """The rejected values that are not in `values`, with the columns `QC_LOG_COLUMNS`."""
    step: pd.Timedelta


def find_nonempty_slice(has_value: BoolArray, step: pd.Timedelta) -> slice:
    """Return the slice from the first True to the last in `has_value`, of shape (time,)."""
    indices = np.flatnonzero(has_value)
    if not len(indices):
        raise InputError(
            f"No {format_step(step)} has enough readings. Leave out ", Option("step"), "."
        )
    return slice(indices[0], indices[-1] + 1)


def trim_empty_steps(raw: RawObservations) -> RawObservations:
    """Drop the empty steps at both ends, such as dates that were typed ahead for a whole year."""
    data = raw.values
    names = [name for name in map(str, data) if name in VARIABLES and data[name].count()]
    names = names or list(map(str, data))
    has_value = np.any([np.isfinite(data[name].to_numpy()).any(0) for name in names], axis=0)
    time_slice = find_nonempty_slice(has_value, raw.step)
    provider_rejected = {name: mask[:, time_slice] for name, mask in raw.provider_rejected.items()}
    return RawObservations(data.isel(time=time_slice), provider_rejected, raw.qc_log, raw.step)
