"""What a convolution layer costs, beside a dense layer between the same input and output."""

import math
from typing import NamedTuple

from convscope_core.ops.conv import Convolution, ConvTranspose
from convscope_core.util.arrays import Shape


class Cost(NamedTuple):
    """The size of a layer, and the work of running it once."""

    parameters: int
    multiplications: int


def layer_costs(op: Convolution, shape: Shape, copies: int) -> tuple[Cost, Cost]:
    """Return the cost of an op that runs over several inputs of this shape, and of the dense layer."""
    specs = op.parameters(shape)
    made = op.output_shape(shape)
    positions = math.prod(shape[1:] if isinstance(op, ConvTranspose) else made[1:])
    parameters = sum(math.prod(spec.shape) for spec in specs.values())
    multiplications = copies * positions * math.prod(specs["weight"].shape)
    inputs = copies * math.prod(shape)
    outputs = copies * math.prod(made)
    return Cost(parameters, multiplications), Cost((inputs + 1) * outputs, inputs * outputs)
