"""The panel that writes out the arithmetic of the current cell. Zoomed out on a photo, it is the magnifier."""

import math

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from convscope.figures.canvas import Canvas
from convscope.figures.cells import Cells, corner_radius, draw_cells
from convscope.figures.formula import Over, draw_formula
from convscope.figures.frame import Frame, channel_name
from convscope.figures.marks import draw_pin
from convscope.figures.pipeline import activation_formula
from convscope.figures.stepper_layout import padding_text
from convscope.figures.sums import Word, bracketed, equals, fitted_terms, signed, words_width, write
from convscope_core.activations import activate
from convscope_core.arrays import Array
from convscope_core.colouring import Colouring, finite_range
from convscope_core.costs import layer_costs
from convscope_core.numbers import denoised, is_exact, number_text
from convscope_core.stages import ActivationStage, PoolStage, Stage, SumStage

MOST_SIDE = 5
SIGN_GAP = 30
TERM_DIGITS = 4


def draw_arithmetic(canvas: Canvas, panel: QRectF, frame: Frame, stage: Stage) -> None:
    sheet = _Sheet(canvas, panel, frame, stage)
    match stage:
        case SumStage():
            sheet.write_sum(stage)
        case PoolStage():
            sheet.write_pool(stage)
        case ActivationStage():
            sheet.write_activation(stage)
    sheet.write_footnote()


class _Sheet:
    def __init__(self, canvas: Canvas, panel: QRectF, frame: Frame, stage: Stage) -> None:
        self.canvas, self.theme, self.panel, self.frame, self.stage = canvas, canvas.theme, panel, frame, stage
        self.cell = stage.explain(*frame.position[:2])
        self.channel, self.channels = frame.channel, len(self.cell.window)
        self.taps = self.cell.counted.size
        self.taken = frame.position.term + 1
        self.complete = self.taken == stage.steps.terms
        self.noise = stage.result.field.noise
        self.name = f"{stage.result.symbol}[{frame.position.row}, {frame.position.column}]"
        self.x = panel.left() + 10
        """Where the next thing is drawn."""

    @property
    def room(self) -> float:
        return self.panel.right() - 8 - self.x

    def at(self, fraction: float) -> float:
        return self.panel.top() + fraction * self.panel.height()

    def taken_in(self, channel: int) -> int:
        return min(max(self.taken - channel * self.taps, 0), self.taps)

    # The small grids

    def _patch(self) -> tuple[slice, slice]:
        """A large window shows its middle, or the part round the current product."""
        tap = self.stage.steps.tap(self.frame.position)[1:]
        cuts = []
        for size, here in zip(self.stage.window.size, tap, strict=True):
            start = min(
                max((here if self.frame.by_product else size // 2) - MOST_SIDE // 2, 0), max(size - MOST_SIDE, 0)
            )
            cuts.append(slice(start, min(start + MOST_SIDE, size)))
        return cuts[0], cuts[1]

    def draw_grids(self, grids: list[tuple[str, Cells]], signs: str) -> list[tuple[QPointF, float]]:
        """Draw patches side by side, and return the origin and cell size of each whole window."""
        rows, columns = self._patch()
        height, width = rows.stop - rows.start, columns.stop - columns.start
        size = min((self.panel.height() - 30) / height, (0.46 * self.panel.width() - 2 * SIGN_GAP) / 3 / width, 52)
        top = self.panel.top() + 24 + (self.panel.height() - 30 - height * size) / 2
        note = f", {channel_name(self.channel, self.channels)}" if self.channels > 1 else ""
        note += " (part)" if (height, width) != self.stage.window.size else ""
        placed = []
        for index, (label, cells) in enumerate(grids):
            span = max(width * size, 64)
            origin = QPointF(self.x + (span - width * size) / 2, top)
            self.canvas.text(self.x + span / 2, top - 11, label + note, 12, self.theme.muted, align="centre")
            draw_cells(self.canvas, origin, size, cells)
            placed.append((origin - QPointF(columns.start, rows.start) * size, size))
            if self.frame.by_product:
                self.outline(placed[-1], self.stage.steps.tap(self.frame.position)[1:])
            sign = signs[index : index + 1]
            self.canvas.text(
                self.x + span + SIGN_GAP / 2, top + height * size / 2, sign, 16, self.theme.muted, align="centre"
            )
            self.x += span + SIGN_GAP
        return placed

    def outline(self, grid: tuple[QPointF, float], tap: tuple[int, ...], dashed: bool = False) -> None:
        (origin, size), (rows, columns) = grid, self._patch()
        if rows.start <= tap[0] < rows.stop and columns.start <= tap[1] < columns.stop:
            rect = QRectF(origin.x() + tap[1] * size, origin.y() + tap[0] * size, size, size)
            self.canvas.box(rect, None, self.theme.amber, corner_radius(size), 2 if dashed else 3, dashed)

    def cut(self, values: Array) -> Array:
        return np.asarray(values[min(self.channel, len(values) - 1)][self._patch()][None])

    def window_cells(self) -> Cells:
        source = self.stage.source
        text = padding_text(self.stage) if self.stage.window.rows.mode == "zeros" else None
        colouring, padding = source.colouring(self.frame.view.display), ~self.cell.real[self._patch()]
        return Cells(self.cut(self.cell.window), colouring, source.field.noise, padding=padding, padding_text=text)

    # The words

    def heading(self, text: str) -> None:
        self.canvas.text(self.x, self.at(0.13), text, 14, self.theme.muted, room=self.room)

    def answer(self, words: list[Word]) -> None:
        several = self.channels > 1
        write(self.canvas, self.x, self.at(0.76 if several else 0.65), words, 19 if several else 30, self.room)

    def lines(self) -> list[tuple[int, float, int]]:
        """Return the channel, height and type size of each line of terms."""
        if self.channels == 1:
            return [(0, self.at(0.37), 20)]
        first = min(max(self.channel - 1, 0), max(self.channels - 3, 0))
        return [(c, self.at(0.3 + 0.14 * (c - first)), 14) for c in range(first, min(first + 3, self.channels))]

    def label(self, channel: int) -> list[Word]:
        tone = self.theme.ink if channel == self.channel else self.theme.muted
        return [Word(f"{channel_name(channel, self.channels)}   ", tone, True)] * (self.channels > 1)

    def tone(self, channel: int, tap: int) -> tuple[str | None, bool]:
        current = self.frame.by_product and channel * self.taps + tap == self.taken - 1
        return (self.theme.amber_ink, True) if current else (None, False)

    def results(self, rounded: bool = False) -> list[Word]:
        """The value of the cell, or one for each channel near the current one."""
        if len(self.cell.result) == 1:
            return [Word(equals(self.cell.result[0], self.noise, from_rounded=rounded), None, True)]
        words = []
        for channel, _, _ in self.lines():
            if self.taken_in(channel) == self.taps:
                name = channel_name(channel, self.channels)
                words.append(
                    Word(f"{name} {equals(self.cell.result[channel], self.noise, 6, rounded)}     ", None, True)
                )
        return words

    def write_sum(self, stage: SumStage) -> None:
        cell, muted = self.cell, self.theme.muted
        assert cell.weights is not None
        terms = denoised(self.cut(cell.terms), self.noise)
        top = 2 * max(map(abs, finite_range(terms))) or 1.0
        waiting = (np.arange(self.taps) >= self.taken_in(self.channel)).reshape(cell.real.shape)[self._patch()]
        weights = Cells(
            self.cut(cell.weights), stage.kernel.colouring(), stage.kernel.field.noise, stage.kernel.spellings
        )
        products = Cells(terms, Colouring("signed", -top, top), blank=waiting)
        kernel = stage.kernel.role.lower()
        self.draw_grids(
            [("window", self.window_cells()), ("turned" if stage.turned else kernel, weights), ("products", products)],
            "×=",
        )

        summed = "Σ channels Σ" if cell.sums_channels else "Σ"
        with_bias = " + bias" if stage.key == "conv" else ""
        self.heading(f"{self.name} = {summed} window × {'turned ' * stage.turned}{kernel}{with_bias}")
        bias = stage.kernel.spellings.get(cell.bias) or number_text(cell.bias)
        rounded = False
        for channel, middle, size in self.lines():
            count, values = self.taken_in(channel), cell.terms[channel].ravel()

            def word(tap: int, channel: int = channel, values: Array = values) -> Word:
                text = number_text(float(denoised(values[tap], self.noise)), TERM_DIGITS)
                return Word(signed(text, tap == 0, tap % cell.real.shape[1] == 0), *self.tone(channel, tap))

            inexact = not all(is_exact(value, TERM_DIGITS) for value in denoised(values[: min(count, 81)], self.noise))
            rounded |= inexact
            ending = []
            if count == self.taps and cell.sums_channels:
                ending = [Word(f"  {equals(cell.partial_sums[channel], self.noise, 6, inexact)}", None, True)]
            elif count == self.taps and cell.bias:
                ending = [Word(signed(bias, False, True), muted)]
            label = self.label(channel)
            words = fitted_terms(count, word, size, self.room - words_width(label + ending, size))
            write(self.canvas, self.x, middle, label + words + ending, size, self.room)

        if not self.complete:
            self.answer(self._present_product(stage))
        elif cell.sums_channels:
            partial = denoised(cell.partial_sums, self.noise)
            ending = [Word(signed(bias, False, True), muted)] * bool(cell.bias) + [Word("  "), *self.results(rounded)]
            room = self.room - words_width(ending, 19)
            self.answer(
                fitted_terms(self.channels, lambda c: Word(signed(number_text(partial[c]), c == 0)), 19, room) + ending
            )
        else:
            self.answer(self.results(rounded))

    def _present_product(self, stage: SumStage) -> list[Word]:
        cell, (channel, i, j) = self.cell, stage.steps.tap(self.frame.position)
        assert cell.weights is not None
        weight = float(denoised(cell.weights[min(channel, len(cell.weights) - 1), i, j], stage.kernel.field.noise))
        pixel = number_text(float(denoised(cell.window[channel, i, j], stage.source.field.noise)))
        factors = f"{pixel} × {bracketed(stage.kernel.spellings.get(weight) or number_text(weight))}"
        so_far = equals(cell.running_sum(self.taken - 1), self.noise, 5).removeprefix("= ")
        product = Word(f"{factors} {equals(cell.terms[channel, i, j], self.noise, 4)}", self.theme.amber_ink, True)
        return [product, Word("     so far ", self.theme.muted), Word(so_far, None, True)]

    def write_pool(self, stage: PoolStage) -> None:
        cell, is_max = self.cell, stage.pool.kind == "max"
        (grid,) = self.draw_grids([("window", self.window_cells())], "")
        winners = cell.winners(self.channel, self.taken_in(self.channel))
        count = int(cell.counted.sum())
        heading = f"{self.name} = the mean of {count} cells" + ", padding left out" * (count < self.taps)
        if is_max:
            for rank, tap in enumerate(winners):
                self.outline(grid, tap, dashed=rank > 0)
            heading = f"{self.name} = the largest in the window"
            heading += f". {len(winners)} cells tie, and the first wins" * (len(winners) > 1)
        self.heading(heading)
        for channel, middle, size in self.lines():
            taps = np.flatnonzero(cell.counted.ravel()[: self.taken_in(channel)])
            values = denoised(cell.window[channel].ravel()[taps], stage.source.field.noise)

            def word(index: int, channel: int = channel, taps: Array = taps, values: Array = values) -> Word:
                text = number_text(values[index], TERM_DIGITS)
                return Word(
                    ", " * (index > 0) + text if is_max else signed(text, index == 0), *self.tone(channel, taps[index])
                )

            words = fitted_terms(len(taps), word, size, self.room - 120, ", …" if is_max else " + …")
            closing = (")" if is_max else f") / {count}") if self.taken_in(channel) == self.taps else " …"
            line = [*self.label(channel), Word("max(" if is_max else "("), *words, Word(closing)]
            write(self.canvas, self.x, middle, line, size, self.room)
        if self.complete:
            self.answer(self.results())
        elif winners:
            values = cell.window[self.channel]
            so_far = values[winners[0]] if is_max else values.ravel()[: self.taken_in(self.channel)].sum()
            text = equals(so_far, self.noise).removeprefix("= ")
            self.answer([Word(f"{'largest' if is_max else 'sum'} so far ", self.theme.muted), Word(text, None, True)])

    def write_activation(self, stage: ActivationStage) -> None:
        values = denoised(self.cell.window[:, 0, 0], stage.source.field.noise)
        self._draw_curve(stage, float(values[self.channel]))
        self.heading(f"{self.name} = {stage.title}({self.name.replace(stage.result.symbol, stage.source.symbol, 1)})")
        for channel, middle, size in self.lines():
            if self.channels == 1 or stage.activation.kind != "sigmoid":
                formula = activation_formula(stage, number_text(values[channel], 6))
            else:
                formula = f"σ({number_text(values[channel], 6)})"
            x = write(self.canvas, self.x, middle, self.label(channel), size, self.room)
            draw_formula(
                self.canvas, x, middle, formula, min(size, 17 if isinstance(formula, Over) else 20), self.theme.ink
            )
        self.answer(self.results())

    def _draw_curve(self, stage: ActivationStage, value: float) -> None:
        """Plot the activation, with the current cell on it."""
        rect = QRectF(self.x, self.panel.top() + 14, 1.6 * (self.panel.height() - 28), self.panel.height() - 28)
        squashes = stage.activation.kind in ("sigmoid", "tanh")
        colouring = stage.source.colouring()
        value = value if math.isfinite(value) else 0.0
        reach = max(5 if squashes else max(-colouring.low, colouring.high), 1.1 * abs(value))
        xs = np.append(np.linspace(-reach, reach, 101), value)
        ys = activate(stage.activation, xs.astype(stage.result.field.dtype))
        low, high = min(float(ys.min()), -0.1 * float(ys.max())), float(ys.max())

        def point(x: float, y: float) -> QPointF:
            return QPointF(
                rect.center().x() + x / reach * rect.width() / 2,
                rect.bottom() - (y - low) / (high - low) * rect.height(),
            )

        canvas, theme = self.canvas, self.theme
        canvas.line(point(-reach, 0), point(reach, 0), theme.faint)
        canvas.line(point(0, low), point(0, high), theme.faint)
        canvas.polyline(
            [point(x, y) for x, y in zip(xs[:-1].tolist(), ys[:-1].tolist(), strict=True)], theme.accent, 2.2
        )
        canvas.line(point(value, 0), point(value, float(ys[-1])), theme.amber, 1.2, dashed=True)
        canvas.dot(point(value, float(ys[-1])), 5.5, theme.amber, theme.card, 1.5)
        self.x = rect.right() + 40

    def write_footnote(self) -> None:
        middle, pin, muted = self.at(0.92), self.frame.view.pin, self.theme.muted
        if pin and self.frame.pinned_values:
            draw_pin(self.canvas, QPointF(self.x + 6, middle))
            *earlier, present = self.frame.pinned_values
            words = [Word(f"{self.stage.stepped.symbol}[{pin[0]}, {pin[1]}]:  ", muted)]
            words += [Word(f"{value}  →  ", muted) for value in earlier] + [Word(present, self.theme.accent, True)]
            write(self.canvas, self.x + 18, middle, words, 13, self.room - 18)
        elif self.stage.key == "conv":
            own, dense = layer_costs(self.frame.trace.document)
            text = (
                f"{own.parameters:,} parameters, {own.multiplications:,} multiplications. "
                f"A dense layer: {_rough(dense.parameters)} and {_rough(dense.multiplications)}."
            )
            write(self.canvas, self.x, middle, [Word(text, muted)], 12, self.room)
        elif isinstance(self.stage, PoolStage):
            self.canvas.text(self.x, middle, "Pooling has no parameters.", 12, muted)


def _rough(count: int) -> str:
    for size, name in ((10**12, "trillion"), (10**9, "billion")):
        if count >= size:
            return f"{count / size:,.0f} {name}" if count >= 100 * size else f"{count / size:.3g} {name}"
    return f"{count:,}"
