"""The expansion of the EMOS predictors over the lead time of the NWP run."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from localcast.core.array_utils import BoolArray, FloatArray
from localcast.postprocessing.guidance.config import LeadTimeBasisConfig
from localcast.postprocessing.guidance.design_matrix import GuidanceDesignMatrix

MIN_SAMPLE_COUNT = 30
"""The number of samples needed to support an NWP lead or an auxiliary predictor."""
MAX_AUXILIARY_SAMPLE_COUNT = 100_000
"""The approximate limit on samples in the regression of an auxiliary predictor."""
AUXILIARY_RCOND = 1e-3
"""The cut-off on relative singular values, since the main predictors can be collinear."""
MIN_AUXILIARY_STD = 0.1
"""Keeps the standardized residual of a redundant auxiliary predictor finite."""


@dataclass(frozen=True)
class LeadTimeBasis:
    """Expands predictors in a polynomial of log lead time, for smoothly varying weights."""

    lead_range: tuple[int, ...]
    """The shortest and the longest NWP lead that the training samples support."""
    auxiliary_weights: FloatArray
    """Shape (3, auxiliary column): each auxiliary predictor's regression on the first three main
    predictors. Only its residual is used, so a missing value is imputed by its conditional mean."""
    residual_std: FloatArray
    """Shape (auxiliary column,): the standard deviation of that residual."""
    config: LeadTimeBasisConfig

    @classmethod
    def fit(cls, samples: GuidanceDesignMatrix) -> Self:
        auxiliary_count = samples.covariate_anomalies.shape[1]
        weights, residual_std = np.zeros((3, auxiliary_count)), np.ones(auxiliary_count)
        for index, column in enumerate(samples.covariate_anomalies.T):
            rows = np.flatnonzero(~np.isnan(column))[
                :: 1 + len(column) // MAX_AUXILIARY_SAMPLE_COUNT
            ]
            if len(rows) >= MIN_SAMPLE_COUNT:
                predictors = samples.location_predictors[rows, :3]
                weights[:, index] = np.linalg.lstsq(predictors, column[rows], AUXILIARY_RCOND)[0]
                residual_std[index] = max(
                    np.std(column[rows] - predictors @ weights[:, index]), MIN_AUXILIARY_STD
                )
            else:
                residual_std[index] = np.inf
        sorted_leads = np.sort(samples.lead)
        trim_count = min(MIN_SAMPLE_COUNT, len(sorted_leads) // 2)
        lead_range = int(sorted_leads[trim_count]), int(sorted_leads[-1 - trim_count])
        return cls(
            lead_range,
            weights.astype(np.float32),
            residual_std.astype(np.float32),
            LeadTimeBasisConfig(),
        )

    def count_lead_invariant_columns(self, samples: GuidanceDesignMatrix) -> int:
        """Return the number of leading location columns that have site-specific weights."""
        return samples.location_predictors.shape[1] + samples.covariate_anomalies.shape[1]

    def supports_lead(self, design_matrix: GuidanceDesignMatrix) -> BoolArray:
        """Return where the NWP lead is at most the longest trained one.

        A shorter lead than any in training is at least as accurate, but a longer one is not.
        """
        return design_matrix.lead <= self.lead_range[1]

    def expand(self, samples: GuidanceDesignMatrix) -> tuple[FloatArray, FloatArray]:
        """Return the predictors of the location and of the scale, each (sample, column)."""
        main, config = samples.location_predictors, self.config
        residuals = samples.covariate_anomalies - main[:, :3] @ self.auxiliary_weights
        limit = config.max_auxiliary
        auxiliary = np.clip(residuals / self.residual_std, -limit, limit)
        missing_count = np.isnan(auxiliary).sum(1, keepdims=True, dtype=np.float32)
        missing_fraction = missing_count / max(auxiliary.shape[1], 1)
        auxiliary = config.auxiliary_scale * np.nan_to_num(auxiliary)
        location_columns = np.hstack([main, auxiliary, missing_fraction * main[:, :3]])
        scale_columns = np.hstack(
            [np.ones_like(missing_fraction), samples.scale_predictors, auxiliary, missing_fraction]
        )
        min_log_lead, max_log_lead = np.log(self.lead_range)
        if min_log_lead == max_log_lead:
            return location_columns, scale_columns
        log_lead = np.log(np.clip(samples.lead, self.lead_range[0], self.lead_range[1]))[:, None]
        linear = ((log_lead - min_log_lead) / (max_log_lead - min_log_lead) - 0.5).astype(
            np.float32
        )
        quadratic = linear**2 - np.float32(config.quadratic_offset)
        return (
            np.hstack([location_columns, linear * location_columns, quadratic * location_columns]),
            np.hstack([scale_columns, linear * scale_columns, config.quadratic_scale * quadratic]),
        )
