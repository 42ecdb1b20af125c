"""What a network makes of one image. Looking copies no weights, and makes room for gradients only if asked to."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from convscope_core.nn import attribution
from convscope_core.nn.executor import Executor
from convscope_core.nn.graph import INPUT, Graph, GraphParameters
from convscope_core.nn.network import Network
from convscope_core.ops.activation import softmax
from convscope_core.ops.geometry import Pair
from convscope_core.ops.weighted_sum import WeightedSum
from convscope_core.util.arrays import Array, converted
from convscope_core.util.limits import check_memory

Maps = dict[int, Array]
"""Each value of a graph, or its gradient, as (channels, rows, columns). INPUT is the normalised image."""


@dataclass(frozen=True, eq=False)
class Inspection:
    """A network's every value for one uint8 image."""

    network: Network
    parameters: GraphParameters
    image: Array
    values: Maps
    probabilities: Array
    target: int
    """The class that gradients and saliency are for."""
    gradients: Maps | None = None
    """The gradients of the loss, were `target` the right answer."""
    saliency: Array | None = None
    grad_cam: Array | None = None

    def input_of(self, node: int) -> Array:
        return self.values[self.network.nodes[node].inputs[0]]

    def kernels(self, node: int) -> Array:
        """Return a weighted sum's filters, as (filters, depth, kh, kw)."""
        op = self.network.layers[node]
        assert isinstance(op, WeightedSum)
        return op.kernels(self.parameters[node]["weight"], self.network.input_shapes(node)[0])

    def contributions(self, node: int, unit: int) -> Array:
        """Return weight × input for one unit of a dense layer, in the shape of that input."""
        x = self.input_of(node)
        with np.errstate(all="ignore"):
            return np.asarray(self.parameters[node]["weight"][unit].reshape(x.shape) * x)


def switched_off(network: Network, parameters: Array, channels: Collection[Pair]) -> Array:
    """Return the parameters with each (node, channel) filter zeroed, so that its map is zero."""
    if not channels:
        return parameters
    parameters = parameters.copy()
    views = network.split(parameters)
    for node, channel in channels:
        for name, values in views.get(node, {}).items():
            values[network.filter_index(node, name, channel)] = 0
    return parameters


def _maps(stacks: dict[int, Array]) -> Maps:
    return {value: stack[0, ..., 0] for value, stack in stacks.items()}


def _executed(graph: Graph, parameters: GraphParameters, x: Array) -> Executor:
    check_memory(4 * graph.cell_count, "Running this network")
    executor = Executor(graph, parameters, converted(x, np.float32)[None, ..., None], keeps_values=True)
    executor.forward()
    return executor


def feature_maps(graph: Graph, parameters: Array, x: Array) -> Maps:
    """Return every value of a graph for one input, (C, H, W), which is taken as it is."""
    return _maps(_executed(graph, graph.split(parameters), x).values)


def values_and_gradients(
    graph: Graph, parameters: Array, x: Array, at_output: Callable[[Array], Array]
) -> tuple[Maps, Maps]:
    """Run one input, (C, H, W), forwards and back. `at_output` gives the gradient for the flattened output."""
    check_memory(2 * 4 * graph.cell_count, "This network's gradients")
    executor = _executed(graph, graph.split(parameters), x)
    gradient = at_output(executor.output.ravel()).astype(np.float32).reshape(executor.output.shape)
    return _maps(executor.values), _maps(executor.backward(gradient))


def inspect(
    network: Network, parameters: Array, image: Array, target: int | None = None, *, backward: bool = False
) -> Inspection:
    """Run a uint8 image through a network. Without a `target`, the predicted class is taken."""
    tensors = network.split(parameters)
    executor = _executed(network, tensors, network.normalization.apply(image))
    values = _maps(executor.values)
    probabilities = softmax(values[network.output].ravel().astype(np.float64))
    if target is None or not 0 <= target < network.classes:
        target = int(probabilities.argmax())
    if not backward:
        return Inspection(network, tensors, image, values, probabilities, target)

    def gradients(at_scores: Array) -> Maps:
        return _maps(executor.backward(at_scores.astype(np.float32).reshape(executor.output.shape)))

    check_memory(2 * 4 * network.cell_count, "This network's gradients")
    wanted = np.arange(network.classes) == target
    of_score = gradients(wanted)
    saliency = attribution.saliency(of_score[INPUT])
    node = attribution.last_feature_maps(network)
    grad_cam = None if node is None else attribution.grad_cam(values[node], of_score[node])
    # This overwrites the gradients of the score.
    of_loss = gradients(probabilities - wanted)
    return Inspection(network, tensors, image, values, probabilities, target, of_loss, saliency, grad_cam)
