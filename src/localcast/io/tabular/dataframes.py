"""Readers for typed tables: DataFrames, xarray Datasets and Parquet files."""

import math
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow
import pyarrow.parquet
import xarray as xr

from localcast.core.errors import InputError
from localcast.core.variables import get_variable
from localcast.data.units import is_unit
from localcast.io.grid_detection import is_grid, make_mixed_sources_error
from localcast.io.read_errors import translate_read_errors
from localcast.io.tabular.header_detection import normalize_text
from localcast.io.tabular.raw_table import RawTable

MAX_TABLE_VALUES = 250_000_000


def read_parquet(content: bytes, template: RawTable) -> RawTable:
    """Return the table in the bytes of a Parquet file."""
    with translate_read_errors(template.filename, (Exception,)):
        parquet_file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content))
        metadata = parquet_file.metadata
        _validate_value_count(metadata.num_rows * metadata.num_columns, template.filename)
        table = parquet_file.read()
        table.validate(full=True)
        frame = table.to_pandas()
    return read_in_memory_table(frame, template)


def _validate_value_count(value_count: int, label: str) -> None:
    if value_count > MAX_TABLE_VALUES:
        raise InputError(
            f"{label} holds {value_count:,} values, and the limit is {MAX_TABLE_VALUES:,}. "
            "Keep fewer sites, years or columns."
        )


def read_in_memory_table(table: Any, template: RawTable) -> RawTable:
    """Convert a pandas, polars, Arrow or xarray object. A meaningful index becomes columns."""
    if type(table).__module__.partition(".")[0] in ("polars", "pyarrow"):
        table = (table.collect() if hasattr(table, "collect") else table).to_pandas()
    if isinstance(table, xr.DataArray):
        table = table.to_dataset(name=table.name or "value")
    if isinstance(table, xr.Dataset):
        table = _flatten_dataset(table, template.filename)
    if isinstance(table, pd.Series):
        table = table.to_frame(table.name or "value")
    if not isinstance(table, pd.DataFrame):
        raise InputError(
            "Observations that have been read cannot be joined. Read all their files at once."
            if hasattr(table, "provenance")
            else f"A {type(table).__name__} cannot be read. "
            "Give a path, a list of paths, a pandas or polars DataFrame, or an xarray Dataset."
        )
    if any(table.index.names) or not pd.api.types.is_numeric_dtype(table.index):
        default_name = "time" if isinstance(table.index, pd.DatetimeIndex | pd.PeriodIndex) else ""
        # Trailing spaces make the names of unnamed levels unique. `normalize_text` strips them.
        level_names = [name or default_name + " " * i for i, name in enumerate(table.index.names)]
        table = table.rename_axis(level_names).reset_index(allow_duplicates=True)
    header = [
        normalize_text(" ".join(map(str, name)) if isinstance(name, tuple) else str(name))
        for name in table.columns
    ]
    raw_values = table.set_axis(range(len(header)), axis=1).set_axis(range(1, len(table) + 1))
    return replace(template, header=header, raw_values=raw_values)


def _flatten_dataset(dataset: xr.Dataset, label: str) -> pd.DataFrame:
    """Return station data in long form, with non-standard units appended to the column names."""
    if not dataset.sizes:
        raise InputError(f"There is no time dimension in {label}. Give data of site by time.")
    if is_grid(dataset, label):
        raise make_mixed_sources_error(label)
    _validate_value_count(math.prod(dataset.sizes.values()) * len(dataset), label)
    names_with_units = {
        name: f"{name} ({unit})"
        for name, values in dataset.items()
        if is_unit(unit := str(values.attrs.get("units", "")))
        and unit != get_variable(str(name)).unit
    }
    return dataset.to_dataframe().rename(columns=names_with_units)
