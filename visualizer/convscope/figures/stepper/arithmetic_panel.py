"""What every kind of written arithmetic is made of: small grids, a heading, lines of terms and an answer."""

from collections.abc import Callable, Collection

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from convscope.figures.canvas import Canvas
from convscope.figures.cells import Cells, corner_radius, draw_cells
from convscope.figures.formula import Formula, Word, draw_formula, formula_width
from convscope.figures.stepper.frame import StepperFrame, cell_name
from convscope.figures.stepper.layout import padding_text
from convscope.figures.stepper.marks import draw_pin
from convscope.figures.sums import TERM_DIGITS, equals, fitted_terms, signed
from convscope_core.explain.stages import PoolStage, Stage, SumStage
from convscope_core.util.arrays import Array
from convscope_core.util.estimates import Estimate
from convscope_core.util.numbers import number_text

MOST_SIDE = 5
SIGN_GAP = 30
FEW_TERMS = 16
TERM_BLOCK = 64
"""Terms are rounded this many at a time: one by one is slow, and there may be millions."""


class ArithmeticPanel:
    """The current cell's explanation, and the means to write it out. Each kind of stage has a subclass."""

    def __init__(self, canvas: Canvas, panel: QRectF, frame: StepperFrame, stage: Stage) -> None:
        self.canvas = canvas
        self.theme = canvas.theme
        self.panel = panel
        self.frame = frame
        self.stage = stage
        self.cell = stage.explain(*frame.position[:2])
        self.channel = frame.channel
        self.channels = self.cell.channels
        self.taps = self.cell.counted.size
        self.taken = frame.position.term + 1
        self.complete = self.taken == stage.steps.terms
        self._term_blocks: dict[int, list[float]] = {}
        self.name = cell_name(stage.stepped, *frame.position[:2])
        self.x = panel.left() + 10
        """The left edge of the next thing to be drawn."""

    @property
    def room(self) -> float:
        return self.panel.right() - 8 - self.x

    def at(self, fraction: float) -> float:
        return self.panel.top() + fraction * self.panel.height()

    def taken_in(self, channel: int) -> int:
        return min(max(self.taken - channel * self.taps, 0), self.taps)

    # The small grids

    def patch(self) -> tuple[slice, slice]:
        """Return the part of the window on show: of a large one, its middle or the part round the current product."""
        tap = self.stage.steps.tap(self.frame.position)[1:]
        cuts = []
        for size, here in zip(self.stage.window.size, tap, strict=True):
            middle = here if self.frame.by_product else size // 2
            start = min(max(middle - MOST_SIDE // 2, 0), max(size - MOST_SIDE, 0))
            cuts.append(slice(start, min(start + MOST_SIDE, size)))
        return cuts[0], cuts[1]

    def draw_grids(self, grids: list[tuple[str, Cells]], signs: str) -> list[tuple[QPointF, float]]:
        """Draw patches side by side, and return the origin and cell size of each whole window."""
        rows, columns = self.patch()
        height, width = rows.stop - rows.start, columns.stop - columns.start
        # A flat patch is short of width alone, and its few terms can spare some.
        share = 0.56 if height < 3 and width > 3 else 0.46
        size = min((self.panel.height() - 30) / height, (share * self.panel.width() - 2 * SIGN_GAP) / 3 / width, 52)
        top = self.panel.top() + 24 + (self.panel.height() - 30 - height * size) / 2
        note = f", {self.frame.channel_name(self.channel)}" if self.channels > 1 else ""
        note += " (part)" if (height, width) != self.stage.window.size else ""
        placed = []
        for index, (label, cells) in enumerate(grids):
            if index == 0 and self.frame.shows_uses:
                # The window above frames counts, but these are the values.
                label = f"values of {self.stage.source.symbol}"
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
        origin, size = grid
        rows, columns = self.patch()
        if rows.start <= tap[0] < rows.stop and columns.start <= tap[1] < columns.stop:
            rect = QRectF(origin.x() + tap[1] * size, origin.y() + tap[0] * size, size, size)
            self.canvas.box(rect, None, self.theme.amber, corner_radius(size), 2 if dashed else 3, dashed)

    def cut(self, values: Estimate) -> Array:
        """Return the numbers of the present channel's patch."""
        return values[min(self.channel, len(values.values) - 1)][self.patch()][None].shown

    def window_cells(self) -> Cells:
        source = self.stage.source
        text = padding_text(self.stage) if self.stage.window.rows.mode == "zeros" else None
        colouring = source.colouring(self.frame.view.display)
        padding = ~self.cell.real[self.patch()]
        return Cells(self.cut(self.cell.window), colouring, padding=padding, padding_text=text)

    # The words

    def heading(self, text: str) -> None:
        self.canvas.text(self.x, self.at(0.13), text, 14, self.theme.muted, room=self.room)

    def write(self, middle: float, formula: Formula, size: int) -> float:
        """Write a line in the room that is left, and return where it ends."""
        return draw_formula(self.canvas, self.x, middle, formula, size, room=self.room)

    def answer(self, words: list[Word]) -> None:
        several = self.channels > 1
        self.write(self.at(0.76 if several else 0.65), words, 19 if several else 30)

    def lines(self) -> list[tuple[int, float, int]]:
        """Return the channel, height and type size of each line of terms."""
        if self.channels == 1:
            return [(0, self.at(0.37), 20)]
        first = min(max(self.channel - 1, 0), max(self.channels - 3, 0))
        return [(c, self.at(0.3 + 0.14 * (c - first)), 14) for c in range(first, min(first + 3, self.channels))]

    def label(self, channel: int) -> list[Word]:
        if self.channels == 1:
            return []
        tone = self.theme.ink if channel == self.channel else self.theme.muted
        return [Word(f"{self.frame.channel_name(channel)}   ", tone, True)]

    def tone(self, channel: int, tap: int) -> tuple[str | None, bool]:
        """Return a term's tone, and whether it is bold."""
        current = self.frame.by_product and channel * self.taps + tap == self.taken - 1
        return (self.theme.amber_ink, True) if current else (None, False)

    def sum_words(self, channel: int, size: int, room: float, word: Callable[[int, int, bool], Word]) -> list[Word]:
        """Write a channel's terms so far. A long sum leaves out its zeros, or they might be all that it showed."""
        count = self.taken_in(channel)
        is_kept = self.cell.terms.values[channel].ravel()[:count] != 0
        is_kept[-1:] |= self.frame.by_product
        taps = np.flatnonzero(is_kept)
        if count <= FEW_TERMS or not 0 < len(taps) < count - 1:
            return fitted_terms(count, lambda tap: word(channel, tap, tap == 0), size, room)
        zeros = Word(f"  + {count - len(taps):,} zeros", self.theme.muted)
        room -= formula_width(zeros, size)
        return [*fitted_terms(len(taps), lambda place: word(channel, int(taps[place]), place == 0), size, room), zeros]

    def term(self, channel: int, tap: int, is_first: bool) -> Word:
        """One term of a sum, with a wider gap where a row of the window begins."""
        block, place = divmod(channel * self.taps + tap, TERM_BLOCK)
        if block not in self._term_blocks:
            terms = self.cell.terms.ravel()[block * TERM_BLOCK : (block + 1) * TERM_BLOCK]
            self._term_blocks[block] = terms.shown.tolist()
        width = self.cell.real.shape[1]
        text = number_text(self._term_blocks[block][place], TERM_DIGITS)
        return Word(signed(text, is_first, width > 1 and tap % width == 0), *self.tone(channel, tap))

    def results(self, rounded: Collection[int]) -> list[Word]:
        """The value of the cell, or one for each channel near the current one. `rounded` channels lost digits."""
        if len(self.cell.result) == 1:
            return [Word(equals(self.cell.result[0], from_rounded=bool(rounded)), None, True)]
        done = [channel for channel, _, _ in self.lines() if self.taken_in(channel) == self.taps]
        values = {c: equals(self.cell.result[c], from_rounded=c in rounded) for c in done}
        return [Word(f"{self.frame.channel_name(c)} {value}     ", None, True) for c, value in values.items()]

    def write_footnote(self, middle: float | None = None, centred: bool = False) -> None:
        words, size = self._footnote()
        is_pinned = bool(self.frame.view.pin and self.frame.pinned_values)
        middle = middle or self.at(0.92)
        x = self.x + 18 * is_pinned
        if centred:
            x = max(self.panel.center().x() - formula_width(words, size) / 2, x)
        if is_pinned:
            draw_pin(self.canvas, QPointF(x - 12, middle))
        draw_formula(self.canvas, x, middle, words, size, room=self.x + self.room - x)

    def _footnote(self) -> tuple[list[Word], int]:
        """Return the words under the arithmetic, and their size."""
        stage = self.stage
        muted = self.theme.muted
        if (pin := self.frame.view.pin) and self.frame.pinned_values:
            *earlier, present = self.frame.pinned_values
            words = [Word(f"{cell_name(stage.stepped, *pin)}:  ", muted)]
            return words + [Word(f"{value}  →  ", muted) for value in earlier] + [
                Word(present, self.theme.accent, True)
            ], 13
        if stage.note:
            tone = {False: self.theme.danger, True: self.theme.good, None: None}[stage.is_right]
            return [Word(stage.note, tone or muted, bool(tone))], 15 if tone else 12
        if isinstance(stage, SumStage) and stage.costs:
            own, dense = stage.costs
            parameters, products = map(_rough, dense)
            compared = f"{parameters} of each" if parameters == products else f"{parameters} and {products}"
            text = f"{own.parameters:,} parameters, {_rough(own.multiplications)} multiplications. "
            return [Word(f"{text}A dense layer: {compared}.", muted)], 12
        return [Word("Pooling has no parameters.", muted)] if isinstance(stage, PoolStage) else [], 12


def _rough(count: int) -> str:
    for size, name in ((10**12, "trillion"), (10**9, "billion"), (10**6, "million")):
        if count >= size:
            return f"{count / size:,.0f} {name}" if count >= 100 * size else f"{count / size:.3g} {name}"
    return f"{count:,}"
