"""The input arrays of the models, for one chunk of sites."""

from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from localcast.core.array_utils import BoolArray, FloatArray, IntArray
from localcast.features.task import ForecastTask


@dataclass(frozen=True)
class ObservationBatch:
    """The encoded observations of a chunk of sites."""

    task: ForecastTask
    time: pd.DatetimeIndex
    site_indices: IntArray
    """(site,): the index among the training sites, or -1 for an unseen site."""
    coordinates: FloatArray
    """(site, 2): latitude and longitude, NaN where unknown."""
    values: FloatArray
    """(site, time, channel), NaN where missing."""

    def select_variables(self, task: ForecastTask) -> Self:
        """Return the batch with only the channels of the variables of `task`."""
        if task == self.task:
            return self
        return self._select_channels(task, self.task.get_channel_indices(task.variables))

    def _select_channels(self, task: ForecastTask, channel_indices: list[int]) -> Self:
        return replace(self, task=task, values=self.values.take(channel_indices, -1))


@dataclass(frozen=True)
class FeatureBatch(ObservationBatch):
    """Observations with their derived features, in climatological standard deviations.

    All features are causal: the value at a time depends on no later observation.
    """

    anomaly: FloatArray
    """(site, time, channel): the standardized anomaly, NaN where missing."""
    low_frequency_anomaly: FloatArray
    """(site, time, channel): the running mean of the anomaly."""
    has_seasonal_cycle: BoolArray
    """(site, channel): whether the climatology has a seasonal cycle. If False, the low-frequency
    anomaly tracks that cycle instead, and models must not damp it."""
    seasonal_novelty: FloatArray
    """(site, bin, channel): each calendar bin's distance from an observed bin, from 0 to 1."""
    residual_anomaly: FloatArray
    """(site, time, channel): the anomaly minus its running mean, with missing values imputed."""
    imputation_confidence: FloatArray
    """(site, time, channel): 1 where observed, else the imputed value's correlation with truth."""
    neighbor_residuals: FloatArray
    """(site, time, neighbor, channel): the standardized residual of the regression of each neighbor
    on the site. It decays to 0 while the neighbor's observations are missing."""
    neighbor_missing_fraction: FloatArray
    """(site, time, target channel): 0 if all neighbors report, rising to 1 if none does."""
    volatility: FloatArray
    """(site, time, target channel): the recent mean absolute one-day change, relative to its
    expected value, minus 1."""
    autocorrelation: FloatArray
    """(lag, channel): see `FeaturePipeline.autocorrelation`."""
    direction_weights: FloatArray
    """(site, neighbor, 3): see `NeighborRegression.direction_weights`."""
    static_features: FloatArray
    """(site, feature): the static features of grid cells. Stations have no columns."""

    def _select_channels(self, task: ForecastTask, channel_indices: list[int]) -> Self:
        target_indices = channel_indices[: task.target_channel_count]
        return replace(
            self,
            task=task,
            values=self.values.take(channel_indices, -1),
            anomaly=self.anomaly.take(channel_indices, -1),
            low_frequency_anomaly=self.low_frequency_anomaly.take(channel_indices, -1),
            has_seasonal_cycle=self.has_seasonal_cycle.take(channel_indices, -1),
            seasonal_novelty=self.seasonal_novelty.take(channel_indices, -1),
            residual_anomaly=self.residual_anomaly.take(channel_indices, -1),
            imputation_confidence=self.imputation_confidence.take(channel_indices, -1),
            neighbor_residuals=self.neighbor_residuals.take(channel_indices, -1),
            neighbor_missing_fraction=self.neighbor_missing_fraction.take(target_indices, -1),
            volatility=self.volatility.take(target_indices, -1),
            autocorrelation=self.autocorrelation.take(channel_indices, -1),
        )
