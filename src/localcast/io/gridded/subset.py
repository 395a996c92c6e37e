"""Spatial subsetting of a grid by the `box` and `point` options."""

from dataclasses import dataclass, field

import numpy as np

from localcast.core.array_utils import BoolArray, FloatArray
from localcast.core.errors import InputError
from localcast.core.geo import compute_distances_km, compute_grid_spacing, wrap_degrees
from localcast.core.options import Option
from localcast.data.grid import Grid

_COORDINATE_TOLERANCE_DEGREES = 0.0015
"""Rounding can move a coordinate by this much."""
_SEARCH_RADIUS_DEGREES = 1.0
"""If the cell at `point` has no values, as over the sea, cells this near are candidates."""
_ERA5_SPACING_DEGREES = 0.25


def estimate_grid_spacing(lat: FloatArray, lon: FloatArray) -> tuple[float, float]:
    """Return the median latitude and longitude spacing in degrees, or ERA5's for a single cell."""
    return compute_grid_spacing(lat, lon) or (_ERA5_SPACING_DEGREES, _ERA5_SPACING_DEGREES)


@dataclass
class SpatialSubset:
    """Selects cells from each file, and records the files' axes for its error messages."""

    box: tuple[float, ...] | None
    """South, west, north and east, in degrees."""
    point: tuple[float, ...] | None
    """Latitude and longitude, in degrees."""
    _file_axes: dict[bytes, tuple[FloatArray, FloatArray]] = field(default_factory=dict)
    _contains_point: bool = False

    def select_axes(self, lat: FloatArray, lon: FloatArray) -> tuple[BoolArray, BoolArray]:
        """Return the masks of the rows and of the columns to read."""
        self._file_axes[lat.tobytes() + lon.tobytes()] = lat, lon
        tolerance = _COORDINATE_TOLERANCE_DEGREES
        if self.point:
            lat_distances = np.abs(lat - self.point[0])
            lon_distances = np.abs(wrap_degrees(lon - self.point[1]))
            lat_spacing, lon_spacing = estimate_grid_spacing(lat, lon)
            distance_to_cell = max(
                lat_distances.min() - lat_spacing / 2, lon_distances.min() - lon_spacing / 2
            )
            self._contains_point |= distance_to_cell < tolerance
            return (
                lat_distances <= max(_SEARCH_RADIUS_DEGREES, lat_spacing),
                lon_distances <= max(_SEARCH_RADIUS_DEGREES, lon_spacing),
            )
        south, west, north, east = self.box or (-90, -180, 90, 180)
        width = 360 if east - west >= 360 else (east - west) % 360
        row_mask = (lat > south - tolerance) & (lat < north + tolerance)
        return row_mask, (lon - west + tolerance) % 360 < width + 2 * tolerance

    def validate_selection(self, has_values: bool) -> None:
        """Raise `InputError` if `point` is outside the grid, or the subset has no values."""
        if self.point and not self._contains_point:
            raise InputError(
                _make_coordinate_option("point", self.point),
                f" is outside the grid, {self._compute_distance_km(self.point):,.0f} km from its "
                f"nearest cell. The grid runs from {self._format_extent()}. Give the latitude "
                "first, or download an area that contains the point.",
            )
        if has_values:
            return
        if self.point:
            raise InputError(
                f"No cell within {_SEARCH_RADIUS_DEGREES:g}° of ",
                _make_coordinate_option("point", self.point),
                " has values, as over the sea in ERA5-Land. Give a point on land.",
            )
        if self.box:
            raise InputError(
                _make_coordinate_option("box", self.box),
                f" contains no cell with values. The grid runs from {self._format_extent()}. "
                "Give south, west, north and east, in that order.",
            )
        raise InputError("Every value of the grid is missing, as over the sea in ERA5-Land.")

    def _compute_distance_km(self, point: tuple[float, ...]) -> float:
        """Return the distance from `point` to the nearest cell of any file."""
        nearest_cells = [
            (
                lat[np.abs(lat - point[0]).argmin()],
                lon[np.abs(wrap_degrees(lon - point[1])).argmin()],
            )
            for lat, lon in self._file_axes.values()
        ]
        return compute_distances_km(np.array([point]), np.array(nearest_cells)).min()

    def _format_extent(self) -> str:
        lat, lon = map(np.concatenate, zip(*self._file_axes.values(), strict=True))
        return Grid.from_coordinates(lat, lon).format_extent()


def _make_coordinate_option(name: str, degrees: tuple[float, ...]) -> Option:
    return Option(name, ",".join(f"{value:g}" for value in degrees))
