"""Where in an image the evidence for a class lies, from the gradients of that class's score."""

import numpy as np

from convscope_core.nn.graph import Graph
from convscope_core.ops.conv import Convolution
from convscope_core.util.arrays import Array


def saliency(input_gradient: Array) -> Array:
    return np.asarray(np.abs(input_gradient).max(axis=0))


@np.errstate(all="ignore")
def grad_cam(maps: Array, gradient: Array) -> Array:
    """Weigh maps by their mean gradients, and keep what is positive of their sum."""
    return np.asarray(np.maximum((gradient.mean(axis=(1, 2), keepdims=True) * maps).sum(axis=0), 0))


def last_feature_maps(graph: Graph) -> int | None:
    """Return the node whose maps Grad-CAM weighs: the last convolution, followed through all that works place by place.

    A head may be made of convolutions on one cell, which could locate nothing.
    """
    convolutions = [index for index, op in enumerate(graph.layers) if isinstance(op, Convolution)]
    if not convolutions:
        return None
    last = max(convolutions, key=lambda index: (graph.shape(index)[1:] != (1, 1), index))
    reached = {last}
    for index in range(last + 1, len(graph.nodes)):
        op, inputs = graph.nodes[index]
        window = graph.window(index)
        mixes_places = op.sees_all or (window and window.size != (1, 1))
        if reached.intersection(inputs) and graph.shape(index)[1:] == graph.shape(last)[1:] and not mixes_places:
            reached.add(index)
    return max(reached)
