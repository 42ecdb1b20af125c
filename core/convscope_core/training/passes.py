"""A network's forward and backward pass over a few images side by side."""

import itertools
import math

import numpy as np

from convscope_core.arrays import Array, aligned_zeros
from convscope_core.layers import Activation, Conv, Dense, Pool
from convscope_core.limits import check_memory
from convscope_core.loops import compiled, unsigned
from convscope_core.training.network import Network
from convscope_core.training.runners import ActivationRunner, ConvRunner, DenseRunner, Parameters, PoolRunner, Runner


@compiled
def _assemble(images: Array, chosen: Array, x: Array) -> None:
    """Lay uint8 images (count, cells) side by side in x (cells, lanes), scaled to 0..1."""
    scale = x.dtype.type(1 / 255)
    for lane in range(chosen.size):
        image = images[chosen[lane]]
        for cell in range(image.size):
            x[unsigned(cell), unsigned(lane)] = x.dtype.type(image[unsigned(cell)]) * scale


@compiled
def softmax_cross_entropy(scores: Array, labels: Array, weight: float, gradient: Array) -> float:
    """Return the summed loss of scores (classes, lanes), and write `weight` times its gradient.

    Lanes beyond the labels are unused, and get no gradient.
    """
    loss = 0.0
    gradient[:] = 0
    for lane in range(labels.size):
        top, total = scores[0, lane], 0.0
        for k in range(scores.shape[0]):
            top = max(top, scores[k, lane])
        for k in range(scores.shape[0]):
            gradient[k, lane] = math.exp(scores[k, lane] - top)
            total += gradient[k, lane]
        for k in range(scores.shape[0]):
            gradient[k, lane] = (gradient[k, lane] / total - (k == labels[lane])) * weight
        loss += math.log(total) + top - scores[labels[lane], lane]
    return loss


def softmax(scores: Array) -> Array:
    """Turn scores into probabilities along the last axis."""
    with np.errstate(invalid="ignore"):
        powers = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))


def _runners(network: Network, parameters: Array, lanes: int, order: list[int]) -> list[Runner]:
    """Return a runner for each layer, for running in this order of layer indices."""
    views = network.split(parameters)
    runners: list[Runner] = []
    for index, (layer, shape) in enumerate(zip(network.layers, network.shapes, strict=False)):
        match layer:
            case Conv():
                runners.append(ConvRunner(layer, shape, lanes, views[index]))
            case Dense():
                runners.append(DenseRunner(layer, shape, lanes, views[index]))
            case Pool():
                runners.append(PoolRunner(layer, shape, lanes, parameters.dtype))
            case Activation():
                runners.append(ActivationRunner(layer))
    for first, second in itertools.pairwise(runners[index] for index in order):
        if isinstance(first, ActivationRunner):
            first.is_overwritten = isinstance(second, ActivationRunner)
    return runners


def pass_bytes(network: Network, lanes: int) -> int:
    """An output, a gradient and a staged copy for each layer."""
    return 3 * 4 * lanes * sum(map(math.prod, network.shapes))


class Pass:
    """Buffers for one thread. It reads `parameters` in place, so it follows each update."""

    def __init__(self, network: Network, parameters: Array, lanes: int) -> None:
        check_memory(pass_bytes(network, lanes), "Running this network")
        self.x = aligned_zeros((*network.input_shape, lanes), parameters.dtype)
        self._grad_scores = aligned_zeros((*network.shapes[-1], lanes), parameters.dtype)
        order = list(range(len(network.layers)))
        for index, pair in enumerate(zip(network.layers, network.layers[1:], strict=False)):
            match pair:
                # Pooling first gives the same values and gradients, and leaves ReLU a quarter of the cells.
                case Activation(kind="relu"), Pool(kind="max"):
                    order[index], order[index + 1] = index + 1, index
        runners = _runners(network, parameters, lanes, order)
        self._order = [(index, runners[index]) for index in order]
        self._first_learner = min(network.weight_shapes, default=0)

    def load(self, images: Array, chosen: Array) -> None:
        """Put the chosen uint8 images into the first lanes of `x`."""
        _assemble(images.reshape(len(images), -1), chosen, self.x.reshape(-1, self.x.shape[-1]))

    def forward(self) -> Array:
        """Return the class scores of `x`, (classes, lanes)."""
        values = self.x
        for _, runner in self._order:
            values = runner.forward(values)
        return values.reshape(-1, values.shape[-1])

    def learn(self, labels: Array, weight: float, into: dict[int, Parameters]) -> float:
        """Run forward and back. Return the summed loss, and write `weight` times its gradients."""
        scores, gradient = self.forward(), self._grad_scores
        loss = softmax_cross_entropy(scores, labels, weight, gradient.reshape(scores.shape))
        for index, runner in reversed(self._order):
            if isinstance(runner, ConvRunner | DenseRunner):
                runner.learn(gradient, into[index])
            if index == self._first_learner:
                break
            gradient = runner.backward(gradient)
        return loss


class Inspection:
    """Runs one image at a time and keeps what every layer made of it."""

    def __init__(self, network: Network) -> None:
        self._parameters = np.zeros(network.parameter_count, np.float32)
        self._runners = _runners(network, self._parameters, 1, list(range(len(network.layers))))

    def feature_maps(self, parameters: Array, image: Array) -> list[Array]:
        """Return the prepared image (C, H, W), then each layer's output."""
        self._parameters[:] = parameters
        values = np.array(image[..., None], np.float32, order="C")
        maps = [values[..., 0].copy()]
        for runner in self._runners:
            values = runner.forward(values)
            maps.append(values[..., 0].copy())
        return maps
