"""One layer of a network as a document, so that the stepper can go through its real numbers."""

import numpy as np
from msgspec.structs import replace

from convscope_core.document import edits
from convscope_core.document.document import Bank, Document, Sliding, Source
from convscope_core.document.samples import sample
from convscope_core.document.views import StepperView
from convscope_core.explain.stepping import Position
from convscope_core.nn.inspection import Inspection
from convscope_core.nn.network import Network
from convscope_core.ops.op import Activation, Conv, GlobalPool, Pad, Pool, Scale
from convscope_core.util.errors import InputError

LAST_TERM = 2**31


def can_step(network: Network, index: int) -> bool:
    layer = network.layers[index]
    return isinstance(layer, Conv | Pool | GlobalPool) or (
        isinstance(layer, Activation) and network.shapes[index][1:] != (1, 1)
    )


def reads_picture(network: Network, index: int) -> bool:
    """Say whether a layer's input still has the picture's own channels, and not a convolution's maps."""
    return all(isinstance(layer, Scale | Pad) or not isinstance(layer, Conv) for layer in network.layers[:index])


def suits_photo(network: Network, index: int) -> bool:
    """Say whether a convolution's filters mean something on a photo: they read one map, or the three colours."""
    depth = network.weight_shapes[index][1]
    return depth == 1 or (depth == 3 and reads_picture(network, index))


def layer_excerpt(
    base: Document, inspection: Inspection, index: int, channel: int, row: int, column: int
) -> tuple[Document, StepperView]:
    """Return a document that holds a layer's input and weights, and a view of one cell of its output."""
    network, layer = inspection.network, inspection.network.layers[index]
    first = index - (isinstance(layer, Activation) and index > 0 and isinstance(network.layers[index - 1], Conv))
    start, values = network.layers[first], inspection.maps[first]
    document = replace(edits.first_document(), network=base.network, convolves=False)
    shown: int | None = channel
    if isinstance(start, Conv):
        weights, bias = network.split(inspection.parameters)[first]
        group, selected = divmod(channel, start.filters // start.groups)
        values, weights, bias = (np.split(each, start.groups)[group] for each in (values, weights, bias))
        sliding = Sliding(start.stride, start.padding, start.dilation, start.padding_mode)
        bank = Bank(weights.astype(np.float64), bias.astype(np.float64), selected=selected)
        document, shown = replace(document, convolves=True, bank=bank, sliding=sliding), None if first == 0 else 0
    stage = "conv"
    if isinstance(layer, Activation):
        document, stage = replace(document, activation=layer), "activation"
    elif isinstance(layer, Pool | GlobalPool):
        document, stage = replace(document, pool=layer.on(network.shapes[index])), "pool"
    source = Source.of(
        f"Input of layer {first + 1}", values, is_image=False, are_maps=not reads_picture(network, first)
    )
    view = StepperView(stage, Position(row, column, LAST_TERM), whole=True, channel=shown)
    return replace(document, source=source), view


def filter_on_photo(document: Document, inspection: Inspection, index: int, channel: int) -> Document:
    """Put a learned filter into the user's document, over their picture if they have one open."""
    weights = inspection.network.split(inspection.parameters)[index][0][channel]
    if not suits_photo(inspection.network, index):
        raise InputError(f"This filter reads {len(weights)} feature maps, not a photo. Choose one in the first layer.")
    if not document.source.is_image or (len(weights) == 3 and not document.source.is_colour):
        document = edits.with_source(document, sample("astronaut" if len(weights) == 3 else "camera"))
    bank = Bank(weights[None].astype(np.float64), np.zeros(1))
    return replace(document, bank=bank, convolves=True, gray=len(weights) == 1 and len(document.source.values) > 1)
