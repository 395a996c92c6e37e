"""A cache of HTTP response bodies. A read or write error counts as a cache miss."""

import gzip
import hashlib
import struct
import zlib
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING

from localcast.core.clock import Clock

if TYPE_CHECKING:
    from localcast.providers.disk_cache import DiskCache

_HEADER = struct.Struct("<d")
"""An entry is the time of storing, in seconds since 1970, followed by the body in gzip format."""


@dataclass(frozen=True)
class ResponseCache:
    """Response bodies by URL. An expired entry is kept, for use while its service is down."""

    storage: "DiskCache"
    clock: Clock

    def load_response(self, url: str, max_age: timedelta) -> bytes | None:
        """Return the cached body, or None if it is absent, corrupt or older than `max_age`."""
        key = _hash_url(url)
        entry = self.storage.load_bytes(key) or self._migrate_entry_file(key)
        if entry is None:
            return None
        with suppress(OSError, EOFError, zlib.error, struct.error):
            (stored_seconds,) = _HEADER.unpack_from(entry)
            if self.clock.get_utc_now().timestamp() - stored_seconds < max_age.total_seconds():
                return gzip.decompress(entry[_HEADER.size :])
        return None

    def store_response(self, url: str, body: bytes) -> None:
        header = _HEADER.pack(self.clock.get_utc_now().timestamp())
        self.storage.store_bytes(_hash_url(url), header + gzip.compress(body, compresslevel=3))

    def _migrate_entry_file(self, key: str) -> bytes | None:
        """Move the file in which an earlier release cached `key` into `storage`, and return it."""
        path = self.storage.directory / f"{key}.gz"
        try:
            entry = _HEADER.pack(path.stat().st_mtime) + path.read_bytes()
        except OSError:
            return None
        if self.storage.store_bytes(key, entry):
            with suppress(OSError):
                path.unlink()
        return entry


def _hash_url(url: str) -> str:
    return hashlib.sha256(url.encode()).hexdigest()
