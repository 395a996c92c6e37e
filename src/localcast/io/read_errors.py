"""Conversion of the exceptions of file libraries to errors for users."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from localcast.core.errors import InputError, LocalcastError, make_permission_error
from localcast.io.filenames import decode_filename

CONTAINER_ERRORS = (OSError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile)
"""The exceptions for a file or an archive whose bytes cannot be read."""
_DECODE_ERRORS = (*CONTAINER_ERRORS, ValueError, KeyError)


@contextmanager
def translate_read_errors(
    label: str, error_types: tuple[type[Exception], ...] = _DECODE_ERRORS
) -> Iterator[None]:
    """Convert `error_types`, which file libraries raise for a corrupt file, to `InputError`.

    They may include `Exception` if the block contains only library calls.
    """
    try:
        yield
    except (LocalcastError, MemoryError):
        raise
    except error_types as error:
        raise make_corrupt_file_error(label, error) from error


def make_corrupt_file_error(label: str, cause: object) -> InputError:
    """Return the error for a file that cannot be decoded."""
    if isinstance(cause, PermissionError):
        return make_permission_error(label)
    if isinstance(cause, UnicodeEncodeError):
        return InputError(
            f"The path of {decode_filename(label)} has letters that this locale lacks. "
            "Rename it, or use a UTF-8 locale."
        )
    return InputError(
        f"{label} cannot be read: it is damaged, truncated or protected ({cause}). "
        "Download or save it again."
    )
