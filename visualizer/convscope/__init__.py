"""Convscope's Python interface. Importing it loads no Qt, and the engine loads on first use."""

import importlib
from typing import TYPE_CHECKING, Any

from convscope_core.util.errors import InputError

if TYPE_CHECKING:
    from convscope.app.showing import show
    from convscope_core.checker.checking import check
    from convscope_core.checker.diagnosis import diagnose
    from convscope_core.formats.loaded_network import load_network
    from convscope_core.io.loading import load
    from convscope_core.nn.functional import (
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
    "check": "convscope_core.checker.checking",
    "diagnose": "convscope_core.checker.diagnosis",
    "load": "convscope_core.io.loading",
    "load_network": "convscope_core.formats.loaded_network",
    "show": "convscope.app.showing",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'convscope' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(_HOMES.get(name, "convscope_core.nn.functional")), name)
    return value


def __dir__() -> list[str]:
    return __all__
