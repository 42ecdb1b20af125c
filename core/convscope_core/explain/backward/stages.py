"""The kinds of stage that only the backward pass has."""

import dataclasses
from abc import abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np

from convscope_core.explain.grids import Grid
from convscope_core.explain.lazy_arrays import LazyArray
from convscope_core.explain.stages import PoolStage, Stage
from convscope_core.explain.stepping import Position
from convscope_core.ops.conv_runners import ThreadedConv
from convscope_core.ops.explanation import Explanation
from convscope_core.ops.geometry import NO_PIXEL, Axis, Window
from convscope_core.ops.op import Context, Gradients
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

    @property
    def pairing_sign(self) -> str:
        return self.operator

    def _explain(self, row: int, column: int) -> Explanation:
        return Explanation.of_one_term(self._cell(row, column))


@dataclass(frozen=True, eq=False)
class CompareStage(PairStage):
    """The right answer, less the student's."""

    working: Stage | None
    """The stage whose arithmetic gives each cell of the right answer."""
    wrong: Array
    """Which cells are wrong in some channel on show, (H, W)."""

    @property
    def is_slow(self) -> bool:
        return bool(self.working and self.working.is_slow)

    def _explain(self, row: int, column: int) -> Explanation:
        own = super()._explain(row, column)
        working = self.working.work_out(row, column) if self.working else None
        return _Compared(own.window, own.real, own.counted, own.terms, own.result, working=working)

    def working_at(self, row: int, column: int, note: str, is_right: bool) -> Stage:
        """Return `working` with a verdict for its note, and this cell's explanation at hand."""
        compared = self.explain(row, column)
        assert self.working
        assert isinstance(compared, _Compared)
        assert compared.working
        stage = dataclasses.replace(self.working, note=note, is_right=is_right)
        stage.keep(row, column, compared.working)
        return stage


@dataclass(frozen=True, eq=False)
class _Compared(Explanation):
    working: Explanation | None = None


@dataclass(frozen=True, eq=False)
class TotalStage(Stage):
    """Add up a whole grid."""

    @property
    def keeps_scale(self) -> bool:
        return False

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
            partial = _PartialArray(self, position)
            self._so_far[position] = dataclasses.replace(self.result, array=partial, natural=self.result.colouring())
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
        result = np.empty((1, 1, *self.window.input_shape, 1), gradient.dtype)
        convolution = ThreadedConv(self.window.part(rows, columns), np.abs(weights) if by_size else weights)
        convolution.input_gradient(np.ascontiguousarray(gradient)[None, ..., None], result)
        convolution.finish()
        return result[0, ..., 0]

    def _explain(self, row: int, column: int) -> Explanation:
        weights = Estimate.of(self.kernel.array.whole())
        real = self._real_taps(row, column)
        gradient = self.source.array.cell(row, column)
        values = gradient.map(lambda cell: np.broadcast_to(cell[:, None, None], self.kernel.array.shape))
        return Explanation(values, real, np.ones_like(real), values * weights, gradient.shown, weights)


@dataclass(frozen=True, eq=False)
class RouteStage(ScatterStage):
    """Each cell goes back to the winner of its pooling window, or is shared out among the cells of a mean."""

    forward: PoolStage

    def spread(self, gradient: Array, rows: range, columns: range, *, by_size: bool = False) -> Array:
        (down, row_span), (across, column_span) = map(_cropped, self.window.axes, (rows, columns))
        x = self.forward.source.array.estimate(row_span, column_span).map(lambda cells: cells[None, ..., None])
        grad_output = np.ascontiguousarray(gradient)[None, ..., None]
        shares = np.empty(x.values.shape)
        pool = self.forward.pool
        context = Context([x.values], {}, np.empty_like(grad_output), Window(down, across), is_part=True)
        pool.forward(context)
        pool.settle_ties(context, lambda: x)
        pool.backward(context, Gradients(grad_output, [shares]))
        result = np.zeros(self.result.array.shape, gradient.dtype)
        result[:, row_span.start : row_span.stop, column_span.start : column_span.stop] = shares[0, ..., 0]
        return result

    def _explain(self, row: int, column: int) -> Explanation:
        pooled = self.forward.explain(row, column)
        gradient = self.source.array.cell(row, column)
        terms = self.forward.pool.shares(gradient[:, None, None], pooled)
        return dataclasses.replace(pooled, terms=terms, result=gradient.shown)


def _cropped(axis: Axis, outputs: range) -> tuple[Axis, range]:
    """Return the axis that makes these outputs of a pooling from the span of cells that they read, and that span."""
    table = axis.table(outputs)
    span = range(table[table != NO_PIXEL].min(), table.max() + 1)
    part = axis.part(outputs)
    after = part.after + axis.size - span.stop
    return dataclasses.replace(part, size=len(span), before=part.before + span.start, after=after), span


class _PartialArray(LazyArray):
    """A scatter's result as it stands after a position."""

    def __init__(self, stage: ScatterStage, position: Position) -> None:
        whole = stage.result.array
        super().__init__(whole.shape, whole.dtype, whole.bound)
        self._stage = stage
        self._position = position

    def read(self, rows: range, columns: range) -> Array:
        return self._added(rows, columns, of_noise=False)

    def estimate(self, rows: range, columns: range) -> Estimate:
        return Estimate(self.read(rows, columns), self._added(rows, columns, of_noise=True))

    def _added(self, rows: range, columns: range, *, of_noise: bool) -> Array:
        """Add up the shares that have landed, or their noise."""
        stage = self._stage
        row, column, term = self._position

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
