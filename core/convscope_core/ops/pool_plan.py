"""Max and average pooling, and their gradients, on (channels, rows, columns, lanes) volumes."""

import math
from collections.abc import Callable

import numpy as np

from convscope_core.kernels import pools
from convscope_core.kernels.command_buffer import Run, now
from convscope_core.ops.geometry import NO_PIXEL, Axis
from convscope_core.ops.op import Pool
from convscope_core.util.arrays import Array, aligned_empty

SMALL_WINDOW = 36
"""The most cells that are taken one by one."""


def divisors(pool: Pool, axis: Axis, outputs: range) -> Array:
    """Return how many cells each output's mean counts along one axis. Overhang from `ceil_mode` never counts."""
    counted = axis.landing(outputs) < axis.padded if pool.count_include_pad else axis.table(outputs) != NO_PIXEL
    return np.asarray(counted.sum(axis=1))


class PoolPlan:
    """A pooling layer on one input size, prepared once and run many times.

    A window of more than `small` cells is pooled along each row, and then down the rows. That costs its height plus its
    width, keeps a long sum accurate, and still gives a tie to the first cell in row order.
    """

    def __init__(
        self, pool: Pool, tables: tuple[Array, Array], counts: tuple[Array, Array], halves: bool = False,
        small: int = SMALL_WINDOW,
    ) -> None:  # fmt: skip
        self._takes_max, self._halves = pool.kind == "max", int(halves)
        self._tables = (*tables, *counts)
        self._down, self._across = zip(tables, counts, strict=True)
        self._separates = math.prod(pool.size) > small
        self._winners: Array | None = None
        self._rows = self._row_winners = np.empty(0)

    @classmethod
    def whole(cls, pool: Pool, height: int, width: int, small: int = SMALL_WINDOW) -> "PoolPlan":
        rows, columns = pool.window(height, width).axes
        counts = (divisors(pool, rows, range(rows.outputs)), divisors(pool, columns, range(columns.outputs)))
        tables = rows.table(), columns.table()
        halves = pool.kind == "max" and pool.size == (2, 2) and all(map(_tiles, tables, (height, width)))
        return cls(pool, tables, counts, halves, small)

    def output_like(self, x: Array) -> Array:
        return np.empty((len(x), len(self._tables[0]), len(self._tables[1]), x.shape[-1]), x.dtype)

    def _room_for_winners(self, out: Array) -> Array:
        return aligned_empty((out.size if self._takes_max else 0,), out.dtype)

    def forward(self, x: Array, out: Array, run: Run = now) -> Array:
        if self._winners is None:
            self._winners = self._room_for_winners(out)
            if self._separates:
                self._rows = np.empty((*x.shape[:2], *out.shape[2:]), out.dtype)
                self._row_winners = self._room_for_winners(self._rows)
        if self._separates:
            _pool_lines(run, pools.pool_lines, _by_row(x), *self._across, self._row_winners, _by_row(self._rows))
            _pool_lines(run, pools.pool_lines, _by_column(self._rows), *self._down, self._winners, _by_column(out))
        else:
            run(pools.pool, x, *self._tables, self._winners, out, self._halves, 0, _row_count(out))
        return out

    def backward(self, grad_output: Array, grad_x: Array, run: Run = now) -> Array:
        """Route the gradient as the last `forward` chose."""
        if self._separates:
            loop = pools.pool_lines_backward
            _pool_lines(run, loop, _by_column(self._rows), *self._down, self._winners, _by_column(grad_output))
            _pool_lines(run, loop, _by_row(grad_x), *self._across, self._row_winners, _by_row(self._rows))
        else:
            run(
                pools.pool_backward,
                grad_x,
                *self._tables,
                self._winners,
                grad_output,
                self._halves,
                0,
                _row_count(grad_output),
            )
        return grad_x


def _tiles(table: Array, size: int) -> bool:
    return np.array_equal(table.ravel(), np.arange(size))


def _pool_lines(run: Run, loop: Callable[..., None], x: Array, *others: Array | None) -> None:
    """Run a loop over all the lines along the middle axis of `x`."""
    run(loop, x, *others, 0, x.shape[0] * x.shape[2])


def _row_count(volume: Array) -> int:
    return int(volume.shape[0] * volume.shape[1])


def _by_row(volume: Array) -> Array:
    """View a volume so that its middle axis runs along a row."""
    return volume.reshape(-1, *volume.shape[2:])


def _by_column(volume: Array) -> Array:
    """View a volume so that its middle axis runs down a column."""
    return volume.reshape(*volume.shape[:2], -1)
