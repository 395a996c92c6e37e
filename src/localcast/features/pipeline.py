"""The fitted feature pipeline, which transforms encoded observations into a `FeatureBatch`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from localcast.core.array_utils import BoolArray, FloatArray, IntArray, safe_divide
from localcast.features.anomalies import (
    compute_low_frequency_anomaly,
    compute_volatility,
    standardize_values,
)
from localcast.features.batch import FeatureBatch
from localcast.features.climatology import HarmonicClimatology
from localcast.features.config import FeatureConfig
from localcast.features.imputation import impute_by_damped_persistence
from localcast.features.neighbors import NeighborRegression, append_neighbor_indices
from localcast.features.seasonal_coverage import compute_novelty
from localcast.features.task import ForecastTask


@dataclass(frozen=True)
class FeaturePipeline:
    """The climatology, autocorrelation and neighbor regressions of a set of sites."""

    task: ForecastTask
    config: FeatureConfig
    climatology: HarmonicClimatology
    autocorrelation: FloatArray
    """(lag, channel): the autocorrelation of the residual anomalies, 0 at the last lag."""
    neighbors: NeighborRegression
    """Covers only the training sites, which precede any unseen sites in the climatology."""
    static_features: FloatArray | None = None
    """(site, feature) for a grid, else None. See `fit_feature_pipeline`."""

    @property
    def training_site_count(self) -> int:
        """The number of sites that the models were trained on."""
        return len(self.neighbors.neighbor_indices)

    def has_climatology(self, site_indices: IntArray) -> BoolArray:
        """Return (target, site): whether the site has a climatology, and thus a forecast."""
        return self.climatology.is_fitted[site_indices][:, self.task.first_target_channels].T

    def has_seasonal_cycle(self, site_indices: IntArray) -> BoolArray:
        """Return (target, site): whether the site's climatology has a seasonal cycle."""
        by_channel = self.climatology.has_seasonal_cycle[site_indices]
        return by_channel[:, self.task.first_target_channels].T

    def get_required_sites(self, site_indices: IntArray) -> IntArray:
        """Return the sites whose observations a chunk requires: the chunk, then its neighbors."""
        training_indices = site_indices[site_indices < self.training_site_count]
        return append_neighbor_indices(
            site_indices, self.neighbors.neighbor_indices[training_indices]
        )

    def find_neighbor_rows(self, site_indices: IntArray) -> IntArray:
        """Return the neighbors (site, neighbor) of a chunk, as indices into its required sites.

        The only neighbor of a site that was not in the training data is that site itself.
        """
        required_sites = self.get_required_sites(site_indices)
        row_by_site = np.zeros(len(self.climatology.is_fitted), int)
        row_by_site[required_sites] = np.arange(len(required_sites))
        training_indices = np.minimum(site_indices, self.training_site_count - 1)
        neighbor_sites = self.neighbors.neighbor_indices[training_indices]
        is_unseen = site_indices[:, None] >= self.training_site_count
        return row_by_site[np.where(is_unseen, site_indices[:, None], neighbor_sites)]

    def compute_features(
        self,
        site_indices: IntArray,
        values: FloatArray,
        mean_and_std: tuple[FloatArray, FloatArray],
        time: pd.DatetimeIndex,
        coordinates: FloatArray,
        warmup_steps: int = 0,
    ) -> FeatureBatch:
        """Compute the features of the chunk `site_indices`.

        `values` and the climatological `mean_and_std` are (site, time, channel) over the sites of
        `get_required_sites`. `coordinates` is (site, 2) over the chunk only. The first
        `warmup_steps` steps contribute to the running means but are omitted from the result.
        """
        task, neighbors = self.task, self.neighbors
        required_sites, site_count = self.get_required_sites(site_indices), len(site_indices)
        values = np.where(self.climatology.is_fitted[required_sites, None], values, np.nan)
        anomalies = standardize_values(values, *mean_and_std, self.config.max_anomaly)
        low_frequency = compute_low_frequency_anomaly(
            task,
            anomalies,
            self.climatology.select_sites(required_sites),
            self.config,
            warmup_steps,
        )
        volatility = compute_volatility(
            task, anomalies[:site_count], self.autocorrelation, self.config, warmup_steps
        )
        values, anomalies = values[:, warmup_steps:], anomalies[:, warmup_steps:]
        time = time[warmup_steps:]
        residuals = anomalies - low_frequency
        imputed, confidence = impute_by_damped_persistence(
            residuals[:site_count], self.autocorrelation
        )

        neighbor_rows = self.find_neighbor_rows(site_indices)
        shape = site_count, len(time), neighbors.neighbor_indices.shape[1], imputed.shape[-1]
        neighbor_residuals = np.zeros(shape, np.float32)
        missing_fraction = np.zeros((site_count, len(time), task.target_channel_count), np.float32)
        for row, site in enumerate(site_indices):
            if site >= self.training_site_count or not neighbors.neighbor_indices.size:
                continue
            neighbor_anomalies = residuals[neighbor_rows[row]]
            if (confidence[row] < 1).any():
                imputed[row], confidence[row] = neighbors.impute_anomalies(
                    site, imputed[row], confidence[row], neighbor_anomalies
                )
            site_residuals, neighbor_confidence = self._compute_neighbor_residuals(
                site, imputed[row], neighbor_anomalies
            )
            neighbor_residuals[row] = site_residuals.swapaxes(0, 1)
            if (neighbor_confidence < 1).any():
                fraction = _compute_missing_fraction(
                    neighbor_confidence, neighbors.is_available[site]
                )
                missing_fraction[row] = fraction[:, : task.target_channel_count]

        no_static_features = np.empty((site_count, 0), np.float32)
        return FeatureBatch(
            task=task,
            time=time,
            site_indices=np.where(site_indices < self.training_site_count, site_indices, -1),
            coordinates=coordinates,
            values=values[:site_count],
            anomaly=anomalies[:site_count],
            low_frequency_anomaly=low_frequency[:site_count],
            has_seasonal_cycle=self.climatology.has_seasonal_cycle[site_indices],
            seasonal_novelty=compute_novelty(self.climatology.coverage[site_indices]).swapaxes(
                1, 2
            ),
            residual_anomaly=imputed,
            imputation_confidence=confidence,
            neighbor_residuals=neighbor_residuals,
            neighbor_missing_fraction=missing_fraction,
            volatility=volatility,
            autocorrelation=self.autocorrelation,
            direction_weights=neighbors.direction_weights[
                np.minimum(site_indices, self.training_site_count - 1)
            ],
            static_features=no_static_features
            if self.static_features is None
            else self.static_features[site_indices],
        )

    def _compute_neighbor_residuals(
        self, site: int, site_anomalies: FloatArray, neighbor_anomalies: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the imputed, standardized regression residuals and their confidence.

        Both are (neighbor, time, channel), like `neighbor_anomalies`, which is overwritten.
        """
        neighbors, residuals = self.neighbors, neighbor_anomalies
        residuals -= neighbors.slopes[site][:, None] * site_anomalies
        residuals *= (neighbors.is_available[site] / neighbors.residual_std[site])[:, None]
        limit = self.config.max_neighbor_residual
        np.clip(residuals, -limit, limit, out=residuals)
        return impute_by_damped_persistence(residuals, self.autocorrelation)


def _compute_missing_fraction(confidence: FloatArray, is_available: BoolArray) -> FloatArray:
    """Return (time, channel): the square root of the fraction of neighbor variance that is missing.

    The root weights the first missing neighbor heavily, since it may be the most informative one.
    """
    missing_variance = ((1 - confidence**2) * is_available[:, None]).sum(0)
    return np.sqrt(safe_divide(missing_variance, is_available.sum(0)))
