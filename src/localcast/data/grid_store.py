"""Site-major storage of a grid's values, with the counts that summarize them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from localcast.core.array_utils import BoolArray, FloatArray, IntArray, split_into_chunks
from localcast.data.quality_control import flag_out_of_range
from localcast.data.raw_observations import RawObservations
from localcast.data.temp_store import TempArrayStore

MAX_CHUNK_VALUES = 2_000_000
_DECIMALS = 4
"""Further decimals are float32 rounding error."""
_COUNT_KEYS = ["time", "variable", "reason"]


def split_cell_chunks(cell_count: int, values_per_cell: int) -> list[IntArray]:
    """Split the indices `range(cell_count)` into chunks of about `MAX_CHUNK_VALUES` values."""
    return split_into_chunks(np.arange(cell_count), MAX_CHUNK_VALUES / values_per_cell)


@dataclass(frozen=True, eq=False)
class GridStore:
    """One array of shape (site, time) per variable, in temporary storage."""

    arrays: dict[str, TempArrayStore]
    valid_counts: pd.DataFrame
    """The number of cells whose value is within the variable's limits, by time and variable."""
    out_of_range_counts: pd.DataFrame
    """The number of cells whose value is outside those limits, by time and variable."""
    dropped_counts: pd.Series
    """The number of values that resampling dropped, by time, variable and reason."""

    @classmethod
    def from_chunks(cls, chunks: Iterable[RawObservations]) -> Self:
        """Store consecutive chunks of cells that share one time axis."""
        arrays: dict[str, TempArrayStore] = {}
        valid_counts: dict[str, IntArray] = {}
        out_of_range_counts: dict[str, IntArray] = {}
        dropped_counts: list[pd.Series] = []
        for chunk in chunks:
            for name, flags in flag_out_of_range(chunk.values, chunk.step).items():
                values, is_out_of_range = chunk.values[name].to_numpy(), flags > 0
                arrays.setdefault(name, TempArrayStore()).append(values)
                is_valid = np.isfinite(values) & ~is_out_of_range
                valid_counts[name] = valid_counts.get(name, 0) + _count_cells(is_valid)
                previous_counts = out_of_range_counts.get(name, 0)
                out_of_range_counts[name] = previous_counts + _count_cells(is_out_of_range)
            dropped_counts.append(chunk.qc_log.value_counts(_COUNT_KEYS))
            dropped_counts = [pd.concat(dropped_counts).groupby(_COUNT_KEYS).sum()]
        time = chunk.values.indexes["time"]
        return cls(
            arrays,
            pd.DataFrame(valid_counts, time),
            pd.DataFrame(out_of_range_counts, time),
            dropped_counts[0],
        )

    @property
    def step_count(self) -> int:
        return len(self.valid_counts)

    def read(self, variable: str, site_indices: IntArray, time_range: range) -> FloatArray:
        """Return float64 values of shape (site, time)."""
        values = np.empty((len(site_indices), len(time_range)))
        for row, site_index in zip(values, site_indices.tolist(), strict=True):
            offset = site_index * self.step_count + time_range.start
            row[:] = self.arrays[variable].read(offset, len(time_range))
        return np.round(values, _DECIMALS, out=values)


def _count_cells(mask: BoolArray) -> IntArray:
    return mask.sum(axis=0, dtype=np.int32)
