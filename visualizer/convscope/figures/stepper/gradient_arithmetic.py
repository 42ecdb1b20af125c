"""The written arithmetic of the backward pass."""

from dataclasses import replace

import numpy as np
from msgspec import structs
from PySide6.QtCore import QRectF

from convscope.figures.canvas import Canvas
from convscope.figures.cells import Cells
from convscope.figures.formula import Over, Word, draw_formula
from convscope.figures.plot import Plot
from convscope.figures.stepper.arithmetic import draw_arithmetic
from convscope.figures.stepper.arithmetic_panel import ArithmeticPanel
from convscope.figures.stepper.frame import StepperFrame
from convscope.figures.sums import any_rounded, bracketed, equals, signed
from convscope_core.explain.backward.nudging import Nudge, NudgeStage
from convscope_core.explain.backward.stages import (
    CompareStage,
    PairStage,
    RouteStage,
    ScatterStage,
    StampStage,
    TotalStage,
)
from convscope_core.explain.grids import Grid
from convscope_core.explain.stages import Stage
from convscope_core.explain.trace import Trace
from convscope_core.util.arrays import Array
from convscope_core.util.numbers import is_exact, number_text

_NO_SUCH_CELL = "✗ Your answer has no such cell."


def draw_panel(canvas: Canvas, panel: QRectF, frame: StepperFrame, stage: Stage) -> None:
    """Write out the current cell of any kind of stage."""
    match stage:
        case CompareStage() if stage.working:
            view = structs.replace(frame.view, position=stage.working.steps.cell(*frame.position[:2]), unit="cell")
            view = structs.replace(view, channel=frame.channel if stage.steps.terms > 1 else None)
            is_right, note = _verdict(stage, frame)
            working = stage.working_at(*frame.position[:2], note, is_right)
            draw_panel(canvas, panel, StepperFrame(Trace(frame.trace.subject, (working,)), view), working)
        case PairStage():
            _PairPanel(canvas, panel, frame, stage).write_out(stage)
        case ScatterStage():
            _ScatterPanel(canvas, panel, frame, stage).write_out(stage)
        case TotalStage():
            _TotalPanel(canvas, panel, frame, stage).write_out(stage)
        case NudgeStage():
            _NudgePanel(canvas, panel, frame, stage).write_out(stage)
        case _:
            draw_arithmetic(canvas, panel, frame, stage)


def _value(grid: Grid, channel: int, row: int, column: int) -> float | None:
    _, rows, columns = grid.array.shape
    return float(grid.array.cell(row, column).shown[channel]) if row < rows and column < columns else None


def _verdict(stage: CompareStage, frame: StepperFrame) -> tuple[bool, str]:
    """Return whether the student's cell is right, and a sentence that says so."""
    row, column, _ = frame.position
    right, yours, off = (_value(grid, frame.channel, row, column) for grid in (stage.source, stage.other, stage.result))
    if yours is None:
        return False, _NO_SUCH_CELL
    said = f"Yours is {number_text(yours, 7)}"
    if off:
        return False, f"✗ {said}, off by {number_text(-off, 4)}."
    looks_different = number_text(yours, 2) != number_text(right or 0, 2)
    return True, f"✓ {said}, which rounding allows." if looks_different else f"✓ {said}."


class _PairPanel(ArithmeticPanel):
    """The arithmetic of two grids that are combined cell by cell."""

    def write_out(self, stage: PairStage) -> None:
        row, column, _ = self.frame.position
        sign = "×" if stage.operator == "⊙" else stage.operator
        place = f"[{row}, {column}]"
        if isinstance(stage, CompareStage):
            self.heading(f"Cell {place}: the right value − yours")
        else:
            self.heading(f"{self.name} = {stage.source.symbol}{place} {sign} {stage.other.symbol}{place}")
        rounded = []
        for channel, middle, size in self.lines():
            values = [_value(grid, channel, row, column) for grid in (stage.source, stage.other)]
            left, right = ("nothing" if value is None else number_text(value, 6) for value in values)
            if not all(is_exact(value or 0, 6) for value in values):
                rounded.append(channel)
            self.write(middle, [*self.label(channel), f"{left} {sign} {bracketed(right)}"], size)
        is_missing = _value(stage.other, self.channel, row, column) is None
        self.answer([Word(_NO_SUCH_CELL, self.theme.danger)] if is_missing else self.results(rounded))
        self.write_footnote()


class _TotalPanel(ArithmeticPanel):
    """The sum of a whole grid."""

    def write_out(self, stage: TotalStage) -> None:
        self.draw_grids([(stage.source.symbol, self.window_cells())], "")
        self.heading(f"{stage.result.symbol} = Σ {stage.source.symbol}")
        for channel, middle, size in self.lines():
            words = self.sum_words(channel, size, self.room - 30, self.term)
            self.write(middle, self.label(channel) + words, size)
        if self.complete:
            self.answer(self.results([0] if any_rounded(self.cell.terms) else []))
        else:
            so_far = equals(self.cell.running_sum(self.taken - 1)).removeprefix("= ")
            self.answer([Word("so far ", self.theme.muted), Word(so_far, None, True)])
        self.write_footnote()


def _span(pixels: Array) -> str:
    """Write the range of the indices that are not padding, which is negative."""
    last = int(pixels.max())
    first = int(pixels[pixels >= 0].min(initial=last))
    return str(last) if first == last else f"{first} to {last}"


class _ScatterPanel(ArithmeticPanel):
    """A cell's share, and its window of the result with that share added."""

    def write_out(self, stage: ScatterStage) -> None:
        cell = self.cell
        position = self.frame.position
        rows, columns = self._landing(stage)
        after = stage.so_far(position).array.estimate_at(rows, columns)
        colouring = stage.result.colouring()
        dropped = ((rows < 0)[:, None] | (columns < 0))[self.patch()]
        waiting = (np.arange(self.taps) >= self.taken_in(self.channel)).reshape(cell.real.shape)[self.patch()]
        share = Cells(self.cut(cell.terms), colouring, blank=waiting)
        total = Cells(self.cut(after), colouring, padding=dropped, padding_text="")
        gradient = number_text(cell.result[self.channel], 6)
        if isinstance(stage, RouteStage):
            self._write_route(stage, gradient, [("share", share), ("so far", total)])
        elif isinstance(stage, StampStage):
            assert cell.weights
            kernel = Cells(self.cut(cell.weights), stage.kernel.colouring(), stage.kernel.spellings)
            self.draw_grids([("kernel", kernel), (f"× {gradient}", share), ("so far", total)], "→→")
            self.heading(f"{self.name} × K is added to its window of {stage.result.symbol}")
            likewise = ", and likewise for each other filter" if self.channels > 1 else ""
            line = [Word(f"{gradient} × each weight{likewise}")]
            outcome = [Word("lands on rows ", self.theme.muted), Word(_span(rows), None, True)]
            outcome += [Word(", columns ", self.theme.muted), Word(_span(columns), None, True)]
            if self.frame.by_product:
                channel, i, j = stage.steps.tap(position)
                weight = float(cell.weights[channel, i, j].shown)
                product = f"{gradient} × {bracketed(stage.kernel.spellings.get(weight) or number_text(weight))}"
                line = [
                    Word(f"{product} {equals(float(cell.terms[channel, i, j].shown), 4)}", self.theme.amber_ink, True)
                ]
                outcome = [Word(f"{stage.result.symbol}[{rows[i]}, {columns[j]}] is now ", self.theme.muted)]
                outcome.append(Word(equals(float(after[0, i, j].shown)).removeprefix("= "), None, True))
                rows, columns = rows[i : i + 1], columns[j : j + 1]
            if min(rows.max(), columns.max()) < 0:
                outcome = [Word("lands on padding, and is dropped", self.theme.muted)]
            self.write(self.at(0.38), line, 20)
            self.write(self.at(0.65), outcome, 22)
        self.write_footnote()

    def _landing(self, stage: ScatterStage) -> tuple[Array, Array]:
        """Return the rows and columns of the result that this cell's window covers."""
        down, across = stage.window.axes
        rows, columns = stage.landing(*self.frame.position[:2])
        return down.sources(rows), across.sources(columns)

    def _write_route(self, stage: RouteStage, gradient: str, grids: list[tuple[str, Cells]]) -> None:
        forward = stage.forward.source
        winners = self.cell.winners(self.channel)
        seen = replace(self.window_cells(), colouring=forward.colouring())
        window, *_ = self.draw_grids([(f"{forward.symbol}, forward", seen), *grids], "→→")
        count = int(self.cell.counted.sum())
        if not stage.forward.pool.takes_max:
            self.heading(f"{self.name} is shared equally by the {count} cells of its mean")
            line = f"{gradient} / {count}"
            share = equals(self.cell.result[self.channel] / count) + " each"
        else:
            for rank, tap in enumerate(winners):
                self.outline(window, tap, dashed=rank > 0)
            self.heading(f"{self.name} goes to the cell that won its window")
            rows, columns = self._landing(stage)
            i, j = winners[0]
            line = "The others get nothing"
            if len(winners) > 1:
                line = f"{len(winners)} cells tie, and the first takes it all"
            share = f"{stage.result.symbol}[{rows[i]}, {columns[j]}] += {gradient}"
        self.write(self.at(0.38), line, 18)
        self.write(self.at(0.65), Word(share, None, True), 24)


class _NudgePanel(ArithmeticPanel):
    """A finite difference, beside the slope that backprop gives."""

    def write_out(self, stage: NudgeStage) -> None:
        canvas = self.canvas
        theme = self.theme
        row, column, _ = self.frame.position
        nudge = stage.nudge(self.channel, row, column)
        index = f"{self.channel}, {row}, {column}" if self.channels > 1 else f"{row}, {column}"
        name = f"{stage.source.symbol}[{index}]"
        self._plot(nudge, name)
        self.heading(
            f"Move {name} by ε = {number_text(nudge.step)} each way. L = {number_text(nudge.loss, 8)} to begin with."
        )
        up, down = (f"(L{signed(number_text(change, 6), False)})" for change in (nudge.up, nudge.down))
        general = Over("L(+ε) − L(−ε)", "2ε")
        filled = Over(f"{up} − {down}", number_text(2 * nudge.step))
        x = draw_formula(canvas, self.x, self.at(0.43), (general, " = ", filled, " "), 16, theme.ink)
        slope = Word(equals(nudge.slope), None, True)
        backprop = [
            Word("     backprop says ", theme.muted),
            Word(equals(nudge.analytic).removeprefix("= "), None, True),
        ]
        draw_formula(canvas, x, self.at(0.43), [slope, *backprop], 22, room=self.panel.right() - x - 8)
        verdict, explanation = _judgement(nudge)
        canvas.text(
            self.x, self.at(0.74), verdict, 15, theme.good if nudge.agrees else theme.amber_ink, True, room=self.room
        )
        self.write(self.at(0.9), Word(explanation, theme.muted), 13)

    def _plot(self, nudge: Nudge, name: str) -> None:
        """Plot the loss against the nudge, with the slope that backprop gives as a dashed line."""
        canvas = self.canvas
        theme = self.theme
        rect = QRectF(self.x, self.panel.top() + 10, 1.45 * (self.panel.height() - 36), self.panel.height() - 36)
        self.x = rect.right() + 30
        reach = float(nudge.curve[-1, 0])
        height = max(float(np.abs(nudge.curve[:, 1]).max()), abs(nudge.analytic) * reach) or 1.0
        if not np.isfinite(nudge.curve).all() or not np.isfinite(height):
            return
        plot = Plot(rect, (-reach, reach), (-height, height))
        rise = reach * nudge.analytic
        plot.draw_cross(canvas, theme.line)
        plot.curve(canvas, nudge.curve[:, 0], nudge.curve[:, 1], theme.accent, 3)
        canvas.line(plot.point(-reach, -rise), plot.point(reach, rise), theme.amber, 1.8, dashed=True)
        for by, change in ((-nudge.step, nudge.down), (nudge.step, nudge.up)):
            canvas.dot(plot.point(by, change), 4.5, theme.accent, theme.card, 1.5)
        canvas.text(rect.center().x(), rect.bottom() + 14, f"L against {name}", 12, theme.muted, align="centre")


def _judgement(nudge: Nudge) -> tuple[str, str]:
    """Return whether the two slopes agree, in words, and the reason."""
    left, right = number_text(-nudge.down / nudge.step), number_text(nudge.up / nudge.step)
    sides = f"The slope is {left} on the left and {right} on the right."
    if nudge.agrees:
        return "✓ They agree.", "Backprop gets every such slope in one pass; nudging takes two passes for each."
    if nudge.corner == "kink":
        return (
            "The nudge crosses ReLU's kink at zero. That is no fault.",
            f"{sides} At a kink the loss has no single slope.",
        )
    if nudge.corner == "tie":
        return (
            "The nudge changes which cell wins a max pool. That is no fault.",
            f"{sides} At a tie, backprop follows the first winner.",
        )
    return "The loss curves within ε, or rounding swamps it.", f"{sides} Try another ε."
