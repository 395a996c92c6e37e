"""An ensemble of residual networks, trained in parallel and stored as NumPy arrays."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from localcast.core.array_utils import BoolArray, FloatArray, IntArray
from localcast.core.config import NetworkConfig
from localcast.core.executor import Executor
from localcast.core.parallel import imap_threads
from localcast.nn.config import RESIDUAL_TRAINING, MuonConfig, ResidualTrainingConfig
from localcast.nn.encoder import SeededDropout
from localcast.nn.ensemble_training import map_torch_jobs, train_members
from localcast.nn.optimizers import Muon
from localcast.nn.residual_network import (
    ResidualArchitecture,
    ResidualNetwork,
    compute_residual_loss,
)
from localcast.nn.samplers import (
    SequenceBatch,
    SequenceDataset,
    SequenceSamplingConfig,
    sample_sequence_batches,
)
from localcast.nn.trainer import Metrics, Trainer, TrainingSchedule
from localcast.nn.weights import allocate_network, load_members, validate_member_weights


@dataclass(frozen=True)
class NetworkEnsemble:
    """Residual networks of one architecture, which differ in their seeds and held-out folds."""

    architecture: ResidualArchitecture
    weights: dict[str, FloatArray]
    """Each array has a leading member axis."""
    losses: FloatArray
    """(member, update): the training loss, NaN after an early stop."""

    @classmethod
    def fit(
        cls,
        architecture: ResidualArchitecture,
        dataset: SequenceDataset,
        loss_weights: FloatArray,
        splits: list[tuple[BoolArray, BoolArray]],
        sampling: SequenceSamplingConfig,
        updates_per_epoch: int,
        config: NetworkConfig,
        device_name: str,
        progress: Callable[[float], None],
        executor: Executor = imap_threads,
        *,
        training: ResidualTrainingConfig = RESIDUAL_TRAINING,
    ) -> Self:
        """Train one member per split, which is a training and a validation mask (segment, time).

        `loss_weights` is the argument of `compute_residual_loss`.
        """
        member_count = len(splits)
        schedule = TrainingSchedule(
            sampling.update_count,
            updates_per_epoch,
            config.learning_rate,
            config.early_stopping,
            training.warmup_fraction,
        )

        def train_member(
            split: tuple[BoolArray, BoolArray], seed: int, device: torch.device
        ) -> tuple[ResidualNetwork, FloatArray]:
            train_mask, validation_mask = split
            network = allocate_network(ResidualNetwork, architecture)
            network.initialize_weights(torch.Generator().manual_seed(seed))
            network.to(device)
            loss = _SequenceLoss(network, torch.as_tensor(loss_weights, device=device), sampling)
            dropout = SeededDropout(config.dropout, seed + 1, device)

            def compute_validation_metrics() -> Metrics:
                forecast_count = min(validation_mask.sum(), training.max_validation_forecasts)
                subsample = replace(sampling, update_count=sampling.count_updates(forecast_count))
                batches = sample_sequence_batches(
                    dataset, validation_mask, subsample, training.augmentation, seed
                )
                return (sum(loss(batch).item() for batch in batches),)

            trainer = Trainer[SequenceBatch](
                network,
                _build_optimizer(network, training.optimizer),
                schedule,
                lambda batch: (loss(batch, dropout), ()),
                compute_validation_metrics if config.early_stopping else None,
            )
            batches = sample_sequence_batches(
                dataset, train_mask, sampling, training.augmentation, seed
            )
            history = trainer.train(
                ([batch] for batch in batches), lambda fraction: progress(fraction / member_count)
            )
            return network, history.training_metrics.ravel()

        sequence_length = sampling.warmup_steps + sampling.output_steps
        weights, losses = train_members(
            train_member, splits, config, device_name, sequence_length, executor
        )
        return cls(architecture, weights, losses)

    def validate_weights(self) -> None:
        """Raise `ValueError` unless `weights` fit `architecture` and the members of `losses`."""
        if self.losses.ndim != 2:
            raise ValueError(f"losses has shape {self.losses.shape}, expected (member, update)")
        validate_member_weights(ResidualNetwork, self.architecture, self.weights, len(self.losses))

    def select_members(self, indices: slice) -> Self:
        """Return the ensemble of the members at `indices`."""
        weights = {name: array[indices] for name, array in self.weights.items()}
        return replace(self, weights=weights, losses=self.losses[indices])

    @cached_property
    def networks(self) -> list[ResidualNetwork]:
        """The members, on the CPU."""
        self.validate_weights()
        return load_members(ResidualNetwork, self.architecture, self.weights)

    def predict(
        self,
        sequences: FloatArray,
        output_index: tuple[IntArray, IntArray],
        head_inputs: FloatArray,
        site_indices: IntArray,
    ) -> FloatArray:
        """Return (member, 3, position in `output_index`, output). See `ResidualNetwork.forward`."""
        arguments = (
            torch.as_tensor(sequences),
            tuple(map(torch.as_tensor, output_index)),
            torch.as_tensor(head_inputs),
            torch.as_tensor(site_indices),
        )

        def predict_member(network: ResidualNetwork) -> FloatArray:
            with torch.inference_mode():
                return torch.stack(network(*arguments)).numpy()

        return np.stack(map_torch_jobs(predict_member, self.networks))


@dataclass(frozen=True)
class _SequenceLoss:
    """The mean of `compute_residual_loss` over the valid targets of a batch."""

    network: ResidualNetwork
    loss_weights: Tensor
    sampling: SequenceSamplingConfig

    def __call__(self, batch: SequenceBatch, dropout: SeededDropout | None = None) -> Tensor:
        sequences, head_inputs, site_indices, residuals, target_weights = (
            torch.as_tensor(array, device=self.loss_weights.device) for array in batch
        )
        shift, log_scale, skew = self.network(
            sequences, self.sampling.output_slice, head_inputs, site_indices, dropout
        )
        losses = compute_residual_loss(residuals - shift, log_scale, skew, self.loss_weights)
        return (losses * target_weights).sum()


def _build_optimizer(network: ResidualNetwork, config: MuonConfig) -> Muon:
    """Return Muon for the layers' matrices, with AdamW for their biases and the site embedding."""
    parameters = dict(network.named_parameters())
    return Muon(
        [parameter for name, parameter in parameters.items() if "weight" in name],
        [parameter for name, parameter in parameters.items() if "weight" not in name],
        config,
    )
