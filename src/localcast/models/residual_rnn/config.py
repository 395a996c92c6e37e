"""The constants that scale the residual RNN's inputs and outputs. A model stores its values."""

from dataclasses import dataclass

from localcast.nn.residual_network import MAX_LOG_SCALE, MAX_SKEW


@dataclass(frozen=True)
class ResidualScalingConfig:
    """The scales of a `ResidualRNN`'s inputs, and the limits of its outputs."""

    tendency_exponent: float = 2 / 3
    """A one-step change is multiplied by the steps per day to this power, since it is smaller at
    a shorter step."""
    neighbor_contrast_scale: float = 1.5
    """Above 1, since averaging over the neighbors reduces the variance of their residuals."""
    max_log_scale: float = MAX_LOG_SCALE
    """The limit on the log scale in the training loss, which inference must also apply."""
    max_skew: float = MAX_SKEW
    """The factor on the skew output in the training loss, which inference must also apply."""
    layout_version: int = 1
    """Identifies the inputs of the encoder and of the head, and their order."""
