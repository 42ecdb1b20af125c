"""The gradients of a `BackwardPass`, each with the noise of its cells."""

import math

import numpy as np

from convscope_core.explain.backward.values import ValueEstimates
from convscope_core.nn.graph import INPUT
from convscope_core.ops.activation import Activation
from convscope_core.ops.weighted_sum import WeightedSum
from convscope_core.util.caching import cached_property
from convscope_core.util.estimates import Estimate, rounding_of_sum


class GradientEstimates:
    """A pass's gradients with their noise, which takes the same way back, through the sizes of the weights."""

    def __init__(self, values: ValueEstimates) -> None:
        self.values = values
        self.backward = values.backward
        self._known: dict[int, Estimate] = {}

    @cached_property
    def given(self) -> Estimate:
        return Estimate.of(self.backward.given)

    def gradient(self, value: int) -> Estimate:
        if value not in self._known:
            self._known[value] = self._estimate(value)
        return self._known[value]

    def _estimate(self, value: int) -> Estimate:
        backward = self.backward
        graph = self.backward.graph
        if value == graph.output:
            return self.values.value(value) - self.given if backward.loss.upstream == "target" else self.given
        reader = value + 1
        if self._stays_whole(reader):
            return Estimate.of(backward.gradient(value))
        op = graph.layers[reader]
        if isinstance(op, Activation):
            noise = self.slopes(reader).noise_of_products(np.multiply, self.gradient(reader))
        else:
            window = graph.window(reader)
            terms = math.prod(window.size) if window else 1
            if isinstance(op, WeightedSum):
                terms *= graph.shape(reader)[0]
            slack = self.gradient(reader).slack(self.values.rounding(rounding_of_sum(terms)))
            noise = backward.carried_back(reader, slack, by_size=True)
        return Estimate(backward.gradient(value), noise)

    def _stays_whole(self, first: int) -> bool:
        """Say whether the gradient is ones that the nodes from `first` on only pass on or stop, and so has no noise."""
        graph = self.backward.graph
        if self.backward.loss.upstream != "ones" or self.values.even:
            return False
        later = range(first, len(graph.nodes))
        return not any(
            node in graph.parameter_specs or graph.layers[node].rounding({}, graph.window(node)) for node in later
        )

    def slopes(self, node: int) -> Estimate:
        op = self.backward.graph.layers[node]
        assert isinstance(op, Activation)
        slopes = self.backward.slopes(node)
        if op.function.has_kink:
            return Estimate.of(slopes)
        read = self.values.value(node if op.function.derives_from_output else node - 1)
        return Estimate(slopes, 2 * read.slack())

    @cached_property
    def kernel_gradient(self) -> Estimate:
        backward = self.backward
        rounding = self.values.rounding(rounding_of_sum(math.prod(backward.graph.shape(0)[1:])))
        noise = self.gradient(0).noise_of_products(backward.kernel_gradient_of, self.values.value(INPUT), rounding)
        return Estimate(backward.kernel_gradient, noise)

    @cached_property
    def bias_gradient(self) -> Estimate:
        with np.errstate(all="ignore"):
            return Estimate(self.backward.bias_gradient, self.gradient(0).slack().sum(axis=(0, 2, 3, 4)))
