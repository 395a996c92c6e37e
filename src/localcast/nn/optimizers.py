"""Adam, by torch's functional fused kernel, and Muon, in float32.

The classes of `torch.optim` are too slow here. These are CPU times with torch 2.13 on an AMD EPYC
without bfloat16, where the default model's training on five hourly stations takes 20 s in total:

- Constructing the first optimizer of any class imports torch's compiler, which takes 1.4 s on one
  core. The functional `adamw` does not import it.
- `torch.optim.Muon` and its functional form always orthogonalize in bfloat16. An update takes 8 ms
  against 1.1 ms here, which adds 13 s over that training's 1,800 updates.
"""

from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from localcast.nn.config import AdamConfig, MuonConfig

NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)
"""The quintic of Jordan et al. (2024), which maximizes the slope at zero."""


class Optimizer(Protocol):
    """Updates `parameters` in place."""

    parameters: list[Tensor]

    def step(self, gradients: Sequence[Tensor], learning_rate: float) -> None:
        """Apply one update. `gradients` are in the order of `parameters`."""


class Adam:
    """Adam with decoupled weight decay (AdamW)."""

    def __init__(self, parameters: list[Tensor], config: AdamConfig) -> None:
        self.parameters = parameters
        self._config = config
        self._first_moments = [torch.zeros_like(parameter) for parameter in parameters]
        self._second_moments = [torch.zeros_like(parameter) for parameter in parameters]
        self._step_counts = [parameter.new_zeros(()) for parameter in parameters]

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor], learning_rate: float) -> None:
        adamw(
            self.parameters,
            # The fused kernel ignores strides.
            [gradient.contiguous() for gradient in gradients],
            self._first_moments,
            self._second_moments,
            [],
            self._step_counts,
            lr=learning_rate,
            beta1=self._config.beta1,
            beta2=self._config.beta2,
            eps=self._config.epsilon,
            weight_decay=self._config.weight_decay,
            amsgrad=False,
            maximize=False,
            fused=True,
        )


class Muon:
    """Muon (Jordan et al., 2024) for `matrices`, and AdamW for `other_parameters`.

    Muon's update is the orthogonalized Nesterov momentum. On small networks it needs about a third
    of AdamW's updates.
    """

    def __init__(
        self, matrices: list[Tensor], other_parameters: list[Tensor], config: MuonConfig
    ) -> None:
        self.parameters = matrices + other_parameters
        self._config = config
        self._matrices = matrices
        self._momentum_buffers = [torch.zeros_like(matrix) for matrix in matrices]
        self._adam = Adam(other_parameters, config.adam)

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor], learning_rate: float) -> None:
        config, matrix_count = self._config, len(self._matrices)
        for matrix, gradient, buffer in zip(
            self._matrices, gradients[:matrix_count], self._momentum_buffers, strict=True
        ):
            buffer.mul_(config.momentum).add_(gradient)
            nesterov_momentum = gradient.add(buffer, alpha=config.momentum)
            update = orthogonalize_matrix(nesterov_momentum, config.newton_schulz_steps)
            aspect_ratio = max(1, matrix.shape[0] / matrix.shape[1])
            matrix.mul_(1 - learning_rate * config.weight_decay)
            matrix.add_(update, alpha=-learning_rate * aspect_ratio**0.5)
        self._adam.step(gradients[matrix_count:], learning_rate * config.adam_learning_rate_factor)


def orthogonalize_matrix(matrix: Tensor, step_count: int) -> Tensor:
    """Return `matrix` with its larger singular values near 1, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalize_matrix(matrix.T, step_count).T
    linear, cubic, quintic = NEWTON_SCHULZ_COEFFICIENTS
    matrix = matrix / (matrix.norm() + 1e-9)
    for _ in range(step_count):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=linear)
    return matrix
