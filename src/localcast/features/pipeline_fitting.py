"""Fitting of the feature pipeline, in two passes over the sites: climatology, then neighbors."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from localcast.core.array_utils import (
    BoolArray,
    FloatArray,
    IntArray,
    compute_nanmean,
    concatenate_chunks,
    fill_nan_with_zero,
    has_any_valid,
    safe_divide,
    split_into_chunks,
)
from localcast.core.bounding_box import compute_bounding_box, compute_box_offsets
from localcast.core.geo import compute_distances_km
from localcast.features.anomalies import compute_low_frequency_anomaly, standardize_values
from localcast.features.calendar import count_steps
from localcast.features.climatology import HarmonicClimatology
from localcast.features.config import ClimatologyConfig, FeatureConfig
from localcast.features.data_source import TrainingDataSource
from localcast.features.encoding import encode_variables
from localcast.features.neighbors import (
    NeighborRegression,
    append_neighbor_indices,
    find_grid_neighbors,
    find_nearest_neighbors,
)
from localcast.features.pipeline import FeaturePipeline
from localcast.features.rolling import compute_autocorrelation, compute_autocovariance_sums
from localcast.features.task import ForecastTask

logger = logging.getLogger(__name__)

MAX_FIT_CHUNK_VALUES = 1_500_000
"""Sites × steps × channels that are fitted together."""
GRID_HALO_FACTOR = 3
"""Divides the size of a chunk of grid cells, whose neighbors must also be loaded."""
VARIOGRAM_LAG_DAYS = (1 / 24, 1 / 4, 1)
"""The lags of the mean squared changes that are static features of a grid cell."""
LOG_VARIANCE_SCALE = 2
"""Sets the size of the log variances relative to the position, which spans [-1, 1]."""
MAX_STATIC_FEATURE = 6
"""Clips the log variance of a nearly constant cell."""


@dataclass(frozen=True)
class LeaveOneYearOutClimatology:
    """The climatology of the training period, with each year's mean fitted without that year."""

    task: ForecastTask
    time: pd.DatetimeIndex
    climatology: HarmonicClimatology
    yearly_weights: FloatArray
    """(site, year, channel, term)"""

    @classmethod
    def fit(
        cls,
        source: TrainingDataSource,
        config: ClimatologyConfig,
        progress: Callable[[float], None],
    ) -> tuple[Self, BoolArray]:
        """Return the climatology, and a mask (time,) of whether any site observed a target."""
        task, time = source.task, source.time

        def fit_chunk(observed: FloatArray) -> tuple[HarmonicClimatology, FloatArray, BoolArray]:
            values = encode_variables(observed, task.variables, task.step)
            is_chunk_observed = has_any_valid(values[..., : task.target_channel_count], (0, 2))
            fit = HarmonicClimatology.fit(values, time, task.step, task.channel_kinds, config)
            return *fit, is_chunk_observed

        logger.debug(
            "Fitting the climatology of %d sites on %d steps.", len(source.site_names), len(time)
        )
        site_chunks, fits, is_observed = _split_sites(source), [], np.zeros(len(time), bool)
        results = source.executor(fit_chunk, map(source.load, site_chunks))
        for climatology, yearly_weights, is_chunk_observed in results:
            fits.append((climatology, yearly_weights))
            is_observed |= is_chunk_observed
            progress(1 / len(site_chunks))
        return cls(task, time, *concatenate_climatology_fits(fits)), is_observed

    def evaluate(self, site_indices: IntArray) -> tuple[FloatArray, FloatArray]:
        """Return the mean and the standard deviation, each (site, time, channel)."""
        climatology = self.climatology.select_sites(site_indices)
        return climatology.evaluate_leave_one_year_out(
            self.yearly_weights[site_indices], self.time, self.task.step
        )

    def compute_residual_anomalies(
        self, site_indices: IntArray, observed: FloatArray, config: FeatureConfig
    ) -> FloatArray:
        """Return the anomalies minus their running mean: (site, time, channel), NaN if missing."""
        values = encode_variables(observed, self.task.variables, self.task.step)
        anomalies = standardize_values(values, *self.evaluate(site_indices), config.max_anomaly)
        climatology = self.climatology.select_sites(site_indices)
        return anomalies - compute_low_frequency_anomaly(self.task, anomalies, climatology, config)


def concatenate_climatology_fits(
    fits: Sequence[tuple[HarmonicClimatology, FloatArray]],
) -> tuple[HarmonicClimatology, FloatArray]:
    """Join the results of `HarmonicClimatology.fit` for chunks of sites."""
    climatologies, yearly_weights = zip(*fits, strict=True)
    return HarmonicClimatology.concatenate(climatologies), concatenate_chunks(yearly_weights)


def fit_feature_pipeline(
    source: TrainingDataSource,
    climatology: LeaveOneYearOutClimatology,
    config: FeatureConfig,
    progress: Callable[[float], None],
) -> FeaturePipeline:
    """Fit each site's neighbor regressions and static features, and the pooled autocorrelation."""
    task, coordinates, sampled_sites = source.task, source.coordinates, source.sampled_site_indices
    neighbor_indices = _select_neighbors(source, climatology, config)
    is_gridded = source.grid_indices is not None
    max_lag = count_steps(config.max_autocorrelation_days, task.step)

    def fit_chunk(
        job: tuple[IntArray, IntArray, FloatArray],
    ) -> tuple[NeighborRegression, FloatArray, FloatArray]:
        site_indices, required_sites, observed = job
        anomalies = climatology.compute_residual_anomalies(required_sites, observed, config)
        chunk_anomalies = anomalies[: len(site_indices)]
        sampled = chunk_anomalies[np.isin(site_indices, sampled_sites)]
        sums = compute_autocovariance_sums(sampled, max_lag) if len(sampled) else np.zeros(1)
        regression = NeighborRegression.fit(
            required_sites, anomalies, neighbor_indices[site_indices], coordinates[required_sites]
        )
        chunk_climatology = climatology.climatology.select_sites(site_indices)
        return regression, _compute_log_variances(chunk_anomalies, chunk_climatology, task), sums

    def load_job(site_indices: IntArray) -> tuple[IntArray, IntArray, FloatArray]:
        required_sites = append_neighbor_indices(site_indices, neighbor_indices[site_indices])
        return site_indices, required_sites, source.load(required_sites)

    logger.debug("Fitting the regressions of %d neighbors per site.", neighbor_indices.shape[1])
    site_chunks = _split_sites(source, GRID_HALO_FACTOR if is_gridded else 1)
    fits, autocovariance_sums = [], np.zeros(1)
    for regression, log_variances, sums in source.executor(fit_chunk, map(load_job, site_chunks)):
        fits.append((regression, log_variances))
        autocovariance_sums = autocovariance_sums + sums
        progress(1 / len(site_chunks))
    autocorrelation = compute_autocorrelation(autocovariance_sums)
    autocorrelation[-1] = 0
    regression, log_variances = concatenate_chunks(fits)
    static_features = _build_static_features(log_variances, coordinates) if is_gridded else None
    return FeaturePipeline(
        task, config, climatology.climatology, autocorrelation, regression, static_features
    )


def add_unseen_sites(
    pipeline: FeaturePipeline, training_coordinates: FloatArray, source: TrainingDataSource
) -> FeaturePipeline:
    """Return `pipeline` with the sites of `source` appended, each with its own climatology.

    If the pipeline was fitted to a grid, each site takes the static features of the nearest cell.
    """
    config = pipeline.climatology.config
    unseen, _ = LeaveOneYearOutClimatology.fit(source, config, lambda fraction: None)
    climatology = HarmonicClimatology.concatenate([pipeline.climatology, unseen.climatology])
    if pipeline.static_features is None:
        return replace(pipeline, climatology=climatology)
    nearest_cells = [
        compute_distances_km(position[None], training_coordinates).argmin()
        for position in source.coordinates
    ]
    static_features = np.vstack([pipeline.static_features, pipeline.static_features[nearest_cells]])
    return replace(pipeline, climatology=climatology, static_features=static_features)


def _split_sites(source: TrainingDataSource, halo_factor: int = 1) -> list[IntArray]:
    values_per_site = halo_factor * len(source.time) * len(source.task.channel_kinds)
    return split_into_chunks(source.site_indices, MAX_FIT_CHUNK_VALUES / values_per_site)


def _select_neighbors(
    source: TrainingDataSource, climatology: LeaveOneYearOutClimatology, config: FeatureConfig
) -> IntArray:
    """Return (site, neighbor) by grid stencil, by distance, or else by cosine similarity."""
    if source.grid_indices is not None:
        return find_grid_neighbors(source.grid_indices)
    if len(source.site_names) == 1 or not np.isnan(source.coordinates).any():
        return find_nearest_neighbors(compute_distances_km(source.coordinates, source.coordinates))
    chunks = (
        climatology.compute_residual_anomalies(sites, source.load(sites), config)[..., 0]
        for sites in _split_sites(source)
    )
    first_channel = np.concatenate([fill_nan_with_zero(chunk) for chunk in chunks])
    unit_vectors = safe_divide(first_channel, np.linalg.norm(first_channel, axis=1, keepdims=True))
    return find_nearest_neighbors(1 - unit_vectors @ unit_vectors.T)


def _compute_log_variances(
    anomalies: FloatArray, climatology: HarmonicClimatology, task: ForecastTask
) -> FloatArray:
    """Return (site, feature): the logarithm of the first target's variance and variogram."""
    series = anomalies[..., 0]
    lags = sorted({count_steps(lag_days, task.step) for lag_days in VARIOGRAM_LAG_DAYS})
    variogram = [compute_nanmean((series[:, lag:] - series[:, :-lag]) ** 2, 1) for lag in lags]
    return np.log(np.stack([climatology.variance_weights[:, 0, 0], *variogram], 1) + 1e-6)


def _build_static_features(log_variances: FloatArray, coordinates: FloatArray) -> FloatArray:
    """Return (site, feature): the position scaled to [-1, 1], then the centered `log_variances`.

    The variances separate sea from land and valleys from peaks, which a model trained on a sample
    of cells could not learn from position alone.
    """
    bounding_box = compute_bounding_box(coordinates)
    position = (
        2 * safe_divide(compute_box_offsets(coordinates, bounding_box), bounding_box[1], 0.5) - 1
    )
    centered = LOG_VARIANCE_SCALE * (log_variances - np.median(log_variances, 0))
    centered = np.clip(centered, -MAX_STATIC_FEATURE, MAX_STATIC_FEATURE)
    return np.hstack([position, centered], dtype=np.float32)
