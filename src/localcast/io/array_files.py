"""Lazy opening of NetCDF, GRIB and Zarr datasets, directly or from a ZIP archive."""

import logging
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import xarray as xr

from localcast.core.errors import InputError, require_extra
from localcast.data.temp_store import translate_temp_write_errors
from localcast.io.file_types import (
    ARRAY_FILE_SUFFIXES,
    ARRAY_FILE_TYPES,
    FileType,
    list_zip_members,
    read_file_type,
)
from localcast.io.filenames import decode_filename
from localcast.io.read_errors import make_corrupt_file_error, translate_read_errors

MAX_EXTRACTED_BYTES = 20 * 1024**3
IN_MEMORY_LABEL = "the Dataset"
"""The name in messages of a dataset that was not read from a file."""

_OPEN_OPTIONS: dict[str, Any] = {"cache": False, "decode_timedelta": True}
_MEMBER_SUFFIXES = ARRAY_FILE_SUFFIXES - {".zarr"}

# cfgrib logs a traceback before it raises, which Python prints if the logger has no handler.
logging.getLogger("cfgrib").addHandler(logging.NullHandler())


def is_zarr_store(path: Path) -> bool:
    """Return whether `path` is a Zarr directory."""
    has_metadata = any((path / name).is_file() for name in (".zgroup", "zarr.json"))
    return path.is_dir() and (has_metadata or path.suffix.lower() == ".zarr")


def is_array_source(source: object) -> bool:
    """Return whether `source`, a path or an in-memory object, is opened by `open_datasets`."""
    if not isinstance(source, Path):
        return isinstance(source, xr.Dataset | xr.DataArray)
    with translate_read_errors(str(source)):
        if not source.is_file():
            # A pipe is not sniffed, because its first bytes could not be read a second time.
            return source.is_dir()
        if (file_type := read_file_type(source)) in ARRAY_FILE_TYPES:
            return True
        if file_type is FileType.ZIP:
            with zipfile.ZipFile(source) as zip_file:
                return bool(list_zip_members(zip_file, _MEMBER_SUFFIXES))
    return source.suffix.lower() in ARRAY_FILE_SUFFIXES


def open_datasets(source: Path | xr.Dataset | xr.DataArray) -> Iterator[tuple[str, xr.Dataset]]:
    """Yield a label for messages and a lazy Dataset, which is closed when iteration advances."""
    if isinstance(source, xr.DataArray):
        source = source.to_dataset(name=source.name or "value")
    if isinstance(source, xr.Dataset):
        yield IN_MEMORY_LABEL, source
        return
    label = decode_filename(source.name)
    with (
        translate_read_errors(str(source)),
        tempfile.TemporaryDirectory(prefix="localcast-") as temp_directory,
    ):
        if source.is_dir() or read_file_type(source) is not FileType.ZIP:
            yield from _open_path(source, label, Path(temp_directory))
        else:
            yield from _open_zip_members(source, label, Path(temp_directory))


def _open_zip_members(
    path: Path, label: str, temp_directory: Path
) -> Iterator[tuple[str, xr.Dataset]]:
    """Extract and open one member at a time, so that only one occupies the disk."""
    with zipfile.ZipFile(path) as zip_file:
        members = list_zip_members(zip_file, _MEMBER_SUFFIXES)
        if sum(member.file_size for member in members) > MAX_EXTRACTED_BYTES:
            raise InputError(
                f"{path} extracts to more than the limit of {MAX_EXTRACTED_BYTES / 1024**3:g} GB. "
                "Extract it, and give the paths of its files."
            )
        for member in members:
            with tempfile.TemporaryDirectory(dir=temp_directory) as member_directory:
                with translate_temp_write_errors():
                    member_path = Path(zip_file.extract(member, member_directory))
                member_label = f"{label}/{member.filename}"
                yield from _open_path(member_path, member_label, Path(member_directory))


def _open_path(path: Path, label: str, temp_directory: Path) -> Iterator[tuple[str, xr.Dataset]]:
    file_type = None if path.is_dir() else read_file_type(path)
    if file_type is None:
        require_extra("zarr", "zarr", f"Reading {label}")
        groups = [xr.open_dataset(path, engine="zarr", consolidated=False, **_OPEN_OPTIONS)]
    elif not path.stat().st_size:
        raise make_corrupt_file_error(label, "it is empty")
    elif file_type is FileType.GRIB:
        groups = _open_grib_parameters(path, label, temp_directory)
    else:
        groups = [xr.open_dataset(path, engine="netcdf4", **_OPEN_OPTIONS)]
    for dataset in groups:
        with dataset:
            if file_type is FileType.NETCDF_CLASSIC:
                _validate_file_size(dataset, path, label)
            yield label, dataset


def _open_grib_parameters(path: Path, label: str, temp_directory: Path) -> list[xr.Dataset]:
    """Return one Dataset per parameter, because the parameters of a file need not share axes."""
    require_extra("cfgrib", "grib", f"Reading {label}")
    from cfgrib.xarray_store import open_variable_datasets
    from eccodes import CodesInternalError

    backend_kwargs = {
        "indexpath": str(temp_directory / "{short_hash}.idx"),
        "errors": "raise",
        "read_keys": ["experimentVersionNumber"],
    }
    try:
        return open_variable_datasets(str(path), backend_kwargs, **_OPEN_OPTIONS)
    except CodesInternalError as error:
        raise make_corrupt_file_error(label, error) from error


def _validate_file_size(dataset: xr.Dataset, path: Path, label: str) -> None:
    """Reject a truncated classic NetCDF file, which the library would silently pad with zeros."""
    min_size = sum(
        variable.size * variable.encoding["dtype"].itemsize
        for variable in dataset.variables.values()
    )
    if (size := path.stat().st_size) < min_size:
        raise make_corrupt_file_error(label, f"it has {size:,} of at least {min_size:,} bytes")
