"""How loops are compiled and cached."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Loop = TypeVar("Loop", bound=Callable[..., Any])

unsigned: Callable[[int], int] = numba.uint64
"""Spares an index the check for negative values, which would stop a loop from vectorising."""
variable: Callable[[int], int] = numba.int64
"""Stops numba from compiling a helper again for a counter's first value."""

_SOURCES = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def compiled(loop: Loop) -> Loop:
    # numba's cache misses edits to a callee in another file, so its entries are named after all of these files.
    loop.__qualname__ += f"_{_SOURCES:x}"
    return cast(Loop, numba.njit(nogil=True, cache=True, error_model="numpy", no_cfunc_wrapper=True)(loop))


def inlined(loop: Loop) -> Loop:
    """Compile into each caller, with constant arguments folded in."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False, "forceinline": True}
    return cast(Loop, numba.njit(error_model="numpy", **options)(loop))
