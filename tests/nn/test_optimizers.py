"""The optimizers, against the classes of `torch.optim`."""

import subprocess
import sys

import pytest
import torch

from localcast.nn.config import AdamConfig, MuonConfig
from localcast.nn.optimizers import Adam, Muon

LEARNING_RATE = 0.05


def apply_updates(optimizer, reference_parameters, reference_optimizers, generator):
    for _ in range(10):
        for parameter in reference_parameters:
            parameter.grad = torch.randn(parameter.shape, generator=generator)
        # Autograd also returns transposed gradients.
        gradients = [parameter.grad.t().contiguous().t() for parameter in reference_parameters]
        optimizer.step(gradients, LEARNING_RATE)
        for reference_optimizer in reference_optimizers:
            reference_optimizer.step()


def test_adam_matches_torch_adam():
    generator = torch.Generator().manual_seed(0)
    expected = torch.randn(6, 4, generator=generator)
    actual = expected.clone()
    reference = torch.optim.Adam([expected], LEARNING_RATE, eps=1e-7)
    apply_updates(Adam([actual], AdamConfig()), [expected], [reference], generator)
    torch.testing.assert_close(actual, expected)


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="torch.optim.Muon needs torch 2.9")
@pytest.mark.parametrize("shape", [(32, 8), (8, 32), (16, 16)])
def test_muon_matches_torch_muon_and_adamw(shape):
    generator = torch.Generator().manual_seed(0)
    initial = [torch.randn(size, generator=generator) for size in (shape, (5,))]
    expected = [parameter.clone() for parameter in initial]
    actual = [parameter.clone() for parameter in initial]
    references = [
        torch.optim.Muon(expected[:1], LEARNING_RATE, weight_decay=0.05, momentum=0.9, ns_steps=4),
        torch.optim.AdamW(expected[1:], LEARNING_RATE / 10, (0.9, 0.98), weight_decay=0.05),
    ]
    apply_updates(Muon(actual[:1], actual[1:], MuonConfig()), expected, references, generator)
    # Torch orthogonalizes in bfloat16, which has 8 significant bits.
    assert (actual[0] - expected[0]).norm() < 0.03 * (expected[0] - initial[0]).norm()
    torch.testing.assert_close(actual[1], expected[1])


def test_allocation_and_update_import_neither_the_compiler_nor_sympy():
    script = """if True:
        import sys
        from localcast.nn import config, optimizers, weights, window_network
        architecture = window_network.WindowArchitecture("gru", 1, 2, 1, 1)
        network = weights.allocate_network(window_network.WindowNetwork, architecture)
        parameters = list(network.parameters())
        optimizer = optimizers.Muon(parameters[:2], parameters[2:], config.MuonConfig())
        optimizer.step(parameters, 0.1)
        assert not {"torch._dynamo", "sympy"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
