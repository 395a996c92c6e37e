"""The base class of the public objects, each of which wraps one object of a lower layer."""

from typing import Generic, TypeVar

WrappedT = TypeVar("WrappedT")


class Facade(Generic[WrappedT]):
    """Exposes the documented members of the object that it wraps, and no others."""

    def __init__(self, wrapped: WrappedT) -> None:
        self._wrapped = wrapped


def unwrap_facade(facade: Facade[WrappedT]) -> WrappedT:
    """Return the wrapped object, for `api` and `cli` to pass to lower layers. It is not public."""
    return facade._wrapped
