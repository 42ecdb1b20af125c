"""The layers found so far in an ONNX graph, and how the graph's present tensor maps onto the last one's output.

Exporters shuffle axes in many ways: Flatten, Reshape, Squeeze, the Transposes of channels-last models. None becomes a
layer. They are applied to `places`, a tensor that holds for each of its cells the place of that cell in our own
(batch, C, H, W) volume. The next real operator then reads off whether, and how, the axes suit it.
"""

import math

import numpy as np

from convscope_core.nn.model import Head
from convscope_core.ops.conv import Conv, Pad
from convscope_core.ops.geometry import PaddingMode, Pair
from convscope_core.ops.linear import Dense, Flatten
from convscope_core.ops.norm import Scale
from convscope_core.ops.op import Op
from convscope_core.util.arrays import Array, Shape
from convscope_core.util.errors import InputError
from convscope_core.util.limits import check_memory


class Chain:
    def __init__(self, shape: Shape, batch: int) -> None:
        self.shape, self.batch = shape, batch
        self.layers: list[Op] = []
        self.parameters: list[tuple[Array, Array] | None] = []
        self.head: Head = "scores"
        self.places = self._in_order()

    def _in_order(self) -> Array:
        check_memory(32 * self.batch * math.prod(self.shape), "One layer of this model")
        return np.arange(self.batch * math.prod(self.shape)).reshape(self.batch, *self.shape)

    def require_image(self) -> None:
        if self.places.ndim == 4 and self.places.size > self._in_order().size:
            self._take_as_wrapped()
        if not np.array_equal(self.places, self._in_order()):
            raise InputError("its input is not a batch of images with their channels first")

    def _take_as_wrapped(self) -> None:
        """Before opset 19, circular padding was written as slices and their concatenation."""
        first = np.unravel_index(self.places.flat[0], self._in_order().shape)[2:]
        before = [int(-at % size) for at, size in zip(first, self.shape[1:], strict=True)]
        rows, columns = ((before[i], self.places.shape[2 + i] - self.shape[1 + i] - before[i]) for i in range(2))
        if min(*rows, *columns) >= 0 and np.array_equal(
            self.places, np.pad(self._in_order(), ((0, 0), (0, 0), rows, columns), "wrap")
        ):
            self.pad((rows, columns), "circular")

    def pad(self, sides: tuple[Pair, Pair], mode: PaddingMode) -> None:
        self.append(Pad(sides, mode))

    def image_places(self) -> Array:
        """Return the first image's places. Each other image must be laid out like it."""
        rows = self.places.reshape(len(self.places), -1) if self.places.ndim else self.places
        if (
            rows.shape != (self.batch, math.prod(self.shape))
            or (rows != rows[0] + rows.shape[1] * np.arange(self.batch)[:, None]).any()
        ):
            raise InputError("its input mixes the images of a batch")
        return np.asarray(self.places[0])

    def append(self, layer: Op, weights: Array | None = None, bias: Array | None = None) -> None:
        """Add a layer. One that keeps its input's shape leaves the axes as they were."""
        before = self.shape
        specs = layer.parameters(self.shape)
        expected = specs["weight"].shape if specs else None
        if expected and weights is not None:
            bias = np.zeros(expected[0]) if bias is None else bias
            if weights.shape != expected or bias.shape != expected[:1]:
                raise InputError(
                    f"its weights are {weights.shape} and its bias {bias.shape}, but its input needs {expected}"
                )
        self.shape = layer.output_shape(self.shape)
        self.layers.append(layer)
        self.parameters.append(
            None if weights is None or bias is None else (weights.astype(np.float64), bias.astype(np.float64))
        )
        if self.shape != before or isinstance(layer, Dense):
            self.places = self._in_order()

    def remove_last(self, pad: Pad) -> None:
        """Take back padding that is about to be merged into the next layer."""
        del self.layers[-1], self.parameters[-1]
        self.shape = (self.shape[0], self.shape[1] - sum(pad.padding[0]), self.shape[2] - sum(pad.padding[1]))
        self.places = self._in_order()

    def axis_order(self) -> list[int]:
        """Return the present tensor's axes for the batch, the channels, the rows and the columns."""
        for order in ([0, 1, 2, 3], [0, 3, 1, 2]) if self.places.ndim == 4 else ():
            if np.array_equal(self.places.transpose(order), self._in_order()):
                return order
        raise InputError("its input is not a batch of images")

    def dense(self, matrix: Array, bias: Array | None) -> None:
        """Multiply by (units, inputs) weights whose columns follow the graph's order of the features."""
        places = self.image_places()
        if places.shape[-1:] != (places.size,) or matrix.shape[1:] != (places.size,):
            raise InputError("it does not multiply each whole, flattened image")
        self.append(Dense(len(matrix)), matrix[:, np.argsort(places.ravel())], bias)
        self.places = self.places.reshape(self.batch, *places.shape[:-1], -1)

    def scale(self, factor: Array | float, offset: Array | float, may_fold: bool) -> None:
        """Multiply and add constants. With `may_fold`, an addition may become the last layer's bias."""
        places = self.image_places()
        if np.broadcast_shapes(np.shape(factor), np.shape(offset), (1, *places.shape)) != (1, *places.shape):
            raise InputError("its constant is larger than one image")
        by_cell = np.empty((2, places.size))
        by_cell[:, places.ravel()] = [np.broadcast_to(each, (1, *places.shape)).ravel() for each in (factor, offset)]
        by_channel = by_cell.reshape(2, self.shape[0], -1)
        if (by_channel != by_channel[..., :1]).any():
            if places.ndim > 1:
                raise InputError("its constant differs from pixel to pixel")
            kept = self.places
            self.append(Flatten())
            self.places, by_channel = kept, by_cell[..., None]
        factors, offsets = by_channel[..., 0]
        last, own = self.layers[-1] if self.layers else None, self.parameters[-1] if self.layers else None
        if own and (isinstance(last, Scale) or (may_fold and type(last) in (Conv, Dense))):
            self.parameters[-1] = (own[0].T * factors).T, own[1] * factors + offsets
        else:
            self.append(Scale(), factors, offsets)
