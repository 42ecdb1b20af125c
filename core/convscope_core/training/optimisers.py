"""SGD with momentum, and Adam, as PyTorch defines them."""

import math

import numpy as np

from convscope_core.kernels.compiler import compiled
from convscope_core.training.settings import Optimiser
from convscope_core.util.arrays import Array

MOMENTUM = 0.9
BETA_1 = 0.9
BETA_2 = 0.999
EPSILON = 1e-8
NEGLIGIBLE = 1e-30
"""The size below which a moment becomes zero. Subnormal numbers are a hundred times slower on many processors."""


@compiled
def _sum_into_first(parts: Array, parameters: Array, weight_decay: float) -> Array:
    """Add in a fixed order, so that the sum does not depend on which thread made which part."""
    total: Array = parts[0]
    decay = np.float32(weight_decay)
    for part in range(1, parts.shape[0]):
        addend = parts[part]
        for i in range(total.size):
            total[i] += addend[i]
    if decay:
        for i in range(total.size):
            total[i] += decay * parameters[i]
    return total


@compiled
def _sgd(parameters: Array, parts: Array, moments: Array, rate: float, weight_decay: float) -> None:
    gradient = _sum_into_first(parts, parameters, weight_decay)
    velocity = moments[0]
    for i in range(parameters.size):
        speed = np.float32(MOMENTUM) * velocity[i] + gradient[i]
        velocity[i] = np.float32(0) if abs(speed) < np.float32(NEGLIGIBLE) else speed
        parameters[i] -= np.float32(rate) * speed


@compiled
def _adam(parameters: Array, parts: Array, moments: Array, rate: float, weight_decay: float, step: int) -> None:
    gradient = _sum_into_first(parts, parameters, weight_decay)
    means = moments[0]
    squares = moments[1]
    size = np.float32(rate / (1 - BETA_1**step))
    unbias = np.float32(1 / math.sqrt(1 - BETA_2**step))
    for i in range(parameters.size):
        mean = np.float32(BETA_1) * means[i] + np.float32(1 - BETA_1) * gradient[i]
        square = np.float32(BETA_2) * squares[i] + np.float32(1 - BETA_2) * gradient[i] * gradient[i]
        means[i] = np.float32(0) if abs(mean) < np.float32(NEGLIGIBLE) else mean
        squares[i] = np.float32(0) if square < np.float32(NEGLIGIBLE) else square
        parameters[i] -= size * mean / (np.sqrt(square) * unbias + np.float32(EPSILON))


def update(
    optimiser: Optimiser, parameters: Array, parts: Array, moments: Array, rate: float, weight_decay: float, step: int
) -> None:
    """Take the `step`-th step (from 1) along the sum of the gradients in `parts`. `moments` is (2, parameters)."""
    if optimiser == "adam":
        _adam(parameters, parts, moments, float(rate), float(weight_decay), step)
    else:
        _sgd(parameters, parts, moments, float(rate), float(weight_decay))
