"""Renders a diagnostic with the function `format_<code>` of one of the message modules.

Each such function takes a `MessageStyle` and then the diagnostic's parameters by name. Parameters
annotated `pd.Timestamp` or `pd.Timedelta` are converted back from their JSON values. A nested
diagnostic is rendered first, so its parameter is annotated `str`.
"""

from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd

from localcast.core.diagnostics import Diagnostic
from localcast.reporting.messages import (
    forecasting,
    grids,
    guidance_input,
    inference,
    observations,
    operations,
    providers,
    storage,
    tables,
    training,
    verification,
)
from localcast.reporting.messages.style import MessageStyle

MESSAGE_MODULES = (
    forecasting,
    grids,
    guidance_input,
    inference,
    observations,
    operations,
    providers,
    storage,
    tables,
    training,
    verification,
)
FORMATTERS: dict[str, Callable[..., str]] = {
    name.removeprefix("format_"): function
    for module in MESSAGE_MODULES
    for name, function in vars(module).items()
    if name.startswith("format_") and function.__module__ == module.__name__
}


def format_diagnostic(diagnostic: Diagnostic, style: MessageStyle) -> str:
    """Return the English text of `diagnostic`."""
    formatter = FORMATTERS[diagnostic.code]
    arguments = {
        name: _convert_parameter(value, formatter.__annotations__[name], style)
        for name, value in diagnostic.parameters.items()
    }
    return formatter(style, **arguments)


def format_diagnostics(diagnostics: Iterable[Diagnostic], style: MessageStyle) -> tuple[str, ...]:
    """Return the English text of each diagnostic."""
    return tuple(format_diagnostic(diagnostic, style) for diagnostic in diagnostics)


def _convert_parameter(value: Any, annotation: object, style: MessageStyle) -> Any:
    if value is not None and annotation in (pd.Timestamp, pd.Timestamp | None):
        return pd.Timestamp(value)
    if value is not None and annotation in (pd.Timedelta, pd.Timedelta | None):
        return pd.Timedelta(seconds=value)
    if isinstance(value, dict) and annotation in (str, str | None):
        return format_diagnostic(Diagnostic.from_dict(value), style)
    return value
