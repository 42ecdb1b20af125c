"""How far a right gradient may lie from ours, where rounding decides the side of a kink or the winner of a tie."""

import numpy as np

from convscope_core.document.document import Question
from convscope_core.explain.backward.values import Flow
from convscope_core.ops.activation import activate_backward
from convscope_core.ops.ties import routed
from convscope_core.util.arrays import Array


def levelled(flow: Flow) -> Array:
    """Return what is pooled, with the cells that tie made equal."""
    values = flow.a.copy()
    if flow.pools_maxima:
        for cells, ties in flow.contest().ties():
            values.put(cells[ties], flow.y[ties])
    return values


@np.errstate(all="ignore")
def nearest_right(flow: Flow, question: Question, answer: Array, expected: Array) -> Array | None:
    """Return the right gradient that is nearest to an answer, or None if only the expected one will do."""
    if question in ("conv", "pool") or answer.shape != expected.shape or _is_exact(flow):
        return None
    low, high = _limits_of_grad_a(flow)
    if question != "unpool":
        corners = [gradient * slopes for gradient in (low, high) for slopes in _limits_of_slopes(flow)]
        low, high = np.min(corners, axis=0), np.max(corners, axis=0)
    ours = flow.grad_a if question == "unpool" else flow.grad_z
    # An answer at the very end of the range has its own rounding too.
    middle, reach = (low + high) / 2 - ours, (high - low) * 0.50001
    if not reach.any():
        return None
    if question == "kernel":
        middle, reach = map(flow.turned, map(flow.kernel_gradient, (middle, reach), (flow.x, np.abs(flow.x))))
    elif question == "input":
        middle, reach = map(flow.input_gradient, (middle, reach), (flow.weights, np.abs(flow.weights)))
    elif question == "bias":
        middle, reach = map(flow.bias_gradient, (middle, reach))
    # The question may be about the selected filter alone.
    first = flow.document.bank.selected * expected.size if middle.size > expected.size else 0
    least, most = (
        np.ravel(end)[first:][: expected.size].reshape(expected.shape) for end in (middle - reach, middle + reach)
    )
    nearest = np.clip(answer, expected + least, expected + most)
    # Whichever cell wins, each gradient goes back once.
    if question == "unpool" and abs(nearest.sum() - flow.grad_y.sum()) > 1e-4 * np.abs(flow.grad_y).sum():
        return None
    return np.asarray(nearest)


def _is_exact(flow: Flow) -> bool:
    """Whole numbers, halves and the like add up to the same in any order, so their corners go by the usual rules."""
    terms = flow.x, flow.weights, flow.document.bank.bias
    return not flow.document.convolves or all((256 * values % 1 == 0).all() for values in terms)


def _limits_of_grad_a(flow: Flow) -> tuple[Array, Array]:
    if not flow.pools_maxima:
        return flow.grad_a, flow.grad_a
    contest, is_noisy = flow.contest(), flow.activated(flow.estimated_z).noise > 0
    # Most of ReLU's zeros are exact, and the first of those wins.
    has_noise = sum(ties & is_noisy.take(cells, mode="clip") for cells, ties in contest.ties()) > 0
    is_open = has_noise & (sum(ties for _, ties in contest.ties()) > 1)
    low = routed(np.where(is_open, 0, flow.grad_y), flow.winners, flow.a)
    high = low.copy()
    for cells, ties in contest.ties():
        takes = ties & is_open
        np.add.at(low.reshape(-1), cells[takes], np.minimum(flow.grad_y[takes], 0))
        np.add.at(high.reshape(-1), cells[takes], np.maximum(flow.grad_y[takes], 0))
    return low, high


def _limits_of_slopes(flow: Flow) -> list[Array]:
    activation, z = flow.document.activation, flow.estimated_z
    if not activation:
        return [np.ones(1)]
    if not flow.rectifies:
        return [flow.slopes]
    return [flow.slopes, activate_backward(activation, z.values + z.noise, np.ones_like(z.values))]
