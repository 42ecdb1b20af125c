"""Activations and their gradients on contiguous arrays, by default in place."""

from convscope_core.kernels import pointwise
from convscope_core.kernels.command_buffer import Run, now
from convscope_core.ops.op import Activation
from convscope_core.util.arrays import Array

_KINDS = {
    "relu": pointwise.RELU,
    "leaky_relu": pointwise.LEAKY_RELU,
    "sigmoid": pointwise.SIGMOID,
    "tanh": pointwise.TANH,
}


def activate(activation: Activation, values: Array, out: Array | None = None, run: Run = now) -> Array:
    out = values if out is None else out
    run(pointwise.activate, values.ravel(), out.ravel(), _KINDS[activation.kind], float(activation.slope))
    return out


def activate_backward(activation: Activation, outputs: Array, gradient: Array, run: Run = now) -> Array:
    """Overwrite the gradient at the activation's output with the one at its input."""
    run(
        pointwise.activate_backward, outputs.ravel(), gradient.ravel(), _KINDS[activation.kind], float(activation.slope)
    )
    return gradient
