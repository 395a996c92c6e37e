"""Matching of the `columns` option to the headers of a table or the variables of a grid."""

from collections.abc import Mapping

from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.io.column_aliases import get_header_key, normalize_name


def get_column_override(header: str, columns: Mapping[str, str]) -> str | None:
    """Return the target that the `columns` option gives `header`. Its keys may omit the unit."""
    normalized = {
        normalize_name(name): target for name, target in columns.items() if normalize_name(name)
    }
    return (
        columns.get(header)
        or normalized.get(normalize_name(header))
        or normalized.get(get_header_key(header))
    )


def validate_column_overrides(columns: Mapping[str, str], headers: list[str]) -> None:
    """Raise an `InputError` if a key of the `columns` option matches none of `headers`."""
    headers = list(dict.fromkeys(headers))
    for name, target in columns.items():
        if not any(get_column_override(header, {name: target}) for header in headers):
            raise InputError(
                Option("columns"),
                f' names "{name}", which the data does not have. '
                f"Its columns are: {', '.join(filter(None, headers[:40]))}.",
            )
