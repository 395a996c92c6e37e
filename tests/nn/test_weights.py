"""Validation of an ensemble's stored weights against its architecture."""

from dataclasses import replace

import numpy as np
import pytest

from localcast.core.config import RNN_TYPES
from localcast.nn.residual_ensemble import NetworkEnsemble
from localcast.nn.residual_network import ResidualArchitecture, ResidualNetwork
from localcast.nn.window_ensemble import WindowEnsemble
from localcast.nn.window_network import WindowArchitecture, WindowNetwork


def stack_weights(network):
    return {key: np.stack([tensor.numpy()] * 4) for key, tensor in network.state_dict().items()}


def build_residual_ensemble(rnn_type="lstm"):
    architecture = ResidualArchitecture(rnn_type, 6, 5, 3, 2, 0, 2, 2)
    weights = stack_weights(ResidualNetwork(architecture))
    return NetworkEnsemble(architecture, weights, np.zeros((4, 10)))


def build_window_ensemble(rnn_type="lstm"):
    architecture = WindowArchitecture(rnn_type, 3, 6, 2, 2)
    weights = stack_weights(WindowNetwork(architecture))
    return WindowEnsemble(architecture, 2, weights, np.zeros((4, 10, 4)))


@pytest.fixture(params=[build_residual_ensemble, build_window_ensemble])
def build_ensemble(request):
    return request.param


@pytest.mark.parametrize("rnn_type", RNN_TYPES)
def test_matching_weights_are_valid_and_load_unchanged(build_ensemble, rnn_type):
    ensemble = build_ensemble(rnn_type)
    ensemble.validate_weights()
    np.testing.assert_equal(stack_weights(ensemble.networks[3]), ensemble.weights)


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("rnn_type", "transformer", "rnn_type"),
        ("rnn_type", "gru", "has shape"),
        ("width", 7, "has shape"),
        ("width", 0, "width"),
        ("width", 10**30, "width"),
        ("output_count", -1, "output_count"),
        ("layer_count", 0, "layer_count"),
        ("layer_count", 1, "not in the architecture"),
        ("layer_count", 3, "missing"),
        ("layer_count", 100, "layer_count"),
    ],
)
def test_mismatched_architecture_is_rejected(build_ensemble, field, value, message):
    ensemble = build_ensemble()
    architecture = replace(ensemble.architecture, **{field: value})
    with pytest.raises(ValueError, match=message):
        replace(ensemble, architecture=architecture).validate_weights()


@pytest.mark.parametrize(
    "corrupt_array",
    [lambda array: array[:3], lambda array: array[0], np.sum, lambda array: array.astype(int)],
)
def test_corrupt_array_is_rejected(build_ensemble, corrupt_array):
    ensemble = build_ensemble()
    ensemble.weights["output.bias"] = corrupt_array(ensemble.weights["output.bias"])
    with pytest.raises(ValueError, match=r"output\.bias"):
        ensemble.validate_weights()


def test_empty_weights_are_rejected(build_ensemble):
    with pytest.raises(ValueError, match="weights do not fit"):
        replace(build_ensemble(), weights={}).validate_weights()


@pytest.mark.parametrize(
    ("build_ensemble", "changes", "message"),
    [
        (build_residual_ensemble, {"losses": np.zeros((3, 10))}, "has shape"),
        (build_residual_ensemble, {"losses": np.zeros((0, 10))}, "no members"),
        (build_residual_ensemble, {"losses": np.zeros(4)}, "losses"),
        (build_window_ensemble, {"learning_curves": np.zeros((2, 10, 4))}, "has shape"),
        (build_window_ensemble, {"learning_curves": np.zeros((4, 10))}, "learning_curves"),
        (build_window_ensemble, {"members_per_split": 3}, "members_per_split"),
        (build_window_ensemble, {"members_per_split": 0}, "members_per_split"),
    ],
)
def test_inconsistent_member_count_is_rejected(build_ensemble, changes, message):
    with pytest.raises(ValueError, match=message):
        replace(build_ensemble(), **changes).validate_weights()
