"""Classification of a Dataset as a latitude-longitude grid or as station series."""

import numpy as np
import xarray as xr

from localcast.core.errors import InputError
from localcast.io.column_aliases import get_column_role
from localcast.io.era5_variables import ERA5_VARIABLES


class UnexpectedGridError(InputError):
    """A grid was given where only tables can be read."""


def is_grid(dataset: xr.Dataset, label: str) -> bool:
    """Return False for station series. Raise `InputError` for a grid that is not rectilinear."""
    lat, lon = find_coordinate(dataset, "lat"), find_coordinate(dataset, "lon")
    is_irregular = lat is not None and (dataset[lat].ndim > 1 or dataset[lat].dims == ("values",))
    if lat is not None and lon is not None and not is_irregular:
        if dataset[lat].dims != dataset[lon].dims and (np.abs(dataset[lat]) <= 90).all():
            return True
        if not dataset[lat].dims:
            return "site" not in dataset.coords and not ERA5_VARIABLES.keys().isdisjoint(dataset)
    if is_irregular or any(sum(size > 1 for size in array.shape) > 2 for array in dataset.values()):
        raise InputError(
            f"The cells of {label} are not in rows of latitude and columns of longitude, as on a "
            "projected, rotated or reduced grid. Regrid it, for example with cdo remapbil."
        )
    return False


def find_coordinate(data: xr.Dataset | xr.DataArray, axis: str) -> str | None:
    """Return the name of the coordinate whose name or `standard_name` is an alias of `axis`."""
    for name, values in data.coords.items():
        standard_name = str(values.attrs.get("standard_name"))
        if axis in (get_column_role(str(name)), get_column_role(standard_name)):
            return str(name)
    return None


def make_mixed_sources_error(label: str) -> InputError:
    """Return the error for a grid and station data in one call to the reader."""
    return UnexpectedGridError(
        f"A grid and a table of stations cannot be read together, so {label} cannot be combined "
        "with the other data. Read them separately."
    )
