"""A bundle: named Datasets and JSON values in one npz file, without pickle."""

import io
import json
import zlib
from typing import Any
from zipfile import BadZipFile

import numpy as np
import xarray as xr

INDEX_KEY = "index"
"""The array that holds the JSON values, and the dimensions and array key of each variable."""


def pack_bundle(items: dict[str, Any]) -> bytes:
    """Serialize `items`, whose values are Datasets or JSON data."""
    arrays: dict[str, Any] = {}

    def encode_item(item: Any) -> dict[str, Any]:
        if not isinstance(item, xr.Dataset):
            return {"value": item}
        variables = {}
        for name, variable in item.variables.items():
            values, key = variable.to_numpy(), str(len(arrays))
            arrays[key] = values.astype(str) if values.dtype == object else values
            variables[name] = [variable.dims, key, variable.attrs]
        return {"variables": variables, "coords": list(item.coords)}

    index = {name: encode_item(item) for name, item in items.items()}
    arrays[INDEX_KEY] = json.dumps(index).encode()
    np.savez_compressed(stream := io.BytesIO(), **arrays)
    return stream.getvalue()


def unpack_bundle(content: bytes) -> dict[str, Any]:
    """Invert `pack_bundle`. Raises ValueError if `content` is not a bundle."""

    def decode_item(item: dict[str, Any], arrays: Any) -> Any:
        if "value" in item:
            return item["value"]
        variables = {
            name: (dims, arrays[key], attrs)
            for name, (dims, key, attrs) in item["variables"].items()
        }
        return xr.Dataset(variables).set_coords(item["coords"])

    try:
        with np.load(io.BytesIO(content)) as arrays:
            index = json.loads(arrays[INDEX_KEY].item())
            return {name: decode_item(item, arrays) for name, item in index.items()}
    except (BadZipFile, EOFError, KeyError, ValueError, zlib.error) as error:
        raise ValueError("it is not a valid npz bundle") from error
