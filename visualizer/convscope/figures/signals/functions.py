"""The figure of f ∗ g: the two functions, the flip, the slide, and the result that the product traces."""

import math
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF

from convscope.figures.canvas import Canvas
from convscope.figures.formula import Word, draw_formula
from convscope.figures.plot import Plot, draw_title, value_range
from convscope.figures.sums import equals, product_words
from convscope_core.demos.signals.settings import SignalSetup, SignalView
from convscope_core.demos.signals.sliding import REACH, Slide, slide_of
from convscope_core.util.arrays import Array
from convscope_core.util.numbers import number_text

GAP = 10
_UNIT = np.array([0.0, 1.0])


def _heights(slide: Slide) -> tuple[Array, Array]:
    """Return the heights at which f and g are drawn. An impulse is an arrow of height 1."""
    return _UNIT if slide.impulses[0] else slide.f, _UNIT if slide.impulses[1] else slide.g


def _unit_range(*curves: Array) -> tuple[float, float]:
    """Return a range of values that stays put while a function is being drawn."""
    has_negatives = any(each.min() < 0 for each in curves)
    return -1.0 if has_negatives else 0.0, 1


@dataclass(frozen=True)
class Panel:
    """The card of convolution, or of correlation."""

    slide: Slide
    card: QRectF
    sliding: Plot
    result: Plot

    @classmethod
    def placed(cls, slide: Slide, card: QRectF) -> "Panel":
        products_line = 26 if slide.discrete else 0
        height = (card.height() - 164 - products_line) / 2
        upper = QRectF(card.left() + 60, card.top() + 48, card.width() - 80, height)
        across = (-1.14 * slide.reach, 1.14 * slide.reach)
        sliding = Plot(upper, across, _unit_range(*_heights(slide)))
        values = _UNIT if all(slide.impulses) else slide.result
        result = Plot(upper.translated(0, height + 40), across, value_range(values))
        return cls(slide, card, sliding, result)


@dataclass(frozen=True)
class FunctionsLayout:
    """Where the small plots of the functions lie, and the panels under them."""

    size: QSizeF
    cards: tuple[QRectF, ...]
    """The cards of f, g and g flipped."""
    plots: tuple[Plot, ...]
    panels: tuple[Panel, ...]

    @classmethod
    def of(cls, size: QSizeF, setup: SignalSetup) -> "FunctionsLayout":
        area = QRectF(QPointF(), size).adjusted(16, 12, -16, -12)
        slide = slide_of(setup)
        strip = QRectF(area.topLeft(), QSizeF(area.width(), 0.245 * area.height()))
        cards = _columns(strip, 3)
        f, g = _heights(slide)
        reach = 0.65 * slide.reach
        plots = (
            Plot(card.adjusted(36, 42, -16, -28), (-reach, reach), _unit_range(values))
            for card, values in zip(cards, (f, g, g), strict=True)
        )
        slides = (slide, slide_of(setup, False)) if setup.correlation else (slide,)
        rooms = _columns(area.adjusted(0, strip.height() + GAP, 0, 0), len(slides))
        return cls(size, cards, tuple(plots), tuple(map(Panel.placed, slides, rooms)))


def _columns(area: QRectF, count: int) -> tuple[QRectF, ...]:
    pitch = (area.width() + GAP) / count
    return tuple(QRectF(area.left() + at * pitch, area.top(), pitch - GAP, area.height()) for at in range(count))


def _call(slide: Slide, name: str, argument: str) -> str:
    """Write f(t), or its discrete counterpart f[k]."""
    return f"{name}[{argument.replace('t', 'k').replace('x', 'n')}]" if slide.discrete else f"{name}({argument})"


def _moved_name(slide: Slide) -> str:
    return _call(slide, "g", "x − t" if slide.flips else "t − x")


def _draw_function(canvas: Canvas, plot: Plot, slide: Slide, is_g: bool, stretch: float = 1, shift: float = 0) -> None:
    """Draw f or g, mirrored by a `stretch` of −1."""
    tone, values = (canvas.theme.accent, slide.g) if is_g else (canvas.theme.ink, slide.f)
    places = shift + stretch * slide.places
    if slide.discrete:
        plot.stems(canvas, places, values, tone, hollow=is_g)
    elif slide.impulses[is_g]:
        plot.arrow(canvas, shift, 1, tone)
    else:
        plot.shade(canvas, places, values, tone, 0.09)
        plot.curve(canvas, places, values, tone)


def _draw_still(canvas: Canvas, layout: FunctionsLayout, whole: bool) -> None:
    """Draw all that does not move with the slide."""
    theme = canvas.theme
    slide = layout.panels[0].slide
    unit = slide.reach // REACH
    place, shift = "kn" if slide.discrete else "tx"
    titles = (("f", "t", "stays put"), ("g", "t", "slides"), ("g", "−t", "g flipped, left for right"))
    for card, plot, (name, argument, remark) in zip(layout.cards, layout.plots, titles, strict=True):
        canvas.card(card)
        title = Word(_call(slide, name, argument), theme.accent if name == "g" else None)
        draw_title(canvas, card.left() + 16, card.top() + 20, title, remark, card.width() - 24)
        plot.draw_axes(canvas, range(-2 * unit, 2 * unit + 1, unit), place)
        _draw_function(canvas, plot, slide, is_g=name == "g", stretch=1 if argument == "t" else -1)
    for panel in layout.panels:
        card = panel.card
        own = panel.slide
        canvas.card(card)
        end = canvas.text(
            card.left() + 16, card.top() + 22, "Convolution" if own.flips else "Correlation", 17, bold=True
        )
        how = "flip g, slide, multiply, add up" if len(layout.panels) == 1 else "g flipped" if own.flips else "no flip"
        canvas.text(card.left() + 26 + end, card.top() + 22, how, 14, theme.muted)
        x = card.right() - 18
        for text, tone in (
            ("product", theme.amber_ink),
            (_moved_name(own), theme.accent),
            (_call(own, "f", "t"), None),
        ):
            x -= canvas.text(x, card.top() + 22, text, 16, tone, bold=True, align="right") + 18
        for plot, name in ((panel.sliding, place), (panel.result, shift)):
            plot.draw_axes(canvas, range(-own.reach, own.reach + 1, unit), name)
        _draw_function(canvas, panel.sliding, own, is_g=False)
        corner = panel.result.rect.topLeft()
        draw_formula(canvas, corner.x() + 8, corner.y() + 10, _result_name(own), 17, theme.amber_ink, bold=True)
        if whole:
            _draw_result(canvas, panel, own.reach, theme.faint)


def _result_name(slide: Slide) -> str:
    return f"f {'∗' if slide.flips else '⋆'} g"


def _draw_result(canvas: Canvas, panel: Panel, shift: float, tone: str) -> None:
    slide = panel.slide
    plot = panel.result
    reached = slide.shifts <= shift
    if slide.discrete:
        plot.stems(canvas, slide.shifts[reached], slide.result[reached], tone)
    elif all(slide.impulses):
        plot.arrow(canvas, 0, float(shift >= 0), tone)
    else:
        plot.curve(canvas, slide.shifts[reached], slide.result[reached], tone, 3.5)


def _draw_slide(canvas: Canvas, panel: Panel, shift: float) -> None:
    theme = canvas.theme
    slide = panel.slide
    plot = panel.sliding
    value = slide.value(shift)
    if all(slide.impulses):
        value = float(shift == 0)
    product = slide.f * slide.moved(shift)
    point = panel.result.point(shift, value)
    canvas.line(plot.point(shift, 1), point, theme.amber, 1.5, dashed=True)
    if slide.discrete:
        plot.bars(canvas, slide.places, product, theme.amber, 0.5 * plot.strip(0, 1).width())
        _draw_function(canvas, plot, slide, is_g=False)
    elif not any(slide.impulses):
        plot.shade(canvas, slide.places, product, theme.amber, 0.75)
    _draw_function(canvas, plot, slide, is_g=True, stretch=-1 if slide.flips else 1, shift=shift)
    if any(slide.impulses):
        plot.arrow(canvas, 0 if slide.impulses[0] else shift, value, theme.amber, 5)
    _draw_result(canvas, panel, shift, theme.amber)
    canvas.dot(point, 7, theme.amber, theme.ink, width=2)


def _draw_flip(canvas: Canvas, panel: Panel, flip: float) -> None:
    """Draw g part of the way through its flip.

    In the first half g turns over where it stands, and in the second it goes to the start.
    """
    slide = panel.slide
    stretch = math.cos(math.pi * min(2 * flip, 1)) if slide.flips else 1
    _draw_function(canvas, panel.sliding, slide, is_g=True, stretch=stretch, shift=-slide.reach * max(2 * flip - 1, 0))


def _draw_formula(canvas: Canvas, panel: Panel, shift: float | None) -> None:
    theme = canvas.theme
    slide = panel.slide
    card = panel.card
    x = card.left() + 20
    room = card.width() - 40
    middle = card.bottom() - 26
    at = "x" if shift is None else number_text(shift)
    moved = f"{at} − t" if slide.flips else f"t + {at[1:]}" if (shift or 0) < 0 else f"t − {at}"
    words = [
        Word(_call(slide, f"({_result_name(slide)})", at) + " = "),
        Word("∑" if slide.discrete else "∫"),
        Word(f" {_call(slide, 'f', 't')} "),
        Word(_call(slide, "g", moved), theme.accent),
        Word("" if slide.discrete else " dt"),
    ]
    if shift is not None:
        value = slide.value(shift)
        if all(slide.impulses):
            outcome = "= 0" if shift else "= δ(0)"
        else:
            outcome = equals(round(value, 3), from_rounded=abs(round(value, 3) - value) > 1e-9)
        total = Word(f"  {outcome}", theme.amber_ink, bold=True)
        if slide.discrete:
            products = product_words(slide.terms(shift), 20, room - 110)
            draw_formula(canvas, x, middle + 4, [Word("= "), *products, total], 20, room=room)
        else:
            words.append(total)
    if slide.discrete:
        draw_formula(canvas, x, middle - 24, words, 20, room=room)
    else:
        draw_formula(canvas, x, middle, words, 24, room=room)


def draw_functions(canvas: Canvas, layout: FunctionsLayout, view: SignalView, shift: float) -> None:
    """Draw the whole figure at one moment of the flip or the slide."""
    key = (tuple(panel.slide for panel in layout.panels), view.whole)
    canvas.layer(key, QRectF(QPointF(), layout.size), canvas.theme.page, lambda on: _draw_still(on, layout, view.whole))
    for panel in layout.panels:
        if view.flip < 1:
            _draw_flip(canvas, panel, view.flip)
        else:
            _draw_slide(canvas, panel, shift)
        _draw_formula(canvas, panel, None if view.flip < 1 else shift)
