"""What a convolution layer costs, beside a dense layer between the same input and output."""

import math
from typing import NamedTuple

from convscope_core.document.document import Document


class Cost(NamedTuple):
    parameters: int
    multiplications: int


def layer_costs(document: Document) -> tuple[Cost, Cost]:
    """Return the cost of the whole bank of filters, and of the dense layer."""
    bank, sliding = document.bank, document.sliding
    window = sliding.window(document.plane, bank.size)
    maps = len(bank.weights) * document.channels // bank.depth
    inputs = document.channels * math.prod(document.plane)
    outputs = maps * math.prod(window.input_shape if sliding.transposed else window.output_shape)
    multiplications = maps * math.prod(window.output_shape) * bank.kernel.size
    return Cost(bank.weights.size + bank.bias.size, multiplications), Cost((inputs + 1) * outputs, inputs * outputs)
