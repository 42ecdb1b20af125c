"""Whole families of mistakes, each made by one rule."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from convscope_core.arrays import Array
from convscope_core.debugging.mistakes.entry import POOLS_BACK, SLIDING, WEIGHTED, Change, Mistake, on
from convscope_core.debugging.recipe import Recipe
from convscope_core.window import Axis, Window

Order = tuple[int, ...]
AXIS_RULES = ("outputs", "step", "shift", "visited", "sources", "targets", "target_size", "counted")
ALREADY_LOPSIDED = {
    "strides swapped", "one stride", "stride on one axis", "square window", "window sides swapped", "square output",
    "early return", "shared rows", "paddings swapped", "one padding", "centred kernel index",
}  # fmt: skip
USE_TRANSPOSE = "A reshape never moves an axis: transpose first, so that the axes are in the order that you reshape to."


def _written_in(order: Order, array: Array) -> Array:
    return array.transpose(order).reshape(array.shape)


def _read_in(order: Order, array: Array) -> Array:
    return array.reshape([array.shape[axis] for axis in order]).transpose(np.argsort(order))


def _orders(rank: int) -> list[Order]:
    return list(itertools.permutations(range(rank)))[1:]


def scrambles() -> Iterator[Mistake]:
    """Yield every way to reshape an array whose axes needed transposing, and to leave a result's axes out of order."""
    arrays = (
        ("weights", "The weights are", WEIGHTED),
        ("x", "The input is", "conv dk max avg"),
        ("grad", "The arriving gradient is", f"dx dk db {POOLS_BACK}"),
    )
    for scramble in (_written_in, _read_in):
        for (field, subject, quantities), order in itertools.product(arrays, _orders(4)):
            message = f"{subject} scrambled by a reshape. {USE_TRANSPOSE}"
            yield Mistake(f"{field} scrambled", quantities, message, on(field, partial(scramble, order)))
        for order in _orders(3) + _orders(4):
            message = f"The result is scrambled by a reshape. {USE_TRANSPOSE}"
            yield Mistake("result scrambled", SLIDING, message, undo=partial(scramble, order))
    for order in _orders(3) + _orders(4):
        message = "The result has the right values, but its axes are in the wrong order. Transpose it."
        yield Mistake("axes out of order", SLIDING, message, undo=partial(np.transpose, axes=order))


def _confined(change: Change, index: int, right: Recipe) -> Recipe:
    wrong, axes = change(right), list(right.window.axes)
    axes[index] = wrong.window.axes[index]

    def rule(name: str) -> Callable[..., Any]:
        def follow(axis: Axis, *rest: Array) -> Any:
            return getattr(wrong if axis is axes[index] else right, name)(axis, *rest)

        return follow

    rules: dict[str, Any] = {name: rule(name) for name in AXIS_RULES}
    return replace(right, window=Window(*axes), **rules)


def on_one_axis(mistakes: Iterable[Mistake]) -> Iterator[Mistake]:
    """Yield each mistake of geometry as made in only one of the two lines that work out rows and columns."""
    for mistake, (index, side) in itertools.product(mistakes, enumerate(("height", "width"))):
        if mistake.change and mistake.name not in ALREADY_LOPSIDED:
            message = f"Along the {side} only: {mistake.message[0].lower()}{mistake.message[1:]}"
            yield replace(mistake, message=message, change=partial(_confined, mistake.change, index))
