"""The inputs of the window RNN: scaled raw values, with no climatology removed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from localcast.core.array_utils import (
    FloatArray,
    IntArray,
    compute_nanmean,
    fill_nan_with_zero,
    safe_divide,
)
from localcast.core.bounding_box import compute_box_offsets
from localcast.core.variables import get_variable
from localcast.features.batch import ObservationBatch
from localcast.features.calendar import to_epoch_days
from localcast.features.encoding import find_channel_indices, list_channel_variables
from localcast.features.rolling import forward_fill_with_age


def list_column_variables(variables: Sequence[str]) -> list[str]:
    """Return the name of the variable in each column of `extract_raw_columns`."""
    return list_channel_variables(variables, two_channel_kinds=("direction",))


def extract_raw_columns(batch: ObservationBatch, variables: Sequence[str]) -> FloatArray:
    """Return (site, time, column): the channels of `variables`, but precipitation as one, in mm."""
    columns = []
    for name in variables:
        values = batch.values[..., find_channel_indices(batch.task.variables, name)]
        columns.append(np.expm1(values[..., 1:]) if get_variable(name).kind == "rain" else values)
    return np.concatenate(columns, -1)


@dataclass(frozen=True)
class ColumnScaler:
    """A min-max or z-score scaler. Arrays are (group, column), and a group is one site or all."""

    offset: FloatArray
    scale: FloatArray
    mean: FloatArray
    """The imputed value where no recent observation exists."""

    @classmethod
    def fit(cls, method: str, samples: FloatArray) -> Self:
        """Fit to `samples` (group, sample, column), with `method` "min-max" or "z-score".

        A constant column is scaled to zero.
        """
        mean = compute_nanmean(samples, 1)
        if method == "min-max":
            offset = fill_nan_with_zero(np.fmin.reduce(samples, 1))
            scale = fill_nan_with_zero(np.fmax.reduce(samples, 1)) - offset
        else:
            offset, scale = mean, np.sqrt(compute_nanmean((samples - mean[:, None]) ** 2, 1))
        arrays = offset, np.where(scale > 1e-6, scale, 1), mean
        return cls(*(array.astype(np.float32) for array in arrays))

    def transform(self, values: FloatArray, group_ids: IntArray) -> FloatArray:
        """Scale `values` (site, time, column), given each site's group."""
        return (values - self.offset[group_ids, None]) / self.scale[group_ids, None]

    def impute_and_transform(
        self, values: FloatArray, group_ids: IntArray, max_age: int
    ) -> FloatArray:
        """Forward-fill gaps for up to `max_age` steps, fill the rest with the mean, and scale."""
        last_valid, age_steps = forward_fill_with_age(values)
        imputed = np.where(age_steps <= max_age, last_valid, self.mean[group_ids, None])
        return self.transform(imputed, group_ids)


def build_time_and_position_features(
    batch: ObservationBatch, bounding_box: FloatArray
) -> FloatArray:
    """Return (site, time, 6): the first diurnal (UTC) and annual harmonics, then the position.

    Latitude and longitude are scaled to [0, 1] over `bounding_box`.
    """
    time = batch.time
    phases = to_epoch_days(time) % 1, time.day_of_year.to_numpy() / 365.25
    harmonics = np.stack(
        [function(2 * np.pi * phase) for phase in phases for function in (np.sin, np.cos)], -1
    )
    position = fill_nan_with_zero(
        safe_divide(compute_box_offsets(batch.coordinates, bounding_box), bounding_box[1])
    )
    zeros = np.zeros((len(position), len(time), 1))
    return np.concatenate([harmonics + zeros, position[:, None] + zeros], -1)
