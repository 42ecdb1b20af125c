"""How far a right gradient may lie from ours, where rounding decides the side of a kink or the winner of a tie."""

from typing import Literal

import numpy as np

from convscope_core.explain.backward.values import BackwardPass, as_maps
from convscope_core.ops.activation import Activation
from convscope_core.ops.near_ties import Contest
from convscope_core.ops.pool import Pooling
from convscope_core.util.arrays import Array

GradientName = Literal["unpool", "kernel", "bias", "input"]
"""The gradient at the pooling's input, or one of the convolution's three."""


def _takes_max(backward: BackwardPass, node: int) -> bool:
    op = backward.graph.layers[node]
    return isinstance(op, Pooling) and op.takes_max


def _planes(stack: Array) -> Array:
    return stack.reshape(-1, *stack.shape[2:4])


def _contest(backward: BackwardPass, node: int) -> Contest:
    window = backward.graph.window(node)
    assert window
    return Contest(backward.estimates.value(node - 1).map(_planes), window.rows.table(), window.columns.table())


def levelled(backward: BackwardPass, node: int) -> Array:
    """Return what a node pools, with the cells that tie made equal."""
    values = backward.value(node - 1).copy()
    if _takes_max(backward, node):
        largest = _planes(backward.value(node))
        for cells, ties in _contest(backward, node).ties():
            values.put(cells[ties], largest[ties])
    return values


@np.errstate(all="ignore")
def nearest_right(backward: BackwardPass, name: GradientName, answer: Array, expected: Array) -> Array | None:
    """Return the right gradient that is nearest to an answer, or None if only the expected one will do."""
    if answer.shape != expected.shape or _is_exact(backward):
        return None
    value = backward.graph.output - 1 if name == "unpool" else 0
    low, high = _limits(backward, value)
    # An answer at the very end of the range has its own rounding too.
    middle = (low + high) / 2 - backward.gradient(value)
    reach = (high - low) * 0.50001
    if not reach.any():
        return None
    if name == "kernel":
        middle = backward.kernel_gradient_of(middle, backward.x)
        reach = backward.kernel_gradient_of(reach, np.abs(backward.x))
    elif name == "input":
        middle = as_maps(backward.carried_back(0, middle))
        reach = as_maps(backward.carried_back(0, reach, by_size=True))
    elif name == "bias":
        middle = middle.sum(axis=(0, 2, 3, 4))
        reach = reach.sum(axis=(0, 2, 3, 4))
    else:
        middle = as_maps(middle)
        reach = as_maps(reach)
    # The question may be about the selected filter alone.
    first = backward.selected * expected.size if middle.size > expected.size else 0
    least, most = (
        np.ravel(end)[first:][: expected.size].reshape(expected.shape) for end in (middle - reach, middle + reach)
    )
    nearest = np.clip(answer, expected + least, expected + most)
    # Whichever cell wins, each gradient goes back once.
    given = backward.grad_output
    if name == "unpool" and abs(nearest.sum() - given.sum()) > 1e-4 * np.abs(given).sum():
        return None
    return np.asarray(nearest)


def _is_exact(backward: BackwardPass) -> bool:
    """Say whether the sums are of whole numbers, halves and the like, which come to the same in any order."""
    tensors = backward.parameters.get(0)
    return not tensors or all((256 * values % 1 == 0).all() for values in (backward.x, *tensors.values()))


def _limits(backward: BackwardPass, value: int) -> tuple[Array, Array]:
    """Return the least and the most that the gradient of each cell of a value may rightly be."""
    reader = value + 1
    op = backward.graph.layers[reader] if value < backward.graph.output else None
    if isinstance(op, Activation):
        slopes = [backward.slopes(reader)]
        if op.function.has_kink:
            x = backward.estimates.value(value)
            slopes.append(op.slopes(x.values + x.noise))
        corners = [gradient * each for gradient in _limits(backward, reader) for each in slopes]
        return np.min(corners, axis=0), np.max(corners, axis=0)
    if op and _takes_max(backward, reader):
        return _limits_before_maximum(backward, reader)
    return backward.gradient(value), backward.gradient(value)


def _limits_before_maximum(backward: BackwardPass, node: int) -> tuple[Array, Array]:
    contest = _contest(backward, node)
    gradient = backward.gradient(node)
    given = _planes(gradient)
    is_noisy = backward.estimates.value(node - 1).noise > 0
    # Most of ReLU's zeros are exact, and the first of those wins.
    has_noise = sum(ties & is_noisy.take(cells, mode="clip") for cells, ties in contest.ties()) > 0
    is_open = has_noise & (sum(ties for _, ties in contest.ties()) > 1)
    low = backward.carried_back(node, np.where(is_open, 0, given).reshape(gradient.shape))
    high = low.copy()
    for cells, ties in contest.ties():
        takes = ties & is_open
        np.add.at(low.reshape(-1), cells[takes], np.minimum(given[takes], 0))
        np.add.at(high.reshape(-1), cells[takes], np.maximum(given[takes], 0))
    return low, high
