"""The exceptions whose messages are meant for users."""

import sys
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Protocol

from localcast.core.options import Interface

if TYPE_CHECKING:
    from localcast.core.diagnostics import Diagnostic


class InterfaceText(Protocol):
    """A part of a message whose text depends on the interface, such as an `Option`."""

    def format(self, interface: Interface, /) -> str: ...


MessagePart = str | InterfaceText


class LocalcastError(Exception):
    """An error whose message is a sequence of text and references to options.

    `str(error)` names the options as Python keyword arguments.
    """

    def __init__(self, *parts: MessagePart) -> None:
        super().__init__(*parts)
        self.parts = parts

    def format(self, interface: Interface) -> str:
        """Return the message, with its options spelled for `interface`."""
        return "".join(
            part if isinstance(part, str) else part.format(interface) for part in self.parts
        )

    def __str__(self) -> str:
        return self.format("python")


class InputError(LocalcastError, ValueError):
    """The data or the options are invalid. The message names the cause and the remedy."""


@dataclass(frozen=True)
class UnrenderedDiagnostic:
    """A message part that shows the code and parameters, until `reporting` replaces it."""

    diagnostic: "Diagnostic"

    def format(self, interface: Interface) -> str:
        return repr(self.diagnostic)


class DiagnosticError(InputError):
    """Invalid input whose reason is a `Diagnostic`, alone or among other message parts.

    `reporting.messages.errors.render_diagnostic_errors` gives it its English text.
    """

    def __init__(self, *parts: "MessagePart | Diagnostic") -> None:
        # This import is deferred so that `localcast --help` does not import pandas.
        from localcast.core.diagnostics import Diagnostic

        self.diagnostics = tuple(part for part in parts if isinstance(part, Diagnostic))
        super().__init__(
            *(
                UnrenderedDiagnostic(part) if isinstance(part, Diagnostic) else part
                for part in parts
            )
        )


class ComputationError(LocalcastError, RuntimeError):
    """A computation on valid input failed, as when training diverges."""


class ResourceError(LocalcastError, RuntimeError):
    """Memory, disk space, a lock or a Dask scheduler was unavailable."""


def make_permission_error(path: object, action: str = "read") -> InputError:
    """Return the error for a file or directory that the user's account may not access."""
    return InputError(
        f"You have no permission to {action} {path}. Change that, or use a copy of it."
    )


def make_version_error(subject: str, version: int, max_version: int) -> InputError:
    """Return the error for a file whose format `version` is later than this release reads."""
    return InputError(
        f"{subject} has format {version}, and this localcast reads up to {max_version}. "
        "Upgrade localcast."
    )


def require_extra(package: str, extra: str, purpose: str) -> None:
    """Raise an `InputError` that names `extra` if `package` is not installed."""
    if not find_spec(package):
        # Any other interpreter than this one would look for localcast itself on PyPI.
        command = f'"{sys.executable}" -m pip install "localcast[{extra}]"'
        raise InputError(f"{purpose} needs more packages. Run: {command}")
