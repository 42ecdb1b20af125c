"""Frozen values that hold arrays."""

import math
from numbers import Real
from typing import Any

import msgspec
import numpy as np

from convscope_core.util.arrays import Array


class FrozenStruct(msgspec.Struct, frozen=True, eq=False, forbid_unknown_fields=True):
    """An immutable record that is compared and hashed by identity, so that one with arrays can key a cache.

    `same` compares contents.
    """


def same(first: Any, second: Any) -> bool:
    """Compare structs, tuples, arrays or numbers by content. NaN equals NaN."""
    if first is second:
        return True
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return first.dtype == second.dtype and np.array_equal(first, second, equal_nan=True)
    if isinstance(first, Real) and isinstance(second, Real):
        return bool(first == second) or (math.isnan(first) and math.isnan(second))
    if type(first) is not type(second):
        return False
    if isinstance(first, msgspec.Struct):
        return all(map(same, msgspec.structs.astuple(first), msgspec.structs.astuple(second)))
    if isinstance(first, tuple):
        return len(first) == len(second) and all(map(same, first, second))
    return bool(first == second)


def arrays_in(value: Any) -> list[Array]:
    """Return every array in a struct or a tuple, at any depth."""
    if isinstance(value, FrozenStruct | tuple):
        fields = value if isinstance(value, tuple) else msgspec.structs.astuple(value)
        return [array for field in fields for array in arrays_in(field)]
    return [value] if isinstance(value, np.ndarray) else []
