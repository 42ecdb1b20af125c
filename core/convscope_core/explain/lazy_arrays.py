"""Volumes of values that are computed where they are looked at.

One stage of a 12-megapixel photo is 144 MB, so no stage is ever held whole. A field computes any region of itself, or
every m-th cell of one, and keeps the latest tiles in a bounded cache.

Pictures are made of what the engine gives. Cells whose numbers are shown are worked out again, as an `Estimate`.
"""

import functools
import itertools
import math
import time
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Iterator

import numpy as np

from convscope_core.explain.colouring import Range, scale_range
from convscope_core.explain.no_data import blanked, swamping
from convscope_core.ops.activation import activate
from convscope_core.ops.conv_runners import Convolution
from convscope_core.ops.geometry import NO_PIXEL, Axis, Window
from convscope_core.ops.op import Activation, Pool
from convscope_core.ops.pool_plan import PoolPlan, divisors
from convscope_core.util.arrays import Array, Shape, finite_range, working_dtype
from convscope_core.util.caching import cached_property
from convscope_core.util.cancellation import report_progress
from convscope_core.util.estimates import Estimate, rounding_of, rounding_of_sum
from convscope_core.util.limits import check_memory

TILE = 256
CACHE_BYTES = 32_000_000
OVERVIEW_SIDE = 704
OVERVIEW_CELLS = 1_500_000
STRIP_CELLS = 2_000_000
MOST_MARKERS = 4


class LazyArray(ABC):
    def __init__(self, shape: Shape, dtype: np.dtype, bound: float) -> None:
        self.shape, self.dtype = shape, dtype
        self.bound = bound
        """No finite value is larger in size."""
        self._tiles: OrderedDict[tuple[int, int, int], Array] = OrderedDict()

    @abstractmethod
    def read(self, rows: range, columns: range) -> Array:
        """Compute (channels, rows, columns) of the field. The result must not be written to."""

    def estimate(self, rows: range, columns: range) -> Estimate:
        """Like `read`, for numbers that are to be shown."""
        return Estimate.of(self.read(rows, columns))

    def take(self, rows: Array, columns: Array) -> Array:
        """Return the cells at a few nearby indices, with zeros for NO_PIXEL."""
        spans, pick = _picking(rows, columns)
        return pick(self.read(*spans))

    def estimate_at(self, rows: Array, columns: Array) -> Estimate:
        """Like `take`, for numbers that are to be shown."""
        spans, pick = _picking(rows, columns)
        return self.estimate(*spans).map(pick)

    def cell(self, row: int, column: int) -> Estimate:
        return self.estimate(range(row, row + 1), range(column, column + 1))[:, 0, 0]

    def strips(self) -> Iterator[range]:
        """Cut the rows into strips that are cheap to hold."""
        channels, height, width = self.shape
        rows = max(1, STRIP_CELLS // (channels * width))
        return (range(top, min(top + rows, height)) for top in range(0, height, rows))

    def whole(self) -> Array:
        return self._by_strips(self.read, self.dtype)

    def written(self) -> Array:
        """Return the whole field as it is written out: without noise, and in no more digits than its type holds."""
        return self._by_strips(lambda *part: self.estimate(*part).held_in(self.dtype).shown, np.dtype(np.float64))

    def _by_strips(self, read: Callable[[range, range], Array], dtype: np.dtype) -> Array:
        check_memory(math.prod(self.shape) * dtype.itemsize, "This stage")
        values = np.empty(self.shape, dtype)
        for rows in self.strips():
            report_progress(rows.start, self.shape[1])
            values[:, rows.start : rows.stop] = read(rows, range(self.shape[2]))
        return values

    def sampled(self, step: int) -> Array:
        return self.read(range(0, self.shape[1], step), range(0, self.shape[2], step))

    @property
    def overview_step(self) -> int:
        for_size = math.sqrt(math.prod(self.shape) / OVERVIEW_CELLS)
        return math.ceil(max(max(self.shape[1:]) / OVERVIEW_SIDE, for_size))

    @cached_property
    def overview(self) -> Array:
        """The whole field, thinned to about what a screen shows."""
        return self.sampled(self.overview_step)

    @cached_property
    def data(self) -> "LazyArray | None":
        """If the input has no-data markers, the same field with NaN wherever one was read."""
        return None

    @cached_property
    def scale_range(self) -> Range:
        def exact(value: float) -> float:
            channel, row, column = np.unravel_index(np.argmax(self.overview == value), self.overview.shape)
            return float(self.cell(int(row) * self.overview_step, int(column) * self.overview_step).shown[channel])

        return scale_range(self.overview, self.data.overview if self.data else None, exact, self.bound)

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


def _is_run(cells: Array) -> bool:
    return bool(cells[0] != NO_PIXEL and (cells[1:] - cells[:-1] == 1).all())


def _picking(rows: Array, columns: Array) -> tuple[tuple[range, range], Callable[[Array], Array]]:
    """Return the block that holds some nearby cells, and a function that picks them from it, with 0 for NO_PIXEL."""
    if _is_run(rows) and _is_run(columns):
        return (range(rows[0], rows[-1] + 1), range(columns[0], columns[-1] + 1)), lambda block: block
    real = (rows != NO_PIXEL)[:, None] & (columns != NO_PIXEL)
    rows, columns = (np.where(at == NO_PIXEL, max(at.max(), 0), at) for at in (rows, columns))
    top, left = rows.min(), columns.min()

    def pick(block: Array) -> Array:
        # A gradient's window is as large as the photo, and this is many times quicker than two index arrays.
        values = block[:, rows - top].take(columns - left, axis=2)
        return np.asarray(values if real.all() else np.where(real, values, 0))

    return (range(top, rows.max() + 1), range(left, columns.max() + 1)), pick


class StoredArray(LazyArray):
    """Values that were given, and so are exact."""

    def __init__(self, values: Array) -> None:
        self.values = np.ascontiguousarray(values)
        self.low, self.high = finite_range(values)
        super().__init__((values.shape[0], values.shape[1], values.shape[2]), values.dtype, max(-self.low, self.high))

    def read(self, rows: range, columns: range) -> Array:
        return self.values[:, _slice(rows), _slice(columns)]

    def estimate_at(self, rows: Array, columns: Array) -> Estimate:
        return Estimate.of(self.take(rows, columns))

    @cached_property
    def data(self) -> "LazyArray | None":
        values = blanked(self.values)
        return None if values is None else StoredArray(values)

    def view(self, rows: range, columns: range, deadline: float = math.inf) -> Array:
        return self.read(rows, columns)

    def whole(self) -> Array:
        return self.values

    def written(self) -> Array:
        return self.values


class ComputedArray(StoredArray):
    """Values that were computed whole. Their noise costs as much again, so it waits until a number is wanted."""

    def __init__(self, values: Array, noise: Callable[[], Array], data: Array | None = None) -> None:
        super().__init__(values)
        self._noise, self._data = functools.cache(noise), data

    def estimate(self, rows: range, columns: range) -> Estimate:
        return Estimate(self.values, self._noise())[:, _slice(rows), _slice(columns)]

    def estimate_at(self, rows: Array, columns: Array) -> Estimate:
        return LazyArray.estimate_at(self, rows, columns)

    def written(self) -> Array:
        return LazyArray.written(self)

    @cached_property
    def data(self) -> LazyArray | None:
        return None if self._data is None else StoredArray(self._data)

    @cached_property
    def scale_range(self) -> Range:
        return scale_range(self.overview, self.data.overview if self.data else None)


class ThinnedArray(LazyArray):
    """Every `step`-th row and column of another field."""

    def __init__(self, source: LazyArray, step: int) -> None:
        self._source, self._step, self._cells = source, step, StoredArray(source.sampled(step))
        super().__init__(self._cells.shape, source.dtype, source.bound)

    def read(self, rows: range, columns: range) -> Array:
        return self._cells.read(rows, columns)

    @cached_property
    def data(self) -> LazyArray | None:
        return self._source.data and ThinnedArray(self._source.data, self._step)

    def estimate(self, rows: range, columns: range) -> Estimate:
        down, across = (range(0, size, self._step) for size in self._source.shape[1:])
        return self._source.estimate(down[_slice(rows)], across[_slice(columns)])


class UseCounts(LazyArray):
    """How many times a sliding window reads each pixel."""

    def __init__(self, window: Window) -> None:
        self._rows, self._columns = window.rows.uses(), window.columns.uses()
        bound = float(self._rows.max() * self._columns.max())
        super().__init__((1, *window.input_shape), np.dtype(np.float64), bound)

    def read(self, rows: range, columns: range) -> Array:
        return np.outer(self._rows[_slice(rows)], self._columns[_slice(columns)])[None].astype(self.dtype)


class ConvField(LazyArray):
    """A (1, kh, kw) kernel over each channel of the source, or a (C, kh, kw) kernel over all of them."""

    def __init__(self, source: LazyArray, window: Window, kernel: Array, bias: float) -> None:
        self._source, self._window = source, window
        self._weights, self._bias = kernel[None].astype(np.float64), np.array([bias], np.float64)
        with np.errstate(over="ignore"):
            bound = float(np.abs(kernel[np.isfinite(kernel)]).sum()) * source.bound + abs(bias)
        super().__init__((source.shape[0] // len(kernel), *window.output_shape), working_dtype(source.dtype), bound)

    @cached_property
    def _rounding(self) -> float:
        only_copies = np.count_nonzero(self._weights) == np.abs(self._weights).max() == 1 and not self._bias.any()
        return 0.0 if only_copies else rounding_of_sum(self._weights.size)

    @cached_property
    def data(self) -> LazyArray | None:
        return self._source.data and ConvField(self._source.data, self._window, self._weights[0], self._bias[0])

    def _stack(self, volume: Array) -> Array:
        return np.ascontiguousarray(volume).reshape(self.shape[0], -1, *volume.shape[1:], 1)

    def read(self, rows: range, columns: range) -> Array:
        with np.errstate(over="ignore"):
            weights, bias = self._weights.astype(self.dtype), self._bias.astype(self.dtype)
        convolution = Convolution(self._window, weights, rows=rows, columns=columns)
        return convolution.forward(self._stack(self._source.whole()), bias)[:, 0, :, :, 0]

    def estimate(self, rows: range, columns: range) -> Estimate:
        (down, row_sources), (across, column_sources) = map(_excerpt, self._window.axes, (rows, columns))
        x, window = self._source.estimate_at(row_sources, column_sources), Window(down, across)
        markers = swamping(x.values) if self._source.data else ()
        if not 0 < len(markers) <= MOST_MARKERS:
            return self._convolved(x, window, self._bias)
        # Each marker's weights are added up first. Where they cancel, as along a border, the data is all that is left.
        is_data = ~np.isin(x.values, markers)
        total = self._convolved(x.map(lambda cells: np.where(is_data, cells, 0)), window, self._bias)
        for marker in markers:
            share = self._convolved(Estimate.of((x.values == marker).astype(np.float64)), window, np.zeros(1))
            with np.errstate(over="ignore"):
                sums = marker * share.shown
            total = Estimate(total.values + sums, total.noise + np.finfo(self.dtype).eps * np.abs(sums))
        return total

    def _convolved(self, x: Estimate, window: Window, bias: Array) -> Estimate:
        def convolved(volume: Array, weights: Array, bias: Array) -> Array:
            return Convolution(window, weights).forward(self._stack(volume), bias)[:, 0, :, :, 0]

        noise = convolved(x.slack(self._rounding), np.abs(self._weights), self._rounding * np.abs(bias))
        return Estimate(convolved(x.values, self._weights, bias), noise).made_with(self._weights)


def _excerpt(axis: Axis, outputs: range) -> tuple[Axis, Array]:
    """Return an axis without padding that makes just these outputs, and the pixel behind each of its positions."""
    step, landing = axis.start(outputs.step), axis.landing(outputs)
    positions = np.arange(landing[0, 0], landing[-1, -1] + 1)
    if landing.size < positions.size:
        return Axis(landing.size, axis.taps, axis.taps), axis.sources(landing.ravel())
    return Axis(positions.size, axis.taps, step, axis.dilation), axis.sources(positions)


class ActivationField(LazyArray):
    def __init__(self, source: LazyArray, activation: Activation) -> None:
        self._source, self._activation = source, activation
        bound = 1.0 if activation.kind in ("sigmoid", "tanh") else source.bound
        super().__init__(source.shape, working_dtype(source.dtype), bound)

    def read(self, rows: range, columns: range) -> Array:
        return activate(self._activation, np.array(self._source.read(rows, columns), self.dtype, order="C"))

    def estimate(self, rows: range, columns: range) -> Estimate:
        bracket = self._source.estimate(rows, columns).bracket(rounding_of(self._activation))
        return Estimate.of_bracket(activate(self._activation, np.ascontiguousarray(bracket)))

    @cached_property
    def overview(self) -> Array:
        return activate(self._activation, np.array(self._source.overview, self.dtype, order="C"))

    @cached_property
    def data(self) -> LazyArray | None:
        return self._source.data


class PoolField(LazyArray):
    def __init__(self, source: LazyArray, pool: Pool) -> None:
        self._source, self._pool = source, pool
        self.window = pool.window(*source.shape[1:])
        super().__init__((source.shape[0], *self.window.output_shape), working_dtype(source.dtype), source.bound)

    def read(self, rows: range, columns: range) -> Array:
        return self._pooled(self._source.read, self.dtype, rows, columns)

    def estimate(self, rows: range, columns: range) -> Estimate:
        def bracket(down: range, across: range) -> Array:
            return self._source.estimate(down, across).bracket(rounding_of(self._pool))

        return Estimate.of_bracket(self._pooled(bracket, np.dtype(np.float64), rows, columns))

    @cached_property
    def data(self) -> LazyArray | None:
        return self._source.data and PoolField(self._source.data, self._pool)

    def _pooled(self, read: Callable[[range, range], Array], dtype: np.dtype, rows: range, columns: range) -> Array:
        row_runs, row_table = _needed(self.window.rows, rows)
        column_runs, column_table = _needed(self.window.columns, columns)
        needed = (self.shape[0], sum(map(len, row_runs)), sum(map(len, column_runs)))
        if math.prod(needed) > 4 * STRIP_CELLS and len(rows) > 1:
            halves = rows[: len(rows) // 2], rows[len(rows) // 2 :]
            return np.concatenate([self._pooled(read, dtype, half, columns) for half in halves], axis=1)
        blocks = [[read(down, across) for across in column_runs] for down in row_runs]
        x = np.ascontiguousarray(np.block(blocks), dtype)[..., None]
        counts = divisors(self._pool, self.window.rows, rows), divisors(self._pool, self.window.columns, columns)
        pooling = PoolPlan(self._pool, (row_table, column_table), counts)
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
