"""The public `read` and `inspect` functions, and the parsing of data arguments."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from numbers import Integral
from pathlib import Path
from typing import Any, TypeAlias, TypedDict, Unpack

import pandas as pd
import xarray as xr

from localcast.api.context import open_default_context
from localcast.api.facade import unwrap_facade
from localcast.api.observations import Observations
from localcast.core.config import ReadOptions
from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.core.time_steps import format_step_option
from localcast.workflows.read import PathName, ReadOverrides, read_with_defaults, save_observations

DataInput: TypeAlias = Observations | PathName | Sequence[PathName] | pd.DataFrame | xr.Dataset


class ReadKwargs(TypedDict, total=False):
    """The reading options as keyword arguments. `ReadOptions` documents them."""

    columns: Mapping[str, str] | None
    units: Mapping[str, str] | None
    variable: str | Sequence[str] | None
    site: str | None
    timezone: str | None
    step: str | timedelta | None
    day_ends: str | None
    day_first: bool | None
    box: str | Sequence[float] | None
    point: str | Sequence[float] | None
    position: str | Sequence[float] | None
    elevation: float | None
    accumulation: str | None
    encoding: str | None


_EXPECTED_TYPES: dict[str, tuple[Any, str]] = {
    "columns": (Mapping, 'a dictionary such as {"Max temp": "tmax"}'),
    "units": (Mapping, 'a dictionary such as {"tmax": "degF"}'),
    "site": (str | Integral, "one name"),
    "day_first": (bool, "True or False"),
}
"""By option name, the accepted type and its description for error messages."""


def read(data: DataInput, **options: Unpack[ReadKwargs]) -> Observations:
    """Read station or gridded observations from files, a directory, a DataFrame or a Dataset."""
    source, overrides = parse_data_argument(data), parse_read_options(options)
    with open_default_context() as context:
        return Observations(read_with_defaults(ReadOptions(), source, overrides, context))


def inspect(
    data: DataInput, out: PathName | None = None, **options: Unpack[ReadKwargs]
) -> Observations:
    """Read observations, and write the quality-controlled table to `out` if it is given."""
    observations = read(data, **options)
    if out is not None:
        save_observations(unwrap_facade(observations), Path(out))
    return observations


def parse_data_argument(data: Any) -> Any:
    """Return `data` for a workflow, with each `Observations` replaced by the dataset it wraps."""
    if isinstance(data, list | tuple):
        return [parse_data_argument(item) for item in data]
    return unwrap_facade(data) if isinstance(data, Observations) else data


def parse_read_options(options: ReadKwargs) -> ReadOverrides:
    """Validate the types of the given `options`, and return them as fields of `ReadOptions`."""
    if unknown_keys := options.keys() - ReadKwargs.__optional_keys__:
        raise TypeError(f"Unexpected keyword argument {min(unknown_keys)!r}")
    overrides: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    for key, (expected_type, description) in _EXPECTED_TYPES.items():
        if key in overrides and not isinstance(overrides[key], expected_type):
            raise InputError(Option(key), f" takes {description}, not {overrides[key]!r}.")
    if "variable" in overrides:
        names = overrides.pop("variable")
        overrides["variables"] = tuple(names) if isinstance(names, list | tuple) else (names,)
    if isinstance(overrides.get("step"), timedelta):
        overrides["step"] = format_step_option(overrides["step"])
    return overrides
