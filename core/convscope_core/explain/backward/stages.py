"""The kinds of stage that only the backward pass has."""

import dataclasses
from abc import abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np

from convscope_core.explain.lazy_arrays import LazyArray
from convscope_core.explain.stages import Grid, PoolStage, Stage
from convscope_core.explain.stepping import Position
from convscope_core.ops.conv_runners import Convolution
from convscope_core.ops.explanation import Explanation
from convscope_core.ops.geometry import NO_PIXEL, Axis
from convscope_core.ops.pool_plan import PoolPlan, divisors
from convscope_core.ops.ties import Contest, routed
from convscope_core.util.arrays import Array
from convscope_core.util.estimates import Estimate, rounding_of_sum


@dataclass(frozen=True, eq=False)
class PairStage(Stage):
    """Combine two grids cell by cell."""

    other: Grid
    operator: Literal["−", "⊙"]

    @property
    def partner(self) -> Grid:
        return self.other

    def _explain(self, row: int, column: int) -> Explanation:
        values, real = self._under(self.source, row, column)
        result = self.result.array.cell(row, column)
        return Explanation(values, real, real, result[:, None, None], result.shown)


@dataclass(frozen=True, eq=False)
class CompareStage(PairStage):
    """The right answer, less the student's."""

    working: Stage | None
    """The stage whose arithmetic gives each cell of the right answer."""
    wrong: Array
    """Which cells are wrong in some channel on show, (H, W)."""


@dataclass(frozen=True, eq=False)
class TotalStage(Stage):
    """Add up a whole grid."""

    def _explain(self, row: int, column: int) -> Explanation:
        values = self.source.array.estimate(*map(range, self.window.size))
        real = np.ones(self.window.size, bool)
        return Explanation(values, real, real, values.as_terms, self.result.array.cell(0, 0).shown)


@dataclass(frozen=True, eq=False)
class ScatterStage(Stage):
    """The steps are the cells of the source. Each is spread over a window of the result, where they add up."""

    _so_far: dict[Position, Grid] = dataclasses.field(default_factory=dict, init=False, repr=False)

    @property
    def stepped(self) -> Grid:
        return self.source

    @property
    def scatters(self) -> bool:
        return True

    def so_far(self, position: Position) -> Grid:
        """Return the result as it stands after a position."""
        if position not in self._so_far:
            self._so_far.clear()
            field = _PartialArray(self, position)
            self._so_far[position] = dataclasses.replace(self.result, array=field, natural=self.result.colouring())
        return self._so_far[position]

    @abstractmethod
    def spread(self, gradient: Array, rows: range, columns: range, *, by_size: bool = False) -> Array:
        """Return what these cells of the source, with these values, add to the whole result.

        With `by_size` no share is negative, so that noise can be spread.
        """


@dataclass(frozen=True, eq=False)
class StampStage(ScatterStage):
    """Each cell stamps the kernel, scaled by its value. The source's channels, one for each filter, are summed."""

    kernel: Grid

    @property
    def partner(self) -> Grid:
        return self.kernel

    def spread(self, gradient: Array, rows: range, columns: range, *, by_size: bool = False) -> Array:
        weights = self.kernel.array.whole()[:, None].astype(gradient.dtype)
        convolution = Convolution(self.window, np.abs(weights) if by_size else weights, rows=rows, columns=columns)
        return convolution.input_gradient(gradient[None, ..., None])[0, ..., 0]

    def _explain(self, row: int, column: int) -> Explanation:
        weights, (_, real) = Estimate.of(self.kernel.array.whole()), self._under(self.result, row, column)
        gradient = self.source.array.cell(row, column)
        values = gradient.map(lambda cell: np.broadcast_to(cell[:, None, None], self.kernel.array.shape))
        return Explanation(values, real, np.ones_like(real), values * weights, gradient.shown, weights)


@dataclass(frozen=True, eq=False)
class RouteStage(ScatterStage):
    """Each cell goes back to the winner of its pooling window, or is shared out among the cells of a mean."""

    forward: PoolStage

    def spread(self, gradient: Array, rows: range, columns: range, *, by_size: bool = False) -> Array:
        pool, (down, across) = self.forward.pool, self.window.axes
        tables = down.table(rows), across.table(columns)
        spans = [range(table[table != NO_PIXEL].min(), table.max() + 1) for table in tables]
        x = self.forward.source.array.estimate(*spans)
        local = tables[0] - spans[0].start, tables[1] - spans[1].start
        if pool.kind == "max":
            shares = routed(gradient, Contest(x, *local).winners(), x.values)
        else:
            pooling = PoolPlan(pool, local, (divisors(pool, down, rows), divisors(pool, across, columns)))
            cells = np.ascontiguousarray(x.values)[..., None]
            pooling.forward(cells, pooling.output_like(cells))
            shares = pooling.backward(gradient[..., None], np.empty_like(cells))[..., 0]
        result = np.zeros(self.result.array.shape, gradient.dtype)
        result[:, *(slice(span.start, span.stop) for span in spans)] = shares
        return result

    def _explain(self, row: int, column: int) -> Explanation:
        pooled, gradient = self.forward.explain(row, column), self.source.array.cell(row, column)
        terms = self.forward.shared(gradient[:, None, None], pooled)
        return dataclasses.replace(pooled, terms=terms, result=gradient.shown)


class _PartialArray(LazyArray):
    def __init__(self, stage: ScatterStage, position: Position) -> None:
        whole = stage.result.array
        super().__init__(whole.shape, whole.dtype, whole.bound)
        self._stage, self._position = stage, position

    def read(self, rows: range, columns: range) -> Array:
        return self._added(rows, columns, of_noise=False)

    def estimate(self, rows: range, columns: range) -> Estimate:
        return Estimate(self.read(rows, columns), self._added(rows, columns, of_noise=True))

    def _added(self, rows: range, columns: range, *, of_noise: bool) -> Array:
        """Add up the shares that have landed, or their noise."""
        stage, (row, column, term) = self._stage, self._position

        def part(shares: Estimate) -> Array:
            return shares.slack(rounding_of_sum(stage.steps.terms)) if of_noise else shares.values

        down, across = (_outputs_reaching(*pair) for pair in zip(stage.window.axes, (rows, columns), strict=True))
        if down and across:
            done = (np.array(down)[:, None] < row) | ((np.array(down)[:, None] == row) & (np.array(across) < column))
            gradient = np.where(done, part(stage.source.array.estimate(down, across)), 0)
            total = stage.spread(gradient, down, across, by_size=of_noise)
        else:
            total = np.zeros(self.shape, self.dtype)
        # The present cell may be half done, so its terms are added one by one.
        terms = part(stage.explain(row, column).terms)
        channel, i, j = np.unravel_index(np.arange(min(term + 1, terms.size)), terms.shape)
        at = (
            stage.window.rows.table(range(row, row + 1))[0, i],
            stage.window.columns.table(range(column, column + 1))[0, j],
        )
        real = (at[0] != NO_PIXEL) & (at[1] != NO_PIXEL)
        with np.errstate(all="ignore"):
            np.add.at(total, (channel[real] % len(total), at[0][real], at[1][real]), terms[channel, i, j][real])
        return total[:, rows.start : rows.stop : rows.step, columns.start : columns.stop : columns.step]


def _outputs_reaching(axis: Axis, pixels: range) -> range:
    table = axis.table()
    outputs = np.flatnonzero(((table >= pixels[0]) & (table <= pixels[-1])).any(axis=1))
    return range(outputs[0], outputs[-1] + 1) if outputs.size else range(0)
