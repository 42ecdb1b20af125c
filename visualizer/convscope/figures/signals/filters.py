"""The figure of filtering: signal, kernel and result, in time and in frequency."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF

from convscope.figures.canvas import Canvas, colour
from convscope.figures.formula import Word, draw_formula
from convscope.figures.plot import Plot, draw_title, value_range
from convscope.figures.sums import equals
from convscope_core.demos.signals.filtering import Filtering
from convscope_core.demos.signals.settings import SAMPLE_RATE

_SAMPLES = np.arange(SAMPLE_RATE)
_HERTZ = np.arange(SAMPLE_RATE // 2 + 1)
_TITLE = 50
_FOOT = 72


@dataclass(frozen=True)
class FiltersLayout:
    """Where the plots lie: signal, kernel and result on the left card, and their spectra on the right."""

    size: QSizeF
    filtering: Filtering
    cards: tuple[QRectF, QRectF]
    waves: tuple[Plot, ...]
    spectra: tuple[Plot, ...]

    @classmethod
    def of(cls, size: QSizeF, filtering: Filtering) -> "FiltersLayout":
        area = QRectF(QPointF(), size).adjusted(16, 12, -16, -12)
        left = area.adjusted(0, 0, -0.41 * area.width(), 0)
        right = area.adjusted(left.width() + 10, 0, 0, 0)
        # Signal and result share their scales, so that what the filter takes away is seen to go.
        loud = value_range(filtering.signal, filtering.result)
        strong = value_range(*filtering.spectra[::2])
        waves = _stacked(left, (0, SAMPLE_RATE - 1), (loud, value_range(filtering.kernel), loud))
        spectra = _stacked(right, (-1, SAMPLE_RATE / 2), (strong, value_range(filtering.spectra[1]), strong))
        return cls(size, filtering, (left, right), waves, spectra)


def _stacked(card: QRectF, across: tuple[float, float], ranges: tuple[tuple[float, float], ...]) -> tuple[Plot, ...]:
    pitch = (card.height() - _FOOT) / len(ranges)
    first = QRectF(card.left() + 62, card.top() + _TITLE, card.width() - 80, pitch - _TITLE)
    return tuple(Plot(first.translated(0, row * pitch), across, up) for row, up in enumerate(ranges))


class _Row(NamedTuple):
    """The colour of a row of the figure, and the title and remark over each of its two plots."""

    tone: str
    wave: tuple[str, str]
    spectrum: tuple[str, str]


def _draw_still(canvas: Canvas, layout: FiltersLayout, whole: bool) -> None:
    """Draw all that does not move with the kernel."""
    theme = canvas.theme
    filtering = layout.filtering
    left, right = layout.cards
    band = filtering.band
    kept = f"keeps {band[0]:g} to {band[1]:g} Hz" if band else "keeps what changes slowly"
    noise = f"{filtering.noise_gain:.0%} of the noise gets through"
    rows = (
        _Row(theme.ink, ("Signal x", f"{SAMPLE_RATE} samples, one second"), ("Spectrum |X|", "its mix of frequencies")),
        _Row(theme.accent, ("Kernel h", f"{len(filtering.kernel)} weights"), ("Gain |H|", kept)),
        _Row(theme.amber_ink, ("Result y = x ∗ h", noise), ("Spectrum |Y|", "what is left")),
    )
    canvas.card(left)
    canvas.card(right)
    for wave, spectrum, values, row in zip(layout.waves, layout.spectra, filtering.spectra, rows, strict=True):
        tone = row.tone
        middle = wave.rect.top() - 26
        last = row is rows[-1]
        for card, (title, remark) in ((left, row.wave), (right, row.spectrum)):
            draw_title(canvas, card.left() + 16, middle, Word(title, tone), remark, card.width() - 24)
        wave.draw_axes(canvas, range(0, SAMPLE_RATE, 32), "n" if last else "")
        if band:
            canvas.box(spectrum.strip(*band), colour(theme.accent, 0.12))
        spectrum.draw_axes(canvas, range(0, 101, 20), "Hz" if last else "")
        if row is rows[1]:
            spectrum.curve(canvas, _HERTZ, values, tone, 3)
        else:
            spectrum.bars(canvas, _HERTZ, values, theme.amber if last else tone, 3)
    layout.waves[0].curve(canvas, _SAMPLES, filtering.signal, theme.ink, 1.8)
    if whole:
        layout.waves[2].curve(canvas, _SAMPLES, filtering.result, theme.faint, 2)
    product = [Word("|Y|", theme.amber_ink, bold=True), Word(" = |X| × "), Word("|H|", theme.accent)]
    end = draw_formula(canvas, right.left() + 20, right.bottom() - 24, product, 22)
    canvas.text(end + 12, right.bottom() - 23, "at every frequency", 14, theme.muted, room=right.right() - end - 20)


def _draw_traced(layout: FiltersLayout, canvas: Canvas) -> None:
    plot = layout.waves[2]
    plot.draw_axes(canvas, range(0, SAMPLE_RATE, 32))
    plot.curve(canvas, _SAMPLES, layout.filtering.result, canvas.theme.amber, 2.8)


def draw_filters(canvas: Canvas, layout: FiltersLayout, sample: int, whole: bool) -> None:
    """Draw the whole figure, with the kernel centred on one sample."""
    theme = canvas.theme
    filtering = layout.filtering
    signal, kernel, result = layout.waves
    canvas.layer(
        (filtering, whole), QRectF(QPointF(), layout.size), theme.page, lambda on: _draw_still(on, layout, whole)
    )
    half = len(filtering.kernel) // 2
    value = float(filtering.result[sample])
    traced = result.rect.adjusted(-2, -4, 2, 4)
    point = result.point(sample, value)
    with canvas.clipped(QRectF(traced.topLeft(), QPointF(point.x(), traced.bottom()))):
        canvas.layer((filtering, "traced"), traced, theme.card, partial(_draw_traced, layout))
    # The signal repeats, so a window that hangs over one end comes back in at the other.
    for middle in (sample - SAMPLE_RATE, sample, sample + SAMPLE_RATE):
        for plot in (signal, kernel):
            if not (window := plot.strip(middle - half - 0.5, middle + half + 0.5)).isEmpty():
                canvas.box(window.adjusted(0, -3, 0, 3), colour(theme.amber, 0.12), theme.amber, radius=3, width=1.5)
    places = (sample + half - np.arange(2 * half + 1)) % SAMPLE_RATE
    kernel.bars(canvas, places, filtering.kernel, theme.accent, 0.85 * kernel.strip(0, 1).width())
    result.upright(canvas, sample, theme.amber, 1.5, dashed=True)
    canvas.dot(point, 6, theme.amber, theme.ink, width=2)
    words = [
        Word(f"y[{sample}] = ∑ x[k] "),
        Word(f"h[{sample} − k]", theme.accent),
        Word(f"  {equals(round(value, 3), from_rounded=True)}", theme.amber_ink, bold=True),
    ]
    draw_formula(canvas, layout.cards[0].left() + 20, layout.cards[0].bottom() - 24, words, 22)
