"""Lazy access to the training observations, one chunk of sites at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from localcast.core.array_utils import FloatArray, IntArray
from localcast.core.executor import Executor
from localcast.core.parallel import imap_threads
from localcast.data.guidance import GuidanceDataset
from localcast.features.task import ForecastTask

SAMPLE_VALUE_BUDGET = 5_000_000
"""Sites × steps × variables in the training sample of a grid, within the next two limits."""
MIN_SAMPLED_CELLS = 32
MAX_SAMPLED_CELLS = 256


@dataclass(frozen=True)
class TrainingDataSource:
    """The metadata of the training sites, and a function that loads their observations."""

    task: ForecastTask
    time: pd.DatetimeIndex
    site_names: tuple[str, ...]
    coordinates: FloatArray
    """(site, 2): latitude and longitude, NaN where unknown."""
    grid_indices: IntArray | None
    """(site, 2): the row and column of each grid cell, or None for stations."""
    load: Callable[[IntArray], FloatArray]
    """Maps site indices to observations (site, time, variable), NaN where missing."""
    guidance: GuidanceDataset | None = None
    """The guidance for these sites and times."""
    executor: Executor = imap_threads
    """Where the work on chunks of sites runs."""

    @property
    def site_indices(self) -> IntArray:
        return np.arange(len(self.site_names))

    @property
    def sampled_site_indices(self) -> IntArray:
        """The sites that the models train on: all stations, or a stratified sample of a grid."""
        budget = SAMPLE_VALUE_BUDGET // (len(self.time) * len(self.task.variables))
        sample_size = min(max(budget, MIN_SAMPLED_CELLS), MAX_SAMPLED_CELLS)
        if self.grid_indices is None or len(self.site_names) <= sample_size:
            return self.site_indices
        # A random cell per stratum, since a fixed stride could align with the grid's columns.
        edges = np.linspace(0, len(self.site_names), sample_size + 1).astype(int)
        return np.random.default_rng(0).integers(edges[:-1], edges[1:])
