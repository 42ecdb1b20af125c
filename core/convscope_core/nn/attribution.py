"""Where in an image the evidence for a class lies, from the gradients of that class's score."""

import numpy as np

from convscope_core.nn.graph import Graph
from convscope_core.ops.conv import Convolution
from convscope_core.ops.pool import GlobalPool
from convscope_core.util.arrays import Array


def saliency(input_gradient: Array) -> Array:
    return np.asarray(np.abs(input_gradient).max(axis=0))


@np.errstate(all="ignore")
def grad_cam(maps: Array, gradient: Array) -> Array:
    """Weigh maps by their mean gradients, and keep what is positive of their sum."""
    return np.asarray(np.maximum((gradient.mean(axis=(1, 2), keepdims=True) * maps).sum(axis=0), 0))


def last_feature_maps(graph: Graph) -> int | None:
    """Return the node whose maps Grad-CAM weighs: those that the head pools to one cell each, if it does.

    Otherwise it is the last convolution, followed through the layers that work cell by cell. A head may be made of
    convolutions on one cell, which could locate nothing.
    """
    convolutions = [index for index, op in enumerate(graph.layers) if isinstance(op, Convolution)]
    node = max(convolutions, key=lambda index: (graph.shape(index)[1:] != (1, 1), index), default=None)
    for index in range(graph.output, graph.output if node is None else node, -1):
        op, (source, *_) = graph.nodes[index]
        if isinstance(op, GlobalPool) and graph.shape(source)[1:] != (1, 1):
            return source
    while node is not None and graph.readers[node]:
        reader = graph.readers[node][0]
        window = graph.window(reader)
        if graph.shape(reader)[1:] != graph.shape(node)[1:] or (window and window.size != (1, 1)):
            break
        node = reader
    return node
