"""Each kind of layer, ready to run: its buffers, its forward pass and its backward pass.

A runner owns the array that it returns, and overwrites it on the next call. All work goes through `run`, so that a
whole pass can be put on a tape.
"""

import math
from typing import Protocol

import numpy as np

from convscope_core.kernels import dots, moves, pointwise, sums
from convscope_core.kernels.command_buffer import Run
from convscope_core.ops.activation import activate, activate_backward
from convscope_core.ops.conv_plan import ConvPlan
from convscope_core.ops.op import Activation, Conv, Dense, Dropout, Pool
from convscope_core.ops.pool_plan import PoolPlan
from convscope_core.util.arrays import Array, Shape, aligned_zeros

Parameters = tuple[Array, Array]
"""Weights and bias, or their gradients."""
SMALL_WINDOW = 64 * 64
"""Pooling windows up to this size are added cell by cell. In another order, a saved run would resume differently."""


class Runner(Protocol):
    def forward(self, run: Run, x: Array) -> Array: ...

    def backward(self, run: Run, gradient: Array) -> Array:
        """Turn ∂L/∂output into ∂L/∂input."""


class ConvRunner:
    def __init__(self, layer: Conv, shape: Shape, lanes: int, parameters: Parameters) -> None:
        self._weights, self._bias = parameters
        dtype = self._weights.dtype
        self._band = ConvPlan(layer.window(*shape[1:]), self._weights.shape, layer.groups, lanes, dtype)
        self._staged = self._buffer = self._band.buffer()
        self._out = aligned_zeros((*layer.output_shape(shape), lanes), dtype)
        self._grad_x = aligned_zeros((*shape, lanes), dtype)

    def forward(self, run: Run, x: Array) -> Array:
        self._staged = self._band.stage(x, self._buffer, run=run)
        self._band.forward(self._staged, self._weights, self._bias, self._out, run=run)
        return self._out

    def learn(self, run: Run, gradient: Array, into: Parameters) -> None:
        """Write the gradients of the weights and bias. This comes before `backward`."""
        run(moves.clear, into[0].ravel())
        self._band.add_kernel_gradient(self._staged, gradient, into[0], run=run)
        run(dots.line_sums, gradient.reshape(len(gradient), -1), into[1])

    def backward(self, run: Run, gradient: Array) -> Array:
        run(moves.clear, self._grad_x.ravel())
        self._band.add_input_gradient(self._weights, gradient, self._buffer, self._grad_x, run=run)
        return self._grad_x


class DenseRunner:
    def __init__(self, layer: Dense, shape: Shape, lanes: int, parameters: Parameters) -> None:
        self._weights, self._bias = parameters
        inputs, dtype = math.prod(shape), self._weights.dtype
        self._out = aligned_zeros((layer.units, 1, 1, lanes), dtype)
        self._x = self._grad_x = aligned_zeros((*shape, lanes), dtype)
        self._x_by_image = aligned_zeros((lanes, inputs), dtype)

    def forward(self, run: Run, x: Array) -> Array:
        self._x = x
        _multiply(run, self._weights, _matrix(x), _matrix(self._out), self._bias)
        return self._out

    def learn(self, run: Run, gradient: Array, into: Parameters) -> None:
        run(moves.transpose, _matrix(self._x), self._x_by_image)
        _multiply(run, _matrix(gradient), self._x_by_image, into[0])
        run(dots.line_sums, _matrix(gradient), into[1])

    def backward(self, run: Run, gradient: Array) -> Array:
        _multiply(run, self._weights.T, _matrix(gradient), _matrix(self._grad_x))
        return self._grad_x


def _matrix(volume: Array) -> Array:
    return volume.reshape(-1, volume.shape[-1])


def _multiply(run: Run, left: Array, right: Array, out: Array, bias: Array | None = None) -> None:
    """out = left @ right + bias, by the loop that convolves. `left` may be a transposed view."""
    length, steps = out.shape[1], (stride // left.itemsize for stride in left.strides)
    run(
        sums.weighted_sums,
        right.ravel(), np.arange(len(right))[None] * length, 0,
        left.ravel("K"), *steps, np.zeros(len(out), out.dtype) if bias is None else bias,
        out.ravel(), np.arange(len(out))[None] * length, 0,
        1, length, 0,
    )  # fmt: skip


class ActivationRunner:
    """Works in place, unless what it is given is needed again."""

    def __init__(self, layer: Activation, shape: Shape, lanes: int, dtype: np.dtype, in_place: bool) -> None:
        self._layer, self._in_place = layer, in_place
        self._out = aligned_zeros((0,) if in_place else (*shape, lanes), dtype)

    def forward(self, run: Run, x: Array) -> Array:
        self._out = activate(self._layer, x, x if self._in_place else self._out, run)
        return self._out

    def backward(self, run: Run, gradient: Array) -> Array:
        return activate_backward(self._layer, self._out, gradient, run)


class PoolRunner:
    """With `in_place` the gradient overwrites the input, which keeps a layer's largest array in cache."""

    def __init__(self, layer: Pool, shape: Shape, lanes: int, dtype: np.dtype, in_place: bool) -> None:
        self._pooling, self._in_place = PoolPlan.whole(layer, *shape[1:], SMALL_WINDOW), in_place
        self._out = aligned_zeros((*layer.output_shape(shape), lanes), dtype)
        self._grad_x = aligned_zeros((0,) if in_place else (*shape, lanes), dtype)

    def forward(self, run: Run, x: Array) -> Array:
        self._grad_x = x if self._in_place else self._grad_x
        return self._pooling.forward(x, self._out, run)

    def backward(self, run: Run, gradient: Array) -> Array:
        return self._pooling.backward(gradient, self._grad_x, run)


class FlattenRunner:
    def __init__(self, shape: Shape) -> None:
        self._shape = shape

    def forward(self, run: Run, x: Array) -> Array:
        return x.reshape(-1, 1, 1, x.shape[-1])

    def backward(self, run: Run, gradient: Array) -> Array:
        return gradient.reshape(*self._shape, -1)


class DropoutRunner:
    def __init__(self, layer: Dropout, index: int, shape: Shape, lanes: int, dtype: np.dtype) -> None:
        self._rate, self._index = layer.rate, index
        self._out, self._grad_x = (aligned_zeros((*shape, lanes), dtype) for _ in range(2))
        self.key: Array | None = None
        """Holds the number that picks the mask. Without one, as outside training, nothing is dropped."""

    def _drop(self, run: Run, source: Array, target: Array) -> Array:
        key, rate = (np.zeros(1, np.int64), 0.0) if self.key is None else (self.key, self._rate)
        run(pointwise.drop, source.ravel(), target.ravel(), key, self._index, float(rate))
        return target

    def forward(self, run: Run, x: Array) -> Array:
        return self._drop(run, x, self._out)

    def backward(self, run: Run, gradient: Array) -> Array:
        return self._drop(run, gradient, self._grad_x)
