"""Parallel execution of torch jobs, such as the training of an ensemble's members."""

import logging
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from localcast.core.array_utils import FloatArray
from localcast.core.config import NetworkConfig
from localcast.core.executor import Executor
from localcast.core.parallel import ItemT, ResultT, imap_threads
from localcast.nn import device as nn_device
from localcast.nn.threads import limit_torch_threads

logger = logging.getLogger(__name__)


def map_torch_jobs(
    function: Callable[[ItemT], ResultT],
    items: Iterable[ItemT],
    mapper: Callable[..., Iterable[Any]] = imap_threads,
) -> list[ResultT]:
    """Apply `function` to `items` in parallel with `mapper`, with one torch thread per job."""

    def run_job(item: ItemT) -> ResultT:
        with limit_torch_threads(is_worker=True):
            return function(item)

    with limit_torch_threads():
        return list(mapper(run_job, items))


def train_members(
    train_member: Callable[[ItemT, int, torch.device], tuple[nn.Module, FloatArray]],
    splits: Sequence[ItemT],
    config: NetworkConfig,
    device_name: str,
    sequence_length: int,
    executor: Executor,
) -> tuple[dict[str, FloatArray], FloatArray]:
    """Call `train_member(split, seed, device)` for each of `splits`, in parallel.

    Returns the weights and the learning curves, each with a leading member axis.
    """

    def run_job(job: tuple[ItemT, int]) -> tuple[dict[str, FloatArray], FloatArray]:
        split, seed = job
        # The device is selected in the job, since a Dask worker may lack the caller's hardware.
        device = nn_device.select_device(device_name, config, sequence_length)
        logger.debug("Training the member with seed %d on %s.", seed, device)
        with nn_device.translate_gpu_errors(device):
            network, curve = train_member(split, seed, device)
            state = network.state_dict()
            return {name: tensor.numpy(force=True) for name, tensor in state.items()}, curve

    seeds = np.random.SeedSequence(config.seed).generate_state(len(splits)).tolist()
    results = map_torch_jobs(run_job, zip(splits, seeds, strict=True), executor)
    states, curves = zip(*results, strict=True)
    weights = {name: np.stack([state[name] for state in states]) for name in states[0]}
    return weights, _stack_curves(curves)


def _stack_curves(curves: Sequence[FloatArray]) -> FloatArray:
    """Return the learning curves as one array, padded with NaN after a member stopped."""
    result = np.full((len(curves), max(map(len, curves)), *curves[0].shape[1:]), np.nan, np.float32)
    for row, curve in zip(result, curves, strict=True):
        row[: len(curve)] = curve
    return result
