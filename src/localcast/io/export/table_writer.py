"""Writes results as a table or a CF dataset, in the format that the path's suffix names."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import TypeVar

import pandas as pd
import pyarrow as pa
import xarray as xr
from pyarrow.parquet import ParquetWriter

from localcast.core.errors import InputError, require_extra
from localcast.core.options import Option
from localcast.io.atomic_write import check_writable, write_atomically
from localcast.io.export.dataset_writer import write_dataset

ChunkT = TypeVar("ChunkT")

TABLE_SUFFIXES = (".csv", ".xlsx", ".parquet")
DATASET_SUFFIXES = (".nc", ".zarr")
MAX_XLSX_ROWS = 1_048_575
"""Excel's row limit, less one for the header."""
FORMULA_START_PATTERN = r"^(?=[=+\-@\t\r])"


def check_destination(path: Path, inputs: Sequence[Path] = (), allow_datasets: bool = True) -> None:
    """Raise `InputError` if `path` has an unsupported suffix or cannot be written.

    NetCDF and Zarr are supported only if `allow_datasets` is True. Call this before computing the
    output, so that an invalid destination fails early.
    """
    suffixes = TABLE_SUFFIXES + DATASET_SUFFIXES if allow_datasets else TABLE_SUFFIXES
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path} must end in one of {', '.join(suffixes)}.")
    if path.suffix.lower() == ".zarr":
        require_extra("zarr", "zarr", "Writing Zarr")
    check_writable(path, inputs)


def save_output(
    table_chunks: Iterable[pd.DataFrame],
    dataset_chunks: Iterable[xr.Dataset] | None,
    path: Path,
    inputs: Sequence[Path] = (),
) -> None:
    """Atomically write `table_chunks` or `dataset_chunks`, according to the suffix of `path`.

    The other iterable is not consumed.
    """
    check_destination(path, inputs, dataset_chunks is not None)
    with write_atomically(path, inputs) as staged_path:
        if dataset_chunks is not None and path.suffix.lower() in DATASET_SUFFIXES:
            write_dataset(dataset_chunks, staged_path)
        else:
            write_table(table_chunks, staged_path)


def iter_single_chunk(build_chunk: Callable[[], ChunkT]) -> Iterator[ChunkT]:
    """Yield the single chunk `build_chunk()`, which is computed only on iteration."""
    yield build_chunk()


def write_table(chunks: Iterable[pd.DataFrame], path: Path) -> None:
    """Write row chunks as Parquet, xlsx or CSV. No text is interpreted as a spreadsheet formula."""
    match path.suffix.lower():
        case ".parquet":
            _write_parquet(chunks, path)
        case ".xlsx":
            _write_xlsx(chunks, path)
        case _:
            _write_csv(chunks, path)


def _write_parquet(chunks: Iterable[pd.DataFrame], path: Path) -> None:
    # A Parquet column has one type, so a lead column that also contains "all" must be text.
    typed_chunks = (
        chunk.astype({name: "str" for name, dtype in chunk.dtypes.items() if dtype == "O"})
        for chunk in chunks
    )
    arrow_tables = (pa.Table.from_pandas(chunk, preserve_index=False) for chunk in typed_chunks)
    first_table = next(arrow_tables)
    with path.open("wb") as file, ParquetWriter(file, first_table.schema) as writer:
        for arrow_table in chain([first_table], arrow_tables):
            writer.write_table(arrow_table)


def _write_xlsx(chunks: Iterable[pd.DataFrame], path: Path) -> None:
    buffered_chunks = []
    for chunk in chunks:
        buffered_chunks.append(chunk)
        if sum(map(len, buffered_chunks)) > MAX_XLSX_ROWS:
            raise InputError(
                f"The table exceeds the xlsx limit of {MAX_XLSX_ROWS:,} rows. Set ",
                Option("out"),
                " to a .parquet or .csv file.",
            )
    # The workbook is built in memory, because XlsxWriter reports a full disk as its own exception.
    options = {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}
    buffer = io.BytesIO()
    pd.concat(buffered_chunks).to_excel(
        buffer, index=False, engine="xlsxwriter", engine_kwargs={"options": options}
    )
    path.write_bytes(buffer.getvalue())


def _write_csv(chunks: Iterable[pd.DataFrame], path: Path) -> None:
    for index, chunk in enumerate(chunks):
        text_columns = chunk.select_dtypes(["str", "object", "category"])
        escaped = chunk.assign(
            **{name: _escape_formulas(values) for name, values in text_columns.items()}
        )
        header = list(_escape_formulas(chunk.columns.to_series())) if index == 0 else False
        escaped.to_csv(path, mode="w" if index == 0 else "a", index=False, header=header)


def _escape_formulas(text: pd.Series) -> pd.Series:
    """Prefix an apostrophe to each value that a spreadsheet would evaluate (CSV injection)."""
    unique_values = pd.Series(text.unique(), text.unique()).astype(str)
    return text.map(unique_values.str.replace(FORMULA_START_PATTERN, "'", regex=True))
