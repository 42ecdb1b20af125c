"""Lazy arrays that are made from others, or from a window, without running an op."""

import math
from collections.abc import Sequence

import numpy as np

from convscope_core.explain.lazy_arrays import ComputedArray, LazyArray
from convscope_core.ops.geometry import Window
from convscope_core.util.arrays import Array
from convscope_core.util.caching import cached_property
from convscope_core.util.estimates import Estimate


class Channels(LazyArray):
    """A run of another array's channels."""

    def __init__(self, source: LazyArray, channels: range) -> None:
        super().__init__((len(channels), *source.shape[1:]), source.dtype, source.bound)
        self.is_stored = source.is_stored
        self._source = source
        self._channels = channels
        self._own = slice(channels.start, channels.stop)

    def read(self, rows: range, columns: range) -> Array:
        return self._source.read(rows, columns)[self._own]

    def estimate(self, rows: range, columns: range) -> Estimate:
        return self._source.estimate(rows, columns)[self._own]

    def whole(self) -> Array:
        return self._source.whole()[self._own]

    @cached_property
    def data(self) -> LazyArray | None:
        return self._source.data and Channels(self._source.data, self._channels)


class Remainder(LazyArray):
    """What is left of a map when some of its parts, and a constant, are taken away."""

    def __init__(self, total: LazyArray, parts: Sequence[LazyArray], constant: float) -> None:
        super().__init__(total.shape, total.dtype, total.bound)
        self._total = total
        self._parts = parts
        self._constant = constant

    @np.errstate(all="ignore")
    def _less(self, total: Array, parts: Sequence[Array]) -> Array:
        return np.asarray(total - sum(parts, self._constant), self.dtype)

    def read(self, rows: range, columns: range) -> Array:
        return self._less(self._total.read(rows, columns), [part.read(rows, columns) for part in self._parts])

    @cached_property
    def overview(self) -> Array:
        return self._less(self._total.overview, [part.overview for part in self._parts])

    def estimate(self, rows: range, columns: range) -> Estimate:
        left = self._total.estimate(rows, columns) - Estimate.of(np.full((1, 1, 1), self._constant))
        for part in self._parts:
            left -= part.estimate(rows, columns)
        return left


class UseCounts(LazyArray):
    """How many times a sliding window reads each pixel."""

    def __init__(self, window: Window) -> None:
        self._rows, self._columns = window.rows.uses(), window.columns.uses()
        bound = float(self._rows.max() * self._columns.max())
        super().__init__((1, *window.input_shape), np.dtype(np.float64), bound)

    def read(self, rows: range, columns: range) -> Array:
        return np.outer(self._rows[rows], self._columns[columns])[None].astype(self.dtype)


def shrunk(array: LazyArray, side: int) -> LazyArray:
    """Return an array with at most `side` cells a side. Each is the mean of a block, since picking one would alias."""
    if max(array.shape[1:]) <= side:
        return array
    block = math.ceil(max(array.overview.shape[1:]) / side)

    @np.errstate(all="ignore")
    def means(values: Array) -> Array:
        for axis in (1, 2):
            starts = np.arange(0, values.shape[axis], block)
            counts = np.diff(starts, append=values.shape[axis]).reshape(-1, *(1,) * (2 - axis))
            values = np.add.reduceat(values, starts, axis, np.float64) / counts
        return values

    values = means(array.overview)
    return ComputedArray(values, lambda: np.zeros(values.shape), means(array.data.overview) if array.data else None)
