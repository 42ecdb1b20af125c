"""The panel that writes out the arithmetic of the current cell. Zoomed out on a photo, it is the magnifier."""

import math

import numpy as np
from PySide6.QtCore import QRectF

from convscope.figures.canvas import Canvas
from convscope.figures.cells import Cells
from convscope.figures.formula import Over, Word, draw_formula, formula_width
from convscope.figures.plot import Plot
from convscope.figures.stepper.arithmetic_panel import ArithmeticPanel
from convscope.figures.stepper.forward_rules import activation_formula
from convscope.figures.stepper.frame import StepperFrame, cell_name
from convscope.figures.sums import TERM_DIGITS, any_rounded, bracketed, equals, fitted_terms, signed
from convscope_core.explain.colouring import Colouring, scale_range
from convscope_core.explain.no_data import blanked
from convscope_core.explain.stages import ActivationStage, FormulaStage, PoolStage, Stage, SumStage
from convscope_core.nn.functional import activate
from convscope_core.util.arrays import Array, shape_text
from convscope_core.util.numbers import is_exact, number_text


def draw_arithmetic(canvas: Canvas, panel: QRectF, frame: StepperFrame, stage: Stage) -> None:
    match stage:
        case SumStage():
            _SumPanel(canvas, panel, frame, stage).write_out(stage)
        case PoolStage():
            _PoolPanel(canvas, panel, frame, stage).write_out(stage)
        case ActivationStage():
            _ActivationPanel(canvas, panel, frame, stage).write_out(stage)
        case FormulaStage():
            _FormulaPanel(canvas, panel, frame, stage).write_out(stage)
        case _:
            raise TypeError(f"A {type(stage).__name__} has no arithmetic.")


def draw_puzzle(canvas: Canvas, panel: QRectF, frame: StepperFrame, stage: Stage) -> None:
    """Draw the panel while the room guesses: what goes in, and not what comes out."""
    if frame.view.ask == "size":
        middle = panel.center()
        canvas.text(middle.x(), middle.y(), _size_facts(stage), 28, align="centre", room=panel.width())
        return
    arithmetic = ArithmeticPanel(canvas, panel, frame, stage)
    grids = [("window", arithmetic.window_cells())]
    if isinstance(stage, SumStage):
        kernel = stage.kernel
        weights = Cells(arithmetic.cut(stage.weights), kernel.colouring(), kernel.spellings)
        grids.append((kernel.role.lower(), weights))
    arithmetic.draw_grids(grids, "×" * (len(grids) - 1))
    words = [Word(f"{arithmetic.name} = ?", None, True)]
    if bias := arithmetic.cell.bias:
        words.append(Word(f"     the bias is {number_text(bias)}", canvas.theme.muted))
    arithmetic.write(panel.center().y(), words, 30)


def _size_facts(stage: Stage) -> str:
    """Write what the output's size follows from. Equal sides are given once."""
    down, across = stage.window.axes
    sides = (down.before, down.after, across.before, across.after)
    facts = {
        "n": shape_text(dict.fromkeys(stage.window.input_shape)),
        "f": shape_text(dict.fromkeys(stage.window.size)),
        "p": str(sides[0]) if len(set(sides)) == 1 else ", ".join(map(str, sides)),
        "s": shape_text(dict.fromkeys((down.stride, across.stride))),
    }
    return "        ".join(f"{name} = {value}" for name, value in facts.items())


class _SumPanel(ArithmeticPanel):
    """The arithmetic of a weighted sum: window times kernel, term by term."""

    def write_out(self, stage: SumStage) -> None:
        cell = self.cell
        muted = self.theme.muted
        assert cell.weights is not None
        terms = self.cut(cell.terms)
        top = 2 * max(map(abs, scale_range(terms, blanked(self.cut(cell.window))))) or 1.0
        waiting = (np.arange(self.taps) >= self.taken_in(self.channel)).reshape(cell.real.shape)[self.patch()]
        weights = Cells(self.cut(cell.weights), stage.kernel.colouring(), stage.kernel.spellings)
        products = Cells(terms, Colouring("signed", -top, top), blank=waiting)
        kernel = stage.kernel.role.lower() if stage.key == "conv" else stage.kernel.symbol
        self.draw_grids(
            [("window", self.window_cells()), ("turned" if stage.turned else kernel, weights), ("products", products)],
            "×=",
        )

        summed = "Σ channels Σ" if cell.sums_channels else "Σ"
        with_bias = " + bias" if stage.key == "conv" else ""
        factor = f"turned {kernel}" if stage.turned else kernel
        self.heading(f"{self.name} = {summed} window × {factor}{with_bias}")
        bias = stage.kernel.spellings.get(cell.bias) or number_text(cell.bias)
        exact_bias = cell.bias in stage.kernel.spellings or is_exact(cell.bias)
        rounded = [c for c in self._telling_channels() if not exact_bias or any_rounded(cell.terms[c])]
        for channel, middle, size in self.lines():
            count = self.taken_in(channel)
            ending = []
            if count == self.taps and cell.sums_channels:
                inexact = any_rounded(cell.terms[channel])
                ending = [Word(f"  {equals(cell.partial_sums[channel], 6, inexact)}", None, True)]
            elif count == self.taps and cell.bias:
                ending = [Word(signed(bias, False, True), muted)]
            label = self.label(channel)
            words = self.sum_words(channel, size, self.room - formula_width(label + ending, size), self.term)
            self.write(middle, label + words + ending, size)

        if not self.complete:
            self.answer(self._present_product(stage))
        elif cell.sums_channels:
            partials = cell.partial_sums
            rounded += [c for c in self._telling_channels() if not is_exact(partials[c])]
            ending = [Word(signed(bias, False, True), muted)] if cell.bias else []
            ending += [Word("  "), *self.results(rounded)]
            room = self.room - formula_width(ending, 19)
            sums = fitted_terms(self.channels, lambda c: Word(signed(number_text(partials[c]), c == 0)), 19, room)
            self.answer(sums + ending)
        else:
            self.answer(self.results(rounded))
        self.write_footnote()

    def _telling_channels(self) -> list[int]:
        """List the channels whose numbers may be written: those on the lines, and the ends of a long sum."""
        every = range(self.channels)
        return sorted({*every[:12], *every[-12:], *(channel for channel, _, _ in self.lines())})

    def _present_product(self, stage: SumStage) -> list[Word]:
        cell = self.cell
        channel, i, j = stage.steps.tap(self.frame.position)
        assert cell.weights is not None
        weight = float(cell.weights[min(channel, len(cell.weights.values) - 1), i, j].shown)
        pixel = number_text(float(cell.window[channel, i, j].shown))
        factors = f"{pixel} × {bracketed(stage.kernel.spellings.get(weight) or number_text(weight))}"
        so_far = equals(cell.running_sum(self.taken - 1), 5).removeprefix("= ")
        product = Word(f"{factors} {equals(float(cell.terms[channel, i, j].shown), 4)}", self.theme.amber_ink, True)
        return [product, Word("     so far ", self.theme.muted), Word(so_far, None, True)]


class _PoolPanel(ArithmeticPanel):
    """The arithmetic of pooling: the largest of a window, or its mean."""

    def write_out(self, stage: PoolStage) -> None:
        cell = self.cell
        is_max = stage.pool.takes_max
        (grid,) = self.draw_grids([("window", self.window_cells())], "")
        winners = cell.winners(self.channel, self.taken_in(self.channel))
        count = int(cell.counted.sum())
        heading = f"{self.name} = the mean of {count} {'cells' if count > 1 else 'cell'}"
        if count < self.taps:
            heading += f", {'overhang' if stage.pool.counts_padding else 'padding'} left out"
        if is_max:
            for rank, tap in enumerate(winners):
                self.outline(grid, tap, dashed=rank > 0)
            heading = f"{self.name} = the largest in the window"
            if len(winners) > 1:
                heading += f". {len(winners)} cells tie, and the first wins"
        self.heading(heading)
        for channel, middle, size in self.lines():
            taps = np.flatnonzero(cell.counted.ravel()[: self.taken_in(channel)])
            values = cell.window[channel].ravel()[taps].shown

            def word(index: int, channel: int = channel, taps: Array = taps, values: Array = values) -> Word:
                text = number_text(values[index], TERM_DIGITS)
                if not is_max:
                    text = signed(text, index == 0)
                elif index:
                    text = f", {text}"
                return Word(text, *self.tone(channel, taps[index]))

            words = fitted_terms(len(taps), word, size, self.room - 120, ", …" if is_max else " + …")
            closing = (")" if is_max else f") / {count}") if self.taken_in(channel) == self.taps else " …"
            line = [*self.label(channel), Word("max(" if is_max else "("), *words, Word(closing)]
            self.write(middle, line, size)
        if self.complete:
            rounded = [c for c in range(self.channels) if any_rounded(cell.window[c])]
            self.answer(self.results([] if is_max else rounded))
        elif winners:
            window = cell.window[self.channel]
            so_far = window[winners[0]] if is_max else window.ravel()[: self.taken_in(self.channel)].as_terms.sum()
            text = equals(float(so_far.shown)).removeprefix("= ")
            self.answer([Word(f"{'largest' if is_max else 'sum'} so far ", self.theme.muted), Word(text, None, True)])
        self.write_footnote()


class _FormulaPanel(ArithmeticPanel):
    """The arithmetic of an op that writes its own expression."""

    def write_out(self, stage: FormulaStage) -> None:
        expression = self.cell.expression
        assert expression
        self.heading(self._rule(stage))
        for channel, middle, size in self.lines():
            self.write(middle, [*self.label(channel), Word(expression(channel))], size)
        self.answer(self.results([]))
        self.write_footnote()

    def _rule(self, stage: FormulaStage) -> str:
        """Write the cell as its op applied to the inputs. An op may read all channels, so the index goes outside."""
        inputs = ", ".join(grid.symbol for grid in (stage.source, *stage.others))
        index = self.name.removeprefix(stage.result.symbol)
        return f"{self.name} = {stage.title}({inputs}){index}"


class _ActivationPanel(ArithmeticPanel):
    """The arithmetic of an activation, beside a plot of it."""

    def write_out(self, stage: ActivationStage) -> None:
        values = self.cell.window.shown[:, 0, 0]
        self._draw_curve(stage, float(values[self.channel]))
        self.heading(f"{self.name} = {stage.title}({cell_name(stage.source, *self.frame.position[:2])})")
        for channel, middle, size in self.lines():
            argument = number_text(values[channel], 6)
            formula = activation_formula(stage, argument)
            if self.channels > 1 and isinstance(formula, Over):
                formula = f"{stage.activation.function.symbol or stage.title}({argument})"
            x = self.write(middle, self.label(channel), size)
            draw_formula(self.canvas, x, middle, formula, min(size, 17 if isinstance(formula, Over) else 20))
        # A curve may come as near to a round number as floats can tell, but is exact only at zero.
        inexact = np.flatnonzero(np.isfinite(values) & (values != 0)).tolist()
        self.answer(self.results([] if stage.activation.function.has_kink else inexact))
        self.write_footnote()

    def _draw_curve(self, stage: ActivationStage, value: float) -> None:
        """Plot the activation, with the current cell on it."""
        rect = QRectF(self.x, self.panel.top() + 14, 1.6 * (self.panel.height() - 28), self.panel.height() - 28)
        is_curved = not stage.activation.function.has_kink
        colouring = stage.source.colouring()
        value = value if math.isfinite(value) else 0.0
        reach = max(5 if is_curved else max(-colouring.low, colouring.high), 1.1 * abs(value))
        xs = np.append(np.linspace(-reach, reach, 101), value)
        ys = activate(stage.activation, xs.astype(stage.result.array.dtype)).astype(float)
        low = min(float(ys.min()), -0.1 * float(ys.max()))
        high = float(ys.max())
        result = float(ys[-1])
        canvas = self.canvas
        theme = self.theme
        plot = Plot(rect, (-reach, reach), (low, high))
        plot.draw_cross(canvas, theme.faint)
        plot.curve(canvas, xs[:-1], ys[:-1], theme.accent, 2.2)
        canvas.line(plot.point(value, 0), plot.point(value, result), theme.amber, 1.2, dashed=True)
        canvas.dot(plot.point(value, result), 5.5, theme.amber, theme.card, 1.5)
        self.x = rect.right() + 40
