"""Every array of a forward and backward pass through a chain of ops, for all of its filters."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from convscope_core.explain.trace import Computation
from convscope_core.nn.executor import Executor, run_part
from convscope_core.nn.graph import INPUT, Graph
from convscope_core.ops.activation import Activation
from convscope_core.ops.op import Gradients, Parameters
from convscope_core.ops.weighted_sum import WeightedSum
from convscope_core.util.arrays import Array, shape_text
from convscope_core.util.caching import cached_property
from convscope_core.util.errors import InputError
from convscope_core.util.estimates import ROUNDING, Estimate

MOST_CELLS = 4_000_000
"""The size of the largest pass. Every cell is a term of each weight's gradient, so it cannot be worked piecemeal."""

Upstream = Literal["ones", "typed", "target"]


class Loss(NamedTuple):
    """Where the gradient at the output comes from."""

    upstream: Upstream
    given: Array | None = None
    """The gradient or the target, as maps. Cells that the output has and these lack are zero."""


def fitted(values: Array | None, shape: tuple[int, ...]) -> Array:
    """Keep typed values where the output still has their cells. New cells are zero."""
    result = np.zeros(shape)
    if values is not None:
        common = tuple(slice(min(pair)) for pair in zip(values.shape, shape, strict=True))
        result[common] = values[common]
    return result


def as_maps(stack: Array) -> Array:
    """Lay a stack out as a person gives and gets it: filter by filter, (filters · copies, H, W)."""
    return stack[..., 0].swapaxes(0, 1).reshape(-1, *stack.shape[2:4])


@dataclass(frozen=True, eq=False)
class BackwardPass:
    """A pass's values and gradients, as the executor's stacks. Each is named as in the graph, and computed on demand.

    They have 64 bits: in 32, a gradient that sums a whole photo could not hold the total of its parts. Kinks and ties
    go by the numbers as they are shown, so noise opens no ReLU and wins no pool.
    """

    computation: Computation
    loss: Loss
    x: Array
    parameters: Mapping[int, Parameters]

    @classmethod
    def of(cls, computation: Computation, loss: Loss) -> "BackwardPass":
        x = computation.x.array.whole()
        filters, *plane = computation.graph.shape(0)
        outputs = computation.copies * math.prod(plane)
        work = x[0].size * computation.copies * filters
        if max(x.size, outputs, work // 16) > MOST_CELLS:
            raise InputError(
                f"Backprop works on up to {MOST_CELLS:,} values, and this layer is larger: its input is "
                f"{shape_text(x.shape)}. Crop it in Convolve, or make it gray."
            )
        parameters = {
            node: {name: np.array(values, np.float64, order="C") for name, values in tensors.items()}
            for node, tensors in computation.parameters.items()
        }
        return cls(computation, loss, _as_input(x, computation.graph), parameters)

    @property
    def graph(self) -> Graph:
        return self.computation.graph

    @property
    def selected(self) -> int:
        """The channel, in each copy, of the maps on show."""
        return self.computation.subject.selected

    @property
    def own_maps(self) -> range:
        """The places of the selected filter's maps in `as_maps`."""
        copies = self.computation.copies
        return range(self.selected * copies, (self.selected + 1) * copies)

    @cached_property
    def data(self) -> "BackwardPass | None":
        """The same pass with NaN in place of the no-data markers, if the input has any."""
        data = self.computation.x.array.data
        return dataclasses.replace(self, x=_as_input(data.whole(), self.graph)) if data else None

    # Forwards

    @cached_property
    def _executor(self) -> Executor:
        executor = Executor(self.graph, self.parameters, self.x, keeps_values=True)
        executor.forward()
        return executor

    def value(self, value: int) -> Array:
        return self._executor.values[value]

    @cached_property
    def estimates(self) -> "ValueEstimates":
        given = self.computation.x.array.whole()
        noise = Estimate.of(given.reshape(self.x.shape) if given.dtype == np.float32 else self.x).noise
        return ValueEstimates(self, Estimate(self.x, noise))

    # The loss

    @cached_property
    def given(self) -> Array:
        """What the user gave: the target, or the gradient at the output."""
        channels, *plane = self.graph.output_shape
        if self.loss.upstream == "ones":
            return np.ones((len(self.x), channels, *plane, 1))
        maps = fitted(self.loss.given, (channels * len(self.x), *plane))
        return np.ascontiguousarray(maps.reshape(channels, len(self.x), *plane, 1).swapaxes(0, 1))

    @cached_property
    def grad_output(self) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(self._executor.output - self.given) if self.loss.upstream == "target" else self.given

    @cached_property
    def loss_terms(self) -> Array:
        """The terms of the loss: ½ (Y − T)² for a target, or else ∂L/∂Y · Y, the simplest that has that gradient."""
        other = self.grad_output / 2 if self.loss.upstream == "target" else self._executor.output
        with np.errstate(all="ignore"):
            return np.asarray(self.grad_output * other)

    # Backwards

    @cached_property
    def _settled(self) -> Executor:
        """The executor, with its kinks and ties decided by the numbers as they are shown."""

        def estimate(value: int) -> Estimate:
            return self.estimates.value(value)

        for (op, (source,)), context in zip(self.graph.nodes, self._executor.contexts, strict=True):
            op.settle_ties(context, partial(estimate, source))
        return self._executor

    def choices(self, node: int) -> object:
        """Return what a node's backward pass goes by, such as the winners of a max pool."""
        return self._settled.contexts[node].saved

    @cached_property
    def _gradients(self) -> tuple[dict[int, Array], Mapping[int, Parameters]]:
        of_parameters = {node: _empty_like(tensors) for node, tensors in self.parameters.items()}
        return self._settled.backward(self.grad_output, of_parameters), of_parameters

    def gradient(self, value: int) -> Array:
        return self.grad_output if value == self.graph.output else self._gradients[0][value]

    def kernels(self, weight: Array) -> Array:
        """Lay the first node's weight, or its gradient, out as (filters, depth, kh, kw)."""
        op = self.graph.layers[0]
        assert isinstance(op, WeightedSum)
        return op.kernels(weight, self.graph.input_shape)

    @property
    def kernel_gradient(self) -> Array:
        return self.kernels(self._gradients[1][0]["weight"])

    @property
    def bias_gradient(self) -> Array:
        return self._gradients[1][0]["bias"]

    def slopes(self, node: int) -> Array:
        op = self.graph.layers[node]
        at = self.choices(node)
        assert isinstance(op, Activation)
        assert isinstance(at, np.ndarray)
        return op.slopes(at).reshape(self.value(node).shape)

    # One node's backward pass, on other numbers

    def carried_back(self, node: int, gradient: Array, *, by_size: bool = False) -> Array:
        """Return what a gradient at a node's output comes to at its input. With `by_size`, no weight is negative."""
        context = self._settled.contexts[node]
        if by_size:
            sizes = {name: np.abs(values) for name, values in context.parameters.items()}
            context = dataclasses.replace(context, parameters=sizes)
        result = np.empty(context.inputs[0].shape)
        self.graph.layers[node].backward(context, Gradients(np.ascontiguousarray(gradient), [result]))
        return result

    def kernel_gradient_of(self, gradient: Array, x: Array) -> Array:
        """Return the first node's kernel gradient, were this its input and this the gradient at its output."""
        context = dataclasses.replace(self._executor.contexts[0], inputs=[np.ascontiguousarray(x)])
        result = _empty_like(context.parameters)
        self.graph.layers[0].backward(context, Gradients(np.ascontiguousarray(gradient), (), result))
        return self.kernels(result["weight"])


def _as_input(x: Array, graph: Graph) -> Array:
    return x.astype(np.float64, copy=False).reshape(-1, *graph.input_shape, 1)


def _empty_like(tensors: Parameters) -> Parameters:
    return {name: np.empty_like(values) for name, values in tensors.items()}


class ValueEstimates:
    """The values of a pass, each with the noise of its cells."""

    def __init__(self, backward: BackwardPass, x: Estimate, *, even: bool = False) -> None:
        """If `even`, every step rounds by `ROUNDING` however long its sums, so that noise measures their terms."""
        self.backward = backward
        self.even = even
        self._known = {INPUT: x}

    def rounding(self, usual: float) -> float:
        return min(usual, ROUNDING) if self.even else usual

    def value(self, value: int) -> Estimate:
        if value not in self._known:
            self._known[value] = self._estimate(value)
        return self._known[value]

    def _estimate(self, node: int) -> Estimate:
        graph = self.backward.graph
        op, sources = graph.nodes[node]
        window = graph.window(node)
        parameters = self.backward.parameters.get(node, {})

        def rerun(inputs: Sequence[Array], tensors: Parameters) -> Array:
            return run_part(op, inputs, tensors, window, graph.shape(node))

        values = self.backward.value(node)
        rounding = self.rounding(op.rounding(parameters, window))
        output = Estimate(values, op.noise(rerun, list(map(self.value, sources)), parameters, values, rounding))
        return output.made_with(parameters["weight"]) if parameters and not self.even else output
