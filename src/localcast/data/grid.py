"""A rectilinear latitude-longitude grid, with the indices and the names of its cells."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr

from localcast.core.array_utils import FloatArray, IntArray
from localcast.core.geo import wrap_degrees

_AXIS_ATTRIBUTES = {
    "lat": {"units": "degrees_north", "standard_name": "latitude", "axis": "Y"},
    "lon": {"units": "degrees_east", "standard_name": "longitude", "axis": "X"},
}
_CRS_ATTRIBUTES = {
    "grid_mapping_name": "latitude_longitude",
    "semi_major_axis": 6378137.0,
    "inverse_flattening": 298.257223563,
}
"""The WGS 84 grid mapping, which GIS programs need in order to georeference a grid."""
_GAP_TOLERANCE_DEGREES = 0.005
"""Longitude gaps that differ by less than this are equal apart from coordinate rounding."""


def round_degrees(degrees: FloatArray) -> FloatArray:
    """Round to 0.001°, the precision of GRIB 1, with one result for float32 and float64 input."""
    return np.round(np.round(degrees.astype(float), 4), 3) + 0.0


def wrap_grid_longitudes(lon: FloatArray) -> FloatArray:
    """Return rounded longitudes in the interval [-180, 180)."""
    lon = round_degrees(wrap_degrees(lon.astype(float)))
    return np.where(lon == 180, -180.0, lon)


def _format_degrees(degrees: FloatArray, hemispheres: str) -> pd.Index:
    return pd.Index([f"{abs(x):.3f}".removesuffix("0") + hemispheres[int(x < 0)] for x in degrees])


@dataclass(frozen=True, eq=False)
class Grid:
    """A grid with ascending axes. Cell indices are row-major: `row * len(lon) + column`."""

    lat: FloatArray
    lon: FloatArray
    """Values exceed 180 only if the grid crosses the antimeridian."""

    @classmethod
    def from_coordinates(cls, lat: FloatArray, lon: FloatArray) -> Self:
        """Return the grid of these rounded coordinates, starting after the widest longitude gap."""
        lon = np.unique(lon)
        gaps = np.diff(lon, prepend=lon[-1] - 360)
        start = gaps.argmax() if gaps.max() > gaps[0] + _GAP_TOLERANCE_DEGREES else 0
        return cls(np.unique(lat), round_degrees(np.concatenate([lon[start:], lon[:start] + 360])))

    @property
    def cell_count(self) -> int:
        return self.lat.size * self.lon.size

    def locate_coordinates(self, lat: FloatArray, lon: FloatArray) -> tuple[IntArray, IntArray]:
        """Return the row indices of rounded `lat` and the column indices of wrapped `lon`."""
        columns = pd.Index(wrap_grid_longitudes(self.lon)).get_indexer(lon)
        return np.searchsorted(self.lat, lat), columns

    def get_cell_coordinates(self, cell_indices: IntArray) -> FloatArray:
        """Return latitude and longitude in [-180, 180), with shape (cell, 2)."""
        rows, columns = np.divmod(cell_indices, len(self.lon))
        return np.column_stack([self.lat[rows], wrap_grid_longitudes(self.lon)[columns]])

    def format_cell_names(self, cell_indices: IntArray) -> pd.Index:
        """Return site names such as "23.75N 90.25E", which depend on the coordinates alone."""
        rows, columns = np.divmod(cell_indices, len(self.lon))
        lat_labels, lon_labels = self._format_axis_labels()
        return (lat_labels[rows] + " " + lon_labels[columns]).rename("site")

    def format_extent(self) -> str:
        """Return the names of the south-west and north-east cells, joined by "to"."""
        return " to ".join(self.format_cell_names(np.array([0, self.cell_count - 1])))

    def unstack_to_grid(self, dataset: xr.Dataset) -> xr.Dataset:
        """Replace the `site` dimension with trailing CF dimensions `lat` and `lon`.

        The `site` labels are those of `format_cell_names`. Cells that `dataset` lacks are NaN.
        """
        axes = {"lat": self.lat, "lon": self.lon}
        site_labels = zip(*(name.split() for name in dataset.indexes["site"]), strict=True)
        codes = [
            pd.Categorical(labels, categories).codes
            for labels, categories in zip(site_labels, self._format_axis_labels(), strict=True)
        ]
        cell_index = pd.MultiIndex(list(axes.values()), codes, names=list(axes))
        stacked = dataset.drop_vars(["site", *axes, "elevation"], errors="ignore").drop_encoding()
        stacked = stacked.assign_coords(xr.Coordinates.from_pandas_multiindex(cell_index, "site"))
        result = stacked.unstack("site").reindex(axes, copy=False)
        for name, values in axes.items():
            result[name] = xr.Variable(name, values, _AXIS_ATTRIBUTES[name], {"_FillValue": None})
        for array in result.values():
            if "lat" in array.dims:
                array.attrs["grid_mapping"] = "crs"
        result["crs"] = xr.Variable((), np.int32(0), _CRS_ATTRIBUTES)
        return result.set_coords("crs").assign_attrs(Conventions="CF-1.10")

    def _format_axis_labels(self) -> tuple[pd.Index, pd.Index]:
        lon = wrap_grid_longitudes(self.lon)
        return _format_degrees(self.lat, "NS"), _format_degrees(lon, "EW")
