"""Append-only temporary storage for arrays that may not fit in memory."""

import os
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

import numpy as np

from localcast.core.array_utils import FloatArray
from localcast.core.errors import ResourceError
from localcast.core.options import Option

MAX_IN_MEMORY_BYTES = 16 * 1024**2
_ITEM_BYTES = np.dtype(np.float32).itemsize


@contextmanager
def translate_temp_write_errors() -> Iterator[None]:
    """Raise `ResourceError` if a write to the temporary directory fails."""
    try:
        yield
    except OSError as error:
        raise ResourceError(
            f"The grid's temporary copy cannot be written in {tempfile.gettempdir()}: "
            f"{error.strerror}. Set TMPDIR to a directory with more free space, or select fewer "
            "cells with ",
            Option("box"),
            ".",
        ) from error


class TempArrayStore:
    """A flat float32 buffer that spills to an anonymous file beyond `MAX_IN_MEMORY_BYTES`.

    The file is read rather than memory-mapped, so it never counts toward the resident set size.
    All methods are thread-safe.
    """

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(MAX_IN_MEMORY_BYTES)  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, _close_file, self._file)

    def append(self, values: FloatArray) -> int:
        """Store `values` in C order, and return their offset in elements."""
        with self._lock, translate_temp_write_errors():
            byte_offset = self._file.seek(0, os.SEEK_END)
            self._file.write(np.ascontiguousarray(values, np.float32).data)
            self._file.flush()
        return byte_offset // _ITEM_BYTES

    def read(self, offset: int, *shape: int) -> FloatArray:
        """Return the array of `shape` that starts at element `offset`."""
        values = np.empty(shape, np.float32)
        with self._lock:
            self._file.seek(_ITEM_BYTES * offset)
            self._file.readinto(values.data)
        return values


def _close_file(file: IO[bytes]) -> None:
    # Closing flushes the buffer, which fails again if the disk is full.
    with suppress(OSError):
        file.close()
