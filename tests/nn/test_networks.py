"""The recurrent layers and dropout, against hand calculations and invariants."""

import math

import numpy as np
import pytest
import torch

from localcast.core.config import RNN_TYPES
from localcast.nn.encoder import RecurrentEncoder, ReluLstm, SeededDropout


def test_relu_lstm_matches_hand_calculation():
    layer = ReluLstm(1, 1)
    with torch.no_grad():
        # Rows are the input, forget, candidate and output gates.
        layer.weight_ih_l0[:] = torch.tensor([[0], [0], [2], [0]])
        layer.weight_hh_l0[:] = torch.tensor([[0], [0], [1], [0]])
        layer.bias_ih_l0[:] = torch.tensor([0, math.log(3), 0, -math.log(3)])
        layer.bias_hh_l0.zero_()
    states = layer(torch.tensor([4.0, 1.0, -3.0]).reshape(3, 1, 1))[0]
    # i = 1/2, f = 3/4 and o = 1/4, so c = 8/2, then 3 + (2 + 1)/2, then 3.375 + relu(-4.875)/2.
    np.testing.assert_allclose(states.detach().ravel(), [4 / 4, 4.5 / 4, 3.375 / 4], rtol=1e-6)


def test_relu_lstm_gradient_matches_finite_differences():
    torch.manual_seed(0)
    sequences = torch.randn(6, 2, 3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(ReluLstm(3, 5).double(), sequences)


@pytest.mark.parametrize("rnn_type", RNN_TYPES)
def test_encoder_state_is_independent_of_later_steps(rnn_type):
    torch.manual_seed(1)
    encoder = RecurrentEncoder(rnn_type, 3, 24, 2)
    original = torch.randn(9, 5, 3)
    perturbed = torch.cat([original[:5], original[5:] + 1])
    expected = encoder(original, slice(None), None)
    actual = encoder(perturbed, slice(None), None)
    assert torch.equal(actual[:5], expected[:5])
    assert not torch.equal(actual[5], expected[5])


def test_dropout_zeroes_its_rate_and_preserves_the_mean():
    outputs = SeededDropout(0.2, 0, torch.device("cpu"))(torch.ones(20_000))
    assert (outputs == 0).float().mean() == pytest.approx(0.2, abs=0.01)
    assert outputs.mean() == pytest.approx(1, abs=0.02)
