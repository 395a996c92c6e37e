"""Limits on the size of the networks, checked before training starts."""

from localcast.core.config import NetworkConfig, Settings
from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.features.task import ForecastTask

MAX_HIDDEN_STATE_VALUES = 20_000_000
"""The limit on window × batch size × width × layers."""
MAX_WEIGHT_COUNT = 200_000_000
"""The limit on the estimated number of weights in all networks together."""


def check_network_limits(task: ForecastTask, settings: Settings, site_group_count: int = 1) -> None:
    """Raise `InputError` if the ensembles, one per group of sites, are too large."""
    config = NetworkConfig.from_settings(settings)
    state_count = config.window * config.batch_size * config.width * config.layers
    if state_count > MAX_HIDDEN_STATE_VALUES:
        raise InputError(
            Option("window"),
            " × ",
            Option("batch_size"),
            " × ",
            Option("width"),
            " × ",
            Option("layers"),
            f" is {state_count:,}, and the limit is {MAX_HIDDEN_STATE_VALUES:,}. Make one of them "
            "smaller.",
        )
    network_count = config.ensemble * site_group_count
    if settings.mode == "siso":
        network_count *= len(task.targets)
    # This counts the square matrices of a stacked LSTM's four gates.
    weight_count = network_count * 4 * config.width**2 * (2 * config.layers - 1)
    if weight_count > MAX_WEIGHT_COUNT:
        raise InputError(
            f"The {network_count:,} networks would have about {weight_count:,} weights, and the "
            f"limit is {MAX_WEIGHT_COUNT:,}. Give fewer sites, or a smaller ",
            Option("ensemble"),
            ", ",
            Option("width"),
            " or ",
            Option("layers"),
            ".",
        )
