"""Rechunking of time-major grid files to cell-major time series.

Each file is read once, in blocks that are aligned with its own chunks, and each block is stored
with shape (cell, time). The full series of a chunk of cells then takes one read per block.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise, product

import numpy as np

from localcast.core.array_utils import BoolArray, DatetimeArray, FloatArray, IntArray
from localcast.core.errors import InputError
from localcast.data.grid import Grid
from localcast.data.temp_store import TempArrayStore
from localcast.io.gridded.normalize import FIELD_DIMS, GridField

MAX_BLOCK_VALUES = 4_000_000
_OVERLAP_TOLERANCE = 0.006
"""Values of overlapping files that differ by no more than this are not counted as replaced."""


@dataclass(eq=False)
class _Tile:
    """A rectangle of cells, shared by the blocks of all times and quantities."""

    lat: FloatArray
    lon: FloatArray
    has_values: BoolArray
    """Shape (cell,). True where any block has a value."""
    cell_indices: IntArray = field(init=False)
    """Shape (cell,). The indices on the merged grid, set by `Rechunker.build_grid`."""


@dataclass(frozen=True)
class _StoredBlock:
    """The values of one tile at some times, stored at `offset` with shape (cell, time)."""

    tile: _Tile
    times: DatetimeArray
    offset: int
    is_final: bool
    file_index: int


class Rechunker:
    """Stores the values of all files by quantity, and reads them back as time series."""

    def __init__(self) -> None:
        self._store = TempArrayStore()
        self._field_axes: list[tuple[str, FloatArray, FloatArray]] = []
        """The label, the latitudes and the longitudes of each field."""
        self._tiles: dict[bytes, _Tile] = {}
        self._blocks: dict[str, list[_StoredBlock]] = defaultdict(list)

    @property
    def quantities(self) -> list[str]:
        """The quantities that have at least one value."""
        return list(self._blocks)

    def add_field(
        self,
        quantity: str,
        grid_field: GridField,
        axis_masks: tuple[BoolArray, BoolArray],
        convert_unit: Callable[[FloatArray], FloatArray],
        label: str,
        file_index: int,
    ) -> None:
        """Read and store the rows and columns of `grid_field` that `axis_masks` selects."""
        row_mask, column_mask = axis_masks
        lat = grid_field.values["lat"].to_numpy()[row_mask]
        lon = grid_field.values["lon"].to_numpy()[column_mask]
        if not (grid_field.values.sizes["time"] and lat.size and lon.size):
            return
        self._field_axes.append((label, lat, lon))
        for indexers in _iterate_aligned_slices(grid_field, row_mask, column_mask):
            array = grid_field.values.isel(indexers)
            times, lat, lon = (array[dim].to_numpy() for dim in FIELD_DIMS)
            # With ascending rows, any chunk of the grid's cells is a short range of the block.
            row_order = np.argsort(lat)
            tile = self._tiles.setdefault(
                lat[row_order].tobytes() + b"|" + lon.tobytes(),
                _Tile(lat[row_order], lon, np.zeros(lat.size * lon.size, bool)),
            )
            loaded_values = array.load().transpose(*FIELD_DIMS).to_numpy()
            steps_per_block = max(1, MAX_BLOCK_VALUES // tile.has_values.size)
            for start in range(0, len(times), steps_per_block):
                time_slice = slice(start, start + steps_per_block)
                values = loaded_values[time_slice, row_order].astype(np.float32, copy=False)
                values = values.reshape(len(values), -1)
                is_valid = np.isfinite(values)
                time_mask = is_valid.any(axis=1)
                if not time_mask.any():
                    continue
                tile.has_values |= is_valid.any(axis=0)
                values = values if time_mask.all() else values[time_mask]
                offset = self._store.append(convert_unit(values).T)
                block_times = times[time_slice][time_mask].astype("M8[s]")
                self._blocks[quantity].append(
                    _StoredBlock(tile, block_times, offset, grid_field.is_final, file_index)
                )

    def get_times(self) -> DatetimeArray:
        """Return the distinct times at which any quantity has a value."""
        times = [block.times for blocks in self._blocks.values() for block in blocks]
        return np.unique(np.concatenate(times))

    def get_file_times(self, quantity: str) -> dict[int, DatetimeArray]:
        """Return the distinct times at which each file has a value of `quantity`."""
        times = defaultdict(list)
        for block in self._blocks[quantity]:
            times[block.file_index].append(block.times)
        return {index: np.unique(np.concatenate(arrays)) for index, arrays in times.items()}

    def build_grid(self) -> tuple[Grid, IntArray]:
        """Return the grid that covers all tiles, and the indices of its cells that have values."""
        tiles = list(self._tiles.values())
        grid = Grid.from_coordinates(
            np.concatenate([tile.lat for tile in tiles]),
            np.concatenate([tile.lon for tile in tiles]),
        )
        for tile in tiles:
            rows, columns = grid.locate_coordinates(tile.lat, tile.lon)
            tile.cell_indices = (rows[:, None] * len(grid.lon) + columns).ravel()
        for label, lat, lon in self._field_axes:
            rows, columns = map(np.sort, grid.locate_coordinates(lat, lon))
            # Longitude is periodic, so one gap is allowed: the part outside the field's area.
            is_gap = np.diff(columns, append=columns[0] + len(grid.lon)) > 1
            if (np.diff(rows) > 1).any() or is_gap.sum() > 1:
                raise InputError(
                    f"The cells of {label} fall between those of another file, so they are "
                    "not one grid. Read them separately, or download all for one area and spacing."
                )
        cell_indices = np.concatenate([tile.cell_indices[tile.has_values] for tile in tiles])
        return grid, np.unique(cell_indices)

    def read_series(
        self,
        quantity: str,
        cell_indices: IntArray,
        times: DatetimeArray,
        file_indices: set[int] | None = None,
    ) -> tuple[FloatArray, int]:
        """Return values of shape (cell, time), and how many an overlapping file changed.

        `cell_indices` is ascending. Each value is assigned to the last of `times` that is not after
        its valid time. The final release takes precedence over the preliminary one, and otherwise
        the later file does. If `file_indices` is given, only those files are read.
        """
        result = np.full((len(cell_indices), len(times)), np.nan, np.float32)
        blocks = sorted(self._blocks[quantity], key=lambda block: block.is_final)
        if file_indices is not None:
            blocks = [block for block in blocks if block.file_index in file_indices]
        rows_by_tile = {
            tile: np.flatnonzero(np.isin(tile.cell_indices, cell_indices))
            for tile in {block.tile for block in blocks}
        }
        replaced_count = 0
        for block in blocks:
            tile_rows = rows_by_tile[block.tile]
            if not len(tile_rows):
                continue
            start, stop, step_count = int(tile_rows[0]), int(tile_rows[-1]) + 1, len(block.times)
            values = self._store.read(block.offset + start * step_count, stop - start, step_count)
            values = values[tile_rows - start]
            rows = np.searchsorted(cell_indices, block.tile.cell_indices[tile_rows])
            steps = np.searchsorted(times, block.times, side="right") - 1
            is_contiguous = (np.diff(steps) == 1).all()
            index = (rows, slice(steps[0], steps[-1] + 1)) if is_contiguous else np.ix_(rows, steps)
            existing = result[index]
            if not np.isnan(existing).all():
                replaced_count += int((np.abs(values - existing) > _OVERLAP_TOLERANCE).sum())
                values = np.where(np.isnan(values), existing, values)
            result[index] = values
        return result, replaced_count


def _iterate_aligned_slices(
    grid_field: GridField, row_mask: BoolArray, column_mask: BoolArray
) -> Iterator[dict[str, slice]]:
    """Yield indexers of whole file chunks, so that no chunk is decompressed twice.

    Blocks grow along the file's innermost dimension first, which keeps the reads sequential.
    """
    masks = (np.ones(grid_field.values.sizes["time"], bool), row_mask, column_mask)
    selected_shape = [int(mask.sum()) for mask in masks]
    block_shape = list(grid_field.chunk_shape)
    for axis in (FIELD_DIMS.index(str(dim)) for dim in reversed(grid_field.values.dims)):
        block_size = int(np.prod(np.minimum(block_shape, selected_shape)))
        block_shape[axis] *= max(1, MAX_BLOCK_VALUES // block_size)
    for slices in product(*map(_split_mask_into_slices, masks, block_shape)):
        yield dict(zip(FIELD_DIMS, slices, strict=True))


def _split_mask_into_slices(mask: BoolArray, block_length: int) -> list[slice]:
    """Return the contiguous ranges where `mask` is True, split at multiples of `block_length`."""
    indices = np.flatnonzero(mask)
    is_boundary = (np.diff(indices) > 1) | (np.diff(indices // block_length) > 0)
    bounds = [0, *np.flatnonzero(is_boundary) + 1, len(indices)]
    return [slice(indices[start], indices[stop - 1] + 1) for start, stop in pairwise(bounds)]
