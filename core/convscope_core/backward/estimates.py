"""The arrays of a `Flow`, each with the noise of its cells."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from convscope_core.activations import activate, activate_backward
from convscope_core.backward.flow import Flow
from convscope_core.estimates import ROUNDING, Estimate, rounding_of, rounding_of_kernel, rounding_of_sum
from convscope_core.ops import pool2d
from convscope_core.trace import input_field


@dataclass(frozen=True, eq=False)
class FlowEstimates:
    """The names are those of `Flow`. Noise takes the same way as the values, through the sizes of the weights."""

    flow: Flow
    x: Estimate
    even: bool = False
    """Every step rounds by `ROUNDING`, however long its sums. The noise then measures the sizes of a cell's terms."""

    @classmethod
    def of(cls, flow: Flow) -> "FlowEstimates":
        return cls(flow, Estimate.of(input_field(flow.document).values))

    def _rounding(self, usual: float) -> float:
        return min(usual, ROUNDING) if self.even else usual

    @functools.cached_property
    def z(self) -> Estimate:
        flow = self.flow
        if not flow.document.convolves:
            return self.x
        rounding = self._rounding(rounding_of_kernel(flow.weights))
        noise = flow.convolved(self.x.slack(rounding), np.abs(flow.weights), rounding * np.abs(flow.document.bank.bias))
        return Estimate(flow.z, noise)

    @functools.cached_property
    def a(self) -> Estimate:
        activation = self.flow.document.activation
        return (
            Estimate.of_bracket(activate(activation, self.z.bracket(rounding_of(activation)))) if activation else self.z
        )

    @functools.cached_property
    def y(self) -> Estimate:
        pool = self.flow.document.pool
        return (
            Estimate.of_bracket(pool2d(pool, self.a.bracket(self._rounding(rounding_of(pool))), "chw"))
            if pool
            else self.a
        )

    @functools.cached_property
    def given(self) -> Estimate:
        return Estimate.of(self.flow.given)

    @functools.cached_property
    def grad_y(self) -> Estimate:
        return self.y - self.given if self.flow.document.backprop.upstream == "target" else self.given

    @functools.cached_property
    def grad_a(self) -> Estimate:
        flow, pool = self.flow, self.flow.document.pool
        if not pool:
            return self.grad_y
        slack = self.grad_y.slack(self._rounding(rounding_of_sum(math.prod(pool.size))))
        return Estimate(flow.grad_a, pool2d(pool, flow.a, "chw", slack, back=True))

    @functools.cached_property
    def slopes(self) -> Estimate:
        flow, activation = self.flow, self.flow.document.activation
        assert activation
        slopes = activate_backward(activation, flow.a, np.ones_like(flow.a))
        return Estimate(slopes, 2 * self.a.slack()) if activation.kind in ("sigmoid", "tanh") else Estimate.of(slopes)

    @functools.cached_property
    def grad_z(self) -> Estimate:
        if not self.flow.document.activation:
            return self.grad_a
        return Estimate(self.flow.grad_z, (self.grad_a * self.slopes).noise)

    @functools.cached_property
    def grad_sliding_weights(self) -> Estimate:
        flow = self.flow
        noise = self.grad_z.noise_of_products(
            flow.kernel_gradient, self.x, self._rounding(rounding_of_sum(flow.z[0].size))
        )
        return Estimate(flow.grad_sliding_weights, noise)

    @property
    def grad_weights(self) -> Estimate:
        return self.grad_sliding_weights.map(self.flow.turned)

    @property
    def grad_bias(self) -> Estimate:
        return Estimate(self.flow.grad_bias, self.flow.bias_gradient(self.grad_z.slack()))

    @functools.cached_property
    def grad_x(self) -> Estimate:
        flow = self.flow
        if not flow.document.convolves:
            return self.grad_z
        slack = self.grad_z.slack(self._rounding(rounding_of_sum(flow.weights[:, 0].size)))
        return Estimate(flow.grad_x, flow.input_gradient(slack, np.abs(flow.weights)))
