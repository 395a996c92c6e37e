"""The specification of a forecasting problem."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from localcast.core.array_utils import IntArray
from localcast.core.variables import VariableKind, get_variable
from localcast.features.encoding import find_channel_indices, list_channel_variables


@dataclass(frozen=True)
class ForecastTask:
    """The targets, the covariates, the time step, and the horizon in steps."""

    targets: tuple[str, ...]
    covariates: tuple[str, ...]
    """Input variables that are not forecast."""
    step: pd.Timedelta
    horizon: int

    @property
    def variables(self) -> tuple[str, ...]:
        return self.targets + self.covariates

    @property
    def channel_kinds(self) -> list[VariableKind]:
        """The kind of the variable that each channel encodes."""
        return [get_variable(name).kind for name in list_channel_variables(self.variables)]

    @property
    def target_channel_count(self) -> int:
        """The number of target channels, which precede the covariates' channels."""
        return len(list_channel_variables(self.targets))

    @property
    def first_target_channels(self) -> list[int]:
        """The index of the first channel of each target."""
        return [find_channel_indices(self.targets, name)[0] for name in self.targets]

    @property
    def leads(self) -> IntArray:
        """The lead times in steps, from 1 to `horizon` inclusive."""
        return np.arange(1, self.horizon + 1)

    def select_target(self, target: str) -> Self:
        """Return the univariate task for `target`, with no covariates."""
        return replace(self, targets=(target,), covariates=())

    def get_channel_indices(self, variables: tuple[str, ...]) -> list[int]:
        """Return the indices of the channels of `variables`, in that order."""
        return [index for name in variables for index in find_channel_indices(self.variables, name)]
