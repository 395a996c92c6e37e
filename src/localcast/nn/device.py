"""Selection of the CPU or a CUDA device for training."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from localcast.core.config import NetworkConfig
from localcast.core.errors import InputError, LocalcastError, ResourceError
from localcast.core.options import Option
from localcast.nn.config import DEVICE_SELECTION, DeviceSelectionConfig


def select_device(
    name: str,
    config: NetworkConfig,
    sequence_length: int,
    thresholds: DeviceSelectionConfig = DEVICE_SELECTION,
) -> torch.device:
    """Return the device `name`. "auto" is CUDA if it is available and the workload is large."""
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError(
            Option("device", "cuda"),
            " was given, but PyTorch finds no CUDA device. Omit ",
            Option("device"),
            " to use the CPU.",
        )
    min_workload = thresholds.min_gpu_workload
    if config.cell == "relu-lstm":
        min_workload *= thresholds.unfused_workload_factor
    is_large = sequence_length * config.batch_size * config.width**2 * config.layers >= min_workload
    use_cuda = name == "cuda" or (name == "auto" and is_large and torch.cuda.is_available())
    return torch.device("cuda" if use_cuda else "cpu")


@contextmanager
def translate_gpu_errors(device: torch.device) -> Iterator[None]:
    """Convert torch's errors on a GPU, such as exhausted memory, to `ResourceError`."""
    try:
        yield
    except RuntimeError as error:
        if device.type == "cpu" or isinstance(error, LocalcastError):
            raise
        # Torch appends debugging hints to the first sentence.
        cause = str(error).partition("\n")[0].partition(". ")[0].rstrip(".")
        raise ResourceError(
            f"Training failed on the GPU: {cause}. Set ", Option("device", "cpu"), "."
        ) from error
