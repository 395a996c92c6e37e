"""The uncalibrated output of the models that predict anomalies."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from localcast.core.array_utils import FloatArray


@dataclass(frozen=True)
class AnomalyPrediction:
    """An uncalibrated distribution of anomalies. Arrays are (site, issue, lead, target channel).

    The anomaly at the standard normal deviate z is `mean + scale * (z + skew * (|z| - E|z|))`.
    """

    mean: FloatArray
    scale: FloatArray
    skew: FloatArray

    @classmethod
    def from_normal(cls, mean: FloatArray, scale: FloatArray) -> Self:
        """Return a normal distribution. `scale` is broadcast to the shape of `mean`."""
        return cls(mean, np.broadcast_to(scale, mean.shape), np.zeros_like(mean))
