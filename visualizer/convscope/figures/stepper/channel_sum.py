"""The arithmetic of the arrangement by channel: what each row comes to, and the line that adds them up."""

import numpy as np
from PySide6.QtCore import QRectF

from convscope.figures.canvas import Canvas
from convscope.figures.formula import Word, draw_formula, formula_width
from convscope.figures.stepper.arithmetic_panel import ArithmeticPanel
from convscope.figures.stepper.channel_rows import ChannelChoice
from convscope.figures.stepper.frame import StepperFrame
from convscope.figures.sums import bracketed, equals, short_texts
from convscope_core.explain.stages import SumStage
from convscope_core.util.numbers import number_text

LARGE, SMALL = 26, 14


def tone_of(canvas: Canvas, frame: StepperFrame, channel: int) -> str:
    """Return the colour of a channel of the input: its own, if it is red, green or blue."""
    return canvas.theme.planes[channel] if frame.is_colour else canvas.theme.ink


class ChannelSum(ArithmeticPanel):
    """The current cell, as far as it has been stepped. The rows and the line share these texts, so they agree."""

    def __init__(
        self, canvas: Canvas, panel: QRectF, frame: StepperFrame, stage: SumStage, choice: ChannelChoice
    ) -> None:
        super().__init__(canvas, panel, frame, stage)
        self._sum_stage = stage
        self._choice = choice
        self.x = panel.left()
        begun = self.channel + 1 if frame.within_cell else self.channels
        shown = [channel for channel in choice.live if channel < begun]
        unseen = np.setdiff1d(np.arange(begun), shown)
        sums = self.cell.partial_sums_to(self.taken - 1)
        self.values = dict(zip(shown, sums[shown].shown.tolist(), strict=True))
        """What each row that has been begun comes to."""
        rest = float(sums[unseen].sum().shown)
        total = float(self.cell.result[0] if self.complete else sums.sum().shown)
        if not stage.makes_one_map:
            # Each row is then a cell of the result, which has the bias in it.
            self.values |= {channel: float(self.cell.result[channel]) for channel in shown if self.is_done(channel)}
            rest = total = 0.0
        texts, self.is_exact = short_texts([*self.values.values(), rest, total, self.cell.bias])
        *rows, rest_text, self.total, bias = texts
        self.texts = dict(zip(shown, rows, strict=True))
        self.rest = rest_text if unseen.size and stage.makes_one_map else ""
        self._bias = stage.kernel.spellings.get(self.cell.bias, bias)

    def is_done(self, channel: int) -> bool:
        return self.taken_in(channel) == self.taps

    def write_out(self) -> None:
        """Write the sum large, or the products if they are what is being stepped, and the other or a note under it."""
        frame = self.frame
        upper, lower = self.at(0.36), self.at(0.82)
        pointed = frame.hover.key if frame.hover and frame.hover.role != "result" else None
        if frame.view.ask:
            self._centred(upper, [Word(f"{self.name} = ?", None, True)], LARGE)
        elif frame.by_product:
            self._centred(upper, self._products(self.channel, 22), 22)
            self._centred(lower, self._sum(), SMALL)
        else:
            self._centred(upper, self._sum(), LARGE)
            if frame.within_cell:
                self._centred(lower, self._products(self.channel, SMALL), SMALL)
            elif pointed is not None and pointed in self._choice.read:
                self._centred(lower, self._products(self._choice.read.index(pointed), SMALL), SMALL)
            else:
                self.write_footnote(lower, centred=True)

    def _centred(self, middle: float, words: list[Word], size: int) -> None:
        x = max(self.panel.center().x() - formula_width(words, size) / 2, self.x)
        draw_formula(self.canvas, x, middle, words, size, room=self.room)

    def _tone(self, channel: int) -> str:
        return tone_of(self.canvas, self.frame, self._choice.read[channel])

    def _sum(self) -> list[Word]:
        muted = self.theme.muted
        sign = "=" if self.is_exact else "≈"
        if not self._sum_stage.makes_one_map:
            words = [Word(f"{self.name}:", muted)]
            for channel, value in self.values.items():
                text = equals(value, 6 if len(self.values) < 4 else 4)
                ending = "" if self.is_done(channel) else " so far"
                words.append(Word(f"     {self.frame.channel_name(channel)} {text}{ending}", self._tone(channel), True))
            return words
        terms = [Word(text, self._tone(channel), True) for channel, text in self.texts.items()]
        terms += [Word(self.rest, muted, True)] * bool(self.rest)
        terms += [Word(self._bias, muted, True)] * bool(self.complete and self.cell.bias)
        words = [Word(f"{self.name}{' = ' if self.complete else ' so far:'} ", muted), terms[0]]
        for term in terms[1:]:
            words += [Word("  +  ", muted), term._replace(text=bracketed(term.text))]
        if len(terms) == 1:
            return [Word(f"{self.name} {sign if self.complete else 'so far:'}  ", muted), terms[0]]
        return [*words, Word(f"  {sign}  ", muted), Word(self.total, self.theme.amber_ink, True)]

    def _products(self, channel: int, size: int) -> list[Word]:
        """Write one channel's products, as far as they have been taken."""
        label = [Word(f"{self.frame.channel_name(channel)}    ", self._tone(channel), True)]
        room = self.room - formula_width(label, size)
        return label + self.sum_words(channel, size, room, self._product)

    def _product(self, channel: int, tap: int, is_first: bool) -> Word:
        cell = self.cell
        assert cell.weights
        place = divmod(tap, cell.real.shape[1])
        weight = float(cell.weights[min(channel, len(cell.weights.values) - 1)][place].shown)
        factors = (
            number_text(float(cell.window[channel][place].shown), 3),
            self._sum_stage.kernel.spellings.get(weight) or number_text(weight, 3),
        )
        product = "×".join(map(bracketed, factors))
        return Word(product if is_first else f" + {product}", *self.tone(channel, tap))
