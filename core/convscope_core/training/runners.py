"""Each kind of layer, ready to run: its buffers, its forward pass and its backward pass.

A runner owns the array that it returns and overwrites it on the next call. Activations overwrite their argument.
"""

import math
from typing import Protocol

import numpy as np

from convscope_core import loops
from convscope_core.activations import activate, activate_backward
from convscope_core.arrays import Array, Shape, aligned_zeros
from convscope_core.convolution import Band
from convscope_core.layers import Activation, Conv, Dense, Pool
from convscope_core.pooling import Pooling

Parameters = tuple[Array, Array]
"""Weights and bias, or their gradients."""


class Runner(Protocol):
    def forward(self, x: Array) -> Array: ...

    def backward(self, gradient: Array) -> Array:
        """Turn ∂L/∂output into ∂L/∂input."""


class ConvRunner:
    def __init__(self, layer: Conv, shape: Shape, lanes: int, parameters: Parameters) -> None:
        self._weights, self._bias = parameters
        dtype = self._weights.dtype
        self._band = Band(layer.window(*shape[1:]), self._weights.shape, layer.groups, lanes, dtype)
        self._out = aligned_zeros((*layer.output_shape(shape), lanes), dtype)
        self._grad_x = aligned_zeros((*shape, lanes), dtype)

    def forward(self, x: Array) -> Array:
        self._band.stage(x)
        self._band.forward(self._weights, self._bias, self._out)
        return self._out

    def learn(self, gradient: Array, into: Parameters) -> None:
        """Write the gradients of the weights and bias. This comes before `backward`."""
        into[0].fill(0)
        self._band.add_kernel_gradient(gradient, into[0])
        loops.line_sums(gradient.reshape(len(gradient), -1), into[1])

    def backward(self, gradient: Array) -> Array:
        self._grad_x.fill(0)
        self._band.add_input_gradient(self._weights, gradient, self._grad_x)
        return self._grad_x


class DenseRunner:
    """Three matrix products, each by the loop that convolves."""

    def __init__(self, layer: Dense, shape: Shape, lanes: int, parameters: Parameters) -> None:
        self._weights, self._bias = parameters[0].ravel(), parameters[1]
        self._inputs, self._lanes, dtype = math.prod(shape), lanes, self._weights.dtype
        self._out = aligned_zeros((layer.units, 1, 1, lanes), dtype)
        self._x = self._grad_x = aligned_zeros((*shape, lanes), dtype)
        self._x_by_image = aligned_zeros((lanes, self._inputs), dtype)
        self._zeros = np.zeros(max(self._inputs, layer.units), dtype)
        self._input_lines, self._unit_lines = _lines(self._inputs, lanes), _lines(layer.units, lanes)
        self._image_lines, self._weight_lines = _lines(lanes, self._inputs), _lines(layer.units, self._inputs)

    def forward(self, x: Array) -> Array:
        self._x = x
        loops.weighted_sums(
            x.ravel(), self._input_lines, 0, self._weights, self._inputs, 1, self._bias,
            self._out.ravel(), self._unit_lines, 0, 1, self._lanes,
        )  # fmt: skip
        return self._out

    def learn(self, gradient: Array, into: Parameters) -> None:
        self._x_by_image[...] = self._x.reshape(self._inputs, -1).T
        loops.weighted_sums(
            self._x_by_image.ravel(), self._image_lines, 0, gradient.ravel(), self._lanes, 1, self._zeros,
            into[0].ravel(), self._weight_lines, 0, 1, self._inputs,
        )  # fmt: skip
        loops.line_sums(gradient.reshape(len(gradient), -1), into[1])

    def backward(self, gradient: Array) -> Array:
        loops.weighted_sums(
            gradient.ravel(), self._unit_lines, 0, self._weights, 1, self._inputs, self._zeros,
            self._grad_x.ravel(), self._input_lines, 0, 1, self._lanes,
        )  # fmt: skip
        return self._grad_x


def _lines(count: int, length: int) -> Array:
    return np.arange(count)[None] * length


class ActivationRunner:
    def __init__(self, layer: Activation) -> None:
        self._layer = layer
        self.is_overwritten = False
        """Another activation follows, so the output that the backward pass needs must be kept apart."""

    def forward(self, x: Array) -> Array:
        self._out = activate(self._layer, x)
        return x.copy() if self.is_overwritten else x

    def backward(self, gradient: Array) -> Array:
        return activate_backward(self._layer, self._out, gradient)


class PoolRunner:
    def __init__(self, layer: Pool, shape: Shape, lanes: int, dtype: np.dtype) -> None:
        self._pooling = Pooling.whole(layer, *shape[1:])
        self._out = aligned_zeros((*layer.output_shape(shape), lanes), dtype)
        self._grad_x = aligned_zeros((*shape, lanes), dtype)

    def forward(self, x: Array) -> Array:
        return self._pooling.forward(x, self._out)

    def backward(self, gradient: Array) -> Array:
        return self._pooling.backward(gradient, self._grad_x)
