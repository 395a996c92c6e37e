"""The presets' network: a recurrent encoder over a window, and a linear output layer."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from localcast.core.formatting import format_rnn_type
from localcast.nn.encoder import KERNEL_SIZE, RecurrentEncoder, SeededDropout


@dataclass(frozen=True)
class WindowArchitecture:
    """The hyperparameters that determine the shapes of a window network's weights."""

    rnn_type: str
    input_count: int
    width: int
    layer_count: int
    output_count: int


class WindowNetwork(nn.Module):
    """A network with the same initialization and trainable parameters as its Keras equivalent."""

    def __init__(self, architecture: WindowArchitecture) -> None:
        super().__init__()
        self.architecture = architecture
        rnn_type, width = architecture.rnn_type, architecture.width
        self.core = RecurrentEncoder(
            rnn_type, architecture.input_count, width, architecture.layer_count
        )
        self.output = nn.Linear(width, architecture.output_count)
        # Torch gives each recurrent layer two biases. In Keras, only the GRU has the second.
        for name, parameter in self.named_parameters():
            parameter.requires_grad_("bias_hh" not in name or rnn_type == "gru")

    @torch.no_grad()
    def initialize_weights(self, generator: torch.Generator) -> None:
        """Use Glorot uniform kernels, orthogonal recurrent weights and a forget-gate bias of 1."""
        for name, parameter in self.named_parameters():
            if "weight_hh" in name:
                nn.init.orthogonal_(parameter, generator=generator)
            elif "weight" in name:
                nn.init.xavier_uniform_(parameter, generator=generator)
            else:
                parameter.zero_()
        for layer in self.core.layers:
            if isinstance(layer, nn.LSTM):
                layer.all_weights[0][2].chunk(4)[1].fill_(1)

    def forward(self, windows: Tensor, dropout: SeededDropout | None = None) -> Tensor:
        """Return (window, output) from `windows` (step, window, input)."""
        return self.output(self.core(windows, -1, dropout))

    def summarize_layers(self) -> list[tuple[str, int, int]]:
        """Return each layer's name, output size and number of trainable parameters."""
        rnn_name = format_rnn_type(self.architecture.rnn_type.removeprefix("cnn-"))
        width = self.architecture.width
        layers = [
            (f"Convolution over {KERNEL_SIZE} steps", self.core.convolution, width),
            *((rnn_name, layer, width) for layer in self.core.layers),
            ("Linear", self.output, self.architecture.output_count),
        ]
        return [
            (name, size, sum(p.numel() for p in layer.parameters() if p.requires_grad))
            for name, layer, size in layers
            if layer is not None
        ]
