"""A convolution as a matrix that multiplies the flattened input."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from convscope_core.explain.stages import SumStage
from convscope_core.ops.geometry import NO_PIXEL, Axis, Pair
from convscope_core.util.arrays import Array
from convscope_core.util.caching import cached_property
from convscope_core.util.estimates import ROUNDING
from convscope_core.util.numbers import denoised

MOST_CELLS = 121
"""The most inputs or outputs of a matrix that is written out whole. Of a larger one, only a part is."""
PART_OUTPUTS = 3
"""The most outputs that a part takes along each axis."""
PART_PIXELS = 11
"""The most pixels that a part takes along each axis."""


@dataclass(frozen=True, eq=False)
class Matrix:
    """A convolution's matrix, or a part: a row for each output, a column for each pixel of one channel."""

    stage: SumStage
    channel: int
    outputs: tuple[range, range]
    pixels: tuple[Array, Array]

    @cached_property
    def output_cells(self) -> list[Pair]:
        return [(row, column) for row in self.outputs[0] for column in self.outputs[1]]

    @cached_property
    def input_cells(self) -> list[Pair]:
        return [(row, column) for row in self.pixels[0].tolist() for column in self.pixels[1].tolist()]

    @property
    def shape(self) -> Pair:
        return len(self.output_cells), len(self.input_cells)

    @property
    def full_shape(self) -> Pair:
        return math.prod(self.stage.window.output_shape), math.prod(self.stage.window.input_shape)

    @property
    def sums_channels(self) -> bool:
        return self.stage.kernel.array.shape[0] > 1

    @cached_property
    def kernel(self) -> Array:
        return np.asarray(self.stage.kernel.array.whole()[self.channel if self.sums_channels else 0])

    @cached_property
    def entries(self) -> dict[Pair, list[Pair]]:
        """The cells of the kernel that add up to each entry. Padding that copies pixels puts several in one."""
        down, across = (
            np.argwhere(axis.table(outputs)[:, :, None] == pixels).tolist()
            for axis, outputs, pixels in zip(self.stage.window.axes, self.outputs, self.pixels, strict=True)
        )
        entries: dict[Pair, list[Pair]] = {}
        for output_row, tap_row, pixel_row in down:
            for output_column, tap_column, pixel_column in across:
                at = output_row * len(self.outputs[1]) + output_column, pixel_row * len(self.pixels[1]) + pixel_column
                entries.setdefault(at, []).append(self.stage.weight_under(tap_row, tap_column))
        return entries

    @cached_property
    def values(self) -> Array:
        values, sizes = np.zeros((2, *self.shape))
        for at, weights in self.entries.items():
            values[at] = sum(float(self.kernel[weight]) for weight in weights)
            if len(weights) > 1:
                sizes[at] = sum(abs(float(self.kernel[weight])) for weight in weights)
        return denoised(values, ROUNDING * sizes)

    @cached_property
    def x(self) -> Array:
        return np.ravel(self.stage.source.array.estimate_at(*self.pixels)[self.channel].shown)

    @cached_property
    def z(self) -> Array:
        return self.stage.result.array.estimate(*self.outputs)[self.result_channel].shown.ravel()

    @property
    def result_channel(self) -> int:
        return 0 if self.sums_channels else self.channel

    @property
    def filled(self) -> int:
        """How many entries of the whole matrix hold a weight."""
        return math.prod(_links(axis) for axis in self.stage.window.axes)

    def columns_of(self, row: int) -> list[int]:
        """Return the columns in which a row holds a weight."""
        return [column for column in range(self.shape[1]) if (row, column) in self.entries]

    def terms(self, row: int) -> list[tuple[float, float]]:
        """Return the weight and the pixel of each product in a row."""
        return [(float(self.values[row, column]), float(self.x[column])) for column in self.columns_of(row)]

    def is_complete(self, row: int) -> bool:
        """Say whether a row's terms and the bias make its whole output."""
        reads = (
            np.isin(axis.table(range(at, at + 1)), [NO_PIXEL, *pixels]).all()
            for axis, at, pixels in zip(self.stage.window.axes, self.output_cells[row], self.pixels, strict=True)
        )
        return not self.sums_channels and all(reads)


@functools.lru_cache(4)
def _links(axis: Axis) -> int:
    """Count the pairs of an output and a pixel that it reads."""
    return int(np.count_nonzero(np.diff(np.sort(axis.table()), prepend=NO_PIXEL)))


def matrix_around(stage: SumStage, cell: Pair, channel: int) -> Matrix:
    """Return the whole matrix if it is small enough to draw, or else the part that holds an output cell."""
    window = stage.window
    channel = min(max(channel, 0), stage.source.array.shape[0] - 1)
    if max(math.prod(window.input_shape), math.prod(window.output_shape)) <= MOST_CELLS:
        return _matrix(stage, channel, None)
    return _matrix(stage, channel, (cell[0] - cell[0] % PART_OUTPUTS, cell[1] - cell[1] % PART_OUTPUTS))


@functools.lru_cache(2)
def _matrix(stage: SumStage, channel: int, corner: Pair | None) -> Matrix:
    outputs = []
    pixels = []
    for index, axis in enumerate(stage.window.axes):
        if corner is None:
            outputs.append(range(axis.outputs))
            pixels.append(np.arange(axis.size))
        else:
            outputs.append(range(corner[index], min(corner[index] + PART_OUTPUTS, axis.outputs)))
            read = np.setdiff1d(axis.table(outputs[-1]), [NO_PIXEL])[:PART_PIXELS]
            # Windows that lie wholly on padding still need a column to show that their rows are empty.
            pixels.append(read if read.size else np.arange(1))
    return Matrix(stage, channel, (outputs[0], outputs[1]), (pixels[0], pixels[1]))
