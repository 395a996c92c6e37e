"""The latest anomaly, from which the persistence and climatology baselines forecast."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from localcast.core.array_utils import FloatArray, IntArray
from localcast.features.batch import FeatureBatch


@dataclass(frozen=True)
class PersistenceState:
    """The inputs of the baselines. Arrays are (site, issue, 1, target channel)."""

    reference_anomaly: FloatArray
    """The anomaly to which forecasts revert: 0, or the low-frequency anomaly where the climatology
    has no seasonal cycle."""
    latest_anomaly: FloatArray
    """The imputed anomaly at the issue time, minus `reference_anomaly`."""
    imputation_confidence: FloatArray

    @classmethod
    def from_features(cls, features: FeatureBatch, issue_indices: IntArray) -> Self:
        channel_count = features.task.target_channel_count
        selection = np.s_[:, issue_indices, None, :channel_count]
        low_frequency = features.low_frequency_anomaly[selection]
        reference = low_frequency * ~features.has_seasonal_cycle[:, None, None, :channel_count]
        latest = features.residual_anomaly[selection] + (low_frequency - reference)
        return cls(reference, latest, features.imputation_confidence[selection])

    def select_channels(self, channel_indices: list[int]) -> Self:
        return type(self)(
            self.reference_anomaly.take(channel_indices, -1),
            self.latest_anomaly.take(channel_indices, -1),
            self.imputation_confidence.take(channel_indices, -1),
        )
