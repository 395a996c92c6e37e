"""Training on a GPU. These tests are skipped without a CUDA device."""

import numpy as np
import pytest
import torch
import weather

import localcast
from localcast.core.config import RNN_TYPES
from localcast.nn.weights import allocate_network
from localcast.nn.window_network import WindowArchitecture, WindowNetwork

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
PRESET_OPTIONS = {"default": {}, "himalaya": {"epochs": 2}}


def compute_forecast(model, observations):
    return model.forecast(observations).to_pandas()[weather.FORECAST_COLUMNS].to_numpy()


def count_gpu_allocations():
    return torch.cuda.memory_stats().get("allocation.all.allocated", 0)


def is_trained_on_gpu(observations, **options):
    initial_count = count_gpu_allocations()
    localcast.train(observations, **options)
    return count_gpu_allocations() > initial_count


@pytest.mark.parametrize("rnn_type", RNN_TYPES)
def test_gpu_gradient_matches_cpu_gradient(rnn_type):
    generator = torch.Generator().manual_seed(0)
    windows = torch.randn(9, 5, 3, generator=generator)
    targets = torch.randn(5, 2, generator=generator)

    def compute_gradient(device):
        network = allocate_network(WindowNetwork, WindowArchitecture(rnn_type, 3, 8, 2, 2))
        network.initialize_weights(torch.Generator().manual_seed(0))
        predictions = network.to(device)(windows.to(device))
        loss = torch.nn.functional.mse_loss(predictions, targets.to(device))
        parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
        return torch.cat([tensor.cpu().ravel() for tensor in torch.autograd.grad(loss, parameters)])

    expected = compute_gradient("cpu")
    assert (compute_gradient("cuda") - expected).norm() < 2e-3 * expected.norm()


@pytest.mark.usefixtures("short_training")
@pytest.mark.parametrize("cell", RNN_TYPES)
@pytest.mark.parametrize("preset", PRESET_OPTIONS)
def test_gpu_training_is_reproducible_and_survives_saving(
    daily_observations, preset, cell, tmp_path
):
    options = {"preset": preset, "cell": cell, "layers": 2, "dropout": 0.1, "early_stopping": 2}
    first, second = (
        localcast.train(daily_observations, device="cuda", **options | PRESET_OPTIONS[preset])
        for _ in range(2)
    )
    second.save(tmp_path / "model")
    loaded = localcast.load(tmp_path / "model")
    np.testing.assert_array_equal(
        compute_forecast(first, daily_observations), compute_forecast(loaded, daily_observations)
    )


@pytest.mark.parametrize("preset", PRESET_OPTIONS)
def test_gpu_and_cpu_training_have_similar_rmse(daily_observations, preset):
    rmse_values = []
    for device in ("cpu", "cuda"):
        model = localcast.train(
            daily_observations, preset=preset, device=device, **PRESET_OPTIONS[preset]
        )
        rmse_values.append(
            weather.get_pooled_scores(model.backtest(daily_observations), "tmax").rmse["model"]
        )
    assert rmse_values[1] == pytest.approx(rmse_values[0], rel=0.01)


@pytest.mark.usefixtures("short_training")
@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("preset", PRESET_OPTIONS)
def test_explicit_device_is_used(daily_observations, preset, device):
    options = {"preset": preset, "device": device, **PRESET_OPTIONS[preset]}
    assert is_trained_on_gpu(daily_observations, **options) == (device == "cuda")


@pytest.mark.usefixtures("short_training")
def test_auto_device_is_gpu_only_for_large_network(daily_observations):
    assert not is_trained_on_gpu(daily_observations)
    assert is_trained_on_gpu(daily_observations, width=128)


def test_gpu_out_of_memory_is_reported_with_the_remedy(daily_observations, run_cli):
    daily_observations.to_csv("data.csv", index=False)
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-6)
    try:
        status, _, message = run_cli("train", "data.csv", "--out", "model", "--width", 512)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert status == 1
    assert message.endswith("failed on the GPU: CUDA out of memory. Set --device cpu.\n")
