"""The exceptions of the provider clients."""

from localcast.core.errors import LocalcastError, MessagePart

SCHEMA_ERRORS = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
"""What parsing a response raises if a field is absent, or has an unexpected type or range."""


class ServiceError(LocalcastError, OSError):
    """A provider failed on a valid request.

    As with other `OSError`s, the message has no final period, so that callers can embed it.
    """

    def __init__(self, *parts: MessagePart) -> None:
        # `OSError` would interpret several arguments as errno, strerror and filename.
        super().__init__(str(LocalcastError(*parts)))
        self.parts = parts


class InvalidResponseError(ValueError):
    """A response must not be used or cached. The message completes "<service> sent ..."."""
