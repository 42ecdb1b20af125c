"""Turning what a caller passes into arrays and settings, or into a message that says what is wrong with it."""

import operator
from collections.abc import Sequence
from typing import Any, Literal, TypeVar

import numpy as np

from convscope_core.arrays import Array, shape_text
from convscope_core.errors import InputError
from convscope_core.window import PADDING_MODES, PADDING_NAMES, Padding, PaddingMode, Pair

Size = int | Sequence[int]
AnyPadding = int | str | Sequence[int | Sequence[int]]
Layout = Literal["chw", "hwc"]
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


def as_images(value: Any, layout: Layout | None, name: str = "x") -> Array:
    """Return an (H, W), (C, H, W) or (N, C, H, W) array."""
    array = as_array(value, name)
    if not 2 <= array.ndim <= 4:
        raise InputError(f"{name} must be (H, W), (C, H, W) or (N, C, H, W), but its shape is {array.shape}.")
    if layout not in (None, "chw", "hwc"):
        raise InputError(f'layout must be "chw" or "hwc", not {layout!r}.')
    if layout is None and array.ndim == 3 and array.shape[0] > 4 and array.shape[2] in (3, 4):
        raise InputError(
            f'{name} is {shape_text(array.shape)}, which looks channels-last. Pass layout="hwc" if it is, '
            f'or layout="chw" if it really has {array.shape[0]} channels.'
        )
    return np.moveaxis(array, -1, -3) if layout == "hwc" and array.ndim > 2 else array


def as_whole_number(value: Any, name: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise InputError(f"{name} must be a whole number, not {value!r}.") from None


def as_pair(value: Any, name: str) -> Pair:
    try:
        items = list(value) if np.iterable(value) else [value]
        first, second = map(operator.index, items * 2 if len(items) == 1 else items)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a whole number or a pair of them, not {value!r}.") from None
    return first, second


def as_padding(value: Any) -> Padding:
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
