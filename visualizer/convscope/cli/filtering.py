"""The work of `convscope apply`. It loads the engine, which the command's help does not wait for."""

import itertools
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from convscope_core.explain.colouring import Display, picture, scale_range
from convscope_core.explain.lazy_arrays import LazyArray, StoredArray
from convscope_core.explain.lazy_outputs import LazyOutput
from convscope_core.nn.calls import ConvCall
from convscope_core.nn.functional import conv_op, convolved
from convscope_core.ops.activation import Activation
from convscope_core.ops.op import Op
from convscope_core.ops.pool import Pool
from convscope_core.util.arrays import Array


def _layers_after(arguments: Namespace) -> list[Op]:
    layers: list[Op] = [Activation(arguments.activation)] if arguments.activation else []
    if arguments.pool:
        layers.append(Pool(arguments.pool, arguments.pool_size or (2, 2), arguments.pool_stride))
    return layers


class Filtering:
    """The command's layers on its arrays."""

    def __init__(self, x: Array, kernel: Array, bias: Array, arguments: Namespace) -> None:
        self._call = ConvCall.of(x, kernel, 1, "chw")
        self._convolution = conv_op(
            self._call, arguments.stride, arguments.padding, arguments.dilation, arguments.padding_mode, arguments.flip
        )
        self._after = _layers_after(arguments)
        self._bias = bias
        # A bias of the wrong length is refused here, before any result is asked for.
        self._call.bias(bias, self._convolution.filters)

    def computed(self) -> Array:
        return convolved(self._call, self._convolution, self._bias, self._after)

    def written(self) -> Array:
        """Return the result as it is written out, without its noise."""
        call = self._call
        shape = call.result_shape(self._convolution.output_shape(call.volume_shape))
        values = np.concatenate([array.written() for array in self.maps()])
        return values.reshape(*shape[:-2], *values.shape[1:])

    def maps(self) -> Iterator[LazyArray]:
        """Yield each map of the result as a lazy array, which can give its cells without their noise."""

        call = self._call
        one_filter = replace(self._convolution, filters=1)
        sources = map(StoredArray, call.x.reshape(-1, *call.volume_shape))
        filters = call.kernel.reshape(call.weights.shape)
        for (source, weights), bias in zip(itertools.product(sources, filters), itertools.cycle(self._bias.ravel())):
            array = LazyOutput(one_filter, {"weight": weights[None], "bias": bias[None]}, [source], len(weights))
            for op in self._after:
                array = LazyOutput(op, {}, [array], 1)
            yield array

    def pixels(self, values: Array, display: Display) -> Array:
        """Return the computed result as a picture."""
        if display == "clip":
            return picture(values, display)
        arrays = list(self.maps())

        def exact(value: float) -> float:
            index, row, column = np.unravel_index(np.argmax(values == value), (len(arrays), *values.shape[-2:]))
            return float(arrays[index].cell(int(row), int(column)).shown[0])

        data = None
        if any(array.data for array in arrays):
            data = np.concatenate([(array.data or array).whole() for array in arrays]).reshape(values.shape)
        return picture(values, display, scale_range(values, data, exact, max(array.bound for array in arrays)))
