"""A recurrent network that corrects the location, scale and skew of a base forecast."""

from dataclasses import dataclass
from statistics import NormalDist

import torch
from torch import Tensor, nn

from localcast.core.array_utils import HALF_NORMAL_MEAN
from localcast.nn.encoder import OutputIndex, RecurrentEncoder, SeededDropout

SITE_EMBEDDING_SIZE = 8
LOSS_QUANTILE_LEVELS = (0.15, 0.5, 0.85)
"""Three levels identify the three parameters of the distribution."""
MAX_SKEW = 0.5
"""Any bound below 1 keeps the quantile function increasing."""
MAX_LOG_SCALE = 3


@dataclass(frozen=True)
class ResidualArchitecture:
    """The hyperparameters that determine the shapes of a residual network's weights."""

    rnn_type: str
    width: int
    head_width: int
    encoder_input_count: int
    head_input_count: int
    site_count: int
    output_count: int
    layer_count: int


class ResidualNetwork(nn.Module):
    """A recurrent encoder and an MLP head with three parameters per output.

    They are a shift of the mean in units of the base forecast's scale, a log factor on that scale,
    and a skew. All are initialized to zero, so an untrained network returns the base forecast.
    """

    def __init__(self, architecture: ResidualArchitecture) -> None:
        super().__init__()
        width, encoder_input_count = architecture.width, architecture.encoder_input_count
        self.core = RecurrentEncoder(
            architecture.rnn_type, encoder_input_count, width, architecture.layer_count
        )
        # The last row is the embedding of unseen sites.
        self.sites = nn.Parameter(torch.zeros(architecture.site_count + 1, SITE_EMBEDDING_SIZE))
        input_count = (
            width + encoder_input_count + architecture.head_input_count + SITE_EMBEDDING_SIZE
        )
        self.hidden = nn.Linear(input_count, architecture.head_width)
        self.output = nn.Linear(architecture.head_width, 3 * architecture.output_count)

    def initialize_weights(self, generator: torch.Generator) -> None:
        """Draw the weights from `generator`, so that members can be trained concurrently."""
        fan_ins = {self.core: self.core.width, self.hidden: self.hidden.in_features}
        for module, fan_in in fan_ins.items():
            for weights in module.parameters():
                nn.init.uniform_(weights, -(fan_in**-0.5), fan_in**-0.5, generator)
        nn.init.normal_(self.sites, std=0.3, generator=generator)
        for weights in self.output.parameters():
            nn.init.zeros_(weights)

    def forward(
        self,
        sequences: Tensor,
        output_index: OutputIndex,
        head_inputs: Tensor,
        site_indices: Tensor,
        dropout: SeededDropout | None = None,
    ) -> tuple[Tensor, ...]:
        """Encode `sequences` (step, sequence, input), and apply the head at `output_index`.

        `head_inputs` and `site_indices` are given at those positions. Site -1 is an unseen site.
        """
        states = self.core(sequences, output_index, dropout)
        embedding = nn.functional.embedding(site_indices % len(self.sites), self.sites)
        embedding = embedding.expand(*states.shape[:-1], -1)
        inputs = torch.cat([states, sequences[output_index], head_inputs, embedding], -1)
        return self.output(self.hidden(inputs).relu()).chunk(3, -1)


def compute_residual_loss(
    error: Tensor, log_scale: Tensor, skew: Tensor, loss_weights: Tensor
) -> Tensor:
    """Return the elementwise quantile (pinball) score plus the squared error.

    The squared error makes the location an estimate of the mean. `loss_weights` (2, output) has the
    weights of the two terms.
    """
    scale = log_scale.clamp(-MAX_LOG_SCALE, MAX_LOG_SCALE).exp()
    scaled_skew = scale * skew.tanh()
    quantile_score = torch.zeros_like(error)
    for level in LOSS_QUANTILE_LEVELS:
        normal_score = NormalDist().inv_cdf(level)
        skew_factor = MAX_SKEW * (abs(normal_score) - HALF_NORMAL_MEAN)
        quantile_error = error.sub(scale, alpha=normal_score).sub(scaled_skew, alpha=skew_factor)
        pinball = torch.nn.functional.leaky_relu(quantile_error, (level - 1) / level)
        quantile_score = quantile_score.add(pinball, alpha=2 * level / len(LOSS_QUANTILE_LEVELS))
    return loss_weights[0] * quantile_score + loss_weights[1] * error.square()
