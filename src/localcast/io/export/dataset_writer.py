"""Writes CF datasets to NetCDF or Zarr, one chunk at a time."""

from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path

import xarray as xr

from localcast.core.errors import InputError
from localcast.core.options import Option

TIME_ENCODING = {"units": "seconds since 1970-01-01", "dtype": "float64"}


def write_dataset(chunks: Iterable[xr.Dataset], path: Path) -> None:
    """Write `chunks`, concatenated along `lat` if they are gridded and along `site` otherwise."""
    try:
        _write_chunks(chunks, path)
    except UnicodeError as error:
        raise InputError(
            "The NetCDF library cannot encode the output path in this locale. Set ",
            Option("out"),
            " to a path of ASCII characters.",
        ) from error
    except RuntimeError as error:
        # netCDF4 has no exception class of its own, only this prefix.
        if not str(error).startswith("NetCDF"):
            raise
        raise OSError(f"The file could not be written ({error}). The disk may be full") from error


def _write_chunks(chunks: Iterable[xr.Dataset], path: Path) -> None:
    remaining = map(_set_time_encoding, chunks)
    first_chunk, lookahead = next(remaining), list(islice(remaining, 1))
    append_dim = "lat" if "lat" in first_chunk.dims else "site"
    if path.suffix.lower() == ".zarr":
        first_chunk.to_zarr(path, zarr_format=2)
        for chunk in chain(lookahead, remaining):
            chunk.drop_encoding().to_zarr(path, append_dim=append_dim, zarr_format=2)
        return
    first_chunk.to_netcdf(path, unlimited_dims=[append_dim] if lookahead else None)
    # This import is slow, and a forecast that is only printed does not need it.
    import netCDF4

    offset = first_chunk.sizes.get(append_dim, 0)
    for chunk in chain(lookahead, remaining):
        region = slice(offset, offset + chunk.sizes[append_dim])
        offset = region.stop
        with netCDF4.Dataset(path, "a") as file:
            for name, variable in chunk.variables.items():
                if append_dim not in variable.dims:
                    continue
                index = tuple(region if dim == append_dim else slice(None) for dim in variable.dims)
                file[str(name)][index] = xr.coders.CFDatetimeCoder().encode(variable).to_numpy()


def _set_time_encoding(chunk: xr.Dataset) -> xr.Dataset:
    """Return a copy with a fixed epoch. By default, xarray chooses a different one per chunk."""
    chunk = chunk.copy()
    for variable in chunk.variables.values():
        if variable.dtype.kind == "M":
            variable.encoding = dict(TIME_ENCODING)
    return chunk
