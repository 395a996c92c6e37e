"""Storage schemas: the JSON form of frozen dataclasses whose arrays are stored beside the JSON.

A `Schema` subclass declares the stored name, the type and, for arrays, the shape of each field of
one runtime class. The schemas are the file format, and the runtime classes are not: after a runtime
field is renamed, `msgspec.field(name=...)` keeps its stored name. Decoding follows the declared
types and tags, so a file cannot choose which code runs.
"""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Annotated, Any, ClassVar, get_args, get_origin, get_type_hints

import msgspec
import numpy as np
import pandas as pd

from localcast.core.diagnostics import Diagnostic

Arrays = dict[str, np.ndarray]
Sizes = dict[str, int]
PositiveInt = Annotated[int, msgspec.Meta(ge=1)]
NonNegativeInt = Annotated[int, msgspec.Meta(ge=0)]

_SCHEMA_BY_RUNTIME_TYPE: dict[type, type["Schema"]] = {}


@dataclasses.dataclass(frozen=True)
class Shape:
    """Annotates an array field, or a container of arrays, as in `Shape("site lead 3")`.

    A named dimension has one size throughout a schema and the schemas that it contains. `_` is any
    size. `kind` is NumPy's dtype kind, and floats must be finite unless `allow_nan`.
    """

    dimensions: str
    kind: str = "f"
    allow_nan: bool = False

    def validate(self, array: np.ndarray, sizes: Sizes, path: str) -> None:
        """Raise ValueError unless `array` fits. Adds its named dimensions to `sizes`."""
        names = self.dimensions.split()
        expected = tuple(
            size if name == "_" else int(name) if name.isdigit() else sizes.setdefault(name, size)
            for name, size in zip(names, array.shape, strict=False)
        )
        if array.ndim != len(names) or array.shape != expected or array.dtype.kind != self.kind:
            raise ValueError(
                f"{path} is {array.dtype} of shape {array.shape}, expected kind {self.kind!r} "
                f"and ({', '.join(names)}) = {expected}"
            )
        if self.kind == "f" and not self.allow_nan and not np.isfinite(array).all():
            raise ValueError(f"{path} has values that are not finite")


class Schema(msgspec.Struct, forbid_unknown_fields=True):
    """The stored form of `runtime_type`. A schema with a `tag` stores it under the key `type`."""

    runtime_type: ClassVar[type]

    def __init_subclass__(cls) -> None:
        if "runtime_type" in vars(cls):
            _SCHEMA_BY_RUNTIME_TYPE[cls.runtime_type] = cls

    @staticmethod
    def get_sizes(value: Any, sizes: Sizes) -> Sizes:
        """Return the dimensions that the runtime `value` defines, given its parents' `sizes`."""
        return {}

    @staticmethod
    def validate(value: Any, sizes: Sizes) -> None:
        """Raise ValueError if the runtime `value` breaks a rule that shapes cannot express."""


class CustomField(ABC):
    """The type of a field that no `Schema` describes, such as a member of an open union."""

    def __init__(self, content: Any, arrays: Arrays) -> None:
        self.value = self.decode(content, arrays)

    @abstractmethod
    def decode(self, content: Any, arrays: Arrays) -> Any:
        """Return the runtime value of the stored `content`, or raise ValueError."""


class DiagnosticField(CustomField):
    """A stored `Diagnostic`."""

    def decode(self, content: Any, arrays: Arrays) -> Diagnostic:
        return Diagnostic.from_dict(content)


def require(condition: object, requirement: str) -> None:
    """Raise ValueError with the `requirement` of a schema, unless `condition` is true."""
    if not condition:
        raise ValueError(f"Expected {requirement}")


def serialize(value: Any, arrays: Arrays, path: str = "") -> Any:
    """Return the JSON form of `value`. Each array moves into `arrays`, once, and leaves its key."""
    if schema := _SCHEMA_BY_RUNTIME_TYPE.get(type(value)):
        tag = schema.__struct_config__.tag
        value = ({"type": tag} if tag else {}) | _get_stored_fields(schema, value)
    match value:
        case Diagnostic():
            return value.to_dict()
        case Mapping():
            return {key: serialize(item, arrays, f"{path}/{key}") for key, item in value.items()}
        case tuple() | list():
            return [serialize(item, arrays, f"{path}/{index}") for index, item in enumerate(value)]
        case np.ndarray():
            key = next((key for key, array in arrays.items() if array is value), path)
            arrays[key] = value
            return key
        case pd.Timestamp() | pd.Timedelta():
            return value.isoformat()
        case np.generic():
            return value.item()
        case None | str() | int() | float():
            return value
    raise TypeError(f"{path} has type {type(value).__name__}, which has no storage schema.")


def deserialize(schema: type[Schema], content: Any, arrays: Arrays) -> Any:
    """Invert `serialize`. Raises ValueError, with the path, for content that does not fit."""

    def decode_value(field_type: Any, stored: Any) -> Any:
        if issubclass(field_type, CustomField):
            return field_type(stored, arrays)
        if not isinstance(stored, str):
            raise TypeError(f"Expected `str`, got `{type(stored).__name__}`")
        if field_type is not np.ndarray:
            return field_type(stored)
        if stored not in arrays:
            raise ValueError(f"No array has the key {stored!r}")
        return arrays[stored]

    return _build_runtime_value(msgspec.convert(content, schema, dec_hook=decode_value))


def validate_shapes(value: Any, sizes: Sizes, path: str = "") -> None:
    """Check the runtime `value` and all that it contains against their schemas."""
    schema = _SCHEMA_BY_RUNTIME_TYPE[type(value)]
    sizes, shapes = sizes | schema.get_sizes(value, sizes), _get_shapes(schema)
    children = []
    for name in schema.__struct_fields__:
        for item_path, item in _iter_items(getattr(value, name), f"{path}/{name}"):
            if isinstance(item, np.ndarray) and name in shapes:
                shapes[name].validate(item, sizes, item_path)
            elif type(item) in _SCHEMA_BY_RUNTIME_TYPE:
                children.append((item_path, item))
    for item_path, item in children:
        validate_shapes(item, sizes, item_path)
    schema.validate(value, sizes)


def _get_stored_fields(schema: type[Schema], value: Any) -> dict[str, Any]:
    """Refuse a runtime field that the schema lacks, since saving would drop it."""
    if missing := {field.name for field in dataclasses.fields(value)} - {*schema.__struct_fields__}:
        raise TypeError(f"{schema.__name__} does not declare {', '.join(sorted(missing))}.")
    names = zip(schema.__struct_fields__, schema.__struct_encode_fields__, strict=True)
    return {stored_name: getattr(value, name) for name, stored_name in names}


def _build_runtime_value(value: Any) -> Any:
    match value:
        case Schema():
            fields = msgspec.structs.asdict(value)
            return value.runtime_type(**_build_runtime_value(fields))
        case CustomField():
            return value.value
        case dict():
            return {key: _build_runtime_value(item) for key, item in value.items()}
        case tuple() | list():
            return type(value)(map(_build_runtime_value, value))
    return value


def _iter_items(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Yield the leaves of nested dictionaries and tuples, with their paths."""
    if isinstance(value, dict | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _iter_items(item, f"{path}/{key}")
    else:
        yield path, value


@cache
def _get_shapes(schema: type[Schema]) -> dict[str, Shape]:
    return {
        name: annotation
        for name, hint in get_type_hints(schema, include_extras=True).items()
        if get_origin(hint) is Annotated
        for annotation in get_args(hint)
        if isinstance(annotation, Shape)
    }
