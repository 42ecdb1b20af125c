"""Volumes of values that are computed where they are looked at.

One stage of a 12-megapixel photo is 144 MB, so no stage is ever held whole. A field computes any region of itself, or
every m-th cell of one, and keeps the latest tiles in a bounded cache.
"""

import functools
import itertools
import math
import time
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Iterator

import numpy as np

from convscope_core.activations import activate
from convscope_core.arrays import Array, Shape, working_dtype
from convscope_core.cancellation import report_progress
from convscope_core.colouring import finite_range
from convscope_core.convolution import Convolution
from convscope_core.layers import Activation, Pool
from convscope_core.limits import check_memory
from convscope_core.numbers import noise_floor
from convscope_core.pooling import Pooling, divisors
from convscope_core.window import NO_PIXEL, Axis, Window

TILE = 256
CACHE_BYTES = 32_000_000
OVERVIEW_SIDE = 704
OVERVIEW_CELLS = 1_500_000
STRIP_CELLS = 2_000_000


class Field(ABC):
    def __init__(self, shape: Shape, dtype: np.dtype, bound: float, noise: float) -> None:
        self.shape, self.dtype = shape, dtype
        self.bound = bound
        """No finite value is larger in size."""
        self.noise = noise
        """How far rounding may have moved a value."""
        self._tiles: OrderedDict[tuple[int, int, int], Array] = OrderedDict()

    @abstractmethod
    def read(self, rows: range, columns: range) -> Array:
        """Compute (channels, rows, columns) of the field. The result must not be written to."""

    def take(self, rows: Array, columns: Array) -> Array:
        """Return the cells at a few nearby indices, with zeros for NO_PIXEL."""
        real = (rows != NO_PIXEL)[:, None] & (columns != NO_PIXEL)
        rows, columns = (np.where(at == NO_PIXEL, max(at.max(), 0), at) for at in (rows, columns))
        values = self._at(rows, columns)
        return values if real.all() else np.where(real, values, 0)

    def _at(self, rows: Array, columns: Array) -> Array:
        top, left = rows.min(), columns.min()
        block = self.read(range(top, rows.max() + 1), range(left, columns.max() + 1))
        return block[:, rows[:, None] - top, columns - left]

    def cell(self, row: int, column: int) -> Array:
        return self.read(range(row, row + 1), range(column, column + 1))[:, 0, 0]

    def strips(self) -> Iterator[range]:
        """Cut the rows into strips that are cheap to hold."""
        channels, height, width = self.shape
        rows = max(1, STRIP_CELLS // (channels * width))
        return (range(top, min(top + rows, height)) for top in range(0, height, rows))

    def whole(self) -> Array:
        check_memory(math.prod(self.shape) * self.dtype.itemsize, "This stage")
        values = np.empty(self.shape, self.dtype)
        for rows in self.strips():
            report_progress(rows.start, self.shape[1])
            values[:, rows.start : rows.stop] = self.read(rows, range(self.shape[2]))
        return values

    def sampled(self, step: int) -> Array:
        return self.read(range(0, self.shape[1], step), range(0, self.shape[2], step))

    @property
    def overview_step(self) -> int:
        for_size = math.sqrt(math.prod(self.shape) / OVERVIEW_CELLS)
        return math.ceil(max(max(self.shape[1:]) / OVERVIEW_SIDE, for_size))

    @functools.cached_property
    def overview(self) -> Array:
        """The whole field, thinned to about what a screen shows."""
        return self.sampled(self.overview_step)

    def view(self, rows: range, columns: range, deadline: float = math.inf) -> Array | None:
        """Like `read`, through the cache. Both ranges have one step, and start on a multiple of it.

        Returns None if `time.monotonic()` passes the deadline; the tiles made so far are kept for the next call.
        """
        step = rows.step
        if step == self.overview_step:
            top, left = rows.start // step, columns.start // step
            return self.overview[:, top : top + len(rows), left : left + len(columns)]
        values = np.empty((self.shape[0], len(rows), len(columns)), self.dtype)
        late = False
        for (i, rows_from, rows_to), (j, columns_from, columns_to) in itertools.product(_cuts(rows), _cuts(columns)):
            if (step, i, j) not in self._tiles:
                if late:
                    return None
                every = [range(0, size, step) for size in self.shape[1:]]
                self._tiles[step, i, j] = self.read(every[0][i : i + TILE], every[1][j : j + TILE])
                late = time.monotonic() > deadline
            self._tiles.move_to_end((step, i, j))
            values[:, rows_to, columns_to] = self._tiles[step, i, j][:, rows_from, columns_from]
        while len(self._tiles) > 1 and self.cached_bytes > CACHE_BYTES:
            self._tiles.popitem(last=False)
        return values

    @property
    def cached_bytes(self) -> int:
        return sum(tile.nbytes for tile in self._tiles.values())


def _cuts(cells: range) -> list[tuple[int, slice, slice]]:
    """For each tile that the cells cross: its first sample, the part of it wanted, and where that part goes."""
    first = cells.start // cells.step
    cuts = []
    for corner in range(first - first % TILE, first + len(cells), TILE):
        low, high = max(corner, first), min(corner + TILE, first + len(cells))
        cuts.append((corner, slice(low - corner, high - corner), slice(low - first, high - first)))
    return cuts


def _slice(cells: range) -> slice:
    return slice(cells.start, cells.stop, cells.step)


class ArrayField(Field):
    """Values that exist already."""

    def __init__(self, values: Array, noise: float | None = None) -> None:
        self.values = np.ascontiguousarray(values)
        self.low, self.high = finite_range(values)
        bound = max(-self.low, self.high)
        if noise is None:
            noise = noise_floor(np.float32, bound / 4) if values.dtype == np.float32 else 0.0
        super().__init__((values.shape[0], values.shape[1], values.shape[2]), values.dtype, bound, noise)

    def read(self, rows: range, columns: range) -> Array:
        return self.values[:, _slice(rows), _slice(columns)]

    def view(self, rows: range, columns: range, deadline: float = math.inf) -> Array:
        return self.read(rows, columns)

    def _at(self, rows: Array, columns: Array) -> Array:
        # A gradient's window is as large as the photo, and this is many times quicker than two index arrays.
        left = columns.min()
        return np.asarray(self.values[:, rows, left : columns.max() + 1].take(columns - left, axis=2))

    def whole(self) -> Array:
        return self.values


class UsesField(Field):
    """How many times a sliding window reads each pixel."""

    def __init__(self, window: Window) -> None:
        self._rows, self._columns = window.rows.uses(), window.columns.uses()
        bound = float(self._rows.max() * self._columns.max())
        super().__init__((1, *window.input_shape), np.dtype(np.float64), bound, 0.0)

    def read(self, rows: range, columns: range) -> Array:
        return np.outer(self._rows[_slice(rows)], self._columns[_slice(columns)])[None].astype(self.dtype)


class ConvField(Field):
    """A (1, kh, kw) kernel over each channel of the source, or a (C, kh, kw) kernel over all of them."""

    def __init__(self, source: ArrayField, window: Window, kernel: Array, bias: float) -> None:
        dtype = working_dtype(source.dtype)
        with np.errstate(over="ignore"):
            self._weights, self._bias = kernel[None].astype(dtype), np.array([bias]).astype(dtype)
            bound = float(np.abs(kernel[np.isfinite(kernel)]).sum()) * source.bound + abs(bias)
        self._window = window
        self._stack = source.values.reshape(-1, len(kernel), *source.shape[1:], 1)
        # Every addition rounds, and along a flat stretch of a photo they all round the same way.
        noise = noise_floor(dtype, bound) * max(np.count_nonzero(kernel) / 16, 1)
        super().__init__((len(self._stack), *window.output_shape), dtype, bound, float(noise))

    def read(self, rows: range, columns: range) -> Array:
        convolution = Convolution(self._window, self._weights, rows=rows, columns=columns)
        return convolution.forward(self._stack, self._bias)[:, 0, :, :, 0]


class ActivationField(Field):
    def __init__(self, source: Field, activation: Activation) -> None:
        self._source, self._activation = source, activation
        dtype = working_dtype(source.dtype)
        squashes = activation.kind in ("sigmoid", "tanh")
        bound, noise = (1.0, noise_floor(dtype, 1)) if squashes else (source.bound, source.noise)
        super().__init__(source.shape, dtype, bound, noise)

    def read(self, rows: range, columns: range) -> Array:
        return activate(self._activation, np.array(self._source.read(rows, columns), self.dtype, order="C"))

    @functools.cached_property
    def overview(self) -> Array:
        return activate(self._activation, np.array(self._source.overview, self.dtype, order="C"))


class PoolField(Field):
    def __init__(self, source: Field, pool: Pool) -> None:
        self._source, self._pool = source, pool
        self.window = pool.window(*source.shape[1:])
        dtype = working_dtype(source.dtype)
        noise = max(source.noise, noise_floor(dtype, source.bound) * max(math.prod(pool.size) / 16, 1))
        super().__init__((source.shape[0], *self.window.output_shape), dtype, source.bound, noise)

    def read(self, rows: range, columns: range) -> Array:
        row_runs, row_table = _needed(self.window.rows, rows)
        column_runs, column_table = _needed(self.window.columns, columns)
        needed = (self.shape[0], sum(map(len, row_runs)), sum(map(len, column_runs)))
        if math.prod(needed) > 4 * STRIP_CELLS and len(rows) > 1:
            middle = len(rows) // 2
            return np.concatenate((self.read(rows[:middle], columns), self.read(rows[middle:], columns)), axis=1)
        blocks = [[self._source.read(down, across) for across in column_runs] for down in row_runs]
        x = np.ascontiguousarray(np.block(blocks), self.dtype)[..., None]
        counts = divisors(self._pool, self.window.rows, rows), divisors(self._pool, self.window.columns, columns)
        pooling = Pooling(self._pool, (row_table, column_table), counts)
        return pooling.forward(x, pooling.output_like(x))[..., 0]


def _needed(axis: Axis, outputs: range) -> tuple[list[range], Array]:
    """Return runs of the cells that these outputs read, and the outputs' table into those runs laid end to end."""
    table = axis.table(outputs)
    real = table[table != NO_PIXEL]
    runs = [range(real.min(), real.max() + 1)]
    if axis.start(outputs.step) > axis.span:
        phases = (table[:, tap][table[:, tap] != NO_PIXEL] for tap in range(axis.taps))
        runs = [range(cells[0], cells[-1] + 1, axis.start(outputs.step)) for cells in phases if cells.size]
    places = np.full(axis.size + 1, NO_PIXEL)
    laid = np.concatenate([np.arange(run.start, run.stop, run.step) for run in runs])
    places[laid] = np.arange(len(laid))
    return runs, places[table]
