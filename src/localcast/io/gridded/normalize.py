"""Normalization of a gridded variable in any provider's layout to (time, lat, lon) fields."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
import xarray as xr

from localcast.core.array_utils import DatetimeArray
from localcast.core.diagnostics import Diagnostic
from localcast.data.frequency import make_coarse_frequency_error, validate_daily_frequency
from localcast.data.grid import round_degrees, wrap_grid_longitudes
from localcast.io.grid_detection import find_coordinate

FIELD_DIMS = ("time", "lat", "lon")

_LEVEL_DIMS = {"level", "pressure_level", "isobaricInhPa", "plev", "lev", "model_level", "hybrid"}
_LEVEL_DIMS |= {"isobaricInPa", "isobaric", "levelist", "pressure_levels"}
_MEMBER_DIMS = {"number", "member", "realization", "ensemble"}
_MONTHLY_MEAN_STEP_TYPES = {"avgua", "avgad", "avgid"}
_PRELIMINARY_EXPVER = "5"
"""The experiment version of ERA5T, the preliminary release of ERA5."""

UnsupportedReason = Literal[
    "vertical_levels",
    "upper_air_temperature",
    "no_times",
    "no_cells",
    "overlapping_forecasts",
    "ensemble",
    "extra_dimension",
]


@dataclass(frozen=True)
class GridField:
    """A lazy array whose dimensions and coordinates are `FIELD_DIMS`, in any order."""

    values: xr.DataArray
    chunk_shape: tuple[int, ...]
    """The shape of the file's compressed chunks, in the order of `FIELD_DIMS`."""
    is_final: bool
    """False for ERA5's preliminary release."""


@dataclass(frozen=True)
class UnsupportedVariable:
    """A variable of a file that is not a single time series per cell at the surface."""

    name: str
    label: str
    reason: UnsupportedReason
    dimension: str | None = None
    """The extra dimension, if `reason` is "extra_dimension"."""

    def to_diagnostic(self) -> Diagnostic:
        return Diagnostic(
            "grid_variable_unsupported",
            name=self.name,
            source=self.label,
            reason=self.reason,
            dimension=self.dimension,
        )


def check_variable_layout(array: xr.DataArray, label: str) -> UnsupportedVariable | None:
    """Return the reason why the dimensions of `array` cannot be normalized, or None."""
    name, valid_times = str(array.name), _find_valid_times(array)
    axes = [find_coordinate(array, axis) for axis in ("lat", "lon")]
    level_type = str(array.attrs.get("GRIB_typeOfLevel", ""))
    if _LEVEL_DIMS & {*array.dims, *array.coords, level_type}:
        return UnsupportedVariable(name, label, "vertical_levels")
    if valid_times is None or not valid_times.size or valid_times.isnull().any():
        return UnsupportedVariable(name, label, "no_times")
    if None in axes or not array.size:
        return UnsupportedVariable(name, label, "no_cells")
    if valid_times.ndim > 1 and len(np.unique(valid_times)) < valid_times.size:
        return UnsupportedVariable(name, label, "overlapping_forecasts")
    expected_dims = {"expver", *valid_times.dims, *(dim for a in axes for dim in array[a].dims)}
    for dim in array.dims:
        if dim not in expected_dims and array.sizes[dim] > 1:
            if dim in _MEMBER_DIMS:
                return UnsupportedVariable(name, label, "ensemble")
            return UnsupportedVariable(name, label, "extra_dimension", str(dim))
    return None


def is_upper_air_temperature(array: xr.DataArray, dataset: xr.Dataset) -> bool:
    """Return whether `array` is GRIB's `t`. A file of one level need not have a level axis."""
    level_type = array.attrs.get("GRIB_typeOfLevel")
    is_from_grib = "grib" in str(dataset.attrs).lower() or "GRIB_paramId" in array.attrs
    is_from_grib |= array.attrs.get("long_name") == "Temperature"
    is_kelvin = array.attrs.get("units", "K") == "K"
    return array.name == "t" and is_from_grib and is_kelvin and level_type != "heightAboveGround"


def read_distinct_times(array: xr.DataArray, label: str) -> DatetimeArray:
    """Return the sorted valid times of a supported variable. Reject steps such as a month."""
    if array.attrs.get("GRIB_stepType") in _MONTHLY_MEAN_STEP_TYPES:
        raise make_coarse_frequency_error(label, "monthly")
    times = np.unique(_round_to_minute(_find_valid_times(array)))
    validate_daily_frequency(np.zeros(len(times), int), times.astype("M8[D]"), label)
    return times


def split_into_fields(array: xr.DataArray) -> Iterator[GridField]:
    """Yield one field per forecast step of a GRIB file and per ERA5 release (`expver`)."""
    valid_times = _find_valid_times(array)
    assert valid_times is not None
    lat, lon = (array[find_coordinate(array, axis)] for axis in ("lat", "lon"))
    time_dim = max(
        valid_times.dims, key=lambda dim: (dim != "step", valid_times.sizes[dim]), default=None
    )
    dims = {"time": time_dim, "lat": next(iter(lat.dims), None), "lon": next(iter(lon.dims), None)}
    extra_sizes = {dim: size for dim, size in array.sizes.items() if dim not in dims.values()}
    preferred_chunks = array.encoding.get("preferred_chunks", {})
    chunk_shape = tuple(preferred_chunks.get(dim, 1) for dim in dims.values())
    expver = array.coords.get("expver", array.attrs.get("GRIB_experimentVersionNumber", 1))
    array = array.assign_coords(
        field_time=valid_times.variable, field_expver=xr.DataArray(expver).variable
    )
    for index in np.ndindex(*extra_sizes.values()):
        values = array.isel(dict(zip(extra_sizes, index, strict=True)))
        coordinates = {
            "time": np.atleast_1d(_round_to_minute(values["field_time"])),
            "lat": round_degrees(np.atleast_1d(lat)),
            "lon": wrap_grid_longitudes(np.atleast_1d(lon)),
        }
        versions = np.char.lstrip(values["field_expver"].to_numpy().astype(str), "0")
        is_final = np.broadcast_to(versions != _PRELIMINARY_EXPVER, coordinates["time"].shape)
        values = values.drop_vars(list(values.coords))
        values = values.rename({dim: axis for axis, dim in dims.items() if dim})
        # An absent axis has length 1, so adding it loads at most one time step or one series.
        values = values.expand_dims([axis for axis, dim in dims.items() if dim is None])
        values = values.assign_coords(coordinates)
        for start, stop in pairwise([0, *np.flatnonzero(np.diff(is_final)) + 1, len(is_final)]):
            release = values.isel(time=slice(start, stop))
            yield GridField(release, chunk_shape, bool(is_final[start]))


def _find_valid_times(array: xr.DataArray) -> xr.DataArray | None:
    """Return the valid time of each value. In GRIB, `time` is the run's initialization time."""
    candidates = {name: values for name, values in array.coords.items() if values.dtype.kind == "M"}
    if "valid_time" in candidates or not candidates:
        return candidates.get("valid_time")
    times = max(candidates.values(), key=lambda values: values.size)
    lead = array.coords.get("step")
    return times + lead if lead is not None and lead.dtype.kind == "m" else times


def _round_to_minute(times: xr.DataArray | None) -> DatetimeArray:
    """Remove the floating-point error of times that are stored as fractions of a day."""
    return (np.asarray(times, "M8[s]") + np.timedelta64(30, "s")).astype("M8[m]").astype("M8[s]")
