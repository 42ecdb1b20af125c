"""The gradient at one convolution of a network, as a document for the backward stepper."""

import numpy as np
from msgspec.structs import replace

from convscope_core.document import Backprop, Document
from convscope_core.layers import Conv
from convscope_core.training.excerpts import layer_excerpt
from convscope_core.training.insight import Insight


def gradient_excerpt(base: Document, insight: Insight, index: int, channel: int) -> Document:
    """The layer's real input and weights, with the ∂L/∂Z that reaches it. `insight` must hold gradients."""
    layer = insight.network.layers[index]
    assert isinstance(layer, Conv)
    assert insight.gradients
    document, _ = layer_excerpt(base, insight, index, channel, 0, 0)
    gradient = np.split(insight.gradients[index + 1], layer.groups)[channel * layer.groups // layer.filters]
    return replace(document, backprop=Backprop("typed", gradient.astype(np.float64)))
