"""Array types, and the few rules about arrays that the whole engine shares."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Shape = tuple[int, int, int]
"""Channels, rows, columns."""

CACHE_LINE = 64


def working_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return the precision in which input of this type is computed."""
    narrow = (dtype.kind == "f" and dtype.itemsize == 4) or (dtype.kind in "iu" and dtype.itemsize <= 2)
    return np.dtype(np.float32 if narrow else np.float64)


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike, allocate: Callable[..., Array] = np.empty) -> Array:
    """Return an array that starts on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = allocate(size + CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    return aligned_empty(shape, dtype, np.zeros)


def shape_text(shape: Iterable[int | str]) -> str:
    return " × ".join(map(str, shape))
