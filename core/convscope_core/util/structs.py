"""Frozen values that hold arrays."""

import math
from numbers import Real
from typing import Any

import msgspec
import numpy as np

from convscope_core.util.arrays import Array


class FrozenStruct(msgspec.Struct, frozen=True, eq=False, forbid_unknown_fields=True):
    """Compared and hashed by identity, so one with arrays can key a cache. `same` compares contents."""


def same(first: Any, second: Any) -> bool:
    """Compare documents, or parts of them, by content."""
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


def arrays_in(part: Any) -> list[Array]:
    if isinstance(part, FrozenStruct | tuple):
        fields = part if isinstance(part, tuple) else msgspec.structs.astuple(part)
        return [array for field in fields for array in arrays_in(field)]
    return [part] if isinstance(part, np.ndarray) else []
