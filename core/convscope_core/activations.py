"""Activations and their gradients. Both work in place, and a gradient needs only the activation's output."""

import numpy as np

from convscope_core.arrays import Array
from convscope_core.layers import Activation
from convscope_core.loops import compiled


@compiled
def _rectify(values: Array, slope: float) -> None:
    leak, zero = values.dtype.type(slope), values.dtype.type(0)
    for i in range(values.size):
        # Not slope · value for ReLU, which would give −0 and turn −∞ into NaN.
        low = values[i] * leak if slope else zero
        values[i] = low if values[i] <= 0 else values[i]


@compiled
def _rectify_backward(outputs: Array, gradient: Array, slope: float) -> None:
    leak, zero = gradient.dtype.type(slope), gradient.dtype.type(0)
    for i in range(gradient.size):
        low = gradient[i] * leak if slope else zero
        gradient[i] = low if outputs[i] <= 0 else gradient[i]


def activate(activation: Activation, values: Array) -> Array:
    """Overwrite a contiguous array with its activation."""
    match activation.kind:
        case "sigmoid":
            with np.errstate(over="ignore"):
                np.exp(np.negative(values, out=values), out=values)
            np.reciprocal(np.add(values, 1, out=values), out=values)
        case "tanh":
            np.tanh(values, out=values)
        case _:
            _rectify(values.ravel(), activation.leak)
    return values


def activate_backward(activation: Activation, outputs: Array, gradient: Array) -> Array:
    """Overwrite the gradient at the activation's output with the one at its input."""
    match activation.kind:
        case "sigmoid":
            gradient *= outputs * (1 - outputs)
        case "tanh":
            gradient *= 1 - outputs * outputs
        case _:
            _rectify_backward(outputs.ravel(), gradient.ravel(), activation.leak)
    return gradient
