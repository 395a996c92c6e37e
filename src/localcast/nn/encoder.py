"""The recurrent encoder that all networks share."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

OutputIndex = Any
"""An index into the (step, sequence) axes of a tensor."""


class ReluLstm(nn.LSTM):
    """One LSTM layer with ReLU in place of both tanh, like Keras's `activation="relu"`."""

    def forward(self, sequences: Tensor) -> tuple[Tensor]:  # type: ignore[override]
        input_weights, recurrent_weights, input_bias, recurrent_bias = self.all_weights[0]
        transposed_weights, width = recurrent_weights.T, self.hidden_size
        hidden_state = cell_state = sequences.new_zeros(sequences.shape[1], width)
        states = []
        # Autograd's overhead per operation dominates, so one sigmoid computes all three gates.
        for projection in linear(sequences, input_weights, input_bias + recurrent_bias):
            logits = torch.addmm(projection, hidden_state, transposed_weights)
            input_gate, forget_gate, _, output_gate = logits.sigmoid().chunk(4, 1)
            candidate = logits.narrow(1, 2 * width, width).relu()
            cell_state = forget_gate * cell_state + input_gate * candidate
            # The cell state is never negative, so its ReLU is the identity.
            hidden_state = output_gate * cell_state
            states.append(hidden_state)
        return (torch.stack(states),)


LAYER_CLASSES: dict[str, type[nn.RNN | nn.GRU | nn.LSTM]] = {
    "rnn": nn.RNN,
    "gru": nn.GRU,
    "lstm": nn.LSTM,
    "cnn-lstm": nn.LSTM,
    "relu-lstm": ReluLstm,
}
KERNEL_SIZE = 3


class SeededDropout:
    """Dropout with its own generator, so that networks trained concurrently are reproducible."""

    def __init__(self, rate: float, seed: int, device: torch.device) -> None:
        self.rate = rate
        self.generator = torch.Generator(device).manual_seed(seed)

    def __call__(self, values: Tensor) -> Tensor:
        if not self.rate:
            return values
        draws = torch.rand(values.shape, generator=self.generator, device=values.device)
        return values * draws.ge_(self.rate).div_(1 - self.rate).to(values.dtype)


class CausalConvolution(nn.Linear):
    """A 1-D convolution over each step and the `KERNEL_SIZE - 1` steps before it, with ReLU."""

    def __init__(self, input_count: int, filter_count: int) -> None:
        super().__init__(input_count * KERNEL_SIZE, filter_count)

    def forward(self, sequences: Tensor) -> Tensor:
        padded = nn.functional.pad(sequences, (0, 0, 0, 0, KERNEL_SIZE - 1, 0))
        return super().forward(padded.unfold(0, KERNEL_SIZE, 1).flatten(2)).relu()


class RecurrentEncoder(nn.Module):
    """A stack of recurrent layers of one type, with dropout after each layer."""

    def __init__(self, rnn_type: str, input_count: int, width: int, layer_count: int) -> None:
        super().__init__()
        self.width = width
        self.convolution = CausalConvolution(input_count, width) if rnn_type == "cnn-lstm" else None
        input_sizes = [width if self.convolution else input_count, *[width] * (layer_count - 1)]
        self.layers = nn.ModuleList(LAYER_CLASSES[rnn_type](size, width) for size in input_sizes)

    def forward(
        self, sequences: Tensor, output_index: OutputIndex, dropout: SeededDropout | None
    ) -> Tensor:
        """Return the last layer's states at `output_index`, from (step, sequence, input)."""
        states = self.convolution(sequences) if self.convolution else sequences
        for layer_index, layer in enumerate(self.layers):
            states = layer(dropout(states) if dropout and layer_index else states)[0]
        return dropout(states[output_index]) if dropout else states[output_index]
