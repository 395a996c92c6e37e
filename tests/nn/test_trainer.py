"""The training loop, on a network with one parameter and plain gradient descent."""

import math

import numpy as np
import pytest
import torch

from localcast.core.errors import ComputationError
from localcast.nn.trainer import Trainer, TrainingSchedule


class GradientDescent:
    def __init__(self, parameters):
        self.parameters = parameters

    @torch.no_grad()
    def step(self, gradients, learning_rate):
        self.parameters[0] -= learning_rate * gradients[0]


def train_weight(schedule, batches, validation_losses=None):
    """Return the weight and the history. The weight starts at 0, and a shard is its gradient."""
    network = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(network.weight)
    trainer = Trainer(
        network,
        GradientDescent([network.weight]),
        schedule,
        lambda gradient: (gradient * network.weight.sum(), (1,)),
        (lambda: (validation_losses.pop(0),)) if validation_losses else None,
    )
    increments = []
    history = trainer.train(batches, increments.append)
    assert sum(increments) == pytest.approx(1)
    return network.weight.item(), history


def test_learning_rate_warms_up_and_decays_linearly():
    schedule = TrainingSchedule(4, 4, learning_rate=12, warmup_fraction=0.25)
    assert [schedule.compute_learning_rate(index) for index in range(4)] == pytest.approx(
        [6, 10, 6, 2]
    )


def test_losses_metrics_and_gradients_are_summed_over_shards():
    weight, history = train_weight(TrainingSchedule(2, 2, 0.5), [[1, 3], [2, 2, 2]])
    assert weight == -5
    np.testing.assert_array_equal(history.training_metrics, [[0, 2], [-12, 3]])


def test_validation_follows_each_epoch_including_a_short_last_one():
    _, history = train_weight(TrainingSchedule(5, 2, 1), [[1]] * 5, [7, 8, 9])
    np.testing.assert_array_equal(history.validation_metrics, [[7], [8], [9]])


def test_early_stopping_restores_the_best_weights():
    schedule = TrainingSchedule(10, 1, 1, early_stopping_epochs=2)
    weight, history = train_weight(schedule, [[1]] * 10, [3, 1, 2, 1, 0])
    assert weight == -2
    assert len(history.training_metrics) == 4


def test_nan_validation_loss_does_not_stop_training():
    schedule = TrainingSchedule(3, 1, 1, early_stopping_epochs=1)
    assert train_weight(schedule, [[1]] * 3, [math.nan] * 3)[0] == -3


def test_non_finite_loss_raises_computation_error():
    with pytest.raises(ComputationError, match="diverged"):
        train_weight(TrainingSchedule(2, 2, 1), [[1], [math.inf]])
