"""Array type aliases, NaN-aware arithmetic, and chunking along the site axis."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.floating[Any]]
IntArray = NDArray[np.integer[Any]]
BoolArray = NDArray[np.bool_]
DatetimeArray = NDArray[np.datetime64]

ChunkT = TypeVar("ChunkT")

HALF_NORMAL_MEAN = float(np.sqrt(2 / np.pi))
"""The mean absolute value of a standard normal variable."""


def safe_divide(
    numerator: FloatArray, denominator: FloatArray | IntArray, fill_value: float = 0.0
) -> FloatArray:
    """Return the elementwise quotient, or `fill_value` where `denominator` is not positive."""
    is_positive = denominator > 0
    return np.where(is_positive, numerator / np.where(is_positive, denominator, 1), fill_value)


def compute_nanmean(
    values: FloatArray, axis: int | tuple[int, ...], fill_value: float = 0.0
) -> FloatArray:
    """Return the float64 mean along `axis`, ignoring NaN, or `fill_value` where all are NaN."""
    is_valid = ~np.isnan(values)
    return safe_divide(np.sum(values, axis, float, where=is_valid), is_valid.sum(axis), fill_value)


def has_any_valid(values: FloatArray, axis: int | tuple[int, ...]) -> BoolArray:
    """Return True where at least one value along `axis` is not NaN."""
    return np.asarray(~np.isnan(values).all(axis))


def fill_nan_with_zero(values: FloatArray) -> FloatArray:
    """Replace NaN with zero. Unlike `np.nan_to_num`, this keeps infinite values."""
    return np.where(np.isnan(values), 0, values)


def concatenate_chunks(chunks: Sequence[ChunkT]) -> ChunkT:
    """Concatenate chunks along their first axis, the site axis.

    A chunk is an array, or a tuple or dataclass whose members are chunks.
    """
    untyped_chunks: Any = chunks
    first = untyped_chunks[0]
    if len(chunks) == 1:
        return chunks[0]
    if isinstance(first, np.ndarray):
        return cast(ChunkT, np.concatenate(untyped_chunks))
    if isinstance(first, tuple):
        return cast(ChunkT, tuple(map(concatenate_chunks, zip(*untyped_chunks, strict=True))))
    members = {
        field.name: concatenate_chunks([getattr(chunk, field.name) for chunk in chunks])
        for field in fields(first)
    }
    return cast(ChunkT, replace(first, **members))


def sample_indices(population: IntArray | int, max_count: int) -> IntArray:
    """Sample up to `max_count` of `population` without replacement, with a fixed seed.

    An integer `population` stands for `range(population)`.
    """
    return np.random.default_rng(0).permutation(population)[:max_count]


def split_into_chunks(indices: IntArray, max_size: float) -> list[IntArray]:
    """Split `indices` into consecutive chunks of nearly equal size.

    Each chunk has at most `max_size` elements, or one element if `max_size` is below 1.
    """
    return np.array_split(indices, -(-len(indices) // max(int(max_size), 1)))
