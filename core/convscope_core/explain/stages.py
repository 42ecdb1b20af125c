"""The steps of a pipeline. Each slides a window over one grid to make another, and can explain any cell."""

import dataclasses
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np

from convscope_core.explain.colouring import Colouring, Display
from convscope_core.explain.lazy_arrays import LazyArray, StoredArray, ThinnedArray, UseCounts
from convscope_core.explain.stepping import Steps
from convscope_core.ops.explanation import Explanation
from convscope_core.ops.geometry import Pair, Window
from convscope_core.ops.op import Activation, Pool
from convscope_core.util.arrays import Array, shape_text
from convscope_core.util.caching import cached_property
from convscope_core.util.estimates import Estimate
from convscope_core.util.numbers import spellings

GridKind = Literal[
    "input", "kernel", "convolved", "activated", "pooled", "target",
    "convolved_gradient", "activated_gradient", "pooled_gradient", "bias_gradient", "turned_kernel_gradient",
    "other",
]  # fmt: skip
"""What a grid holds. "kernel" is one filter as it was typed; "other" is any grid that needs no telling apart."""
StageKey = Literal[
    "conv", "activation", "pool",
    "loss", "unpool", "mask", "kernel", "bias", "scatter", "turned",
    "weight", "pixel", "compare", "waiting", "misfit",
]  # fmt: skip
"""Documents save these, so they keep their values."""


@dataclass(frozen=True, eq=False)
class Grid:
    """A field, with what a figure calls it and how it is best coloured. `role` and `symbol` are only shown."""

    role: str
    symbol: str
    array: LazyArray
    natural: Display | Colouring = "signed"
    follows_display: bool = False
    """The user's choice of display applies."""
    fractions: tuple[str, ...] = ()
    origin: tuple[int, ...] = ()
    """If it shows some channels of a larger array, which they are."""
    kind: GridKind = "other"
    _colourings: dict[Display, Colouring] = dataclasses.field(default_factory=dict, init=False, repr=False)

    @cached_property
    def spellings(self) -> dict[float, str]:
        return spellings(self.fractions)

    @property
    def shape_text(self) -> str:
        return shape_text(self.array.shape[self.array.shape[0] == 1 :])

    @property
    def counts_uses(self) -> bool:
        return isinstance(self.array, UseCounts)

    def colouring(self, display: Display | None = None) -> Colouring:
        choice = display if display and self.follows_display else self.natural
        if isinstance(choice, Colouring):
            return choice
        if choice not in self._colourings:
            self._colourings[choice] = Colouring.fitting(self.array.overview, choice, self.array.scale_range)
        return self._colourings[choice]

    def thumbnail(self, side: int) -> "Grid":
        """Return a copy thinned to at most `side` cells a side, without computing the rest."""
        return dataclasses.replace(self, array=ThinnedArray(self.array, math.ceil(max(self.array.shape[1:]) / side)))


@dataclass(frozen=True, eq=False)
class StageError:
    """Stands in for a stage whose settings cannot work."""

    key: StageKey
    title: str
    message: str


@dataclass(frozen=True, eq=False)
class Stage(ABC):
    key: StageKey
    title: str
    source: Grid
    result: Grid
    window: Window
    caption: str = dataclasses.field(default="", kw_only=True)
    """Stands under the title, in place of the shapes."""
    note: str = dataclasses.field(default="", kw_only=True)
    is_right: bool | None = dataclasses.field(default=None, kw_only=True)
    """Where the note judges a student's answer, its verdict."""
    by_filter: bool = dataclasses.field(default=False, kw_only=True)
    """The source's channels are one for each filter, so three of them are not colours."""
    twin: "Stage | None" = dataclasses.field(default=None, kw_only=True)
    """A stage that scatters what this one gathers."""
    _last: dict[tuple[int, int], Explanation] = dataclasses.field(default_factory=dict, init=False, repr=False)

    @cached_property
    def steps(self) -> Steps:
        return Steps(*self.window.output_shape, (self.source.array.shape[0], *self.window.size))

    @property
    def stepped(self) -> Grid:
        """The grid whose cells are the steps."""
        return self.result

    @property
    def scatters(self) -> bool:
        """The window slides over the result, and not over the source."""
        return False

    @property
    def partner(self) -> Grid | None:
        """The grid that stands between the source and the result."""
        return None

    def weight_under(self, row: int, column: int) -> Pair:
        """Return the cell of the partner that a tap uses. It also gives the tap of such a cell."""
        return row, column

    def linked_cell(self, other: "Stage", row: int, column: int) -> Pair | None:
        """Between twins, return the cell whose step includes a product of the other's step."""
        if self is other.twin:
            (down, across), (rows, columns) = other.window.axes, other.landing(row, column)
            return int(max(down.sources(rows).max(), 0)), int(max(across.sources(columns).max(), 0))
        if self.twin is other:
            down, across = (
                axis.table(range(at, at + 1))[0] for axis, at in zip(other.window.axes, (row, column), strict=True)
            )
            return int(down[down >= 0].min(initial=down.max())), int(across[across >= 0].min(initial=across.max()))
        return None

    @cached_property
    def uses(self) -> Grid:
        counts = UseCounts(self.window)
        return Grid("Uses of", self.source.symbol, counts, Colouring("stretch", 0, counts.bound or 1, soft=True))

    def explain(self, row: int, column: int) -> Explanation:
        if (explanation := self._last.get((row, column))) is None:
            with np.errstate(all="ignore"):
                explanation = self._explain(row, column)
            self._last.clear()
            self._last[row, column] = explanation
        return explanation

    @abstractmethod
    def _explain(self, row: int, column: int) -> Explanation: ...

    def landing(self, row: int, column: int) -> tuple[Array, Array]:
        """Return the padded rows and columns under a cell's window."""
        rows, columns = self.window.axes
        return rows.landing(range(row, row + 1))[0], columns.landing(range(column, column + 1))[0]

    def _under(self, grid: Grid, row: int, column: int) -> tuple[Estimate, Array]:
        """Return the values under a cell's window, and which of them are real."""
        (rows, columns), (down, across) = self.window.axes, self.landing(row, column)
        values = grid.array.estimate_at(rows.sources(down), columns.sources(across))
        return values, rows.is_real(down)[:, None] & columns.is_real(across)


@dataclass(frozen=True, eq=False)
class SumStage(Stage):
    """Multiply the window by a kernel, and add."""

    kernel: Grid
    bias: float = 0.0
    turned: bool = False
    """The kernel meets the window turned 180°."""
    bank: tuple[tuple[Grid, Grid], ...] = ()
    """Where there are several filters, each one's kernel and a thumbnail of its result."""
    before_turning: Grid | None = None
    """Where `kernel` is another one turned, that other."""

    @property
    def partner(self) -> Grid:
        return self.kernel

    @cached_property
    def weights(self) -> Estimate:
        values = self.kernel.array.estimate(*map(range, self.kernel.array.shape[1:]))
        return values[:, ::-1, ::-1] if self.turned else values

    def weight_under(self, row: int, column: int) -> tuple[int, int]:
        height, width = self.window.size
        return (height - 1 - row, width - 1 - column) if self.turned else (row, column)

    def _explain(self, row: int, column: int) -> Explanation:
        values, real = self._under(self.source, row, column)
        result = self.result.array.cell(row, column).shown
        return Explanation(values, real, np.ones_like(real), values * self.weights, result, self.weights, self.bias)


@dataclass(frozen=True, eq=False)
class ActivationStage(Stage):
    activation: Activation

    def _explain(self, row: int, column: int) -> Explanation:
        values, real = self._under(self.source, row, column)
        result = self.result.array.cell(row, column)
        return Explanation(values, real, real, result[:, None, None], result.shown)


@dataclass(frozen=True, eq=False)
class PoolStage(Stage):
    pool: Pool

    def _explain(self, row: int, column: int) -> Explanation:
        values, real = self._under(self.source, row, column)
        counted = real
        if self.pool.kind == "avg" and self.pool.count_include_pad:
            down, across = self.landing(row, column)
            counted = (down < self.window.rows.padded)[:, None] & (across < self.window.columns.padded)
        explanation = Explanation(values, real, counted, values, self.result.array.cell(row, column).shown)
        return dataclasses.replace(explanation, terms=self.shared(values, explanation))

    def shared(self, values: Estimate, cell: Explanation) -> Estimate:
        """Give each tap of a cell its share of some values: an equal part of a mean, or all for a maximum's winner."""
        if self.pool.kind == "avg":
            return values * Estimate.of(cell.counted / cell.counted.sum())
        wins = np.zeros(cell.window.values.shape, bool)
        for channel, taps in enumerate(wins):
            taps[cell.winners(channel)[0]] = True
        return values.map(lambda whole: np.where(wins, whole, 0))


def kernel_grid(symbol: str, values: Array, fractions: tuple[str, ...], kind: GridKind = "kernel") -> Grid:
    """Weights are coloured a little short of the palette's ends, which keeps the numbers on them calm."""
    weights = StoredArray(values)
    top = 1.5 * weights.bound or 1.0
    return Grid("Kernel", symbol, weights, Colouring("signed", -top, top), fractions=fractions, kind=kind)
