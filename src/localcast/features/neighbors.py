"""Selection of each site's neighbors, and the regression of the neighbors on the site."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from localcast.core.array_utils import (
    BoolArray,
    FloatArray,
    IntArray,
    fill_nan_with_zero,
    safe_divide,
)
from localcast.core.geo import wrap_degrees

MAX_NEIGHBOR_COUNT = 10
STENCIL_DISTANCES = (1, 4, 12)
"""The distances, in grid cells, of a cell's neighbors to the north, south, east and west."""
MIN_RESIDUAL_STD = 0.02
"""Keeps the standardized residual of a nearly identical neighbor finite."""


def find_nearest_neighbors(distances: FloatArray) -> IntArray:
    """Return (site, neighbor) from `distances` (site, site), whose diagonal is overwritten."""
    np.fill_diagonal(distances, np.inf)
    return np.argsort(distances, axis=1, kind="stable")[
        :, : min(MAX_NEIGHBOR_COUNT, len(distances) - 1)
    ]


def find_grid_neighbors(grid_indices: IntArray) -> IntArray:
    """Return (site, neighbor) from each site's row and column in `grid_indices` (site, 2).

    Each column of the result is one stencil offset. An offset beyond the grid is clipped to its
    edge. A masked cell, such as sea, is replaced by the site itself, which adds no information.
    """
    grid_indices = grid_indices - grid_indices.min(0)
    site_by_cell, site_indices = np.full(grid_indices.max(0) + 1, -1), np.arange(len(grid_indices))
    site_by_cell[tuple(grid_indices.T)] = site_indices
    # Distances that are all clipped to the same edges are deduplicated.
    stencil = [
        sign * distance * np.eye(2, dtype=int)[axis]
        for axis, size in enumerate(site_by_cell.shape)
        for distance in sorted({min(distance, size - 1) for distance in STENCIL_DISTANCES} - {0})
        for sign in (1, -1)
    ]
    neighbor_cells = grid_indices[:, None] + np.reshape(stencil, (-1, 2)).astype(int)
    neighbor_cells = np.clip(neighbor_cells, 0, grid_indices.max(0))
    neighbor_indices = site_by_cell[neighbor_cells[..., 0], neighbor_cells[..., 1]]
    return np.where(neighbor_indices < 0, site_indices[:, None], neighbor_indices)


def append_neighbor_indices(site_indices: IntArray, neighbor_indices: IntArray) -> IntArray:
    """Return `site_indices`, followed by the sorted `neighbor_indices` that are not among them."""
    return np.concatenate([site_indices, np.setdiff1d(neighbor_indices, site_indices)])


@dataclass(frozen=True)
class NeighborRegression:
    """The least-squares regression of each neighbor's residual anomaly on the site's."""

    neighbor_indices: IntArray
    """(site, neighbor)"""
    slopes: FloatArray
    """(site, neighbor, channel): the coefficients. The regression has no intercept."""
    residual_std: FloatArray
    """(site, neighbor, channel): the root mean square of the regression's residuals."""
    is_available: BoolArray
    """(site, neighbor, channel): whether the neighbor is another site and observes the channel."""
    direction_weights: FloatArray
    """(site, neighbor, 3): weights for the neighbors' mean, eastward and northward contrast."""

    @classmethod
    def fit(
        cls,
        required_sites: IntArray,
        anomalies: FloatArray,
        neighbor_indices: IntArray,
        coordinates: FloatArray,
    ) -> Self:
        """Fit the regressions of one chunk, whose neighbors are `neighbor_indices`.

        `anomalies` (site, time, channel) and `coordinates` (site, 2) cover `required_sites`, which
        begins with the chunk.
        """
        positions = np.searchsorted(np.sort(required_sites), neighbor_indices)
        rows = np.argsort(required_sites)[positions]
        is_valid, filled = (
            np.ascontiguousarray(array.swapaxes(1, 2), np.float32)
            for array in (~np.isnan(anomalies), fill_nan_with_zero(anomalies))
        )
        valid_counts, square_sums = is_valid.sum(-1), np.vecdot(filled, filled).astype(float)
        product_sums, overlap_square_sums = np.zeros((2, *rows.shape, anomalies.shape[-1]))
        for site, neighbor_rows in enumerate(rows):
            site_values, site_squares = filled[site], filled[site] ** 2
            for column, row in enumerate(neighbor_rows):
                product_sums[site, column] = np.vecdot(filled[row], site_values)
                overlap_square_sums[site, column] = np.vecdot(is_valid[row], site_squares)
        slopes = safe_divide(product_sums, overlap_square_sums)
        residual_square_sums = np.maximum(square_sums[rows] - slopes * product_sums, 0)
        residual_std = np.sqrt(safe_divide(residual_square_sums, valid_counts[rows]))
        is_available = (valid_counts[rows] > 0) & (rows != np.arange(len(rows))[:, None])[..., None]
        return cls(
            neighbor_indices,
            (slopes * is_available).astype(np.float32),
            np.maximum(residual_std, MIN_RESIDUAL_STD).astype(np.float32),
            is_available,
            _compute_direction_weights(coordinates, rows),
        )

    def impute_anomalies(
        self,
        site: int,
        prior_mean: FloatArray,
        confidence: FloatArray,
        neighbor_anomalies: FloatArray,
    ) -> tuple[FloatArray, FloatArray]:
        """Return a site's anomalies and confidence (time, channel), updated from its neighbors.

        This is a Gaussian (Kalman) update of `prior_mean`, whose variance is `1 - confidence**2`,
        so observed values do not change. `neighbor_anomalies` is (neighbor, time, channel). The
        neighbors' errors are correlated, so together they have the weight of one measurement.
        """
        slopes, residual_std = self.slopes[site][:, None], self.residual_std[site][:, None]
        is_valid = ~np.isnan(neighbor_anomalies)
        count = np.maximum(is_valid.sum(0, dtype=np.float32), 1)
        precision = (is_valid * (slopes / residual_std) ** 2).sum(0) / count
        information = (fill_nan_with_zero(neighbor_anomalies) * (slopes / residual_std**2)).sum(
            0
        ) / count
        prior_variance = 1 - confidence**2
        shrinkage = 1 / (1 + prior_variance * precision)
        posterior_mean = (prior_mean + prior_variance * information) * shrinkage
        return posterior_mean, np.sqrt(1 - prior_variance * shrinkage)


def _compute_direction_weights(coordinates: FloatArray, neighbor_rows: IntArray) -> FloatArray:
    """Return (site, neighbor, 3): 1 and the unit vector to each neighbor, over their number."""
    site_coordinates = coordinates[: len(neighbor_rows)]
    offset = fill_nan_with_zero(coordinates[neighbor_rows] - site_coordinates[:, None])
    latitude = np.radians(fill_nan_with_zero(site_coordinates[:, :1]))
    east = wrap_degrees(offset[..., 1]) * np.cos(latitude)
    bearing = np.stack([east, offset[..., 0]], -1)
    bearing = safe_divide(bearing, np.linalg.norm(bearing, axis=-1, keepdims=True))
    weights = np.concatenate([np.ones((*neighbor_rows.shape, 1)), bearing], -1)
    return (weights / max(neighbor_rows.shape[1], 1)).astype(np.float32)
