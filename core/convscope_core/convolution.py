"""Convolution and its gradients on (channels, rows, columns, lanes) volumes: tables in, loops called."""

import functools
import math

import numpy as np
from numpy.typing import DTypeLike

from convscope_core import loops
from convscope_core.arrays import Array, aligned_zeros
from convscope_core.limits import check_memory
from convscope_core.window import NO_PIXEL, Axis, Window
from convscope_core.workers import DEFAULT_THREADS, share

BAND_BYTES = 300_000
"""A band of staged input this large stays in a core's second-level cache."""
WORTH_SHARING = 1_000_000
"""Multiplications below which waking a second thread costs more than it saves."""


class Band:
    """A convolution over some output rows, prepared once and run many times.

    The input that those rows need is first *staged*: padded, converted, and rearranged so that every tap reads a
    contiguous line. `number` moves the band down by its own height.
    """

    def __init__(
        self,
        window: Window,
        kernel_shape: tuple[int, ...],
        groups: int,
        lanes: int,
        dtype: DTypeLike,
        rows: range | None = None,
        columns: range | None = None,
        height: int | None = None,
    ) -> None:
        rows = range(window.rows.outputs) if rows is None else rows
        columns = range(window.columns.outputs) if columns is None else columns
        self.height, self._rows, self._lanes = min(height or len(rows), len(rows)), len(rows), lanes
        self.count = math.ceil(len(rows) / self.height)
        filters, depth = kernel_shape[:2]

        row_positions, row_starts = _laid_out(window.rows, rows[: self.height])
        column_positions, column_starts = _laid_out(window.columns, columns)
        self._shape = (groups * depth, len(row_positions), len(column_positions) * lanes)
        self._dtype = np.dtype(dtype)
        check_memory(math.prod(self._shape) * self._dtype.itemsize, "The padded input")
        shifts = np.arange(self.count) * window.rows.start(self.height * rows.step)
        self._row_sources = window.rows.sources(shifts[:, None] + row_positions)
        column_sources = window.columns.sources(column_positions)
        self._step = window.columns.start(columns.step)
        self._runs = _runs(column_sources, self._step)
        self._needs_staging = not (
            self.count == 1
            and np.array_equal(self._row_sources[0], np.arange(window.rows.size))
            and np.array_equal(column_sources, np.arange(window.columns.size))
        )

        self._pitch, self._length = self._shape[2], len(columns) * lanes
        planes = np.arange(groups * depth) * (self._shape[1] * self._pitch)
        taps = planes[:, None, None] + row_starts[:, None] * self._pitch + column_starts * lanes
        self._taps = taps.reshape(groups, -1)
        self._maps = (np.arange(filters) * (len(rows) * self._length)).reshape(groups, -1)
        self._no_bias = np.empty(0, dtype)
        self._input = self._no_bias

    @functools.cached_property
    def _staged(self) -> Array:
        return aligned_zeros(self._shape, self._dtype)

    def _output(self, volume: Array, number: int) -> tuple[Array, int]:
        top = number * self.height
        return volume.ravel()[top * self._length :], min(self.height, self._rows - top)

    def stage(self, x: Array, number: int = 0) -> None:
        if self._needs_staging or x.dtype != self._dtype:
            lines = x.reshape(*x.shape[:2], -1)
            loops.gather(lines, self._row_sources[number], self._runs, self._step, self._lanes, self._staged)
            x = self._staged
        self._input = x.ravel()

    def forward(self, weights: Array, bias: Array, out: Array, number: int = 0) -> None:
        """Convolve the staged input into its rows of `out`."""
        target, rows = self._output(out, number)
        loops.weighted_sums(
            self._input, self._taps, self._pitch,
            weights.ravel(), self._taps.shape[1], 1, bias,
            target, self._maps, self._length,
            rows, self._length,
        )  # fmt: skip

    def add_kernel_gradient(self, grad_output: Array, grad_weights: Array, number: int = 0) -> None:
        """Add the staged input's share of ∂L/∂K to `grad_weights`."""
        source, rows = self._output(grad_output, number)
        tap_count, map_count = self._taps.shape[1], self._maps.shape[1]
        threes, fours = (self._input, self._taps, self._pitch), (source, self._maps, self._length)
        steps = (1, tap_count)
        # The loop works in tiles of 3 × 4 lines: turn them whichever way wastes less.
        if -(-tap_count // 4) * -(-map_count // 3) < -(-tap_count // 3) * -(-map_count // 4):
            threes, fours, steps = fours, threes, (tap_count, 1)
        rows_at_once = max(1, 1024 // self._length)
        loops.dot_products(*threes, *fours, grad_weights.ravel(), *steps, rows, self._length, rows_at_once)

    def add_input_gradient(self, weights: Array, grad_output: Array, grad_x: Array, number: int = 0) -> None:
        """Scatter each output gradient back through its window, adding to `grad_x`. The staged input is lost."""
        source, rows = self._output(grad_output, number)
        target = grad_x
        if self._needs_staging:
            target = self._staged
            target.fill(0)
        loops.weighted_sums(
            source, self._maps, self._length,
            weights.ravel(), 1, self._taps.shape[1], self._no_bias,
            target.ravel(), self._taps, self._pitch,
            rows, self._length,
        )  # fmt: skip
        if self._needs_staging:
            lines = grad_x.reshape(*grad_x.shape[:2], -1)
            loops.gather_backward(lines, self._row_sources[number], self._runs, self._step, self._lanes, target)


def _laid_out(axis: Axis, outputs: range) -> tuple[Array, Array]:
    runs, starts = axis.phases(outputs)
    return np.concatenate([np.arange(run.start, run.stop, run.step) for run in runs]), starts


def _runs(sources: Array, step: int) -> Array:
    """Pack a table of sources into (to, source, count) runs that advance by `step`, or are all padding."""
    empty = sources == NO_PIXEL
    continues = np.where(empty[1:], empty[:-1], ~empty[:-1] & (np.diff(sources) == step))
    starts = np.flatnonzero(np.concatenate(([True], ~continues)))
    return np.stack((starts, sources[starts], np.diff(starts, append=len(sources))), axis=1)


class Convolution:
    """A whole convolution, or a region of one, worked band by band so that it needs no padded copy.

    Volumes come in stacks: (images, channels, rows, columns, lanes). Weights are (O, C/groups, kh, kw).
    """

    def __init__(
        self,
        window: Window,
        weights: Array,
        groups: int = 1,
        lanes: int = 1,
        rows: range | None = None,
        columns: range | None = None,
    ) -> None:
        rows = range(window.rows.outputs) if rows is None else rows
        columns = range(window.columns.outputs) if columns is None else columns
        self._window, self._weights = window, np.ascontiguousarray(weights)
        self._channels = weights.shape[1] * groups
        self._output_shape = (len(weights), len(rows), len(columns), lanes)
        reads = math.prod(
            min(axis.taps, axis.start(outputs.step)) for axis, outputs in zip(window.axes, (rows, columns), strict=True)
        )
        row_bytes = self._channels * reads * len(columns) * lanes * weights.itemsize
        # Each band stages the rows that it shares with the next again, so it must not be too thin.
        height = max(BAND_BYTES // row_bytes, window.rows.span // window.rows.start(rows.step), 1)
        self._band = functools.cache(
            lambda _worker: Band(window, weights.shape, groups, lanes, weights.dtype, rows, columns, height)
        )

    def forward(self, stack: Array, bias: Array) -> Array:
        out = np.empty((len(stack), *self._output_shape), self._weights.dtype)
        bands = self._band(0).count
        parts = len(stack) * bands
        threads = DEFAULT_THREADS if out.size * self._weights[0].size > WORTH_SHARING else 1
        # Long stretches keep threads off each other's memory pages.
        stretch = math.ceil(parts / (4 * threads))

        def work(worker: int, part: int) -> None:
            band = self._band(worker)
            for index in range(part * stretch, min((part + 1) * stretch, parts)):
                image, number = divmod(index, bands)
                band.stage(stack[image], number)
                band.forward(self._weights, bias, out[image], number)

        share(work, math.ceil(parts / stretch), threads)
        return out

    def kernel_gradient(self, stack: Array, grad_output: Array) -> Array:
        band, total = self._band(0), np.zeros(self._weights.shape)
        for image, number in np.ndindex(len(stack), band.count):
            part = np.zeros_like(self._weights)
            band.stage(stack[image], number)
            band.add_kernel_gradient(grad_output[image], part, number)
            total += part
        return total.astype(self._weights.dtype)

    def input_gradient(self, grad_output: Array) -> Array:
        shape = (len(grad_output), self._channels, *self._window.input_shape, grad_output.shape[-1])
        grad_x = np.zeros(shape, self._weights.dtype)

        def work(worker: int, image: int) -> None:
            band = self._band(worker)
            for number in range(band.count):
                band.add_input_gradient(self._weights, grad_output[image], grad_x[image], number)

        share(work, len(grad_x), DEFAULT_THREADS if grad_output.size * self._weights[0].size > WORTH_SHARING else 1)
        return grad_x
