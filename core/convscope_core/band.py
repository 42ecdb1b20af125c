"""The tables that turn a region of a convolution into calls of the loops."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from convscope_core.arrays import Array, aligned_empty
from convscope_core.limits import check_memory
from convscope_core.loops import dots, moves, sums
from convscope_core.loops.tape import Run, now
from convscope_core.window import NO_PIXEL, Axis, Window


@dataclass(frozen=True)
class Region:
    """Outputs to compute, and where they go in a volume of `shape` rows and columns."""

    rows: range
    columns: range
    shape: tuple[int, int]
    corner: tuple[int, int] = (0, 0)

    @classmethod
    def of(cls, window: Window, rows: range | None = None, columns: range | None = None) -> "Region":
        rows = range(window.rows.outputs) if rows is None else rows
        columns = range(window.columns.outputs) if columns is None else columns
        return cls(rows, columns, (len(rows), len(columns)))


class Band:
    """A convolution over `height` rows of a region; `number` moves it down by that much. It holds only tables.

    The input is first *staged*: padded, converted, and rearranged so that every tap reads a contiguous line. Where the
    input is like that already, it is read in place.
    """

    def __init__(
        self, window: Window, kernel_shape: tuple[int, ...], groups: int, lanes: int, dtype: np.dtype,
        region: Region | None = None, height: int | None = None, converts: bool = False,
    ) -> None:  # fmt: skip
        region = region or Region.of(window)
        rows, columns, (filters, depth) = region.rows, region.columns, kernel_shape[:2]
        self._height, self._rows = min(height or len(rows), len(rows)), len(rows)
        self._lanes, self._dtype = lanes, dtype
        self.count = math.ceil(len(rows) / self._height)

        row_runs, row_starts = window.rows.phases(rows[: self._height])
        column_runs, column_starts = window.columns.phases(columns)
        self._shape = (groups * depth, sum(map(len, row_runs)), sum(map(len, column_runs)) * lanes)
        check_memory(math.prod(self._shape) * dtype.itemsize, "The padded input")
        shifts = np.arange(self.count) * window.rows.start(self._height * rows.step)
        self._row_sources = window.rows.sources(shifts[:, None] + _end_to_end(row_runs))
        column_sources = window.columns.sources(_end_to_end(column_runs))
        self._step = window.columns.start(columns.step)
        self._runs = _runs(column_sources, self._step)

        self._in_place = not converts and all(map(_reads_in_place, window.axes, (rows, columns)))
        plane = self._shape[1:]
        if self._in_place:
            plane = window.rows.size, window.columns.size * lanes
            row_starts, column_starts = window.rows.table(rows[:1])[0], window.columns.table(columns[:1])[0]
        self._pitch, self._length, self._output_pitch = plane[1], len(columns) * lanes, region.shape[1] * lanes
        taps = (np.arange(groups * depth)[:, None, None] * plane[0] + row_starts[:, None]) * self._pitch
        self._taps = (taps + column_starts * lanes).reshape(groups, -1)
        maps = (np.arange(filters) * region.shape[0] + region.corner[0]) * self._output_pitch
        self._maps = (maps + region.corner[1] * lanes).reshape(groups, -1)
        shares_lines = depth == 1 and len(row_starts) > 1 and (np.diff(row_starts) == 1).all()
        self._skew = len(column_starts) if shares_lines else 0

    def buffer(self) -> Array:
        """Return room for one thread to stage in."""
        return aligned_empty((0, 0, 0) if self._in_place else self._shape, self._dtype)

    def _lines(self, x: Array, buffer: Array, number: int) -> Array:
        return x.ravel()[number * self._height * self._pitch :] if self._in_place else buffer.ravel()

    def _output(self, volume: Array, number: int) -> tuple[Array, int]:
        top = number * self._height
        return volume.ravel()[top * self._output_pitch :], min(self._height, self._rows - top)

    def stage(self, x: Array, buffer: Array, number: int = 0, run: Run = now) -> Array:
        """Return the staged input."""
        if not self._in_place:
            lines = x.reshape(*x.shape[:2], -1)
            run(moves.gather, lines, self._row_sources[number], self._runs, self._step, self._lanes, buffer)
        return self._lines(x, buffer, number)

    def forward(self, staged: Array, weights: Array, bias: Array, out: Array, number: int = 0, run: Run = now) -> None:
        target, rows = self._output(out, number)
        run(
            sums.weighted_sums,
            staged, self._taps, self._pitch,
            weights.ravel(), self._taps.shape[1], 1, bias,
            target, self._maps, self._output_pitch,
            rows, self._length, self._skew,
        )  # fmt: skip

    def forward_in_blocks(
        self, staged: Array, weights: Array, bias: Array, out: Array, number: int, block: int
    ) -> None:
        """Like `forward`, but sum `block` terms at a time and add up those sums, which drifts far less."""
        target, rows = self._output(out, number)
        (groups, terms), filters = self._taps.shape, self._maps.shape[1]
        for group, first in itertools.product(range(groups), range(0, terms, block)):
            own = slice(group, group + 1)
            own_bias = bias[:0] if first else bias[group * filters :]
            now(
                sums.weighted_sums,
                staged, self._taps[own, first : first + block], self._pitch,
                weights.ravel()[group * filters * terms + first :], terms, 1, own_bias,
                target, self._maps[own], self._output_pitch,
                rows, self._length, 0,
            )  # fmt: skip

    def add_kernel_gradient(
        self, staged: Array, grad_output: Array, into: Array, number: int = 0, run: Run = now
    ) -> None:
        source, rows = self._output(grad_output, number)
        tap_count, map_count = self._taps.shape[1], self._maps.shape[1]
        threes, fours = (staged, self._taps, self._pitch), (source, self._maps, self._output_pitch)
        steps = (1, tap_count)
        # The loop works in tiles of 3 × 4 lines: turn them whichever way wastes less.
        if -(-tap_count // 4) * -(-map_count // 3) < -(-tap_count // 3) * -(-map_count // 4):
            threes, fours, steps = fours, threes, (tap_count, 1)
        rows_at_once = max(1, 1024 // self._length)
        run(dots.dot_products, *threes, *fours, into.ravel(), *steps, rows, self._length, rows_at_once)

    def add_input_gradient(
        self, weights: Array, grad_output: Array, buffer: Array, grad_x: Array, number: int = 0, run: Run = now
    ) -> None:
        """Scatter each output gradient back through its window, adding to `grad_x`."""
        source, rows = self._output(grad_output, number)
        run(moves.clear, buffer.ravel())
        run(
            sums.weighted_sums,
            source, self._maps, self._output_pitch,
            weights.ravel(), 1, self._taps.shape[1], np.empty(0, self._dtype),
            self._lines(grad_x, buffer, number), self._taps, self._pitch,
            rows, self._length, 0,
        )  # fmt: skip
        if not self._in_place:
            lines = grad_x.reshape(*grad_x.shape[:2], -1)
            run(moves.gather_backward, lines, self._row_sources[number], self._runs, self._step, self._lanes, buffer)


def _reads_in_place(axis: Axis, outputs: range) -> bool:
    inside = axis.inside
    return axis.start(outputs.step) == 1 and outputs[0] in inside and outputs[-1] in inside


def _end_to_end(runs: list[range]) -> Array:
    return np.concatenate([np.arange(run.start, run.stop, run.step) for run in runs])


def _runs(sources: Array, step: int) -> Array:
    """Pack a table of sources into (to, source, count) runs that advance by `step`, or are all padding."""
    empty = sources == NO_PIXEL
    continues = np.where(empty[1:], empty[:-1], ~empty[:-1] & (np.diff(sources) == step))
    starts = np.flatnonzero(np.concatenate(([True], ~continues)))
    return np.stack((starts, sources[starts], np.diff(starts, append=len(sources))), axis=1)
