"""Max and average pooling, and their gradients, on (channels, rows, columns, lanes) volumes."""

import numpy as np

from convscope_core import loops
from convscope_core.arrays import Array
from convscope_core.layers import Pool
from convscope_core.window import NO_PIXEL, Axis


def divisors(pool: Pool, axis: Axis, outputs: range) -> Array:
    """Return how many cells each output's mean counts along one axis. Overhang from `ceil_mode` never counts."""
    landing = axis.landing(outputs)
    counted = landing < axis.padded if pool.count_include_pad else axis.sources(landing) != NO_PIXEL
    return np.asarray(counted.sum(axis=1))


class Pooling:
    """A pooling layer on one input size, prepared once and run many times."""

    def __init__(self, pool: Pool, tables: tuple[Array, Array], counts: tuple[Array, Array]) -> None:
        self._takes_max = pool.kind == "max"
        self._tables = (*tables, *counts)
        self._winners: Array = np.empty(0)

    @classmethod
    def whole(cls, pool: Pool, height: int, width: int) -> "Pooling":
        rows, columns = pool.window(height, width).axes
        counts = (divisors(pool, rows, range(rows.outputs)), divisors(pool, columns, range(columns.outputs)))
        return cls(pool, (rows.table(), columns.table()), counts)

    def output_like(self, x: Array) -> Array:
        return np.empty((len(x), len(self._tables[0]), len(self._tables[1]), x.shape[-1]), x.dtype)

    def forward(self, x: Array, out: Array) -> Array:
        size = out.size if self._takes_max else 0
        if self._winners.size != size or self._winners.dtype != out.dtype:
            self._winners = np.empty(size, out.dtype)
        loops.pooling(x.shape[-1])[0](x, *self._tables, self._winners, out)
        return out

    def backward(self, grad_output: Array, grad_x: Array) -> Array:
        """Route the gradient as the last `forward` chose."""
        loops.pooling(grad_x.shape[-1])[1](grad_x, *self._tables, self._winners, grad_output)
        return grad_x
