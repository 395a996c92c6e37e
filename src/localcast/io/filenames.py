"""Conversion of file names and command-line arguments to valid Unicode."""


def decode_filename(name: str) -> str:
    """Return `name` with its surrogate escapes decoded as UTF-8, or replaced by U+FFFD.

    Python uses surrogate escapes for the bytes of a name that the locale cannot decode.
    """
    return name.encode(errors="surrogateescape").decode(errors="replace")
