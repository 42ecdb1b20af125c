"""Convscope's Python interface. Importing it loads no Qt, and the engine loads on first use."""

import importlib
from typing import TYPE_CHECKING, Any

from convscope_core.errors import InputError

if TYPE_CHECKING:
    from convscope.showing import show
    from convscope_core.debugging.checking import check
    from convscope_core.debugging.diagnosis import diagnose
    from convscope_core.files.loading import load
    from convscope_core.models.runnable import load_network
    from convscope_core.ops import (
        avg_pool2d,
        avg_pool2d_backward,
        conv2d,
        conv2d_backward,
        conv_transpose2d,
        conv_transpose2d_backward,
        max_pool2d,
        max_pool2d_backward,
    )

__all__ = [
    "InputError",
    "avg_pool2d",
    "avg_pool2d_backward",
    "check",
    "conv2d",
    "conv2d_backward",
    "conv_transpose2d",
    "conv_transpose2d_backward",
    "diagnose",
    "load",
    "load_network",
    "max_pool2d",
    "max_pool2d_backward",
    "show",
]

_HOMES = {
    "check": "convscope_core.debugging.checking",
    "diagnose": "convscope_core.debugging.diagnosis",
    "load": "convscope_core.files.loading",
    "load_network": "convscope_core.models.runnable",
    "show": "convscope.showing",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'convscope' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(_HOMES.get(name, "convscope_core.ops")), name)
    return value


def __dir__() -> list[str]:
    return __all__
