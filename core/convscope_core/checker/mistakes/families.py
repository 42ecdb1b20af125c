"""Whole families of mistakes, each made by one rule."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from convscope_core.checker.mistakes.entry import FORWARD, POOLS_BACK, SLIDING, WEIGHTED, Mistake, Mutation, on, setting
from convscope_core.checker.reference import ReferenceOp
from convscope_core.ops.geometry import Axis, Window
from convscope_core.util.arrays import Array

Order = tuple[int, ...]
AXIS_RULES = ("outputs", "step", "shift", "visited", "sources", "targets", "target_size", "counted")
ALREADY_ASYMMETRIC = {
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


def _picked(choice: Order, rows: Array, columns: Array) -> tuple[Array, Array]:
    """Return the two indices that `choice` takes from the row, the column and zero."""
    indices = (rows, columns, np.zeros_like(rows))
    return indices[choice[0]], indices[choice[1]]


def _read_at(choice: Order, array: Array) -> Array:
    rows, columns = _picked(choice, *np.indices(array.shape[2:]))
    return array[..., rows, columns]


def _moved_to(choice: Order, weights: Array) -> Array:
    """Move each weight to the offset at which the input is wrongly read, which comes to the same."""
    moved = np.zeros(weights.shape)
    np.add.at(moved.T, _picked(choice, *np.indices(weights.shape[2:]))[::-1], weights.transpose(2, 3, 1, 0))
    return moved


def wrong_indices() -> Iterator[Mistake]:
    """Yield every way to use one loop's counter for the other's, or to leave one out."""
    for choice in itertools.product(range(3), repeat=2):
        if choice in ((0, 1), (1, 0)):
            continue
        tap, output = (", ".join(letters[index] for index in choice) for letters in ("uv0", "ij0"))
        yield Mistake(
            "kernel index", WEIGHTED, f"The kernel is read at [{tap}]. Read it at [u, v], by both its row and column.",
            on("weights", partial(_read_at, choice)),
        )  # fmt: skip
        yield Mistake(
            "input index", "conv", f"Weight [u, v] meets the window's cell [{tap}]. Multiply it by x[i + u, j + v].",
            on("weights", partial(_moved_to, choice)),
        )  # fmt: skip
        yield Mistake(
            "window index", FORWARD,
            f"Output [i, j] is made from window [{output}]. Start the window at row i * stride, column j * stride.",
            setting(window_of=partial(_picked, choice)),
        )  # fmt: skip
        yield Mistake(
            "gradient index", f"dx dk db {POOLS_BACK}",
            f"Window [i, j] takes the arriving gradient at [{output}]. Read it at [i, j].",
            on("grad", partial(_read_at, choice)),
        )  # fmt: skip


def _confined(change: Mutation, index: int, right: ReferenceOp) -> ReferenceOp:
    """Make a mistake of geometry along one axis only."""
    wrong = change(right)
    axes = list(right.window.axes)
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
        if mistake.change and mistake.name not in ALREADY_ASYMMETRIC:
            message = f"Along the {side} only: {mistake.message[0].lower()}{mistake.message[1:]}"
            yield replace(mistake, message=message, change=partial(_confined, mistake.change, index))
