"""How loops are compiled and cached.

This uses numba's private API, so pyproject.toml admits no numba newer than the one that the tests have passed on.
"""

import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.codegen import get_host_cpu_features
from numba.core.runtime import rtsys

from convscope_core.util.threads import abandonable

Loop = TypeVar("Loop", bound=Callable[..., Any])

unsigned: Callable[[int], int] = numba.uint64
"""Spares an index the check for negative values, which would stop a loop from vectorising."""
variable: Callable[[int], int] = numba.int64
"""Stops numba from compiling a helper again for a counter's first value."""

HAS_WIDE_REGISTERS = "+avx512f" in (
    get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES
)
"""With AVX-512 a register holds twice as much, so a loop needs twice as many sums in flight to keep it busy."""

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_SETTINGS = f"{__file__} {numba.__version__} {sys.version} {bool(numba.config.BOUNDSCHECK)}"
BUILD = f"{zlib.crc32(_SOURCES + _SETTINGS.encode(errors='replace')):x}"
"""Changes whenever the loops need compiling again. Loops that check their bounds are a build of their own."""


class _OptionalCache(FunctionCache):  # type: ignore[misc]
    """A damaged cache or a full disk costs a compilation, and nothing more."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Machine code needs only the runtime. numba would first import its whole compiler, and SciPy with it.
        rtsys.initialize(context)
        entry = self._read(self._index_key(signature, context.codegen()))
        if entry is None:
            return None
        try:
            return self._impl.rebuild(context, entry)
        except RuntimeError:  # LLVM cannot parse the code.
            return None

    def _read(self, key: Any) -> Any:
        with suppress(Exception):  # A damaged pickle can raise anything.
            return self._cache_file.load(key)
        try:
            self.flush()
        except OSError:
            self.disable()
            return None
        # The cache is empty now, so what still fails is no damage, and is raised.
        return self._cache_file.load(key)

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, result)


def compiled(loop: Loop) -> Loop:
    # numba's cache misses edits to a callee in another file, so its entries are named after all of these files.
    loop.__qualname__ += f"_{BUILD}"
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(loop)
    try:
        dispatcher._cache = _OptionalCache(loop)
    except RuntimeError as error:
        if "no locator available" not in str(error):  # numba's words for having no folder to write to.
            raise
    # A first call compiles for up to a minute, which must not hold off Ctrl-C or Cancel.
    compile_for = dispatcher._compile_for_args
    dispatcher._compile_for_args = lambda *arguments: abandonable(lambda: compile_for(*arguments))
    return cast(Loop, dispatcher)


def inlined(loop: Loop) -> Loop:
    """Compile into each caller, with constant arguments folded in."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False, "forceinline": True}
    return cast(Loop, numba.njit(error_model="numpy", **options)(loop))
