"""A size-limited store of bytes that all processes share. An unusable store is an empty one."""

import logging
import os
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import diskcache  # type: ignore[import-untyped]
import platformdirs

logger = logging.getLogger(__name__)

MAX_CACHE_BYTES = 2**30
"""Beyond this size, the entries that were stored first are evicted."""
_LOCK_TIMEOUT_SECONDS = 10
_CACHE_ERRORS = (OSError, sqlite3.Error, diskcache.Timeout)


def get_cache_directory() -> Path:
    directory = os.environ.get("LOCALCAST_CACHE") or platformdirs.user_cache_dir("localcast")
    return Path(directory).expanduser()


class _BytesOnlyDisk(diskcache.Disk):  # type: ignore[misc]
    """Reads only bytes from the database. The default would unpickle an entry that asks for it."""

    def fetch(self, mode: int, filename: str | None, value: object, read: bool) -> bytes | None:
        return value if mode == diskcache.core.MODE_RAW and isinstance(value, bytes) else None


class DiskCache:
    """Bytes by key, in one SQLite database under `directory`. Storage errors are suppressed."""

    def __init__(self, directory: Path, max_bytes: int = MAX_CACHE_BYTES) -> None:
        self.directory = directory
        self._database_directory = directory / "providers"
        self._max_bytes = max_bytes
        self._cache: diskcache.Cache | None = None
        if not self._open_database():
            # A corrupt database has been deleted by now.
            self._open_database()

    def load_bytes(self, key: str) -> bytes | None:
        """Return the value of `key`, or None if it is absent or unreadable."""
        with self._suppress_storage_errors():
            if self._cache is not None:
                return self._cache.get(key)
        return None

    def store_bytes(self, key: str, value: bytes) -> bool:
        """Write `value` atomically, and return whether that succeeded."""
        with self._suppress_storage_errors():
            if self._cache is not None:
                return self._cache.set(key, value)
        return False

    @contextmanager
    def lock_writes(self) -> Iterator[None]:
        """Exclude other threads' and processes' writes, if the database can be locked."""
        with self._suppress_storage_errors(), ExitStack() as stack:
            with self._suppress_storage_errors():
                if self._cache is not None:
                    stack.enter_context(self._cache.transact())
            yield

    def close(self) -> None:
        """Close this thread's connection."""
        if self._cache is not None:
            with suppress(*_CACHE_ERRORS):
                self._cache.close()

    def _open_database(self) -> bool:
        with self._suppress_storage_errors():
            self._cache = diskcache.Cache(
                self._database_directory,
                timeout=_LOCK_TIMEOUT_SECONDS,
                disk=_BytesOnlyDisk,
                size_limit=self._max_bytes,
                # No value goes into a file of its own, so deleting the database leaves no orphans.
                disk_min_file_size=sys.maxsize,
            )
        return self._cache is not None

    @contextmanager
    def _suppress_storage_errors(self) -> Iterator[None]:
        try:
            yield
        except _CACHE_ERRORS as error:
            logger.debug("The cache in %s is unusable: %r", self.directory, error)
            primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if primary_code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                self._delete_database()

    def _delete_database(self) -> None:
        self.close()
        self._cache = None
        for suffix in ("", "-wal", "-shm"):
            with suppress(OSError):
                (self._database_directory / f"{diskcache.core.DBNAME}{suffix}").unlink()
