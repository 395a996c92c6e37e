"""Selection of the time steps that have observations."""

import pandas as pd

from localcast.data.observations import ObservationDataset


def get_observed_times(
    observations: ObservationDataset, variables: tuple[str, ...]
) -> pd.DatetimeIndex:
    """Return the time steps at which any site has a value of any of `variables`."""
    return observations.time[observations.find_observed_steps(variables)]
