"""Device selection and GPU errors, without a GPU."""

import pytest
import torch

import localcast
from localcast.core.errors import ResourceError
from localcast.core.options import Option
from localcast.nn import device as nn_device


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "cpu"),
        ({"preset": "himalaya", "width": 16}, "cpu"),
        ({"preset": "himalaya", "cell": "relu-lstm"}, "cpu"),
        ({"preset": "himalaya", "device": "cpu"}, "cpu"),
        ({"preset": "himalaya"}, "cuda"),
        ({"width": 128}, "cuda"),
        ({"device": "cuda"}, "cuda"),
    ],
)
def test_gpu_is_selected_for_large_workload_or_on_request(
    daily_observations, monkeypatch, options, expected
):
    def raise_device_type(device):
        raise LookupError(device.type)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(nn_device, "translate_gpu_errors", raise_device_type)
    with pytest.raises(LookupError, match=expected):
        localcast.train(daily_observations, **options)


def test_gpu_error_names_its_cause_and_the_remedy():
    error = RuntimeError("CUDA error: no kernel image is available\nSearch for the error.")
    with (
        pytest.raises(
            ResourceError, match=r"GPU: CUDA error: no kernel image is available\. Set"
        ) as error_info,
        nn_device.translate_gpu_errors(torch.device("cuda")),
    ):
        raise error
    assert Option("device", "cpu") in error_info.value.parts


def test_cpu_error_is_not_translated():
    error = RuntimeError("shape mismatch")
    with (
        pytest.raises(RuntimeError) as error_info,
        nn_device.translate_gpu_errors(torch.device("cpu")),
    ):
        raise error
    assert error_info.value is error
