"""Expansion of paths, directories and archives into raw tables, by file signature."""

import gzip
import io
import logging
import os
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO, Any

import python_calamine

from localcast.core.errors import InputError
from localcast.io.array_files import is_array_source, is_zarr_store, open_datasets
from localcast.io.file_types import (
    ARRAY_FILE_TYPES,
    DATA_SUFFIXES,
    FileType,
    detect_file_type,
    is_data_filename,
    list_zip_members,
)
from localcast.io.filenames import decode_filename
from localcast.io.read_errors import CONTAINER_ERRORS, translate_read_errors
from localcast.io.tabular.dataframes import read_in_memory_table, read_parquet
from localcast.io.tabular.delimited_text import read_text_tables
from localcast.io.tabular.header_detection import NoTableError
from localcast.io.tabular.raw_table import RawTable
from localcast.io.tabular.workbooks import read_workbook, validate_worksheet_extents

logger = logging.getLogger(__name__)

MAX_FILE_BYTES = 1024**3
"""The size limit of one file, and of the total decompressed content of an archive."""
MAX_ARCHIVE_MEMBERS = 10_000

_READ_ERRORS = (*CONTAINER_ERRORS, python_calamine.CalamineError)


@dataclass(frozen=True)
class InputFile:
    """One input: the path of a file or Zarr store, an `InMemoryFile`, or a table in memory."""

    source: Any
    is_directory_member: bool = False
    """True if the file was found by scanning a directory, and not named by the user."""


@dataclass(frozen=True)
class InMemoryFile:
    """The name and bytes of a file that is not on disk, such as an HTTP response body."""

    name: str
    data: bytes


def list_input_files(source: Any) -> list[InputFile]:
    """Return the inputs in `source` in order, with each directory expanded to its data files."""
    items = list(source) if isinstance(source, list | tuple) else [source]
    if not items or any(isinstance(item, str) and not item for item in items):
        raise InputError("No data was given. Name at least one file.")
    input_files: list[InputFile] = []
    for item in items:
        if isinstance(item, str | os.PathLike):
            input_files += [
                InputFile(path, path != Path(item)) for path in _expand_path(Path(item))
            ]
        else:
            input_files.append(InputFile(item))
    return input_files


def read_raw_tables(
    input_files: list[InputFile], encoding: str | None = None
) -> list[list[RawTable]]:
    """Return one list of raw tables for each of `input_files`."""
    return [
        _read_input_file(input_file, f"site {number}" if input_files[1:] else "site", encoding)
        for number, input_file in enumerate(input_files, 1)
    ]


def _read_input_file(
    input_file: InputFile, default_stem: str, encoding: str | None
) -> list[RawTable]:
    if isinstance(input_file.source, Path):
        return _read_path(input_file.source, input_file.is_directory_member, encoding)
    if isinstance(input_file.source, InMemoryFile):
        return list(_read_bytes(input_file.source.data, input_file.source.name, 0, encoding))
    return [read_in_memory_table(input_file.source, RawTable("the table", default_stem))]


def _expand_path(path: Path) -> list[Path]:
    """Return `path` itself, or the data files below it apart from localcast's run directories."""
    try:
        if path.is_dir() and not is_zarr_store(path):
            run_directories = {report.parent for report in path.rglob("report.html")} - {path}
            data_paths = sorted(
                child
                for child in path.rglob("*")
                if is_data_filename(child.relative_to(path))
                and (child.is_file() or is_zarr_store(child))
                and run_directories.isdisjoint(child.parents)
            )
            if not data_paths:
                raise InputError(
                    f"The directory {path} holds no CSV, text, workbook, Parquet, NetCDF, GRIB or "
                    "Zarr files."
                )
            return data_paths
        if not path.exists():
            raise InputError(f"There is no file {path}. Check the name and the directory.")
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}.") from error
    return [path]


def _read_path(path: Path, is_directory_member: bool, encoding: str | None) -> list[RawTable]:
    filename, stem = decode_filename(path.name), decode_filename(path.stem)
    logger.debug("Reading %s", filename)
    with translate_read_errors(str(path), _READ_ERRORS):
        if is_array_source(path):
            return [
                read_in_memory_table(dataset, RawTable(label, stem))
                for label, dataset in open_datasets(path)
            ]
        _validate_size(path.stat().st_size, filename)
        with path.open("rb") as stream:
            content = _read_with_size_limit(stream, filename)
        if is_directory_member:
            raw_tables = _read_member(content, filename, 0, encoding)
        else:
            raw_tables = list(_read_bytes(content, filename, 0, encoding))
        return raw_tables or [RawTable(filename, stem)]


def _validate_size(byte_count: int, filename: str) -> None:
    if byte_count > MAX_FILE_BYTES:
        raise InputError(
            f"{filename} holds more than the limit of {MAX_FILE_BYTES // 1024**2:,} MB. "
            "Split it, or save it as Parquet."
        )


def _read_with_size_limit(stream: IO[bytes] | gzip.GzipFile, filename: str) -> bytes:
    buffer = io.BytesIO()
    while chunk := stream.read(2**24):
        buffer.write(chunk)
        _validate_size(buffer.tell(), filename)
    return buffer.getvalue()


def _read_bytes(
    content: bytes, filename: str, archive_depth: int, encoding: str | None
) -> Iterator[RawTable]:
    """Yield the tables in `content`, with the reader for its file type."""
    stem = PurePath(filename).name
    while PurePath(stem).suffix.lower() in DATA_SUFFIXES:
        stem = PurePath(stem).stem
    template = RawTable(filename, stem)
    file_type = detect_file_type(content)
    if file_type in ARRAY_FILE_TYPES:
        raise InputError(f"{filename} is a packed NetCDF or GRIB file. Unpack it first.")
    if file_type is FileType.PARQUET:
        yield read_parquet(content, template)
    elif file_type is FileType.XLS:
        yield from read_workbook(content, template)
    elif file_type is FileType.ZIP:
        yield from _read_zip(content, template, archive_depth, encoding)
    elif file_type is FileType.GZIP:
        _reject_nested_archive(archive_depth, filename)
        decompressed = _read_with_size_limit(gzip.GzipFile(fileobj=io.BytesIO(content)), filename)
        yield from _read_bytes(decompressed, filename, archive_depth + 1, encoding)
    elif file_type is FileType.MARKUP:
        raise InputError(f"{filename} holds a web page, XML or JSON. Save the table as CSV.")
    else:
        yield from read_text_tables(content, template, encoding)


def _read_member(
    content: bytes, filename: str, archive_depth: int, encoding: str | None
) -> list[RawTable]:
    """Read a member of a directory or archive. One without a table gives an empty `RawTable`."""
    try:
        return list(_read_bytes(content, filename, archive_depth, encoding))
    except NoTableError:
        return [RawTable(filename, filename)]


def _reject_nested_archive(archive_depth: int, filename: str) -> None:
    if archive_depth:
        raise InputError(f"{filename} is an archive inside an archive. Unpack the outer one first.")


def _read_zip(
    content: bytes, template: RawTable, archive_depth: int, encoding: str | None
) -> Iterator[RawTable]:
    """Yield the tables of a ZIP archive, or of an xlsx or ods workbook, which is one too."""
    filename = template.filename
    archive = zipfile.ZipFile(io.BytesIO(content))
    member_names = archive.namelist()
    _validate_size(sum(member.file_size for member in archive.infolist()), filename)
    if "[Content_Types].xml" in member_names or "content.xml" in member_names:
        with translate_read_errors(filename):
            validate_worksheet_extents(archive, filename)
        yield from read_workbook(content, template)
        return
    _reject_nested_archive(archive_depth, filename)
    data_members = list_zip_members(archive)
    if not 0 < len(data_members) <= MAX_ARCHIVE_MEMBERS:
        raise InputError(
            f"{filename} holds {len(data_members):,} CSV, text, workbook or Parquet files, "
            f"expected 1 to {MAX_ARCHIVE_MEMBERS:,}. Unpack it and name the files."
        )
    for member in data_members:
        with translate_read_errors(filename, (Exception,)):
            member_content = archive.read(member)
        member_label = f"{filename}/{member.filename}"
        yield from _read_member(member_content, member_label, archive_depth + 1, encoding)
