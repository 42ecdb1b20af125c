"""An entry in the tables of mistakes, and the parts from which entries are made."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from convscope_core.checker.reference import ReferenceOp
from convscope_core.ops.geometry import Axis, PaddingName, Window
from convscope_core.util.arrays import Array

Mutation = Callable[[ReferenceOp], ReferenceOp]


@dataclass(frozen=True, eq=False)
class Mistake:
    """One way to go wrong: how to make it, and the message that names it and its fix."""

    name: str
    quantities: str
    """The `Quantity` names that it can spoil, divided by spaces."""
    message: str
    change: Mutation | None = None
    """What it does to the computation."""
    cells: Callable[[Array, ReferenceOp], Array] | None = None
    """What it does to each finished value."""
    undo: Callable[[Array], Array] | None = None
    """How to put back in order an answer that it has rearranged."""
    when: Callable[[ReferenceOp], Any] = lambda reference: True
    """A condition that keeps it from being named where its message would make no sense."""


def setting(**fields: Any) -> Mutation:
    """Set these fields of the reference."""
    return lambda reference: replace(reference, **fields)


def on(field: str, change: Callable[[Array], Array]) -> Mutation:
    """Change one array of the reference."""
    return lambda reference: replace(reference, **dict[str, Any]({field: change(getattr(reference, field))}))


def axes(change: Callable[[Axis], Axis]) -> Mutation:
    """Change both axes of the window."""
    return lambda reference: reference.with_axes(change)


def both(first: Mutation, second: Mutation) -> Mutation:
    return lambda reference: second(first(reference))


def padded(padding: PaddingName) -> Mutation:
    return axes(lambda axis: axis.padded_by(padding))


def only(index: Any) -> Callable[[Array], Array]:
    """Zero all of an array but `index`."""

    def keep(array: Array) -> Array:
        kept = np.zeros(array.shape, array.dtype)
        kept[index] = array[index]
        return kept

    return keep


def repeated(index: Any) -> Callable[[Array], Array]:
    """Fill an array with copies of its part at `index`."""
    return lambda array: np.broadcast_to(array[index], array.shape)


def exchanged(*fields: str) -> Mutation:
    """Give the rows these settings of the columns, and the columns those of the rows."""

    def change(reference: ReferenceOp) -> ReferenceOp:
        pairs = (reference.window.axes, reference.window.axes[::-1])
        new = (replace(own, **{field: getattr(other, field) for field in fields}) for own, other in pairs)
        return replace(reference, window=Window(*new))

    return change


def square(field: str, index: int) -> Mutation:
    """Use one axis's setting for both."""
    return lambda r: r.with_axes(lambda a: replace(a, **{field: getattr(r.window.axes[index], field)}))


def square_output(index: int) -> Mutation:
    """Use the output's length along one axis for both."""
    return lambda r: replace(r, outputs=lambda a: r.outputs(r.window.axes[index]))


def transposed_kernel(r: ReferenceOp) -> ReferenceOp:
    return replace(exchanged("taps")(r), weights=r.weights.mT)


def last_window(r: ReferenceOp) -> ReferenceOp:
    return replace(r, grad=only(np.s_[..., -1, -1])(r.grad))


def strided(r: ReferenceOp) -> bool:
    return any(axis.stride > 1 for axis in r.window.axes)


def has_padding(r: ReferenceOp) -> bool:
    return any(axis.before or axis.after for axis in r.window.axes)


def has_bias(r: ReferenceOp) -> bool:
    return bool(r.bias.any())


def has_channels(r: ReferenceOp) -> bool:
    return bool(r.weights.shape[1] > 1)


def has_filters(r: ReferenceOp) -> bool:
    return len(r.weights) > 1 and not r.shared_kernel


def has_batch(r: ReferenceOp) -> bool:
    return len(r.x) > 1


def area(r: ReferenceOp) -> int:
    return math.prod(r.window.size)


def turned(array: Array) -> Array:
    return array[..., ::-1, ::-1]


def unstrided(axis: Axis) -> int:
    """Return the length that the output would have with a stride of 1."""
    return axis.padded - axis.span + 1


def wrapping(axis: Axis, positions: Array) -> Array:
    """Return the pixel at each position, where Python takes a negative index from the far side."""
    at = positions - axis.before
    return np.where((at < 0) & (at >= -axis.size), at + axis.size, axis.sources(positions))


# Groups of quantities, for `Mistake.quantities`.
POOLS = "max avg"
FORWARD = f"conv {POOLS}"
POOLS_BACK = "max_dx avg_dx"
SCATTER = f"dx transposed {POOLS_BACK}"
SLIDING = f"{FORWARD} {SCATTER} dk"
EVERY = f"{SLIDING} db"
WEIGHTED = "conv dx transposed"

SIZE_RULE = "The size is (n + 2·padding − f) // stride + 1."
