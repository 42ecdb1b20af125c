"""Checking a gradient the slow way: move one number a little, and see how the loss moves."""

import dataclasses
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from convscope_core.explain.backward.trace import PassArrays, calm_grid, cell_by_cell, traced
from convscope_core.explain.backward.values import BackwardPass, Loss
from convscope_core.explain.stages import Stage, SumStage
from convscope_core.explain.trace import Computation, Trace
from convscope_core.nn.graph import INPUT
from convscope_core.ops.activation import Activation
from convscope_core.ops.explanation import Explanation
from convscope_core.ops.near_ties import Winners
from convscope_core.util.arrays import Array
from convscope_core.util.numbers import denoised

CHEAP_CELLS = 20_000
CURVE_POINTS = 21


@dataclass(frozen=True, eq=False)
class Nudge:
    """What one nudge does. Its changes are in the loss, from what that is without the nudge."""

    step: float
    loss: float
    up: float
    down: float
    slope: float
    analytic: float
    agrees: bool
    corner: Literal["kink", "tie"] | None
    """What the nudge crosses, if the slopes disagree: there the loss has no single slope."""
    curve: Array
    """The loss against the nudge, (points, 2): a nudge and its change."""


@dataclass(frozen=True, eq=False)
class _Nudged(Explanation):
    nudge: Callable[[int], Nudge] = dataclasses.field(kw_only=True)
    """What nudging the cell in one channel does."""


@dataclass(frozen=True, eq=False)
class NudgeStage(Stage):
    """Move one cell of the source by `step` each way, and run the whole pass again."""

    backward: BackwardPass
    step: float

    @property
    def is_slow(self) -> bool:
        return self.backward.value(0).size > CHEAP_CELLS

    def _explain(self, row: int, column: int) -> "_Nudged":
        cell = self._cell(row, column)
        nudge = functools.cache(lambda channel: self._measure((channel, row, column)))
        return _Nudged(cell.windows[0], cell.real, cell.real, cell.windows[0], cell.result.shown, nudge=nudge)

    def work_out(self, row: int, column: int, channel: int = 0) -> Explanation:
        nudged = self._explain(row, column)
        nudged.nudge(channel)
        return nudged

    def _moved(self, cell: tuple[int, ...], by: float) -> BackwardPass:
        backward = self.backward
        if self.key == "weight":
            weight = backward.parameters[0]["weight"].copy()
            backward.kernels(weight)[backward.selected, *cell] += by
            return dataclasses.replace(backward, parameters={0: {**backward.parameters[0], "weight": weight}})
        x = backward.x.copy()
        x.reshape(self.source.array.shape)[cell] += by
        return dataclasses.replace(backward, x=x)

    def nudge(self, channel: int, row: int, column: int) -> Nudge:
        nudged = self.explain(row, column)
        assert isinstance(nudged, _Nudged)
        return nudged.nudge(channel)

    @np.errstate(all="ignore")
    def _measure(self, cell: tuple[int, ...]) -> Nudge:
        step = self.step
        terms = self.backward.loss_terms

        def change(moved: BackwardPass) -> float:
            # Term by term, so that the terms that do not move cancel exactly.
            return float((moved.loss_terms - terms).sum())

        higher = self._moved(cell, step)
        lower = self._moved(cell, -step)
        up = change(higher)
        down = change(lower)
        analytic = self.result.array.cell(*cell[1:])[cell[0]]
        curve = [(-step, down), (0.0, 0.0), (step, up)]
        if not self.is_slow:
            curve = [(by, change(self._moved(cell, by))) for by in np.linspace(-2 * step, 2 * step, CURVE_POINTS)]
        rounding = 1e-14 * float(np.abs(terms[higher.loss_terms != terms]).sum()) / step + 1e-9
        agrees = math.isclose((up - down) / (2 * step), analytic.values, rel_tol=1e-4, abs_tol=rounding)
        noise = 1e-7 * max(abs(up), abs(down)) + step * float(analytic.noise)
        shown_up, shown_down = denoised([up, down], noise).tolist()
        return Nudge(
            step=step,
            loss=float(terms.sum()),
            up=shown_up,
            down=shown_down,
            slope=float(denoised((up - down) / (2 * step), noise / step)),
            analytic=float(analytic.shown),
            agrees=agrees,
            corner=None if agrees else _corner(self.backward, higher, lower),
            curve=np.array(curve),
        )


def _corner(middle: BackwardPass, higher: BackwardPass, lower: BackwardPass) -> Literal["kink", "tie"] | None:
    for node, op in enumerate(middle.graph.layers):
        if isinstance(op, Activation) and op.function.has_kink:
            above = higher.value(node - 1)
            below = lower.value(node - 1)
            crosses = (above > 0) != (below > 0)
            crosses |= (middle.estimates.value(node - 1).zeroed() == 0) & (above != below)
            if crosses.any() and any(each.gradient(node)[crosses].any() for each in (middle, higher, lower)):
                return "kink"
        if isinstance(winners := middle.choices(node), Winners):
            moved = (each.choices(node) for each in (higher, lower))
            if any(isinstance(others, Winners) and (others.cells != winners.cells).any() for others in moved):
                return "tie"
    return None


def nudge_trace(computation: Computation, loss: Loss, step: float) -> Trace:
    def stages(backward: BackwardPass, forward: list[Stage]) -> list[Stage]:
        arrays = PassArrays(backward)
        first = forward[0]
        x = computation.x
        every_channel = np.s_[0, ..., 0] if computation.copies == 1 else np.s_[:, 0, ..., 0]
        of_x = calm_grid("Gradient", "∂L/∂X", arrays.gradient(INPUT, every_channel))
        pixel = NudgeStage("pixel", "Nudge a pixel", x, of_x, cell_by_cell(x), backward, step, caption="checks ∂L/∂X")
        if not isinstance(first, SumStage):
            return [pixel]
        of_kernel = calm_grid("Gradient", "∂L/∂K", arrays.kernel_gradient())
        window = cell_by_cell(first.kernel)
        weight = NudgeStage(
            "weight", "Nudge a weight", first.kernel, of_kernel, window, backward, step, caption="checks ∂L/∂K"
        )
        return [weight, pixel]

    return traced(computation, loss, "Nudge", stages)
