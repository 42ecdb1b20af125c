"""A chain of layers on one input shape, and where each layer's weights lie in one flat parameter vector."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from convscope_core.ops.geometry import NO_PIXEL, Window
from convscope_core.ops.op import Activation, Conv, Dense, Dropout, GlobalPool, Layer, Pool
from convscope_core.training.settings import Normalization
from convscope_core.util.arrays import Array, Shape
from convscope_core.util.caching import cached_property
from convscope_core.util.errors import InputError
from convscope_core.util.limits import check_memory

PRESETS = ("mini", "lenet", "tinyvgg")


def preset_body(name: str) -> tuple[Layer, ...]:
    """Return a preset's layers, but for the last, which has a unit for each class."""
    relu, pool = Activation("relu"), Pool("max")
    match name:
        case "mini":
            return Conv(8, padding="same"), relu, pool, Conv(16, padding="same"), relu, pool
        case "lenet":
            features = Conv(6, (5, 5), padding="same"), relu, pool, Conv(16, (5, 5)), relu, pool
            return *features, Dense(120), relu, Dense(84), relu
        case "tinyvgg":
            return (Conv(10), relu, Conv(10), relu, pool) * 2
    raise InputError(f"There is no network named {name!r}. Choose from {', '.join(PRESETS)}.")


def preset_layers(name: str, classes: int) -> tuple[Layer, ...]:
    return *preset_body(name), Dense(classes)


@dataclass(frozen=True)
class Network:
    """The last layer gives the class scores; softmax and cross-entropy follow it."""

    input_shape: Shape
    layers: tuple[Layer, ...]
    preparation: Normalization = field(default_factory=Normalization)

    def __post_init__(self) -> None:
        check_memory(4 * self.parameter_count, "This network's weights")

    @cached_property
    def shapes(self) -> tuple[Shape, ...]:
        """The input's shape, then each layer's output's."""
        shapes = [self.input_shape]
        for number, layer in enumerate(self.layers, 1):
            try:
                shapes.append(layer.output_shape(shapes[-1]))
            except InputError as error:
                raise InputError(f"Layer {number}, {layer.title}: {error}") from error
        return tuple(shapes)

    @cached_property
    def has_dropout(self) -> bool:
        return any(isinstance(layer, Dropout) for layer in self.layers)

    @property
    def classes(self) -> int:
        return math.prod(self.shapes[-1])

    @cached_property
    def weight_shapes(self) -> dict[int, tuple[int, ...]]:
        """By the index of each layer that has weights."""
        shapes = (layer.weight_shape(shape) for layer, shape in zip(self.layers, self.shapes, strict=False))
        return {index: shape for index, shape in enumerate(shapes) if shape}

    @cached_property
    def parameter_sizes(self) -> dict[str, int]:
        """The size of each tensor by its name, in the order of the parameter vector."""
        sizes = {}
        for index, shape in self.weight_shapes.items():
            sizes[f"{index}.weight"] = math.prod(shape)
            sizes[f"{index}.bias"] = shape[0]
        return sizes

    @property
    def parameter_count(self) -> int:
        return sum(self.parameter_sizes.values())

    def split(self, parameters: Array) -> dict[int, tuple[Array, Array]]:
        """Return views of the weights and bias in a parameter (or gradient) vector, by layer index."""
        views, start = {}, 0
        for index, shape in self.weight_shapes.items():
            middle = start + math.prod(shape)
            views[index] = parameters[start:middle].reshape(shape), parameters[middle : middle + shape[0]]
            start = middle + shape[0]
        return views

    def window(self, index: int) -> Window | None:
        """Return a layer's window. One that works cell by cell has none; a dense layer's covers its whole input."""
        layer, shape = self.layers[index], self.shapes[index]
        if isinstance(layer, Activation | Dropout):
            return None
        return (layer if isinstance(layer, Conv | Pool) else GlobalPool().on(shape)).window(*shape[1:])

    def _windows_back_from(self, index: int) -> Iterator[Window]:
        return filter(None, map(self.window, range(index, -1, -1)))

    def receptive_field(self, index: int, row: int, column: int) -> tuple[Array, Array]:
        """Return the rows and columns of the input that can affect one cell of a layer's output."""
        cells = [np.array([row]), np.array([column])]
        for window in self._windows_back_from(index):
            read = (np.unique(axis.table()[at]) for axis, at in zip(window.axes, cells, strict=True))
            cells = [at[at != NO_PIXEL] for at in read]
        return cells[0], cells[1]

    def receptive_span(self, index: int, row: int = 0, column: int = 0) -> tuple[range, range]:
        """Like `receptive_field`, but as its bounds, which reach beyond the input where it is padded."""
        spans = [range(row, row + 1), range(column, column + 1)]
        for window in self._windows_back_from(index):
            spans = [
                range(axis.start(span[0]) - axis.before, axis.start(span[-1]) + axis.span - axis.before)
                for axis, span in zip(window.axes, spans, strict=True)
            ]
        return spans[0], spans[1]

    def sees_all(self, index: int) -> bool:
        """Say whether a dense or global layer has joined the whole input by this layer."""
        return any(isinstance(layer, Dense | GlobalPool) for layer in self.layers[: index + 1])

    def owner(self, index: int) -> int | None:
        """Return the layer with weights that made the channels of a layer's output."""
        return max((own for own in self.weight_shapes if own <= index), default=None)

    def filter_indices(self, index: int, channel: int) -> Array:
        """Return where one filter's weights, then its bias, lie in the parameter vector."""
        weights, bias = self.split(np.arange(self.parameter_count))[index]
        return np.append(weights[channel], bias[channel])

    def up_to(self, index: int) -> "Network":
        """The first layers, whose parameters are the first of this network's."""
        return Network(self.input_shape, self.layers[: index + 1], self.preparation)

    def initial_parameters(self, seed: int) -> Array:
        """Draw He-normal weights.

        The last layer starts small, so that every class starts as likely. So does the first, so that what its filters
        learn stands out from their noise; its bias is positive, or on pixels a filter could be dead from the start.
        """
        parameters = np.zeros(self.parameter_count, np.float32)
        random = np.random.default_rng(seed)
        for index, (weights, bias) in self.split(parameters).items():
            gain, bias[:] = {0: (1 / 3, 0.15), len(self.layers) - 1: (0.1, 0)}.get(index, (2, 0))
            weights[...] = random.normal(0, math.sqrt(gain / weights[0].size), weights.shape)
        return parameters
