"""Training of window networks on a task with a known solution."""

import numpy as np
import pytest
import torch

from localcast.core import parallel
from localcast.core.config import RNN_TYPES, NetworkConfig
from localcast.nn.config import WINDOW_TRAINING, WindowTrainingConfig
from localcast.nn.samplers import WindowDataset
from localcast.nn.window_ensemble import TrainValidationSplit, WindowEnsemble

VALUES = np.random.default_rng(0).random((1, 400, 1), np.float32)
WINDOWS = WindowDataset(VALUES, 4)
TARGETS = np.roll(VALUES, 1, 1)[:, :, None]
"""The value one step before the end of each window."""
SPLIT = TrainValidationSplit(np.arange(3, 300), np.arange(300, 400))
SHARDED_TRAINING = WindowTrainingConfig(max_shard_states=4 * 16 * 10)


def fit_ensemble(targets=TARGETS, split=SPLIT, training=WINDOW_TRAINING, **overrides):
    settings = {"seed": 0, "cell": "lstm", "window": 4, "layers": 1, "width": 16, "dropout": 0}
    settings |= {"epochs": 12, "batch_size": 32, "learning_rate": 0.02, "ensemble": 1}
    config = NetworkConfig(**settings | {"early_stopping": 0} | overrides)
    increments = []
    ensemble = WindowEnsemble.fit(
        WINDOWS, targets, [split], config, "cpu", increments.append, training=training
    )
    assert sum(increments) == pytest.approx(1)
    return ensemble


def compute_errors(ensemble, rows=SPLIT.validation_rows, targets=TARGETS):
    return ensemble.predict(0, WINDOWS, rows) - targets[0, rows, 0]


@pytest.mark.parametrize("rnn_type", RNN_TYPES)
def test_every_rnn_type_learns(rnn_type):
    # Predicting the mean of uniform values has an MSE of 1/12.
    assert np.mean(compute_errors(fit_ensemble(cell=rnn_type, epochs=30)) ** 2) < 0.01


@pytest.mark.parametrize("rnn_type", ["lstm", "gru"])
def test_sharded_batches_give_the_same_network(rnn_type):
    expected = fit_ensemble(cell=rnn_type, epochs=2)
    actual = fit_ensemble(cell=rnn_type, epochs=2, training=SHARDED_TRAINING)
    for key, array in actual.weights.items():
        np.testing.assert_allclose(array, expected.weights[key], atol=1e-3)
    np.testing.assert_allclose(actual.learning_curves, expected.learning_curves, rtol=1e-3)


def test_sharded_training_with_dropout_is_independent_of_core_count(use_core_count):
    options = {"layers": 2, "dropout": 0.2, "epochs": 2, "training": SHARDED_TRAINING}
    use_core_count(4)
    actual = fit_ensemble(**options)
    with parallel.use_serial_execution():
        expected = fit_ensemble(**options)
    np.testing.assert_equal(actual.weights, expected.weights)


def test_learning_curves_average_over_valid_targets():
    targets = TARGETS.copy()
    targets[:, ::3] = np.nan
    # The weights stay constant, so the mean over the batches is that of the final network.
    ensemble = fit_ensemble(targets, epochs=1, learning_rate=0, batch_size=2)
    expected = []
    for rows in (SPLIT.train_rows, SPLIT.validation_rows):
        errors = compute_errors(ensemble, rows, targets)
        expected += [np.nanmean(errors**2), np.nanmean(np.abs(errors))]
    np.testing.assert_allclose(ensemble.learning_curves[0, 0], expected, rtol=1e-5)


@pytest.mark.parametrize("rnn_type", ["lstm", "rnn"])
def test_early_stopping_keeps_the_best_epoch(rnn_type):
    ensemble = fit_ensemble(cell=rnn_type, epochs=300, early_stopping=2, learning_rate=0.1)
    validation_losses = ensemble.learning_curves[0, :, 2]
    assert validation_losses.argmin() == len(validation_losses) - 3
    expected = pytest.approx(validation_losses.min(), rel=1e-3)
    assert np.mean(compute_errors(ensemble) ** 2) == expected


def test_split_without_training_rows_has_no_epochs():
    ensemble = fit_ensemble(split=TrainValidationSplit(np.arange(0), np.arange(0)))
    assert ensemble.learning_curves.shape == (1, 0, 4)
    ensemble.validate_weights()


def test_training_preserves_torch_global_state():
    rng_state, thread_count = torch.get_rng_state(), torch.get_num_threads()
    ensemble = fit_ensemble(cell="gru", ensemble=3, dropout=0.1, epochs=1)
    compute_errors(ensemble)
    assert torch.equal(torch.get_rng_state(), rng_state)
    assert torch.get_num_threads() == thread_count
    assert len(np.unique(ensemble.learning_curves[:, 0, 0])) == 3
