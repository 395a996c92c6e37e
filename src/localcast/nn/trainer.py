"""The training loop of all networks. Each kind supplies its batches and its loss."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from localcast.core.array_utils import FloatArray
from localcast.core.errors import ComputationError
from localcast.core.options import Option
from localcast.core.parallel import raise_if_cancelled
from localcast.nn.ensemble_training import map_torch_jobs
from localcast.nn.optimizers import Optimizer

ShardT = TypeVar("ShardT")
Metrics = tuple[float, ...]


@dataclass(frozen=True)
class TrainingSchedule:
    """The length and the learning rates of one network's training."""

    update_count: int
    updates_per_epoch: int
    learning_rate: float
    early_stopping_epochs: int = 0
    """Training stops after this many epochs without a lower validation loss. 0 disables that."""
    warmup_fraction: float | None = None
    """The learning rate rises linearly to `learning_rate` over this fraction of the updates, and
    then decays linearly to 0. If None, it is constant."""

    def compute_learning_rate(self, update_index: int) -> float:
        """Return the learning rate at the midpoint of an update. The first has index 0."""
        if self.warmup_fraction is None:
            return self.learning_rate
        fraction = (update_index + 0.5) / self.update_count
        warmup_factor = fraction / self.warmup_fraction
        decay_factor = (1 - fraction) / (1 - self.warmup_fraction)
        return self.learning_rate * min(warmup_factor, decay_factor)

    def is_epoch_end(self, update_index: int) -> bool:
        """Return whether an update is the last of its epoch. The last epoch may be shorter."""
        completed_count = update_index + 1
        return completed_count % self.updates_per_epoch == 0 or completed_count == self.update_count


class TrainingHistory(NamedTuple):
    """The learning curves of one network. The first metric of each is the loss."""

    training_metrics: FloatArray
    """(update, metric)"""
    validation_metrics: FloatArray
    """(epoch, metric)"""


@dataclass(frozen=True)
class Trainer(Generic[ShardT]):
    """Trains `network` in place.

    A batch is a sequence of shards, whose losses, metrics and gradients are summed. Shards run in
    parallel but are summed in order, so the result does not depend on the number of cores.
    """

    network: nn.Module
    optimizer: Optimizer
    schedule: TrainingSchedule
    compute_loss: Callable[[ShardT], tuple[Tensor, Metrics]]
    """Returns a shard's term of its batch's loss, and of any further metrics."""
    compute_validation_metrics: Callable[[], Metrics] | None = None
    """Called after each epoch. The first metric is the loss, which is NaN without held-out data."""

    def train(
        self, batches: Iterable[Sequence[ShardT]], progress: Callable[[float], None]
    ) -> TrainingHistory:
        """Apply one update per batch, and call `progress` with increments that sum to 1.

        With early stopping, `network` ends with the weights of its best epoch.
        """
        schedule = self.schedule
        early_stopping = _EarlyStopping(self.network, schedule.early_stopping_epochs)
        training_metrics: list[Metrics] = []
        validation_metrics: list[Metrics] = []
        for update_index, shards in enumerate(batches):
            raise_if_cancelled()
            metrics, gradients = self._compute_batch_gradients(shards)
            _raise_if_diverged(metrics[0])
            self.optimizer.step(gradients, schedule.compute_learning_rate(update_index))
            training_metrics.append(metrics)
            progress(1 / schedule.update_count)
            if self.compute_validation_metrics and schedule.is_epoch_end(update_index):
                with torch.no_grad():
                    validation_metrics.append(self.compute_validation_metrics())
                if early_stopping.should_stop(validation_metrics[-1][0]):
                    break
        early_stopping.restore_best_weights()
        if remaining_fraction := 1 - len(training_metrics) / max(schedule.update_count, 1):
            progress(remaining_fraction)
        return TrainingHistory(np.array(training_metrics), np.array(validation_metrics))

    def _compute_batch_gradients(
        self, shards: Sequence[ShardT]
    ) -> tuple[Metrics, Sequence[Tensor]]:
        if len(shards) == 1:
            return self._compute_shard_gradients(shards[0])
        results = map_torch_jobs(self._compute_shard_gradients, shards)
        metrics, gradients = zip(*results, strict=True)
        return (
            tuple(map(sum, zip(*metrics, strict=True))),
            [torch.stack(terms).sum(0) for terms in zip(*gradients, strict=True)],
        )

    def _compute_shard_gradients(self, shard: ShardT) -> tuple[Metrics, Sequence[Tensor]]:
        loss, metrics = self.compute_loss(shard)
        # `backward` would accumulate the shards' gradients in the order in which they finish.
        gradients = torch.autograd.grad(loss, self.optimizer.parameters)
        return (loss.item(), *metrics), gradients


def _raise_if_diverged(loss: float) -> None:
    if not math.isfinite(loss):
        raise ComputationError(
            f"Training diverged: the loss is {loss}. Set a smaller ",
            Option("learning_rate"),
            ", or another ",
            Option("cell"),
            ".",
        )


class _EarlyStopping:
    """Stops after `max_epochs_since_best` epochs without a lower loss. 0 disables it."""

    def __init__(self, network: nn.Module, max_epochs_since_best: int) -> None:
        self.network = network
        self.max_epochs_since_best = max_epochs_since_best
        self.epochs_since_best = 0
        self.best_loss = math.inf
        self.best_state: dict[str, Tensor] = {}

    def should_stop(self, loss: float) -> bool:
        """Record one epoch's validation `loss`. If it is NaN, training continues."""
        if not self.max_epochs_since_best or math.isnan(loss):
            return False
        self.epochs_since_best += 1
        if loss < self.best_loss:
            self.best_loss = loss
            self.epochs_since_best = 0
            state = self.network.state_dict()
            self.best_state = {name: tensor.clone() for name, tensor in state.items()}
        return self.epochs_since_best >= self.max_epochs_since_best

    def restore_best_weights(self) -> None:
        """Load the best epoch's weights. If no loss was recorded, the last weights stay."""
        if self.best_state:
            self.network.load_state_dict(self.best_state)
