"""The residual RNN's training sequences, loss weights and number of updates."""

import math
from dataclasses import dataclass, replace

import numpy as np

from localcast.core.array_utils import BoolArray, FloatArray, concatenate_chunks, safe_divide
from localcast.core.config import NetworkConfig
from localcast.features.calendar import count_steps
from localcast.features.cross_validation import FOLD_COUNT
from localcast.features.task import ForecastTask
from localcast.features.training_dataset import TrainingChunk, TrainingDataset
from localcast.models.residual_rnn.config import ResidualScalingConfig
from localcast.models.residual_rnn.inputs import build_encoder_inputs, build_head_inputs
from localcast.models.ridge.predictor import RidgeForecaster
from localcast.nn.samplers import SequenceDataset, SequenceSamplingConfig

MIN_UPDATES = 40
"""The update count for the shortest records."""
MAX_UPDATES = 450
"""Bounds the training time for long records and many sites."""
AUGMENTED_FRACTION = 0.2
"""The probability that a training sequence is drawn from the data with simulated outages."""
SQUARED_ERROR_WEIGHT = 0.15
"""Added to the quantile score, so that the location estimates the mean and not the median."""
RAIN_SQUARED_ERROR_WEIGHT = 0.5
"""Precipitation channels have no quantile score, since only their means are used."""
DATASET_VALUE_BUDGET = 60_000_000
"""The approximate number of values held in memory. Larger data is sampled in segments."""
SEGMENT_LENGTH = 200
"""The steps in a sampled segment, in addition to one window for the warm-up."""
MAX_CORRELATION_SITES = 64
"""The approximate number of sites from which the effective site count is estimated."""


@dataclass(frozen=True)
class TrainingBudget:
    """The amount of training for one kind of time step."""

    updates_per_root_sample: float
    """The update count over the square root of the effective number of issue times."""
    output_steps: int
    """The steps of a sequence after its warm-up, whose cost they share."""
    stride: int
    """The steps between training issue times. Adjacent hours are almost redundant."""


DAILY_BUDGET = TrainingBudget(updates_per_root_sample=1.5, output_steps=10, stride=1)
SUBDAILY_BUDGET = TrainingBudget(updates_per_root_sample=2.4, output_steps=32, stride=4)


def build_training_data(
    dataset: TrainingDataset,
    ridge: RidgeForecaster,
    config: NetworkConfig,
    scaling: ResidualScalingConfig,
) -> tuple[SequenceDataset, list[tuple[BoolArray, BoolArray]], SequenceSamplingConfig, int]:
    """Build the sequences of out-of-fold ridge residuals on which the networks train.

    Returns:
        The sequence dataset; each member's training and held-out masks (segment, time); the
        sampling configuration; and the updates per epoch, in which a member makes as many
        forecasts as it has issue times.
    """
    task, step_count, site_count = dataset.task, len(dataset.source.time), len(dataset.site_indices)
    values_per_step = 2 * task.horizon * task.target_channel_count + 8 * len(task.channel_kinds)
    step_budget = DATASET_VALUE_BUDGET / (2 * site_count * values_per_step)
    segment_length = step_count
    if step_budget < step_count:
        segment_length = min(SEGMENT_LENGTH + config.window, step_count)
    segment_count = max(int(min(step_budget, step_count) / segment_length), 1)
    correlation_site_count = math.ceil(MAX_CORRELATION_SITES / len(dataset.site_chunks))

    def build_chunk_sequences(chunk: TrainingChunk) -> tuple[SequenceDataset, FloatArray]:
        starts = chunk.create_rng(1).integers(
            step_count - segment_length + 1, size=(segment_count, 1)
        )
        time_indices = np.sort(starts, 0) + np.arange(segment_length)
        # A segment that starts after step 0 lacks the warm-up for its first steps.
        has_warmup = (time_indices[:, :1] == 0) | (np.arange(segment_length) >= config.window - 1)
        has_target = chunk.has_target[:, time_indices] & has_warmup
        variants = []
        for features, sampling_weight in (
            (chunk.features, 1 - AUGMENTED_FRACTION),
            (chunk.compute_augmented_features(), AUGMENTED_FRACTION),
        ):
            base_forecast = ridge.predict(features, time_indices.ravel(), chunk.fold_ids)
            errors = chunk.targets[:, time_indices.ravel()] - base_forecast.mean
            encoder_inputs, jitter_std = build_encoder_inputs(scaling, features)
            site_indices = np.repeat(features.site_indices, segment_count)
            shape = len(site_indices), segment_length, -1
            variant = SequenceDataset(
                encoder_inputs[:, time_indices].reshape(shape),
                build_head_inputs(features, base_forecast).reshape(shape),
                (errors / base_forecast.scale).reshape(shape),
                site_indices,
                np.full(len(site_indices), sampling_weight),
                np.tile(jitter_std, (len(site_indices), 1)),
                has_target.reshape(-1, segment_length),
                np.tile(time_indices, (len(features.site_indices), 1)).astype(np.int32),
            )
            variants.append(variant)
        anomalies = chunk.features.residual_anomaly[:correlation_site_count, :, 0].copy()
        return concatenate_chunks(variants), anomalies

    sequences, anomalies = concatenate_chunks(list(dataset.map_chunks(build_chunk_sequences)))
    has_target, time_indices = sequences.has_target, sequences.time_indices
    fold_ids, train_masks = dataset.context.fold_ids, dataset.context.train_masks
    splits = [
        (
            has_target & train_masks[fold][time_indices],
            has_target & (fold_ids == fold)[time_indices],
        )
        for fold in (member % FOLD_COUNT for member in range(config.ensemble))
    ]
    # Each issue time occurs twice: as observed, and augmented.
    issue_count = has_target.sum() / 2
    issues_per_site = issue_count * step_count / (segment_count * segment_length * site_count)
    sampling = _plan_sampling(task, anomalies, issues_per_site, config)
    updates_per_epoch = sampling.count_updates(issue_count * (1 - 1 / FOLD_COUNT))
    if config.epochs:
        sampling = replace(sampling, update_count=updates_per_epoch * config.epochs)
    return sequences, splits, sampling, updates_per_epoch


def compute_loss_weights(task: ForecastTask) -> FloatArray:
    """Return (2, lead * target channel): the weights of the quantile score and squared error."""
    is_rain = np.array(task.channel_kinds[: task.target_channel_count]) == "rain"
    channel_weights = ~is_rain, np.where(is_rain, RAIN_SQUARED_ERROR_WEIGHT, SQUARED_ERROR_WEIGHT)
    return np.tile(np.array(channel_weights, np.float32), task.horizon)


def _plan_sampling(
    task: ForecastTask, anomalies: FloatArray, issues_per_site: float, config: NetworkConfig
) -> SequenceSamplingConfig:
    """Return a configuration whose update count grows as the root of the effective sample size.

    The effective site count is the participation ratio of the correlation matrix of `anomalies`
    (site, time), so perfectly correlated sites count as one.
    """
    unit_vectors = safe_divide(anomalies, np.linalg.norm(anomalies, axis=1, keepdims=True))
    site_count, correlation = len(unit_vectors), unit_vectors @ unit_vectors.T
    effective_site_count = site_count**2 / max(np.sum(correlation**2), site_count)
    budget = DAILY_BUDGET if count_steps(1, task.step) == 1 else SUBDAILY_BUDGET
    update_count = budget.updates_per_root_sample * np.sqrt(effective_site_count * issues_per_site)
    update_count = int(min(max(update_count, MIN_UPDATES), MAX_UPDATES))
    return SequenceSamplingConfig(
        update_count, config.batch_size, config.window - 1, budget.output_steps, budget.stride
    )
