"""An ensemble of window networks, trained by epochs with Adam on the mean squared error."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from localcast.core.array_utils import FloatArray, IntArray
from localcast.core.config import NetworkConfig
from localcast.core.executor import Executor
from localcast.core.parallel import imap_threads, raise_if_cancelled
from localcast.nn.config import WINDOW_TRAINING, WindowTrainingConfig
from localcast.nn.encoder import SeededDropout
from localcast.nn.ensemble_training import map_torch_jobs, train_members
from localcast.nn.optimizers import Adam
from localcast.nn.samplers import WindowDataset, WindowSampler, WindowShard, extract_targets
from localcast.nn.trainer import Metrics, Trainer, TrainingHistory, TrainingSchedule
from localcast.nn.weights import allocate_network, load_members, validate_member_weights
from localcast.nn.window_network import WindowArchitecture, WindowNetwork

LEARNING_CURVE_NAMES = ("loss", "mae", "validation_loss", "validation_mae")


@dataclass(frozen=True)
class TrainValidationSplit:
    """The rows of a `WindowDataset` on which one network is trained and validated."""

    train_rows: IntArray
    validation_rows: IntArray


@dataclass(frozen=True)
class WindowEnsemble:
    """Window networks, with `members_per_split` consecutive members for each split."""

    architecture: WindowArchitecture
    members_per_split: int
    weights: dict[str, FloatArray]
    """Each array has a leading member axis."""
    learning_curves: FloatArray
    """(member, epoch, `LEARNING_CURVE_NAMES`) in scaled units, NaN after an early stop."""

    @classmethod
    def fit(
        cls,
        windows: WindowDataset,
        targets: FloatArray,
        splits: Sequence[TrainValidationSplit],
        config: NetworkConfig,
        device_name: str,
        progress: Callable[[float], None],
        executor: Executor = imap_threads,
        *,
        training: WindowTrainingConfig = WINDOW_TRAINING,
    ) -> Self:
        """Train on `targets` (site, time, lead, target), which are NaN where missing."""
        architecture = WindowArchitecture(
            config.cell,
            input_count=windows.inputs.shape[-1],
            width=config.width,
            layer_count=config.layers,
            output_count=math.prod(targets.shape[2:]),
        )
        member_splits = [split for split in splits for _ in range(config.ensemble)]
        member_count = len(member_splits)

        def report_progress(fraction: float) -> None:
            progress(fraction / member_count)

        def train_member(
            split: TrainValidationSplit, seed: int, device: torch.device
        ) -> tuple[WindowNetwork, FloatArray]:
            network = allocate_network(WindowNetwork, architecture)
            network.initialize_weights(torch.Generator().manual_seed(seed))
            curves = _train_network(
                network.to(device), windows, targets, split, config, training, seed, report_progress
            )
            return network, curves

        weights, learning_curves = train_members(
            train_member, member_splits, config, device_name, windows.length, executor
        )
        return cls(architecture, config.ensemble, weights, learning_curves)

    def validate_weights(self) -> None:
        """Raise `ValueError` unless `weights` fit `architecture` and the number of members."""
        curve_shape, metric_count = self.learning_curves.shape, len(LEARNING_CURVE_NAMES)
        if curve_shape[2:] != (metric_count,):
            raise ValueError(
                f"learning_curves has shape {curve_shape}, expected (member, epoch, {metric_count})"
            )
        member_count = curve_shape[0]
        if self.members_per_split < 1 or member_count % self.members_per_split:
            raise ValueError(
                f"members_per_split is {self.members_per_split}, "
                f"expected a divisor of the member count {member_count}"
            )
        validate_member_weights(WindowNetwork, self.architecture, self.weights, member_count)

    @cached_property
    def networks(self) -> list[WindowNetwork]:
        """The members, on the CPU."""
        self.validate_weights()
        return load_members(WindowNetwork, self.architecture, self.weights)

    def predict(self, split_index: int, windows: WindowDataset, rows: IntArray) -> FloatArray:
        """Return (row, output): the mean prediction of the members of one split."""
        networks = self.networks[split_index * self.members_per_split :][: self.members_per_split]
        return np.mean([_predict_windows(network, windows, rows) for network in networks], 0)


def _train_network(
    network: WindowNetwork,
    windows: WindowDataset,
    targets: FloatArray,
    split: TrainValidationSplit,
    config: NetworkConfig,
    training: WindowTrainingConfig,
    seed: int,
    progress: Callable[[float], None],
) -> FloatArray:
    """Train `network` in place, and return (epoch, `LEARNING_CURVE_NAMES`)."""
    device = network.output.weight.device
    shard_size = config.batch_size
    if device.type == "cpu":
        shard_size = _compute_shard_size(network.architecture, windows.length, training)
    sampler = WindowSampler(
        windows,
        targets,
        split.train_rows,
        config.batch_size,
        shard_size,
        training.max_epoch_windows,
    )
    # Shards run concurrently, so each has its own generator.
    sampler_rng, *shard_rngs = np.random.default_rng(seed).spawn(1 + sampler.shards_per_batch)
    dropouts = [
        SeededDropout(config.dropout, int(rng.integers(2**62)), device) for rng in shard_rngs
    ]
    validation_rows = sampler_rng.permutation(split.validation_rows)
    validation_rows = np.sort(validation_rows[: training.max_validation_windows])

    def compute_validation_metrics() -> Metrics:
        predictions = _predict_windows(network, windows, validation_rows)
        return _compute_mse_and_mae(predictions, extract_targets(targets, validation_rows))

    epoch_count = config.epochs or 1
    schedule = TrainingSchedule(
        epoch_count * sampler.batches_per_epoch,
        sampler.batches_per_epoch,
        config.learning_rate,
        config.early_stopping,
    )
    parameters: list[Tensor] = [
        parameter for parameter in network.parameters() if parameter.requires_grad
    ]
    trainer = Trainer[WindowShard](
        network,
        Adam(parameters, training.optimizer),
        schedule,
        lambda shard: _compute_shard_loss(network, shard, dropouts[shard.shard_index], device),
        compute_validation_metrics,
    )
    history = trainer.train(sampler.sample_batches(epoch_count, sampler_rng), progress)
    return _compute_learning_curves(history)


def _compute_shard_loss(
    network: WindowNetwork, shard: WindowShard, dropout: SeededDropout, device: torch.device
) -> tuple[Tensor, Metrics]:
    """Return a shard's terms of its batch's MSE, MAE and number of valid targets."""
    predictions = network(torch.as_tensor(shard.inputs, device=device), dropout)
    errors = predictions - torch.as_tensor(shard.targets, device=device)
    weighted_errors = errors * torch.as_tensor(shard.weights, device=device)
    mae = np.abs(weighted_errors.numpy(force=True)).sum(dtype=float)
    return (weighted_errors * errors).sum(), (mae, int(np.count_nonzero(shard.weights)))


def _compute_learning_curves(history: TrainingHistory) -> FloatArray:
    """Return (epoch, `LEARNING_CURVE_NAMES`). A batch's weight is its number of valid targets."""
    epoch_count = len(history.validation_metrics)
    if not epoch_count:
        return np.empty((0, len(LEARNING_CURVE_NAMES)))
    by_epoch = history.training_metrics.reshape(epoch_count, -1, 3)
    errors, target_counts = by_epoch[..., :2], by_epoch[..., 2:]
    mean_errors = (errors * target_counts).sum(1) / np.maximum(target_counts.sum(1), 1)
    return np.hstack([mean_errors, history.validation_metrics])


def _compute_shard_size(
    architecture: WindowArchitecture,
    window_length: int,
    training: WindowTrainingConfig = WINDOW_TRAINING,
) -> int:
    states_per_window = window_length * architecture.width * architecture.layer_count
    return max(training.max_shard_states // states_per_window, 1)


def _predict_windows(network: WindowNetwork, windows: WindowDataset, rows: IntArray) -> FloatArray:
    """Return (row, output), computed in parallel shards."""
    device = network.output.weight.device

    def predict_shard(shard_rows: IntArray) -> FloatArray:
        raise_if_cancelled()
        inputs = torch.as_tensor(windows.extract_windows(shard_rows), device=device)
        with torch.inference_mode():
            return network(inputs).numpy(force=True)

    shard_size = _compute_shard_size(network.architecture, windows.length)
    shards = [rows[start : start + shard_size] for start in range(0, len(rows), shard_size)]
    empty_result = np.empty((0, network.architecture.output_count), np.float32)
    return np.concatenate([empty_result, *map_torch_jobs(predict_shard, shards)])


def _compute_mse_and_mae(predictions: FloatArray, targets: FloatArray) -> tuple[float, float]:
    """Return the mean squared and mean absolute error over the valid `targets`."""
    errors = np.abs(predictions - targets, dtype=float)[~np.isnan(targets)]
    return ((errors**2).mean(), errors.mean()) if len(errors) else (math.nan, math.nan)
