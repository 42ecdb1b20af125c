"""Checking a gradient the slow way: move one number a little, and see how the loss moves."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from convscope_core.document.document import Document
from convscope_core.explain.backward.noise import FlowEstimates
from convscope_core.explain.backward.trace import calm_grid, cell_by_cell, flow_field, traced
from convscope_core.explain.backward.values import Flow
from convscope_core.explain.stages import Stage, kernel_grid
from convscope_core.explain.trace import Trace, input_grid
from convscope_core.ops.explanation import Explanation
from convscope_core.util.arrays import Array
from convscope_core.util.numbers import denoised

CHEAP_CELLS = 20_000
CURVE_POINTS = 21


@dataclass(frozen=True, eq=False)
class Nudge:
    """Changes are in the loss, from what it is without the nudge."""

    step: float
    loss: float
    up: float
    down: float
    slope: float
    analytic: float
    agrees: bool
    corner: Literal["kink", "tie"] | None
    """If they disagree, what the nudge crosses: there the loss has no single slope."""
    curve: Array
    """(points, 2): a nudge and its change."""


@dataclass(frozen=True, eq=False)
class NudgeStage(Stage):
    flow: Flow
    _nudges: dict[tuple[int, ...], Nudge] = dataclasses.field(default_factory=dict, init=False, repr=False)

    def _explain(self, row: int, column: int) -> Explanation:
        values, real = self._under(self.source, row, column)
        self.nudge(0, row, column)
        return Explanation(values, real, real, values, self.result.array.cell(row, column).shown)

    def _moved(self, cell: tuple[int, ...], by: float) -> Flow:
        name, index = ("weights", (self.flow.document.bank.selected, *cell)) if self.key == "weight" else ("x", cell)
        values = getattr(self.flow, name).copy()
        values[index] += by
        return dataclasses.replace(self.flow, **{name: values})

    def nudge(self, *cell: int) -> Nudge:
        """Nudge the source at a channel, row and column."""
        if cell not in self._nudges:
            self._nudges.clear()
            with np.errstate(all="ignore"):
                self._nudges[cell] = self._measure(cell)
        return self._nudges[cell]

    def _measure(self, cell: tuple[int, ...]) -> Nudge:
        step, terms = self.flow.document.backprop.nudge, self.flow.loss_terms

        def change(flow: Flow) -> float:
            # Term by term, so that the terms that do not move cancel exactly.
            return float((flow.loss_terms - terms).sum())

        higher, lower = self._moved(cell, step), self._moved(cell, -step)
        up, down, analytic = change(higher), change(lower), self.result.array.cell(*cell[1:])[cell[0]]
        curve = [(-step, down), (0.0, 0.0), (step, up)]
        if self.flow.z.size <= CHEAP_CELLS:
            curve = [(by, change(self._moved(cell, by))) for by in np.linspace(-2 * step, 2 * step, CURVE_POINTS)]
        rounding = 1e-14 * float(np.abs(terms[higher.loss_terms != terms]).sum()) / step + 1e-9
        agrees = math.isclose((up - down) / (2 * step), analytic.values, rel_tol=1e-4, abs_tol=rounding)
        corner = None if agrees else _corner(self.flow, higher, lower)
        noise = 1e-7 * max(abs(up), abs(down)) + step * float(analytic.noise)
        changes = denoised([up, down], noise).tolist()
        slope = float(denoised((up - down) / (2 * step), noise / step))
        return Nudge(
            step,
            float(terms.sum()),
            changes[0],
            changes[1],
            slope,
            float(analytic.shown),
            agrees,
            corner,
            np.array(curve),
        )


def _corner(middle: Flow, higher: Flow, lower: Flow) -> Literal["kink", "tie"] | None:
    flows = middle, higher, lower
    if middle.rectifies:
        crosses = (higher.z > 0) != (lower.z > 0)
        crosses |= (middle.estimated_z.zeroed() == 0) & (higher.z != lower.z)
        if any(flow.grad_a[crosses].any() for flow in flows):
            return "kink"
    if middle.pools_maxima:
        return "tie" if any((flow.winners != middle.winners).any() for flow in (higher, lower)) else None
    return None


def nudge_trace(document: Document) -> Trace:
    def stages(flow: Flow, _forward: list[Stage]) -> list[Stage]:
        arrays, bank, x = FlowEstimates.of(flow), document.bank, input_grid(document.source, document.gray)
        of_x = calm_grid("Gradient", "∂L/∂X", flow_field(arrays, "grad_x"))
        pixel = NudgeStage("pixel", "Nudge a pixel", x, of_x, cell_by_cell(x), flow, caption="checks ∂L/∂X")
        if not document.convolves:
            return [pixel]
        kernel = kernel_grid("K", bank.kernel, bank.fractions)
        of_kernel = calm_grid("Gradient", "∂L/∂K", flow_field(arrays, "grad_weights", bank.selected))
        return [
            NudgeStage(
                "weight", "Nudge a weight", kernel, of_kernel, cell_by_cell(kernel), flow, caption="checks ∂L/∂K"
            ),
            pixel,
        ]

    return traced(document, "Nudge", stages)
