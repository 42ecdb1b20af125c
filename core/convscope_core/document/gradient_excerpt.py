"""The gradient at one convolution of a network, as a document for the backward stepper."""

import numpy as np
from msgspec.structs import replace

from convscope_core.document.document import Backprop, Document
from convscope_core.document.from_network import layer_excerpt
from convscope_core.nn.inspection import Inspection
from convscope_core.ops.op import Conv


def gradient_excerpt(base: Document, inspection: Inspection, index: int, channel: int) -> Document:
    """The layer's real input and weights, with the ∂L/∂Z that reaches it. `insight` must hold gradients."""
    layer = inspection.network.layers[index]
    assert isinstance(layer, Conv)
    assert inspection.gradients
    document, _ = layer_excerpt(base, inspection, index, channel, 0, 0)
    gradient = np.split(inspection.gradients[index + 1], layer.groups)[channel * layer.groups // layer.filters]
    return replace(document, backprop=Backprop("typed", gradient.astype(np.float64)))
