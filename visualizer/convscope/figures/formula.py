"""The typesetter of mathematics: words, fractions, floors and ceilings, the signs of convolution, and LaTeX."""

import functools
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Union

from PySide6.QtCore import QByteArray, QPointF, QRectF
from PySide6.QtSvg import QSvgRenderer

from convscope.figures.canvas import Canvas
from convscope.figures.theme import text_width

Formula = Union[str, "Word", "Over", "Rounded", "Latex", Sequence["Formula"]]
"""Anything that can be typeset. A sequence is written in a row."""

SMALLEST_TYPE = 8
_DRAWN_SIGNS = {"⊛": 0.85, "⊙": 0.85, "∗": 0.6}
"""The widths, in ems, of signs that the typeface lacks."""
_SCALED_SIGNS = {"⋆": ("★", 0.7), "∫": ("∫", 1.35), "∑": ("∑", 1.35)}
"""Signs that are a glyph of the typeface at another size."""
_SIGN = re.compile(f"([{''.join([*_DRAWN_SIGNS, *_SCALED_SIGNS])}])")


class Word(NamedTuple):
    """Text in a style of its own."""

    text: str
    tone: str | None = None
    bold: bool = False


@dataclass(frozen=True)
class Over:
    """A fraction."""

    top: Formula
    bottom: Formula


@dataclass(frozen=True)
class Rounded:
    """A formula between the brackets of a floor or, with `up`, of a ceiling."""

    inner: Formula
    up: bool = False


@dataclass(frozen=True)
class Latex:
    """A formula that an author wrote, set by ziamath. That is too slow for changing numbers, or the first frame."""

    svg: str
    box: QRectF
    """The formula's bounds, with top and bottom measured from the baseline."""


@functools.lru_cache(128)
def parse_latex(source: str, size: int) -> Latex | None:
    """Return the formula as it goes with text of this size, or None if it is not LaTeX."""
    import ziamath

    ziamath.config.svg2 = False
    try:
        svg = ziamath.Latex(source, size=1.12 * size, color="currentColor", inline=True, margin=0).svg()
    except Exception:  # The parser raises many kinds, and half a formula is just text.
        return None
    # Qt outlines the glyphs in a PDF, which would make them bold.
    svg = svg.replace("<svg ", '<svg stroke-width="0.001" ', 1)
    picture = QSvgRenderer(QByteArray(svg.encode()))
    return Latex(svg, picture.viewBoxF()) if picture.isValid() else None


def on_one_line(formula: Formula) -> Formula:
    """Write each fraction of plain text with a slash."""
    match formula:
        case Over(str(top), str(bottom)):
            return f"({top}) / {bottom}"
        case Rounded(inner, up):
            return Rounded(on_one_line(inner), up)
        case str() | Word() | Over() | Latex():
            return formula
        case _:
            return tuple(map(on_one_line, formula))


def formula_width(formula: Formula, size: int, bold: bool = False) -> float:
    match formula:
        case Word():
            return _width_with_signs(formula.text, size, formula.bold)
        case str():
            return _width_with_signs(formula, size, bold)
        case Over(top, bottom):
            return max(formula_width(top, size, bold), formula_width(bottom, size, bold)) + 0.4 * size
        case Rounded(inner):
            return formula_width(inner, size, bold) + 0.9 * size
        case Latex():
            return formula.box.width()
        case _:
            return sum(formula_width(part, size, bold) for part in formula)


def draw_formula(
    canvas: Canvas,
    x: float,
    middle: float,
    formula: Formula,
    size: int,
    tone: str | None = None,
    bold: bool = False,
    room: float = math.inf,
) -> float:
    """Draw from `x`, in smaller type if `room` is short, and return where the formula ends."""
    width = formula_width(formula, size, bold)
    tone = tone or canvas.theme.ink
    if width > room:
        size = max(int(size * room / max(width, 1)), SMALLEST_TYPE)
        width = formula_width(formula, size, bold)
    end = x + width
    stroke = size / (10 if bold else 13)
    match formula:
        case Word():
            return _draw_text(canvas, x, middle, formula.text, size, formula.tone or tone, formula.bold)
        case str():
            return _draw_text(canvas, x, middle, formula, size, tone, bold)
        case Over(top, bottom):
            canvas.line(QPointF(x + 1, middle), QPointF(end - 1, middle), tone, stroke)
            for part, shift in ((top, -0.72), (bottom, 0.72)):
                left = (x + end - formula_width(part, size, bold)) / 2
                draw_formula(canvas, left, middle + shift * size, part, size, tone, bold=bold)
        case Rounded(inner, up):
            reach = size * (0.62 if isinstance(inner, str) else 1.3) * (-1 if up else 1)
            for edge, foot in ((x + 0.15 * size, 0.3 * size), (end - 0.15 * size, -0.3 * size)):
                corners = ((edge, middle - reach), (edge, middle + reach), (edge + foot, middle + reach))
                canvas.polyline([QPointF(*corner) for corner in corners], tone, stroke)
            draw_formula(canvas, x + 0.45 * size, middle, inner, size, tone, bold=bold)
        case Latex(svg, box):
            baseline = middle + 0.364 * size
            _tinted(svg, tone).render(canvas.painter, QRectF(x, baseline + box.top(), width, box.height()))
        case _:
            end = x
            for part in _joined(formula):
                end = draw_formula(canvas, end, middle, part, size, tone, bold=bold)
    return end


def _joined(parts: Sequence[Formula]) -> Iterator[Formula]:
    """Join neighbouring words of one style, which is quicker to draw.

    Bare strings stay apart: the typeface would lift "=" beside a capital, out of line with a fraction's bar.
    """
    for style, run in itertools.groupby(parts, lambda part: part[1:] if isinstance(part, Word) else None):
        if style:
            yield Word("".join(word.text for word in run if isinstance(word, Word)), *style)
        else:
            yield from run


@functools.lru_cache(128)
def _tinted(svg: str, tone: str) -> QSvgRenderer:
    return QSvgRenderer(QByteArray(svg.replace("currentColor", tone).encode()))


def _glyphs(piece: str, size: int, bold: bool) -> tuple[str, int, bool]:
    """Return the text, size and weight in which the typeface shows a piece of text."""
    if piece not in _SCALED_SIGNS:
        return piece, size, bold
    glyph, scale = _SCALED_SIGNS[piece]
    return glyph, round(scale * size), False


@functools.lru_cache(20_000)
def _width_with_signs(text: str, size: int, bold: bool) -> float:
    return sum(
        _DRAWN_SIGNS[piece] * size if piece in _DRAWN_SIGNS else text_width(*_glyphs(piece, size, bold))
        for piece in _SIGN.split(text)
    )


def _draw_text(canvas: Canvas, x: float, middle: float, text: str, size: int, tone: str, bold: bool) -> float:
    for piece in filter(None, _SIGN.split(text)):
        if piece in _DRAWN_SIGNS:
            width = _DRAWN_SIGNS[piece] * size
            _draw_sign(canvas, QPointF(x + width / 2, middle), piece, size, tone)
        else:
            glyphs, glyph_size, is_bold = _glyphs(piece, size, bold)
            width = canvas.text(x, middle, glyphs, glyph_size, tone, bold=is_bold)
        x += width
    return x


def _draw_sign(canvas: Canvas, centre: QPointF, sign: str, size: int, tone: str) -> None:
    if sign == "∗":
        _draw_asterisk(canvas, centre + QPointF(0, 0.06 * size), 0.28 * size, tone, size / 11)
        return
    stroke = max(size / 16, 1.2)
    canvas.dot(centre, 0.39 * size, None, tone, width=stroke)
    canvas.dot(centre, 0.08 * size, tone)
    if sign == "⊛":
        _draw_asterisk(canvas, centre, 0.23 * size, tone, stroke)


def _draw_asterisk(canvas: Canvas, centre: QPointF, radius: float, tone: str, stroke: float) -> None:
    for angle in map(math.radians, (30, 90, 150)):
        arm = QPointF(math.cos(angle), math.sin(angle)) * radius
        canvas.line(centre - arm, centre + arm, tone, stroke)
