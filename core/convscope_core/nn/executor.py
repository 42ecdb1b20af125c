"""A network's forward and backward pass over a few images side by side."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from convscope_core.kernels import moves, pointwise
from convscope_core.kernels.command_buffer import Run
from convscope_core.nn.network import Network
from convscope_core.ops.op import Activation, Conv, Dense, Dropout, Flatten, GlobalPool, Pool
from convscope_core.training.runners import (
    ActivationRunner,
    ConvRunner,
    DenseRunner,
    DropoutRunner,
    FlattenRunner,
    Parameters,
    PoolRunner,
    Runner,
)
from convscope_core.util.arrays import Array, aligned_zeros
from convscope_core.util.limits import check_memory

LANES = 16
"""Images in a chunk: few enough for a layer to stay in cache, and enough to fill the vector registers."""


class Chunk(NamedTuple):
    """What one chunk learns from, and where it leaves what it learned. A tape reads these anew on each replay."""

    labels: Array
    """One a lane; negative for a lane that is unused."""
    weight: Array
    """One value, which scales the gradients."""
    key: Array
    """One integer, which picks the dropout masks."""
    loss: Array
    """One value: the summed loss."""
    gradients: dict[int, Parameters]


def pass_bytes(network: Network, lanes: int) -> int:
    """An output, a gradient and a staged copy for each layer."""
    return 3 * 4 * lanes * sum(map(math.prod, network.shapes))


class Pass:
    """Buffers for one thread. It reads `parameters` in place, so it follows each update."""

    def __init__(self, network: Network, parameters: Array, lanes: int, keeps_maps: bool = False) -> None:
        """With `keeps_maps`, layers run in their own order and none overwrites another's output."""
        check_memory(pass_bytes(network, lanes), "Running this network")
        layers, dtype, views = network.layers, parameters.dtype, network.split(parameters)
        self.x = aligned_zeros((*network.input_shape, lanes), dtype)
        self._by_image = aligned_zeros((lanes, math.prod(network.input_shape)), dtype)
        self._scaling = network.preparation.factors(network.input_shape[0]).astype(dtype)
        self._grad_scores = aligned_zeros((*network.shapes[-1], lanes), dtype)
        self._first_learner = min(views, default=0)
        order = list(range(len(layers)))
        for index, pair in enumerate(itertools.pairwise(layers)):
            match pair:
                # Pooling first gives the same values and gradients, and leaves ReLU a quarter of the cells.
                case Activation(kind="relu"), Pool(kind="max") if not keeps_maps:
                    order[index], order[index + 1] = index + 1, index
        self.runners: dict[int, Runner] = {}
        """By layer index, in the order in which they run."""
        shape, previous = network.input_shape, None
        for index in order:
            # Only an activation needs its own output again, and flattening may be a view of one.
            in_place = not (keeps_maps or previous is None or isinstance(previous, Activation | Flatten))
            match layer := layers[index]:
                case Conv():
                    self.runners[index] = ConvRunner(layer, shape, lanes, views[index])
                case Dense():
                    self.runners[index] = DenseRunner(layer, shape, lanes, views[index])
                case Pool() | GlobalPool():
                    self.runners[index] = PoolRunner(layer.on(shape), shape, lanes, dtype, in_place)
                case Flatten():
                    self.runners[index] = FlattenRunner(shape)
                case Dropout():
                    self.runners[index] = DropoutRunner(layer, index, shape, lanes, dtype)
                case Activation():
                    self.runners[index] = ActivationRunner(layer, shape, lanes, dtype, in_place)
            shape, previous = layer.output_shape(shape), layer

    def load(self, run: Run, images: Array, chosen: Array) -> None:
        """Prepare uint8 images into `x`. `chosen` gives each lane's image, and its shift down and across."""
        run(moves.assemble, images, chosen, self._scaling, self._by_image)
        run(moves.transpose, self._by_image, self.x.reshape(-1, len(chosen)))

    def forward(self, run: Run, key: Array | None = None) -> list[Array]:
        """Return `x`, then what each runner made. The last is the class scores."""
        values = [self.x]
        for runner in self.runners.values():
            if isinstance(runner, DropoutRunner):
                runner.key = key
            values.append(runner.forward(run, values[-1]))
        return values

    def learn(self, run: Run, chunk: Chunk) -> None:
        scores, gradient, lanes = self.forward(run, chunk.key)[-1], self._grad_scores, self.x.shape[-1]
        run(
            pointwise.softmax_cross_entropy,
            scores.reshape(-1, lanes), chunk.labels, chunk.weight, gradient.reshape(-1, lanes), chunk.loss,
        )  # fmt: skip
        for index, runner in reversed(self.runners.items()):
            if isinstance(runner, ConvRunner | DenseRunner):
                runner.learn(run, gradient, chunk.gradients[index])
            if index == self._first_learner:
                break
            gradient = runner.backward(run, gradient)


def softmax(scores: Array) -> Array:
    """Turn scores into probabilities along the last axis."""
    with np.errstate(invalid="ignore"):
        powers = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))
