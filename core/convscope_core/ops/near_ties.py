"""The winners of max pooling, where cells that differ only by their noise tie. Exact ties go by kernels/pools.py."""

import math
from collections.abc import Iterator

import numpy as np

from convscope_core.kernels.command_buffer import Launcher
from convscope_core.ops.geometry import Window
from convscope_core.util.arrays import Array
from convscope_core.util.cancellation import checkpoint
from convscope_core.util.estimates import Estimate, reaches

_CELLS_AT_ONCE = 100_000


class Contest:
    """The windows of a max pool over some maps.

    `rows` and `columns` are (outputs, taps) tables, negative for padding. A cell is named by its flat index.
    """

    def __init__(self, cells: Estimate, rows: Array, columns: Array) -> None:
        self._rows, self._columns = rows, columns
        lower, self._upper = cells.limits()
        self._bar = _largest(_largest(lower, rows, 1), columns, 2)

    def winners(self) -> Array:
        """Return the first of the largest cells of each window. Finding its row first keeps wide ones quick."""
        by_row = _largest(self._upper, self._columns, 2)
        row, winners = np.zeros(self._bar.shape, np.intp), np.zeros(self._bar.shape, np.intp)
        for rows in _taps(self._rows):
            np.copyto(row, rows[:, None], where=reaches(by_row.take(rows, 1), self._bar) & (rows >= 0)[:, None])
        for cells, ties in self._along(row):
            np.copyto(winners, cells, where=ties)
        return winners

    def ties(self) -> Iterator[tuple[Array, Array]]:
        """For each tap, yield the cell that it reads in every window, and whether that is among the largest there."""
        for rows in _taps(self._rows):
            for cells, ties in self._along(rows[:, None]):
                yield cells, ties & (rows >= 0)[:, None]

    def _along(self, row: Array) -> Iterator[tuple[Array, Array]]:
        channels, height, width = self._upper.shape
        starts = (np.arange(channels)[:, None, None] * height + row) * width
        for columns in _taps(self._columns):
            cells = starts + columns
            yield cells, reaches(self._upper.take(cells, mode="clip"), self._bar) & (columns >= 0)


def _taps(table: Array) -> Iterator[Array]:
    """The last comes first, so that an earlier tap overwrites it."""
    for cells in table.T[::-1]:
        checkpoint()
        yield np.maximum(cells, -1)


def _largest(values: Array, table: Array, axis: int) -> Array:
    # Padding never wins, so a real cell of the same window can stand in for it.
    real = np.where(table < 0, table.max(axis=1, keepdims=True), table)
    largest = values.take(real[:, 0], axis)
    for cells in _taps(real[:, 1:]):
        np.maximum(largest, values.take(cells, axis), out=largest)
    return largest


class Winners:
    """The first of the largest cells of each window over some maps."""

    def __init__(self, maps: Estimate, window: Window) -> None:
        tables = window.rows.table(), window.columns.table()
        cells_each = maps.values[0].size
        # A few maps at a time need less memory.
        count = math.ceil(_CELLS_AT_ONCE / cells_each)
        firsts = range(0, len(maps.values), count)
        self.cells = np.concatenate(
            [Contest(maps[first : first + count], *tables).winners() + first * cells_each for first in firsts]
        )

    def backward(self, gradient: Array, into: Array, launch: Launcher) -> None:
        launch(self._route, gradient, into)

    def _route(self, gradient: Array, into: Array) -> None:
        into[...] = np.bincount(self.cells.ravel(), gradient.ravel(), into.size).reshape(into.shape)
