"""Max and average pooling, and their gradients, on (channels, rows, columns, lanes) volumes."""

import numpy as np

from convscope_core.arrays import Array, aligned_empty
from convscope_core.layers import Pool
from convscope_core.loops import pools
from convscope_core.loops.tape import Run, now
from convscope_core.window import NO_PIXEL, Axis


def divisors(pool: Pool, axis: Axis, outputs: range) -> Array:
    """Return how many cells each output's mean counts along one axis. Overhang from `ceil_mode` never counts."""
    landing = axis.landing(outputs)
    counted = landing < axis.padded if pool.count_include_pad else axis.sources(landing) != NO_PIXEL
    return np.asarray(counted.sum(axis=1))


class Pooling:
    """A pooling layer on one input size, prepared once and run many times."""

    def __init__(
        self, pool: Pool, tables: tuple[Array, Array], counts: tuple[Array, Array], halves: bool = False
    ) -> None:
        self._takes_max, self._halves = pool.kind == "max", int(halves)
        self._tables = (*tables, *counts)
        self._winners: Array | None = None

    @classmethod
    def whole(cls, pool: Pool, height: int, width: int) -> "Pooling":
        rows, columns = pool.window(height, width).axes
        counts = (divisors(pool, rows, range(rows.outputs)), divisors(pool, columns, range(columns.outputs)))
        tables = rows.table(), columns.table()
        tiles = all(
            np.array_equal(table.ravel(), np.arange(size)) for table, size in zip(tables, (height, width), strict=True)
        )
        return cls(pool, tables, counts, tiles and pool.kind == "max" and pool.size == (2, 2))

    def output_like(self, x: Array) -> Array:
        return np.empty((len(x), len(self._tables[0]), len(self._tables[1]), x.shape[-1]), x.dtype)

    def forward(self, x: Array, out: Array, run: Run = now) -> Array:
        if self._winners is None:
            self._winners = aligned_empty((out.size if self._takes_max else 0,), out.dtype)
        run(pools.pool, x, *self._tables, self._winners, out, self._halves)
        return out

    def backward(self, grad_output: Array, grad_x: Array, run: Run = now) -> Array:
        """Route the gradient as the last `forward` chose."""
        run(pools.pool_backward, grad_x, *self._tables, self._winners, grad_output, self._halves)
        return grad_x
