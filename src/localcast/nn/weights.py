"""Construction of networks, and validation and loading of an ensemble's stored weights."""

from collections.abc import Callable
from dataclasses import asdict
from threading import Lock
from typing import Any, TypeVar

import torch
from torch import nn

from localcast.core.array_utils import FloatArray
from localcast.nn.encoder import LAYER_CLASSES

ArchitectureT = TypeVar("ArchitectureT")
NetworkT = TypeVar("NetworkT", bound=nn.Module)

_SIZES_THAT_MAY_BE_ZERO = ("site_count", "head_input_count")
_default_device_lock = Lock()


def _build_meta_network(
    network_class: Callable[[ArchitectureT], NetworkT], architecture: ArchitectureT
) -> NetworkT:
    """Return a network with no storage. This draws nothing from torch's global generator."""
    # The device context saves and restores a process-wide variable.
    with _default_device_lock, torch.device("meta"):
        return network_class(architecture)


def allocate_network(
    network_class: Callable[[ArchitectureT], NetworkT], architecture: ArchitectureT
) -> NetworkT:
    """Return a network on the CPU whose weights are all 0."""
    network = _build_meta_network(network_class, architecture)
    # `Module.to_empty` would import SymPy, which takes half a second.
    state = {key: torch.zeros(tensor.shape) for key, tensor in network.state_dict().items()}
    network.load_state_dict(state, assign=True)
    return network


def load_members(
    network_class: Callable[[ArchitectureT], NetworkT],
    architecture: ArchitectureT,
    weights: dict[str, FloatArray],
) -> list[NetworkT]:
    """Return one network on the CPU for each index of the leading axis of `weights`."""
    networks = []
    for arrays in zip(*weights.values(), strict=True):
        tensors = [torch.tensor(array, dtype=torch.float32) for array in arrays]
        network = _build_meta_network(network_class, architecture)
        network.load_state_dict(dict(zip(weights, tensors, strict=True)), assign=True)
        networks.append(network)
    return networks


def validate_member_weights(
    network_class: Callable[[ArchitectureT], nn.Module],
    architecture: ArchitectureT,
    weights: dict[str, FloatArray],
    member_count: int,
) -> None:
    """Raise `ValueError` unless `weights` are those of `member_count` such networks."""
    if member_count < 1:
        raise ValueError("the ensemble has no members")
    _validate_architecture(architecture, weights)
    expected_state = _build_meta_network(network_class, architecture).state_dict()
    if missing_keys := sorted(expected_state.keys() - weights.keys()):
        raise ValueError(f"the network weight {missing_keys[0]!r} is missing")
    if unexpected_keys := sorted(weights.keys() - expected_state.keys()):
        raise ValueError(f"the network weight {unexpected_keys[0]!r} is not in the architecture")
    for key, array in weights.items():
        expected_shape = (member_count, *expected_state[key].shape)
        if array.shape != expected_shape:
            raise ValueError(
                f"the network weight {key!r} has shape {array.shape}, expected {expected_shape}"
            )
        if array.dtype.kind != "f":
            raise ValueError(f"the network weight {key!r} has type {array.dtype}, expected floats")


def _validate_architecture(architecture: Any, weights: dict[str, FloatArray]) -> None:
    """Bound the sizes in the dataclass `architecture`, so that a meta network builds quickly."""
    sizes = asdict(architecture)
    rnn_type = sizes.pop("rnn_type")
    if rnn_type not in LAYER_CLASSES:
        raise ValueError(f"rnn_type is {rnn_type!r}, expected one of {', '.join(LAYER_CLASSES)}")
    max_array_size = max((array.size for array in weights.values()), default=0)
    for name, size in sizes.items():
        minimum = 0 if name in _SIZES_THAT_MAY_BE_ZERO else 1
        maximum = len(weights) if name == "layer_count" else max_array_size
        if not minimum <= size <= maximum:
            raise ValueError(f"the architecture's {name} is {size}, which its weights do not fit")
