"""Loading of observations into arrays, one chunk of sites at a time."""

import numpy as np
import pandas as pd

from localcast.core.array_utils import FloatArray, IntArray, split_into_chunks
from localcast.core.parallel import imap_threads
from localcast.data.observations import ObservationDataset
from localcast.features.data_source import TrainingDataSource
from localcast.features.task import ForecastTask

MIN_HISTORY_STEPS = 90
"""The minimum length of a site's history, in steps."""
MIN_VALID_VALUES = 60
"""With fewer valid values at a site, a variable is treated as missing there."""
MAX_CHUNK_VALUES = 1_000_000


def load_site_values(
    observations: ObservationDataset,
    rows: IntArray,
    variables: tuple[str, ...],
    time: pd.DatetimeIndex,
    retrospective: bool = False,
) -> FloatArray:
    """Return the values (site, time, variable) of the sites at `rows`.

    Quality control is causal, or uses the whole record if `retrospective`. The result is NaN for a
    row of -1, for a variable that the data lacks, and at times outside the data's time grid.
    """
    result = np.full((len(rows), len(time), len(variables)), np.nan, np.float32)
    is_present, output_indices = rows >= 0, time.get_indexer(observations.time)
    if not is_present.any() or output_indices.max(initial=-1) < 0:
        return result
    input_indices = np.flatnonzero(output_indices >= 0)
    output_slice = slice(output_indices[input_indices[0]], output_indices[input_indices[-1]] + 1)
    if retrospective:
        data, start = (
            observations.select_sites(rows[is_present]).get_verification_values(),
            input_indices[0],
        )
    else:
        data, start = (
            observations.truncate(time[-1])
            .select_sites(rows[is_present], time[0])
            .get_causal_values(),
            0,
        )
    for column, name in enumerate(variables):
        if name in data:
            values = data[name].to_numpy()[:, start : start + len(input_indices)]
            result[is_present, output_slice, column] = values
    return result


def count_valid_values(
    observations: ObservationDataset, rows: IntArray, period: slice = slice(None)
) -> pd.DataFrame:
    """Return the number of valid values in `period`, indexed by row with a column per variable."""

    def count_chunk(chunk_rows: IntArray) -> pd.DataFrame:
        valid = observations.select_sites(chunk_rows).get_training_values().sel(time=period)
        counts = {name: values.count("time").to_numpy() for name, values in valid.items()}
        return pd.DataFrame(counts, chunk_rows)

    values_per_site = max(len(observations.time) * len(observations.variables), 1)
    return pd.concat(
        imap_threads(count_chunk, split_into_chunks(rows, MAX_CHUNK_VALUES / values_per_site))
    )


def build_data_source(
    observations: ObservationDataset,
    valid_counts: pd.DataFrame,
    task: ForecastTask,
    time: pd.DatetimeIndex,
) -> TrainingDataSource:
    """Return a lazy loader for the sites of `valid_counts`, a result of `count_valid_values`.

    A variable with fewer than `MIN_VALID_VALUES` values at a site is loaded as NaN there.
    """
    rows, variables = valid_counts.index.to_numpy(), task.variables
    is_insufficient = (
        valid_counts.reindex(columns=variables, fill_value=0).to_numpy() < MIN_VALID_VALUES
    )

    def load_sites(sites: IntArray) -> FloatArray:
        values = load_site_values(observations, rows[sites], variables, time)
        values.swapaxes(1, 2)[is_insufficient[sites]] = np.nan
        return values

    coordinates, grid = observations.coordinates[rows].astype(float), observations.grid
    grid_cells = (
        np.column_stack(grid.locate_coordinates(*coordinates.T)) if grid and len(rows) > 1 else None
    )
    return TrainingDataSource(
        task, time, tuple(observations.sites[rows]), coordinates, grid_cells, load_sites
    )
