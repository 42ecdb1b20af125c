"""Gradient descent on one filter: from random weights to a hidden kernel, seeing only that kernel's output."""

import math
from dataclasses import dataclass

import numpy as np

from convscope_core.document.document import Document
from convscope_core.document.samples import sample
from convscope_core.explain.trace import input_grid
from convscope_core.ops.conv_runners import Convolution
from convscope_core.ops.geometry import Window
from convscope_core.util.arrays import Array
from convscope_core.util.errors import InputError

SIDE = 128
SMALLEST_SIDE = 48
LARGEST_KERNEL = 9
MOST_STEPS = 4000
CLOSE_ENOUGH = 2e-4
"""As a part of the largest hidden weight: the numbers on screen then read as the hidden ones."""


@dataclass(frozen=True, eq=False)
class Descent:
    """The whole descent, worked out in advance so that it can be scrubbed."""

    photo_name: str
    photo: Array
    """(H, W), with mean 0 and variance 1."""
    hidden: Array
    rate: float
    momentum: float
    kernels: Array
    """The weights before each step, and after the last."""
    gradients: Array
    losses: Array
    outcome: str

    def output(self, kernel: Array) -> Array:
        return _convolution(self.photo, kernel).forward(self.photo[None, None, ..., None], np.zeros(1))[0, 0, ..., 0]


def _convolution(photo: Array, kernel: Array) -> Convolution:
    return Convolution(
        Window.over((photo.shape[0], photo.shape[1]), (kernel.shape[0], kernel.shape[1])), kernel[None, None]
    )


def _photo(document: Document) -> tuple[str, Array]:
    """Thin the input without smoothing: the less alike neighbours are, the easier their weights are to tell apart."""
    source = document.source if min(document.plane) >= SMALLEST_SIDE else sample("camera")
    values = input_grid(source, True).array.whole()[0]
    step = max(min(values.shape) // SIDE, 1)
    values = values[::step, ::step]
    top, left = (max(length - SIDE, 0) // 2 for length in values.shape)
    photo = values[top : top + SIDE, left : left + SIDE].astype(np.float64)
    if not (np.isfinite(photo).all() and photo.std() > 0):
        raise InputError("A filter cannot be learned from a flat picture, or one with values that are not finite.")
    return source.name, (photo - photo.mean()) / photo.std()


def descend(document: Document) -> Descent:
    """The hidden kernel is the selected filter's first slice. The loss is half the mean squared error."""
    hidden, settings, (name, photo) = document.bank.kernel[0], document.learning, _photo(document)
    if max(hidden.shape) > LARGEST_KERNEL or not np.isfinite(hidden).all():
        raise InputError(f"The hidden kernel can be up to {LARGEST_KERNEL} × {LARGEST_KERNEL}, with finite weights.")
    stack, no_bias = photo[None, None, ..., None], np.zeros(1)

    def loss_and_gradient(kernel: Array, target: Array | float) -> tuple[float, Array]:
        convolution = _convolution(photo, kernel)
        error = convolution.forward(stack, no_bias) - target
        return float(np.vdot(error, error)) / 2 / error.size, convolution.kernel_gradient(stack, error)[
            0, 0
        ] / error.size

    # The loss curves most steeply along one direction, and that sets the largest safe rate. Power iteration finds it.
    random = np.random.default_rng(settings.seed)
    direction = 1 + random.random(hidden.shape)
    for _ in range(12):
        direction = loss_and_gradient(direction / np.linalg.norm(direction), 0)[1]
    rate = float(f"{settings.rate / np.linalg.norm(direction):.2g}")
    momentum = (0.9 if hidden.size <= 16 else 0.97) * settings.momentum

    size = float(np.abs(hidden).max()) or 1.0
    target = _convolution(photo, hidden).forward(stack, no_bias)
    kernel, velocity = random.normal(0, size / 2, hidden.shape), np.zeros(hidden.shape)
    history = []
    outcome = f"After {MOST_STEPS:,} steps it is not there yet."
    with np.errstate(all="ignore"):
        for _ in range(MOST_STEPS + 1):
            loss, gradient = loss_and_gradient(kernel, target)
            history.append((kernel, gradient, loss))
            if np.abs(kernel - hidden).max() < CLOSE_ENOUGH * size:
                outcome = "Found: the weights are the hidden ones."
                break
            if not (math.isfinite(loss) and loss <= 1e6 * history[0][2]):
                outcome = "The steps are too large, and the loss runs away. Lower the step size."
                break
            velocity = momentum * velocity + gradient
            kernel = kernel - rate * velocity
    kernels, gradients, losses = map(np.array, zip(*history, strict=True))
    return Descent(name, photo, hidden, rate, momentum, kernels, gradients, losses, outcome)
