"""Every array of a document's forward and backward pass, for all of its filters."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from convscope_core.document.document import Document
from convscope_core.explain.trace import convolution_window, input_array
from convscope_core.ops.activation import activate, activate_backward
from convscope_core.ops.conv_runners import Convolution
from convscope_core.ops.functional import pool2d
from convscope_core.ops.ties import Contest, routed
from convscope_core.util.arrays import Array, shape_text
from convscope_core.util.caching import cached_property
from convscope_core.util.errors import InputError
from convscope_core.util.estimates import Estimate, rounding_of, rounding_of_sum

MOST_CELLS = 4_000_000
"""Every cell is a term of each weight's gradient, so unlike the forward pass this cannot be worked piecemeal."""
_CONTEST_CELLS = 100_000


def fitted(values: Array | None, shape: tuple[int, ...]) -> Array:
    """Keep typed values where the output still has their cells. New cells are zero."""
    result = np.zeros(shape)
    if values is not None:
        common = tuple(slice(min(pair)) for pair in zip(values.shape, shape, strict=True))
        result[common] = values[common]
    return result


@dataclass(frozen=True, eq=False)
class Flow:
    """Maps are stacked filter by filter: (filters · maps of each, H, W). Arrays are computed when first asked for.

    They have 64 bits: in 32, a gradient that sums a whole photo could not hold the total of its parts. Kinks and ties
    go by the numbers as they are shown, so noise opens no ReLU and wins no pool.
    """

    document: Document
    x: Array
    weights: Array

    @classmethod
    def of(cls, document: Document) -> "Flow":
        x = input_array(document).values
        cells = max(x.size, x.size * len(document.bank.weights) // document.bank.depth // 16)
        if document.convolves:
            cells = max(cells, len(x) // document.bank.depth * math.prod(convolution_window(document)[0].output_shape))
        if cells > MOST_CELLS:
            raise InputError(
                f"Backprop works on up to {MOST_CELLS:,} values, and this layer is larger: its input is "
                f"{shape_text(x.shape)}. Crop it in Convolve, or make it gray."
            )
        return cls(document, x.astype(np.float64, copy=False), document.bank.weights.astype(np.float64))

    @property
    def maps_each(self) -> int:
        """How many maps each filter makes."""
        return len(self.x) // self.weights.shape[1] if self.document.convolves else len(self.x)

    @property
    def own_maps(self) -> range:
        """The selected filter's."""
        first = self.document.bank.selected * self.maps_each * self.document.convolves
        return range(first, first + self.maps_each)

    @property
    def rectifies(self) -> bool:
        return bool(self.document.activation and self.document.activation.kind in ("relu", "leaky_relu"))

    @property
    def pools_maxima(self) -> bool:
        return bool(self.document.pool and self.document.pool.kind == "max")

    @cached_property
    def data(self) -> "Flow | None":
        """If the input has no-data markers, the same flow with NaN in their place."""
        field = input_array(self.document).data
        return dataclasses.replace(self, x=field.whole().astype(np.float64)) if field else None

    def turned(self, weights: Array) -> Array:
        """Turn weights into the ones that slide, or back."""
        return weights[..., ::-1, ::-1] if convolution_window(self.document)[1] else weights

    def _convolution(self, weights: Array) -> Convolution:
        return Convolution(convolution_window(self.document)[0], self.turned(weights))

    def _stack(self, x: Array) -> Array:
        return np.ascontiguousarray(x).reshape(self.maps_each, -1, *x.shape[1:], 1)

    def _grad_stack(self, grad_z: Array) -> Array:
        return np.ascontiguousarray(grad_z.reshape(-1, self.maps_each, *grad_z.shape[1:], 1).swapaxes(0, 1))

    def convolved(self, x: Array, weights: Array, bias: Array) -> Array:
        made = self._convolution(weights).forward(self._stack(x), bias)
        return np.ascontiguousarray(made[..., 0].swapaxes(0, 1)).reshape(-1, *made.shape[2:4])

    def kernel_gradient(self, grad_z: Array, x: Array) -> Array:
        """For the weights as they slide, which may be turned."""
        return self._convolution(self.weights).kernel_gradient(self._stack(x), self._grad_stack(grad_z))

    @np.errstate(all="ignore")
    def bias_gradient(self, grad_z: Array) -> Array:
        return np.asarray(grad_z.reshape(len(self.weights), -1).sum(axis=1))

    def input_gradient(self, grad_z: Array, weights: Array) -> Array:
        return self._convolution(weights).input_gradient(self._grad_stack(grad_z)).reshape(self.x.shape)

    @cached_property
    def z(self) -> Array:
        return self.convolved(self.x, self.weights, self.document.bank.bias) if self.document.convolves else self.x

    @cached_property
    def a(self) -> Array:
        return activate(self.document.activation, self.z.copy()) if self.document.activation else self.z

    @cached_property
    def y(self) -> Array:
        return pool2d(self.document.pool, self.a, "chw") if self.document.pool else self.a

    def noise_of_z(self, x: Estimate, rounding: float) -> Array:
        return self.convolved(x.slack(rounding), np.abs(self.weights), rounding * np.abs(self.document.bank.bias))

    @cached_property
    def estimated_x(self) -> Estimate:
        given = input_array(self.document).values
        return Estimate(self.x, Estimate.of(given if given.dtype == np.float32 else self.x).noise)

    @cached_property
    def estimated_z(self) -> Estimate:
        if not self.document.convolves:
            return self.estimated_x
        noise = self.noise_of_z(self.estimated_x, rounding_of_sum(self.weights[0].size))
        return Estimate(self.z, noise).made_with(self.weights)

    def activated(self, z: Estimate) -> Estimate:
        activation = self.document.activation
        return Estimate.of_bracket(activate(activation, z.bracket(rounding_of(activation)))) if activation else z

    def contest(self, maps: slice = slice(None)) -> Contest:
        assert self.document.pool
        rows, columns = self.document.pool.window(*self.z.shape[1:]).axes
        return Contest(self.activated(self.estimated_z[maps]), rows.table(), columns.table())

    @cached_property
    def winners(self) -> Array:
        # A few maps at a time need less memory.
        count, each = math.ceil(_CONTEST_CELLS / self.z[0].size), self.z[0].size
        return np.concatenate(
            [
                self.contest(slice(first, first + count)).winners() + first * each
                for first in range(0, len(self.z), count)
            ]
        )

    def unpooled(self, grad_y: Array) -> Array:
        if not self.document.pool:
            return grad_y
        if self.pools_maxima:
            return routed(grad_y, self.winners, self.z)
        return pool2d(self.document.pool, self.a, "chw", grad_y, back=True)

    @cached_property
    def slopes(self) -> Array:
        activation = self.document.activation
        assert activation
        # Of a rectifier's outputs only the signs are read, and its inputs have the same.
        outputs = self.estimated_z.zeroed() if self.rectifies else self.a
        return activate_backward(activation, outputs, np.ones_like(outputs))

    @cached_property
    def given(self) -> Array:
        """What the user gave: the target, or the gradient at the output."""
        backprop, pool = self.document.backprop, self.document.pool
        shape = (len(self.z), *pool.window(*self.z.shape[1:]).output_shape) if pool else self.z.shape
        if backprop.upstream == "ones":
            return np.ones(shape)
        return fitted(backprop.target if backprop.upstream == "target" else backprop.gradient, shape)

    @cached_property
    def grad_y(self) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(self.y - self.given) if self.document.backprop.upstream == "target" else self.given

    @cached_property
    def loss_terms(self) -> Array:
        """½ (Y − T)² for a target. Otherwise ∂L/∂Y · Y, the simplest loss that has the given gradient."""
        with np.errstate(all="ignore"):
            return np.asarray(
                self.grad_y * (self.grad_y / 2 if self.document.backprop.upstream == "target" else self.y)
            )

    @cached_property
    def grad_a(self) -> Array:
        return self.unpooled(self.grad_y)

    @cached_property
    def grad_z(self) -> Array:
        if not self.document.activation:
            return self.grad_a
        # A shut ReLU stops even an infinite gradient.
        with np.errstate(all="ignore"):
            return np.multiply(self.grad_a, self.slopes, out=np.zeros(self.z.shape), where=self.slopes != 0)

    @cached_property
    def grad_sliding_weights(self) -> Array:
        return self.kernel_gradient(self.grad_z, self.x)

    @property
    def grad_weights(self) -> Array:
        return self.turned(self.grad_sliding_weights)

    @property
    def grad_bias(self) -> Array:
        return self.bias_gradient(self.grad_z)

    @cached_property
    def grad_x(self) -> Array:
        return self.input_gradient(self.grad_z, self.weights) if self.document.convolves else self.grad_z
