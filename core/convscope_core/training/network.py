"""A chain of layers on one input shape, and where each layer's weights lie in one flat parameter vector."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from convscope_core.arrays import Array, Shape
from convscope_core.errors import InputError
from convscope_core.layers import Activation, Conv, Dense, Dropout, Layer, Pool
from convscope_core.limits import check_memory
from convscope_core.training.settings import Preparation

PRESETS = ("mini", "lenet", "tinyvgg")


def preset_layers(name: str, classes: int) -> tuple[Layer, ...]:
    relu, pool = Activation("relu"), Pool("max")
    match name:
        case "mini":
            return Conv(8, padding="same"), relu, pool, Conv(16, padding="same"), relu, pool, Dense(classes)
        case "lenet":
            features = Conv(6, (5, 5), padding="same"), relu, pool, Conv(16, (5, 5)), relu, pool
            return *features, Dense(120), relu, Dense(84), relu, Dense(classes)
        case "tinyvgg":
            return *(Conv(10), relu, Conv(10), relu, pool) * 2, Dense(classes)
    raise InputError(f"There is no network named {name!r}. Choose from {', '.join(PRESETS)}.")


@dataclass(frozen=True)
class Network:
    """The last layer gives the class scores; softmax and cross-entropy follow it."""

    input_shape: Shape
    layers: tuple[Layer, ...]
    preparation: Preparation = Preparation()  # noqa: RUF009

    def __post_init__(self) -> None:
        check_memory(4 * self.parameter_count, "This network's weights")

    @functools.cached_property
    def shapes(self) -> tuple[Shape, ...]:
        """The input's shape, then each layer's output's."""
        shapes = [self.input_shape]
        for number, layer in enumerate(self.layers, 1):
            try:
                shapes.append(layer.output_shape(shapes[-1]))
            except InputError as error:
                raise InputError(f"Layer {number}, {layer.title}: {error}") from error
        return tuple(shapes)

    @functools.cached_property
    def has_dropout(self) -> bool:
        return any(isinstance(layer, Dropout) for layer in self.layers)

    @property
    def classes(self) -> int:
        return math.prod(self.shapes[-1])

    @functools.cached_property
    def weight_shapes(self) -> dict[int, tuple[int, ...]]:
        """By the index of each layer that has weights."""
        shapes = (layer.weight_shape(shape) for layer, shape in zip(self.layers, self.shapes, strict=False))
        return {index: shape for index, shape in enumerate(shapes) if shape}

    @property
    def parameter_count(self) -> int:
        return sum(math.prod(shape) + shape[0] for shape in self.weight_shapes.values())

    def split(self, parameters: Array) -> dict[int, tuple[Array, Array]]:
        """Return views of the weights and bias in a parameter (or gradient) vector, by layer index."""
        views, start = {}, 0
        for index, shape in self.weight_shapes.items():
            middle = start + math.prod(shape)
            views[index] = parameters[start:middle].reshape(shape), parameters[middle : middle + shape[0]]
            start = middle + shape[0]
        return views

    def initial_parameters(self, seed: int) -> Array:
        """Draw He-normal weights and zero biases. The last layer starts small, so every class starts as likely."""
        parameters = np.zeros(self.parameter_count, np.float32)
        random = np.random.default_rng(seed)
        for index, (weights, _) in self.split(parameters).items():
            gain = 0.1 if index == len(self.layers) - 1 else 2.0
            weights[...] = random.normal(0, math.sqrt(gain / weights[0].size), weights.shape)
        return parameters
