"""The English text of errors whose reason is a diagnostic."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import DiagnosticError, UnrenderedDiagnostic
from localcast.core.options import Interface
from localcast.reporting.messages.renderer import format_diagnostic
from localcast.reporting.messages.style import MessageStyle


@dataclass(frozen=True)
class DiagnosticMessage:
    """The part of an error message that is the English text of `diagnostic`."""

    diagnostic: Diagnostic

    def format(self, interface: Interface) -> str:
        return format_diagnostic(self.diagnostic, MessageStyle(interface))


@contextmanager
def render_diagnostic_errors() -> Iterator[None]:
    """Replace the codes in the message of a propagating `DiagnosticError` with English."""
    try:
        yield
    except DiagnosticError as error:
        error.parts = tuple(
            DiagnosticMessage(part.diagnostic) if isinstance(part, UnrenderedDiagnostic) else part
            for part in error.parts
        )
        raise
