"""Random sampling of sequences and windows, one batch at a time so that memory stays bounded."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from localcast.core.array_utils import BoolArray, FloatArray, IntArray
from localcast.nn.config import SequenceAugmentationConfig

BATCHES_PER_DRAW = 1000
"""Sequence centers are drawn for this many batches at once, to amortize the weighted sampling."""


@dataclass(frozen=True)
class SequenceSamplingConfig:
    """The number, length and output stride of the training sequences."""

    update_count: int
    batch_size: int
    warmup_steps: int
    """The steps of a sequence that only initialize the hidden state."""
    output_steps: int
    """The steps of a sequence after the warm-up."""
    stride: int
    """The steps between issue times."""

    def count_updates(self, forecast_count: float) -> int:
        """Return the number of updates that make `forecast_count` forecasts."""
        return math.ceil(forecast_count / (self.batch_size * self.output_steps / self.stride))

    @property
    def output_slice(self) -> slice:
        """The steps of a sequence that are issue times."""
        return slice(self.warmup_steps + self.stride - 1, None, self.stride)


@dataclass(frozen=True)
class SequenceDataset:
    """Time series segments from which sequences are sampled."""

    encoder_inputs: FloatArray
    """(segment, time, input)"""
    head_inputs: FloatArray
    """(segment, time, input)"""
    residuals: FloatArray
    """(segment, time, output): the target minus the base forecast, in units of that forecast's
    scale. NaN where missing."""
    site_indices: IntArray
    """(segment,)"""
    sampling_weights: FloatArray
    """(segment,): the relative sampling probability."""
    jitter_std: FloatArray
    """(segment, input): the scale of a random offset per sequence, which prevents memorization."""
    has_target: BoolArray
    """(segment, time): whether the issue time has a target and a complete warm-up."""
    time_indices: IntArray
    """(segment, time): the index into the whole training period."""


class SequenceBatch(NamedTuple):
    """Arrays are (step, sequence, ...). All but `encoder_inputs` have only the output steps."""

    encoder_inputs: FloatArray
    head_inputs: FloatArray
    site_indices: IntArray
    """(sequence,)"""
    residuals: FloatArray
    weights: FloatArray
    """0 where the target is missing or held out. They sum to 1."""


def sample_sequence_batches(
    dataset: SequenceDataset,
    issue_mask: BoolArray,
    config: SequenceSamplingConfig,
    augmentation: SequenceAugmentationConfig,
    seed: int,
) -> Iterator[SequenceBatch]:
    """Yield one batch per update, with a loss only at the times in `issue_mask` (segment, time)."""
    rng = np.random.default_rng(seed)
    step_count = issue_mask.shape[1]
    candidates = np.flatnonzero(issue_mask)
    probabilities = dataset.sampling_weights[candidates // step_count]
    probabilities /= probabilities.sum()
    draws = chain.from_iterable(
        rng.choice(
            candidates, (min(remaining, BATCHES_PER_DRAW), config.batch_size), p=probabilities
        )
        for remaining in range(config.update_count, 0, -BATCHES_PER_DRAW)
    )
    offsets = (
        np.arange(-config.warmup_steps, config.output_steps)[:, None] - config.output_steps // 2
    )
    for flat_indices in draws:
        segments, centers = np.divmod(flat_indices, step_count)
        time_indices = np.clip(centers + offsets, 0, step_count - 1)
        output_index = segments, time_indices[config.output_slice]
        noise = rng.standard_normal((len(segments), dataset.jitter_std.shape[1] + 1), np.float32)
        encoder_noise = noise[:, 1:] * dataset.jitter_std[segments]
        head_noise = noise[:, :1] * augmentation.head_jitter_std
        is_site_masked = rng.random(len(segments)) < augmentation.site_dropout_rate
        residuals = dataset.residuals[output_index]
        is_in_range = (time_indices == centers + offsets)[config.output_slice]
        loss_mask = ~np.isnan(residuals) & (is_in_range & issue_mask[output_index])[..., None]
        yield SequenceBatch(
            encoder_inputs=dataset.encoder_inputs[segments, time_indices] + encoder_noise,
            head_inputs=dataset.head_inputs[output_index] + head_noise,
            site_indices=np.where(is_site_masked, -1, dataset.site_indices[segments]),
            residuals=np.where(loss_mask, residuals, 0),
            weights=loss_mask / np.float32(max(loss_mask.sum(), 1)),
        )


@dataclass(frozen=True)
class WindowDataset:
    """Inputs from which windows are extracted per batch. A row is a flat (site, time) index."""

    inputs: FloatArray
    """(site, time, input)"""
    length: int

    def extract_windows(self, rows: IntArray) -> FloatArray:
        """Return (step, window, input) for the windows that end at `rows`."""
        window_rows = rows + np.arange(1 - self.length, 1)[:, None]
        return self.inputs.reshape(-1, self.inputs.shape[-1]).take(window_rows, 0)


def extract_targets(targets: FloatArray, rows: IntArray) -> FloatArray:
    """Return (row, output) from `targets` (site, time, lead, target)."""
    selected = targets[np.divmod(rows, targets.shape[1])]
    return selected.reshape(len(rows), math.prod(targets.shape[2:]))


class WindowShard(NamedTuple):
    """Consecutive windows of one batch."""

    shard_index: int
    inputs: FloatArray
    """(step, window, input)"""
    targets: FloatArray
    """(window, output), 0 where missing."""
    weights: FloatArray
    """(window, output), 0 where the target is missing. They sum to 1 over the batch."""


@dataclass(frozen=True)
class WindowSampler:
    """Shuffles `rows` in each epoch, and divides them into batches of shards."""

    windows: WindowDataset
    targets: FloatArray
    """(site, time, lead, target), NaN where missing."""
    rows: IntArray
    batch_size: int
    shard_size: int
    max_epoch_windows: int

    @property
    def batches_per_epoch(self) -> int:
        return math.ceil(min(len(self.rows), self.max_epoch_windows) / self.batch_size)

    @property
    def shards_per_batch(self) -> int:
        """The number of shards in a full batch. The last batch of an epoch may have fewer."""
        return math.ceil(self.batch_size / self.shard_size)

    def sample_batches(
        self, epoch_count: int, rng: np.random.Generator
    ) -> Iterator[list[WindowShard]]:
        """Yield `batches_per_epoch` batches for each epoch."""
        for _ in range(epoch_count):
            rows = rng.permutation(self.rows)[: self.max_epoch_windows]
            for start in range(0, len(rows), self.batch_size):
                yield self._build_batch(rows[start : start + self.batch_size])

    def _build_batch(self, rows: IntArray) -> list[WindowShard]:
        targets = extract_targets(self.targets, rows)
        is_valid = ~np.isnan(targets)
        targets = np.where(is_valid, targets, 0)
        weights = is_valid / np.float32(max(int(np.count_nonzero(is_valid)), 1))
        shards = []
        for shard_index, start in enumerate(range(0, len(rows), self.shard_size)):
            selection = slice(start, start + self.shard_size)
            inputs = self.windows.extract_windows(rows[selection])
            shards.append(WindowShard(shard_index, inputs, targets[selection], weights[selection]))
        return shards
