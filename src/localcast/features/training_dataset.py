"""The training dataset, whose features are computed on demand for each chunk of sites."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from localcast.core.array_utils import (
    BoolArray,
    FloatArray,
    IntArray,
    has_any_valid,
    split_into_chunks,
)
from localcast.core.parallel import ResultT
from localcast.features.augmentation import simulate_outages
from localcast.features.batch import FeatureBatch, ObservationBatch
from localcast.features.config import ClimatologyConfig, FeatureConfig
from localcast.features.cross_validation import (
    FOLD_COUNT,
    assign_blocked_folds,
    build_purged_train_masks,
)
from localcast.features.data_source import TrainingDataSource
from localcast.features.encoding import encode_variables
from localcast.features.pipeline import FeaturePipeline
from localcast.features.pipeline_fitting import LeaveOneYearOutClimatology, fit_feature_pipeline
from localcast.features.targets import build_target_windows, compute_target_mask, select_targets
from localcast.features.task import ForecastTask

logger = logging.getLogger(__name__)

MAX_CHUNK_VALUES = 10_000_000
"""Sites × steps × (model outputs + neighbor channels) in one chunk."""
MIN_ISSUES_PER_PURGED_STEP = 40
"""Limits the purge in a short series, where a whole horizon would remove too much data."""


@dataclass(frozen=True)
class TrainingContext:
    """The fitted preprocessing and the cross-validation folds, which all chunks share."""

    pipeline: FeaturePipeline
    leave_one_year_out: LeaveOneYearOutClimatology
    coordinates: FloatArray
    """(site, 2): latitude and longitude."""
    fold_ids: IntArray
    """(time,): the fold of each issue time."""
    train_masks: BoolArray
    """(fold, time): the training issue times of the fit that holds out each fold."""
    has_target: BoolArray
    """(time,): whether any site observed a target within the horizon."""
    seed: int


@dataclass(frozen=True)
class TrainingChunk:
    """The features and targets of one chunk of sites."""

    context: TrainingContext
    features: FeatureBatch
    observed: FloatArray
    """(site, time, variable) for the chunk and then its neighbors, with all source variables."""
    mean_and_std: tuple[FloatArray, FloatArray]
    """The leave-one-year-out mean and standard deviation of those sites: (site, time, channel)."""
    has_target: BoolArray
    """(site, time): whether a target was observed within the horizon."""

    @classmethod
    def from_observations(
        cls, context: TrainingContext, site_indices: IntArray, observed: FloatArray
    ) -> Self:
        mean_and_std = context.leave_one_year_out.evaluate(
            context.pipeline.get_required_sites(site_indices)
        )
        values = _encode_observations(context, observed)
        features = _compute_features(context, site_indices, values, mean_and_std)
        is_observed = has_any_valid(features.anomaly[..., : features.task.target_channel_count], -1)
        has_target = compute_target_mask(is_observed, features.task.horizon)
        return cls(context, features, observed, mean_and_std, has_target)

    @property
    def fold_ids(self) -> IntArray:
        return self.context.fold_ids

    @cached_property
    def targets(self) -> FloatArray:
        """(site, time, lead, target channel): the anomalies to predict, NaN where missing."""
        task = self.features.task
        return build_target_windows(
            self.features.anomaly[..., : task.target_channel_count], task.horizon
        )

    def select_observed_targets(self, issue_indices: IntArray) -> FloatArray:
        """Return the observations (site, issue, lead, target) of all the source's targets."""
        task = self.context.pipeline.task
        values = self.observed[: len(self.features.site_indices), :, : len(task.targets)]
        return select_targets(values, task.horizon, issue_indices)

    def create_rng(self, stream_id: int) -> np.random.Generator:
        """Return a generator seeded by the chunk and `stream_id`, independent of scheduling."""
        return np.random.default_rng([self.context.seed, self.features.site_indices[0], stream_id])

    def encode_observations(self, augment: bool = False) -> FloatArray:
        """Return `observed` encoded as channels, with simulated outages if `augment`."""
        encoded = _encode_observations(self.context, self.observed)
        if not augment:
            return encoded
        return simulate_outages(encoded, self.features.task.step, self.create_rng(0))

    def compute_augmented_features(self) -> FeatureBatch:
        """Return the features of the observations with simulated outages."""
        augmented = self.encode_observations(augment=True)
        features = _compute_features(
            self.context, self.features.site_indices, augmented, self.mean_and_std
        )
        return features.select_variables(self.features.task)


@dataclass(frozen=True)
class TrainingDataset:
    """The sampled sites of a data source, with the variables of one task."""

    source: TrainingDataSource
    context: TrainingContext
    task: ForecastTask
    train_step_count: int
    """The number of initial steps of `source.time` that precede the validation period."""
    site_chunks: list[IntArray]
    cached_chunk: TrainingChunk | None
    """The only chunk if there is just one, which is then computed only once."""

    @classmethod
    def from_source(
        cls,
        source: TrainingDataSource,
        train_end: pd.Timestamp,
        seed: int,
        progress: Callable[[float], None],
    ) -> Self:
        """Fit the feature pipeline and assign folds. Times after `train_end` are validation."""
        task = source.task

        def report_half(fraction: float) -> None:
            progress(fraction / 2)

        climatology, is_observed = LeaveOneYearOutClimatology.fit(
            source, ClimatologyConfig(), report_half
        )
        pipeline = fit_feature_pipeline(source, climatology, FeatureConfig(), report_half)
        has_target = compute_target_mask(is_observed[None], task.horizon)[0]
        fold_ids = assign_blocked_folds(has_target, source.time > train_end, task)
        purge_steps = min(task.horizon - 1, has_target.sum() // MIN_ISSUES_PER_PURGED_STEP)
        train_masks = build_purged_train_masks(fold_ids, FOLD_COUNT, purge_steps)
        context = TrainingContext(
            pipeline, climatology, source.coordinates, fold_ids, train_masks, has_target, seed
        )
        values_per_step = (
            task.horizon * task.target_channel_count + pipeline.neighbors.slopes[0].size
        )
        site_chunks = split_into_chunks(
            source.sampled_site_indices, MAX_CHUNK_VALUES / (len(source.time) * values_per_step)
        )
        logger.debug(
            "Training dataset: %d issue times, %d site chunks, purge_steps=%d.",
            has_target.sum(),
            len(site_chunks),
            purge_steps,
        )
        cached_chunk = None
        if len(site_chunks) == 1:
            observed = source.load(pipeline.get_required_sites(site_chunks[0]))
            cached_chunk = TrainingChunk.from_observations(context, site_chunks[0], observed)
        train_step_count = int((source.time <= train_end).sum())
        return cls(source, context, task, train_step_count, site_chunks, cached_chunk)

    @property
    def site_indices(self) -> IntArray:
        return np.concatenate(self.site_chunks)

    def map_chunks(self, function: Callable[[TrainingChunk], ResultT]) -> Iterator[ResultT]:
        """Yield `function(chunk)` for each chunk, in order. It may run on a Dask worker."""
        context, task = self.context, self.task

        def apply_to_chunk(chunk: TrainingChunk) -> ResultT:
            return function(replace(chunk, features=chunk.features.select_variables(task)))

        def run_job(job: tuple[IntArray, FloatArray]) -> ResultT:
            return apply_to_chunk(TrainingChunk.from_observations(context, *job))

        if self.cached_chunk:
            return iter([apply_to_chunk(self.cached_chunk)])
        jobs = (
            (sites, self.source.load(context.pipeline.get_required_sites(sites)))
            for sites in self.site_chunks
        )
        return self.source.executor(run_job, jobs)

    def load_observations(self) -> ObservationBatch:
        """Return the observations of all chunks, which need far less memory than their features."""
        source, site_indices = self.source, self.site_indices
        values = _encode_observations(self.context, source.load(site_indices))
        coordinates = source.coordinates[site_indices]
        batch = ObservationBatch(source.task, source.time, site_indices, coordinates, values)
        return batch.select_variables(self.task)


def _encode_observations(context: TrainingContext, observed: FloatArray) -> FloatArray:
    task = context.pipeline.task
    return encode_variables(observed, task.variables, task.step)


def _compute_features(
    context: TrainingContext,
    site_indices: IntArray,
    values: FloatArray,
    mean_and_std: tuple[FloatArray, FloatArray],
) -> FeatureBatch:
    return context.pipeline.compute_features(
        site_indices,
        values,
        mean_and_std,
        context.leave_one_year_out.time,
        context.coordinates[site_indices],
    )
