"""The input of the inference engine, and the dimensions of its output."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from localcast.events.expressions import Event

DECILES = tuple(np.arange(1, 10) / 10)
FORECAST_DIMS = ("system", "variable", "site", "issue_time", "lead")
EVENT_DIMS = ("system", "site", "issue_time", "lead_window")
"""The dimension `lead_window` enumerates the lead windows of all events."""

DatasetVariables = dict[str, tuple[tuple[str, ...], Any]]
"""The dimensions and the array of each variable, as `xarray.Dataset` takes them."""


@dataclass(frozen=True)
class InferenceRequest:
    """The issue times, systems and outputs that `generate_forecasts` computes."""

    issue_times: pd.DatetimeIndex
    systems: Sequence[str] = ("model",)
    quantile_levels: Sequence[float] = DECILES
    delay_steps: int = 0
    """The number of most recent steps whose observations are withheld from each forecast."""
    include_observed: bool = False
    """Whether to add the verifying observations and the events' outcomes."""
    events: Sequence[Event] = ()
    event_system_count: int | None = None
    """The number of leading `systems` that get event probabilities. The others get NaN."""
    scenario_count: int = 0
