"""Volumes of values that are computed where they are looked at.

One stage of a 12-megapixel photo is 144 MB, so no stage is ever held whole. A lazy array computes any region of
itself, or every m-th cell of one, and keeps the latest tiles in a bounded cache.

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
from convscope_core.explain.no_data import blanked
from convscope_core.ops.geometry import NO_PIXEL
from convscope_core.util.arrays import Array, Shape, finite_range
from convscope_core.util.caching import cached_property
from convscope_core.util.cancellation import report_progress
from convscope_core.util.estimates import Estimate
from convscope_core.util.limits import check_memory

TILE = 256
CACHE_BYTES = 32_000_000
OVERVIEW_SIDE = 704
OVERVIEW_CELLS = 1_500_000
STRIP_CELLS = 2_000_000


class LazyArray(ABC):
    """A volume of (channels, rows, columns), which is read a region at a time."""

    is_stored = False
    """Whether its values are held whole, so that any region of it costs nothing to read."""

    def __init__(self, shape: Shape, dtype: np.dtype, bound: float) -> None:
        self.shape = shape
        self.dtype = dtype
        self.bound = bound
        """A size that no finite value exceeds."""
        self._tiles: OrderedDict[tuple[int, int, int], Array] = OrderedDict()

    @abstractmethod
    def read(self, rows: range, columns: range) -> Array:
        """Compute (channels, rows, columns) of the array. The result must not be written to."""

    def estimate(self, rows: range, columns: range) -> Estimate:
        """Like `read`, for numbers that are to be shown."""
        return Estimate.of(self.read(rows, columns))

    def take(self, rows: Array, columns: Array) -> Array:
        """Return the cells at these indices, with zeros for NO_PIXEL."""
        selection = _Selection(rows, columns, in_one_block=self.is_stored)
        return selection.picked([self.read(*block) for block in selection.blocks])

    def estimate_at(self, rows: Array, columns: Array) -> Estimate:
        """Like `take`, for numbers that are to be shown."""
        selection = _Selection(rows, columns, in_one_block=self.is_stored)
        blocks = [self.estimate(*block) for block in selection.blocks]
        values = selection.picked([block.values for block in blocks])
        return Estimate(values, selection.picked([block.noise for block in blocks]))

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
        """Return the whole array as it is written out: without noise, and in no more digits than its type holds."""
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
        """The whole array, thinned to about what a screen shows."""
        return self.sampled(self.overview_step)

    @cached_property
    def data(self) -> "LazyArray | None":
        """The same array with NaN wherever a no-data marker was read, if the input has any."""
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
    """List the tiles that the cells cross: each one's first sample, the part of it wanted, and where that goes."""
    first = cells.start // cells.step
    cuts = []
    for corner in range(first - first % TILE, first + len(cells), TILE):
        low, high = max(corner, first), min(corner + TILE, first + len(cells))
        cuts.append((corner, slice(low - corner, high - corner), slice(low - first, high - first)))
    return cuts


def _slice(cells: range) -> slice:
    return slice(cells.start, cells.stop, cells.step)


class _Selection:
    """Blocks that hold the cells at some indices, and the way to pick those cells out of them."""

    def __init__(self, rows: Array, columns: Array, *, in_one_block: bool) -> None:
        row_runs, self._rows = _runs(rows, in_one_block)
        column_runs, self._columns = _runs(columns, in_one_block)
        self.blocks = list(itertools.product(row_runs, column_runs))
        self._across = len(column_runs)

    def picked(self, blocks: list[Array]) -> Array:
        across = self._across
        values = (
            blocks[0] if len(blocks) == 1 else np.block([blocks[i : i + across] for i in range(0, len(blocks), across)])
        )
        # A gradient's window is as large as the photo, and an axis at a time is many times quicker than both at once.
        if self._rows is not None:
            values = values[:, self._rows]
            values[:, self._rows == NO_PIXEL] = 0
        if self._columns is not None:
            values = values.take(self._columns, axis=2)
            values[:, :, self._columns == NO_PIXEL] = 0
        return values


def _runs(cells: Array, in_one: bool) -> tuple[list[range], Array | None]:
    """Return runs that hold some cells, and each cell's place when they are laid end to end, unless that is its own."""
    if cells[0] != NO_PIXEL and (cells[1:] - cells[:-1] == 1).all():
        return [range(cells[0], cells[-1] + 1)], None
    real = cells[cells != NO_PIXEL]
    if not real.size:
        return [range(1)], cells
    span = range(real.min(), real.max() + 1)
    if in_one or len(span) <= real.size:
        return [span], np.where(cells == NO_PIXEL, NO_PIXEL, cells - span.start)
    rising = np.split(real, np.flatnonzero(np.diff(real) < 0) + 1)
    runs = [range(part[0], part[-1] + 1, np.gcd.reduce(np.diff(part)) or 1) for part in rising]
    laid = np.concatenate([np.arange(run.start, run.stop, run.step) for run in runs])
    if np.array_equal(laid, cells):
        return runs, None
    places = np.full(span.stop + 1, NO_PIXEL)
    places[laid] = np.arange(len(laid))
    return runs, places[cells]


class StoredArray(LazyArray):
    """Values that were given, and so are exact."""

    is_stored = True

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
        self._noise = functools.cache(noise)
        self._data = data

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
