"""Array types, and the few rules about arrays that the whole engine shares."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from convscope_core.util.cancellation import checkpoint

Array = NDArray[Any]
Shape = tuple[int, int, int]
"""Channels, rows, columns."""

CACHE_LINE = 64
WORTH_ALIGNING = 256
"""The size of a cache line, in bytes."""
CELLS_AT_ONCE = 4_000_000
"""The most cells that are copied between two checkpoints."""


def working_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return the precision in which input of this type is computed."""
    narrow = (dtype.kind == "f" and dtype.itemsize == 4) or (dtype.kind in "iu" and dtype.itemsize <= 2)
    return np.dtype(np.float32 if narrow else np.float64)


def converted(values: Array, dtype: DTypeLike) -> Array:
    """Like `np.ascontiguousarray`, but a large array is copied in parts, with checkpoints between."""
    if values.size <= CELLS_AT_ONCE or (values.dtype == dtype and values.flags.c_contiguous):
        return np.ascontiguousarray(values, dtype)
    result = np.empty(values.shape, dtype)
    copy_in_parts(values, result)
    return result


def copy_in_parts(values: Array, result: Array) -> None:
    count = math.ceil(values.size / CELLS_AT_ONCE)
    # The outermost axis that is long enough keeps each part together in memory.
    axis = int(np.argmax(np.minimum(values.shape, count)))
    for source, target in zip(np.array_split(values, count, axis), np.array_split(result, count, axis), strict=True):
        checkpoint()
        target[...] = source


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike, allocate: Callable[..., Array] = np.empty) -> Array:
    """Return an array that starts on a cache line, so that no vector load straddles two, unless it is tiny."""
    count = math.prod(shape)
    if count < WORTH_ALIGNING:
        return allocate(shape, dtype)
    size = count * np.dtype(dtype).itemsize
    raw = allocate(size + CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    return aligned_empty(shape, dtype, np.zeros)


def shape_text(shape: Iterable[int | str]) -> str:
    """Write a shape as 3 × 5 × 5."""
    return " × ".join(map(str, shape))


def volume_text(shape: tuple[int, ...]) -> str:
    """Write a (C, H, W) shape, leaving out a single channel."""
    return shape_text(shape[1:] if shape[0] == 1 else shape)


def sample(values: Array, count: int = 2000) -> Array:
    """Return roughly `count` evenly spaced values, in 64 bits."""
    return np.asarray(values).flat[:: values.size // count | 1].astype(np.float64)


def finite_range(values: Array) -> tuple[float, float]:
    """Return the least and the greatest finite value, or zeros if there is none."""
    low, high = float(values.min()), float(values.max())
    if np.isfinite(low) and np.isfinite(high):
        return low, high
    finite = values[np.isfinite(values)]
    return finite_range(finite) if finite.size else (0.0, 0.0)
