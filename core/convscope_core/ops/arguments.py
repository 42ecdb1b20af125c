"""Turning what a caller passes into arrays and settings, or into a message that says what is wrong with it."""

import operator
from collections.abc import Collection, Sequence
from typing import Any, TypeVar

import numpy as np

from convscope_core.io.layout import Layout, channels_first, layout_of
from convscope_core.ops.geometry import PADDING_MODES, PADDING_NAMES, Padding, PaddingMode, Pair
from convscope_core.util.arrays import Array, shape_text
from convscope_core.util.errors import InputError

Size = int | Sequence[int]
AnyPadding = int | str | Sequence[int | Sequence[int]]
Choice = TypeVar("Choice", bound=str)


def as_array(value: Any, name: str) -> Array:
    """Return real numbers as an array, without copying. Tensors are taken without importing their library."""
    try:
        array = np.asarray(value.detach() if hasattr(value, "detach") else value)
    except ValueError as error:
        raise InputError(f"{name} is not a rectangular array: its rows differ in length.") from error
    except (TypeError, RuntimeError) as error:
        raise InputError(f"{name} cannot be read as an array: {error}") from error
    if array.dtype.kind not in "biuf":
        found = {"c": "complex numbers", "U": "text", "S": "text"}.get(array.dtype.kind, "other objects")
        raise InputError(f"{name} must hold real numbers, not {'None' if value is None else found}.")
    if array.size == 0:
        raise InputError(f"{name} is empty: its shape is {shape_text(array.shape)}.")
    return array


def as_images(value: Any, layout: str | None, channels: Collection[int] = ()) -> tuple[Array, Layout]:
    """Return `x` as (H, W), (C, H, W) or (N, C, H, W), and the layout that it came in."""
    array = as_array(value, "x")
    if not 2 <= array.ndim <= 4:
        raise InputError(f"x must be (H, W), (C, H, W) or (N, C, H, W), but its shape is {array.shape}.")
    layout = layout_of(array.shape, layout, channels=channels, in_call=True)
    return channels_first(array, layout), layout


def kernel_channels(kernel: Any, groups: Any = 1, *, transposed: bool = False) -> tuple[int, ...]:
    """Return the number of channels that a kernel is for, or nothing if it takes any."""
    shape = as_array(kernel, "kernel").shape
    if len(shape) not in (3, 4):
        return ()
    return (shape[0] if transposed else shape[-3] * as_whole_number(groups, "groups"),)


def as_whole_number(value: Any, name: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise InputError(f"{name} must be a whole number, not {value!r}.") from None


def as_pair(value: Any, name: str) -> Pair:
    if type(value) is int:
        return value, value
    try:
        items = list(value) if np.iterable(value) else [value]
        first, second = map(operator.index, items * 2 if len(items) == 1 else items)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a whole number or a pair of them, not {value!r}.") from None
    return first, second


def as_padding(value: Any) -> Padding:
    if type(value) is int:
        return (value, value), (value, value)
    if isinstance(value, str):
        return one_of(value, PADDING_NAMES, "padding")
    sides = list(value) if np.iterable(value) else [value]
    if len(sides) not in (1, 2):
        raise InputError(f"padding must be a number, (rows, columns) or ((top, bottom), (left, right)), not {value!r}.")
    return as_pair(sides[0], "padding"), as_pair(sides[-1], "padding")


def as_padding_mode(value: Any) -> PaddingMode:
    return one_of(value, PADDING_MODES, "padding_mode")


def one_of(value: Any, options: Sequence[Choice], name: str) -> Choice:
    for option in options:
        if isinstance(value, str) and value == option:
            return option
    raise InputError(f"{name} must be one of {', '.join(options)}; not {value!r}.")
