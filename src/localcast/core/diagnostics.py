"""Diagnostics as data. `localcast.reporting.messages` renders them to English."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True, init=False, repr=False)
class Diagnostic:
    """A finding about the data or a forecast: a stable `code` and JSON-valued `parameters`.

    Times are stored as ISO 8601 text, durations as seconds, iterables as lists, and a nested
    diagnostic as its `to_dict()`.
    """

    code: str
    _parameters_json: str
    """Text is immutable and hashable, unlike the dictionaries and lists that it encodes."""

    def __init__(self, code: str, /, **parameters: object) -> None:
        values = {name: to_json_value(parameters[name]) for name in sorted(parameters)}
        object.__setattr__(self, "code", code)
        object.__setattr__(self, "_parameters_json", json.dumps(values))

    @property
    def parameters(self) -> dict[str, Any]:
        """A copy of the parameters, by name."""
        return json.loads(self._parameters_json)

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON form, which `from_dict` inverts."""
        return {"code": self.code, "parameters": self.parameters}

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> "Diagnostic":
        return cls(content["code"], **content["parameters"])

    def __repr__(self) -> str:
        arguments = "".join(f", {name}={value!r}" for name, value in self.parameters.items())
        return f"Diagnostic({self.code!r}{arguments})"


def to_json_value(value: object) -> Any:
    """Convert `value` to the types that JSON holds. NaN becomes None."""
    if isinstance(value, Diagnostic):
        return value.to_dict()
    if isinstance(value, timedelta | np.timedelta64):
        return pd.Timedelta(value).total_seconds()
    if isinstance(value, date | np.datetime64):
        return pd.Timestamp(value).isoformat()
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not np.isfinite(value):
        return None
    if isinstance(value, str | PurePath):
        return str(value)
    if isinstance(value, Mapping):
        return {str(key): to_json_value(item) for key, item in value.items()}
    if isinstance(value, Iterable):
        return [to_json_value(item) for item in value]
    if value is None or isinstance(value, int | float):
        return value
    raise TypeError(f"A diagnostic parameter has type {type(value).__name__}, expected JSON data.")
