"""Gradient descent on one filter: from random weights to a hidden kernel, seeing only that kernel's output."""

import math
from dataclasses import dataclass

import msgspec
import numpy as np

from convscope_core.nn.executor import Executor
from convscope_core.nn.functional import conv2d
from convscope_core.nn.graph import Graph, chain
from convscope_core.ops.conv import Conv
from convscope_core.util.arrays import Array
from convscope_core.util.errors import InputError

SIDE = 128
LARGEST_KERNEL = 9
MOST_STEPS = 4000
CLOSE_ENOUGH = 2e-4
"""The error, as a part of the largest hidden weight, at which the numbers on screen read as the hidden ones."""


class Learning(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The settings of the descent."""

    rate: float = 0.5
    """The step size, in units of one over the loss's steepest curvature. Plain descent diverges from 2."""
    momentum: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        if not (0 < self.rate <= 100 and self.seed >= 0):
            raise InputError("The step size must be above 0 and at most 100.")


@dataclass(frozen=True, eq=False)
class Descent:
    """The whole descent, worked out in advance so that it can be scrubbed."""

    photo_name: str
    photo: Array
    """The picture, (H, W), with mean 0 and variance 1."""
    hidden: Array
    rate: float
    momentum: float
    kernels: Array
    """The weights before each step, and after the last."""
    gradients: Array
    losses: Array
    outcome: str

    def output(self, kernel: Array) -> Array:
        return conv2d(self.photo, kernel)


def _standardised(values: Array) -> Array:
    """Thin a picture without smoothing: the less alike neighbours are, the easier their weights are to tell apart."""
    step = max(min(values.shape) // SIDE, 1)
    values = values[::step, ::step]
    top, left = (max(length - SIDE, 0) // 2 for length in values.shape)
    photo = values[top : top + SIDE, left : left + SIDE].astype(np.float64)
    if not (np.isfinite(photo).all() and photo.std() > 0):
        raise InputError("A filter cannot be learned from a flat picture, or one with values that are not finite.")
    return np.asarray((photo - photo.mean()) / photo.std())


def descend(name: str, picture: Array, hidden: Array, settings: Learning) -> Descent:
    """Learn a kernel from a gray picture of this name. The loss is half the mean squared error."""
    photo = _standardised(picture)
    if max(hidden.shape) > LARGEST_KERNEL or not np.isfinite(hidden).all():
        raise InputError(f"The hidden kernel can be up to {LARGEST_KERNEL} × {LARGEST_KERNEL}, with finite weights.")
    graph = Graph((1, photo.shape[0], photo.shape[1]), chain([Conv(1, hidden.shape)]))
    parameters = graph.split(np.zeros(graph.parameter_count))
    grads = graph.split(np.zeros(graph.parameter_count))
    executor = Executor(graph, parameters, photo[None, None, ..., None], goes_back=True)

    def loss_and_gradient(kernel: Array, target: Array | float) -> tuple[float, Array]:
        parameters[0]["weight"][...] = kernel
        error = executor.forward() - target
        executor.backward(error, grads, to_input=False)
        return float(np.vdot(error, error)) / 2 / error.size, grads[0]["weight"][0, 0] / error.size

    # The loss curves most steeply along one direction, and that sets the largest safe rate. Power iteration finds it.
    random = np.random.default_rng(settings.seed)
    direction = 1 + random.random(hidden.shape)
    for _ in range(12):
        direction = loss_and_gradient(direction / np.linalg.norm(direction), 0)[1]
    rate = float(f"{settings.rate / np.linalg.norm(direction):.2g}")
    momentum = (0.9 if hidden.size <= 16 else 0.97) if settings.momentum else 0.0

    size = float(np.abs(hidden).max()) or 1.0
    target = conv2d(photo, hidden)[..., None]
    kernel = random.normal(0, size / 2, hidden.shape)
    velocity = np.zeros(hidden.shape)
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
    return Descent(
        photo_name=name,
        photo=photo,
        hidden=hidden,
        rate=rate,
        momentum=momentum,
        kernels=kernels,
        gradients=gradients,
        losses=losses,
        outcome=outcome,
    )
