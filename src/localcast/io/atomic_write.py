"""Atomic writes of files and directories that never overwrite a user's own data.

The checksum of each output is stored in a hidden directory next to it. An existing output is
replaced only if it still matches that checksum, so a file that a user created or edited is kept.
"""

import hashlib
import logging
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from localcast.core.errors import InputError
from localcast.core.options import Option

logger = logging.getLogger(__name__)

CHECKSUM_DIRECTORY = ".localcast"
STAGING_MARKER = ".writing."
"""In the name of a staging directory, this precedes the name of the output."""
OS_METADATA_FILENAMES = {".DS_Store", "Thumbs.db", "desktop.ini"}
# A later release recovers the staging directories of an earlier one, so these must not change.
_STAGED_STEM, _CHECKSUM_STEM, _BACKUP_STEM = "a", "b", "c"


def check_writable(path: Path, inputs: Sequence[Path] = ()) -> None:
    """Raise `InputError` if `path` cannot be written, or contains an input or a user's own data.

    Call this before computing the output, so that an invalid destination fails early.
    """
    path = path.resolve()
    remedy = ("choose another ", Option("out"), ".")
    if any(input_path.resolve().is_relative_to(path) for input_path in inputs):
        raise InputError(
            f"Writing {path} would replace the input. Choose another ", Option("out"), "."
        )
    directory = next(parent for parent in path.parents if parent.exists())
    if not directory.is_dir() or not os.access(directory, os.W_OK):
        raise InputError(
            f"{directory} is not a writable directory. Choose another ", Option("out"), "."
        )
    for target in (path, path.parent / CHECKSUM_DIRECTORY):
        if target.exists() and not os.access(target, os.R_OK | os.W_OK):
            raise InputError(f"{target} is read-only. Change its permissions, or ", *remedy)
    if path.exists() and not _is_replaceable(path):
        raise InputError(
            f"{path} exists, and localcast did not write it or it has been changed since. "
            "Move it away, or ",
            *remedy,
        )


@contextmanager
def write_atomically(path: Path, inputs: Sequence[Path] = ()) -> Iterator[Path]:
    """Yield a staging path for a file or directory, which replaces `path` if the block succeeds."""
    check_writable(path, inputs)
    path = path.resolve()
    checksum_path = _get_checksum_path(path)
    checksum_path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(
        f"{STAGING_MARKER}{path.name}", dir=checksum_path.parent
    ) as staging:
        staged_path, staged_checksum_path, backup_path = (
            Path(staging) / f"{stem}{path.suffix}"
            for stem in (_STAGED_STEM, _CHECKSUM_STEM, _BACKUP_STEM)
        )
        yield staged_path
        for file in _list_files(staged_path):
            with file.open("r+b") as file_object:
                os.fsync(file_object.fileno())
        if path.exists() and path.is_dir() == staged_path.is_dir():
            shutil.copymode(path, staged_path)
        # Both checksums are stored during the swap, in case it is interrupted.
        checksums = [
            compute_checksum(version) for version in (staged_path, path) if version.exists()
        ]
        staged_checksum_path.write_text("\n".join(checksums), encoding="ascii")
        staged_checksum_path.replace(checksum_path)
        try:
            if path.exists() and (path.is_dir() or staged_path.is_dir()):
                path.rename(backup_path)
            staged_path.replace(path)
        finally:
            if backup_path.exists() and not path.exists():
                backup_path.rename(path)
    logger.debug("Wrote %s.", path)


def recover_interrupted_writes(directory: Path) -> None:
    """Delete the staging directories of killed writes, and restore any backup that they hold.

    The caller must ensure that no other process is writing to `directory`.
    """
    for staging_directory in (directory / CHECKSUM_DIRECTORY).glob(f"*{STAGING_MARKER}*"):
        path = directory / staging_directory.name.partition(STAGING_MARKER)[2]
        backup_path = staging_directory / f"{_BACKUP_STEM}{path.suffix}"
        if backup_path.exists() and not path.exists():
            logger.info("Restoring %s after an interrupted write.", path)
            backup_path.rename(path)
        shutil.rmtree(staging_directory, ignore_errors=True)


def remove_if_unmodified(file: Path) -> None:
    """Delete `file`, unless a user created or edited it."""
    if file.is_file() and _is_replaceable(file):
        file.unlink()


def compute_checksum(path: Path) -> str:
    """Return the SHA-256 of the relative paths and contents of a file or a directory's files."""
    combined_hash = hashlib.sha256()
    for file in _list_files(path):
        with file.open("rb") as file_object:
            digest = hashlib.file_digest(file_object, "sha256").digest()
        combined_hash.update(os.fsencode(file.relative_to(path).as_posix()) + digest)
    return combined_hash.hexdigest()


def _get_checksum_path(path: Path) -> Path:
    return path.parent / CHECKSUM_DIRECTORY / path.name


def _is_replaceable(path: Path) -> bool:
    """Return True if `path` is empty or matches a stored checksum."""
    checksum_path = _get_checksum_path(path)
    return _is_empty(path) or (
        checksum_path.is_file()
        and compute_checksum(path).encode() in checksum_path.read_bytes().split()
    )


def _is_empty(path: Path) -> bool:
    return not any(path.iterdir()) if path.is_dir() else path.is_file() and not path.stat().st_size


def _list_files(path: Path) -> list[Path]:
    entries = sorted(path.rglob("*")) if path.is_dir() else [path]
    return [file for file in entries if file.is_file() and file.name not in OS_METADATA_FILENAMES]
