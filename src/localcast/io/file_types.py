"""Detection of file types by signature, since suffixes mislead, and listing of ZIP archives."""

import zipfile
from enum import Enum, auto
from pathlib import Path, PurePath

from localcast.io.column_aliases import normalize_name


class FileType(Enum):
    """The container format of a file. Anything without a known signature is `TEXT`."""

    NETCDF_CLASSIC = auto()
    HDF5 = auto()
    GRIB = auto()
    PARQUET = auto()
    XLS = auto()
    ZIP = auto()
    GZIP = auto()
    MARKUP = auto()
    """HTML, XML or JSON."""
    TEXT = auto()


ARRAY_FILE_TYPES = {FileType.NETCDF_CLASSIC, FileType.HDF5, FileType.GRIB}
ARRAY_FILE_SUFFIXES = {".nc", ".nc4", ".netcdf", ".grib", ".grb", ".grib2", ".grb2", ".zarr"}
_TEXT_SUFFIXES = {".csv", ".tsv", ".psv", ".txt", ".dat", ".prn", ".tab"}
_PROVIDER_SUFFIXES = {".dly", ".op", ".epw", ".wth"}
_BINARY_SUFFIXES = {".parquet", ".pq", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".gz", ".zip"}
DATA_SUFFIXES = _TEXT_SUFFIXES | _PROVIDER_SUFFIXES | _BINARY_SUFFIXES | ARRAY_FILE_SUFFIXES

_SIGNATURES = {
    FileType.NETCDF_CLASSIC: (b"CDF\x01", b"CDF\x02", b"CDF\x05"),
    FileType.HDF5: (b"\x89HDF",),
    FileType.GRIB: (b"GRIB",),
    FileType.PARQUET: (b"PAR1",),
    FileType.XLS: (b"\xd0\xcf\x11\xe0",),
    FileType.ZIP: (b"PK\x03\x04", b"PK\x05\x06"),
    FileType.GZIP: (b"\x1f\x8b",),
}
_MARKUP_PREFIXES = (b"<", b'{"', b"{\n", b"{\r", b"[{")
_PREFIX_BYTES = 2000
_HIDDEN_PREFIXES = (".", "~$", "__MACOSX")


def detect_file_type(content: bytes) -> FileType:
    """Return the type of a file that starts with `content`."""
    for file_type, signatures in _SIGNATURES.items():
        if content.startswith(signatures):
            return file_type
    text_prefix = content[:_PREFIX_BYTES].lstrip(b"\xef\xbb\xbf \t\r\n")
    return FileType.MARKUP if text_prefix.startswith(_MARKUP_PREFIXES) else FileType.TEXT


def read_file_type(path: Path) -> FileType:
    """Return the type of the regular file at `path`."""
    with path.open("rb") as file:
        return detect_file_type(file.read(_PREFIX_BYTES))


def is_data_filename(path: PurePath, suffixes: set[str] = DATA_SUFFIXES) -> bool:
    """Return whether `path` has one of `suffixes`, and is no documentation, lock or system file."""
    is_hidden = any(part.startswith(_HIDDEN_PREFIXES) for part in path.parts if part != "..")
    is_documentation = normalize_name(path.name).startswith(("readme", "metadat", "licen"))
    return path.suffix.lower() in suffixes and not is_hidden and not is_documentation


def list_zip_members(
    archive: zipfile.ZipFile, suffixes: set[str] = DATA_SUFFIXES
) -> list[zipfile.ZipInfo]:
    """Return the data files of `archive` that have one of `suffixes`, sorted by name."""
    names = sorted(archive.namelist())
    return [archive.getinfo(name) for name in names if is_data_filename(PurePath(name), suffixes)]
