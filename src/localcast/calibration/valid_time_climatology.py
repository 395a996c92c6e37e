"""The climatology at the valid times of a set of forecasts."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from localcast.core.array_utils import BoolArray, FloatArray, IntArray
from localcast.features.pipeline import FeaturePipeline


@dataclass(frozen=True)
class ValidTimeClimatology:
    """The climatology at the valid times. Arrays have shape (site, issue, lead, target channel)."""

    mean: FloatArray
    std: FloatArray
    annual_mean: FloatArray
    """Shape (site, 1, 1, target channel)."""
    lacks_seasonal_cycle: BoolArray
    """Shape (site, 1, 1, target channel): True if a record exists but misses part of the year."""

    @classmethod
    def from_normals(
        cls,
        feature_pipeline: FeaturePipeline,
        sites: IntArray,
        normals: tuple[FloatArray, FloatArray],
        issue_indices: IntArray,
    ) -> Self:
        """Index `normals`, the mean and standard deviation (site, time, channel), by valid time.

        The first rows of `normals` belong to `sites`. Further rows are ignored.
        """
        task, fitted = feature_pipeline.task, feature_pipeline.climatology
        valid_indices = issue_indices[:, None] + task.leads
        mean, std = (
            array[: len(sites), :, : task.target_channel_count].take(valid_indices, 1, mode="clip")
            for array in normals
        )
        index = np.s_[sites, None, None, : task.target_channel_count]
        annual_mean = fitted.mean_weights[..., 0][index].astype(np.float32)
        return cls(
            mean, std, annual_mean, fitted.is_fitted[index] & ~fitted.has_seasonal_cycle[index]
        )

    def select_channels(self, channel_indices: list[int]) -> Self:
        return type(self)(
            self.mean[..., channel_indices],
            self.std[..., channel_indices],
            self.annual_mean[..., channel_indices],
            self.lacks_seasonal_cycle[..., channel_indices],
        )
