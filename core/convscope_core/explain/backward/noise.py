"""The arrays of a `Flow`, each with the noise of its cells."""

import math
from dataclasses import dataclass

import numpy as np

from convscope_core.explain.backward.values import Flow
from convscope_core.ops.functional import pool2d
from convscope_core.util.caching import cached_property
from convscope_core.util.estimates import ROUNDING, Estimate, rounding_of, rounding_of_sum


@dataclass(frozen=True, eq=False)
class FlowEstimates:
    """The names are those of `Flow`. Noise takes the same way as the values, through the sizes of the weights."""

    flow: Flow
    x: Estimate
    even: bool = False
    """Every step rounds by `ROUNDING`, however long its sums. The noise then measures the sizes of a cell's terms."""

    @classmethod
    def of(cls, flow: Flow) -> "FlowEstimates":
        return cls(flow, flow.estimated_x)

    def _rounding(self, usual: float) -> float:
        return min(usual, ROUNDING) if self.even else usual

    @property
    def _counts(self) -> bool:
        """A gradient of ones, which ReLU and max pooling only pass on or stop, stays whole and has no noise."""
        flow = self.flow
        return (
            flow.document.backprop.upstream == "ones"
            and (flow.pools_maxima or not flow.document.pool)
            and not self.even
        )

    @cached_property
    def z(self) -> Estimate:
        flow = self.flow
        if not flow.document.convolves:
            return self.x
        return Estimate(flow.z, flow.noise_of_z(self.x, ROUNDING)) if self.even else flow.estimated_z

    @cached_property
    def a(self) -> Estimate:
        return self.flow.activated(self.z)

    @cached_property
    def y(self) -> Estimate:
        pool = self.flow.document.pool
        return (
            Estimate.of_bracket(pool2d(pool, self.a.bracket(self._rounding(rounding_of(pool))), "chw"))
            if pool
            else self.a
        )

    @cached_property
    def given(self) -> Estimate:
        return Estimate.of(self.flow.given)

    @cached_property
    def grad_y(self) -> Estimate:
        return self.y - self.given if self.flow.document.backprop.upstream == "target" else self.given

    @cached_property
    def grad_a(self) -> Estimate:
        flow, pool = self.flow, self.flow.document.pool
        if not pool:
            return self.grad_y
        if flow.pools_maxima and self._counts:
            return Estimate.of(flow.grad_a)
        slack = self.grad_y.slack(self._rounding(rounding_of_sum(math.prod(pool.size))))
        return Estimate(flow.grad_a, flow.unpooled(slack))

    @cached_property
    def slopes(self) -> Estimate:
        flow = self.flow
        return Estimate.of(flow.slopes) if flow.rectifies else Estimate(flow.slopes, 2 * self.a.slack())

    @cached_property
    def grad_z(self) -> Estimate:
        if not self.flow.document.activation:
            return self.grad_a
        if self.flow.document.activation.kind == "relu" and self._counts:
            return Estimate.of(self.flow.grad_z)
        noise = self.slopes.noise_of_products(np.multiply, self.grad_a)
        return Estimate(self.flow.grad_z, noise)

    @cached_property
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

    @cached_property
    def grad_x(self) -> Estimate:
        flow = self.flow
        if not flow.document.convolves:
            return self.grad_z
        slack = self.grad_z.slack(self._rounding(rounding_of_sum(flow.weights[:, 0].size)))
        return Estimate(flow.grad_x, flow.input_gradient(slack, np.abs(flow.weights)))
