"""Typesetting for formulas whose numbers change many times a second: text, fractions, floors and ceilings."""

import math
from dataclasses import dataclass
from typing import Union

from PySide6.QtCore import QPointF

from convscope.figures.canvas import Canvas
from convscope.figures.theme import text_width

Formula = Union[str, "Over", "Rounded", tuple["Formula", ...]]


@dataclass(frozen=True)
class Over:
    top: Formula
    bottom: Formula


@dataclass(frozen=True)
class Rounded:
    inner: Formula
    up: bool = False


def on_one_line(formula: Formula) -> Formula:
    """Write each fraction of plain text with a slash."""
    match formula:
        case Over(str(top), str(bottom)):
            return f"({top}) / {bottom}"
        case Rounded(inner, up):
            return Rounded(on_one_line(inner), up)
        case tuple():
            return tuple(map(on_one_line, formula))
        case _:
            return formula


def formula_width(formula: Formula, size: int, bold: bool = False) -> float:
    match formula:
        case "⊛" | "⊙":
            return 0.85 * size
        case str():
            return text_width(formula, size, bold)
        case Over(top, bottom):
            return max(formula_width(top, size, bold), formula_width(bottom, size, bold)) + 0.4 * size
        case Rounded(inner):
            return formula_width(inner, size, bold) + 0.9 * size
        case _:
            return sum(formula_width(part, size, bold) for part in formula)


def draw_formula(
    canvas: Canvas, x: float, middle: float, formula: Formula, size: int, name: str, bold: bool = False
) -> float:
    """Draw from `x`, and return where the formula ends."""
    end, stroke = x + formula_width(formula, size, bold), size / (10 if bold else 13)
    match formula:
        case "⊛" | "⊙":
            # The typeface has neither.
            centre, stroke = QPointF((x + end) / 2, middle), max(size / 16, 1.2)
            canvas.dot(centre, 0.39 * size, None, name, stroke)
            canvas.dot(centre, 0.08 * size, name)
            for angle in map(math.radians, (30, 90, 150) * (formula == "⊛")):
                arm = QPointF(math.cos(angle), math.sin(angle)) * 0.23 * size
                canvas.line(centre - arm, centre + arm, name, stroke)
        case str():
            canvas.text(x, middle, formula, size, name, bold)
        case Over(top, bottom):
            canvas.line(QPointF(x + 1, middle), QPointF(end - 1, middle), name, stroke)
            for part, shift in ((top, -0.72), (bottom, 0.72)):
                left = (x + end - formula_width(part, size, bold)) / 2
                draw_formula(canvas, left, middle + shift * size, part, size, name, bold)
        case Rounded(inner, up):
            reach = size * (0.62 if isinstance(inner, str) else 1.3) * (-1 if up else 1)
            for edge, foot in ((x + 0.15 * size, 0.3 * size), (end - 0.15 * size, -0.3 * size)):
                corners = ((edge, middle - reach), (edge, middle + reach), (edge + foot, middle + reach))
                canvas.polyline([QPointF(*corner) for corner in corners], name, stroke)
            draw_formula(canvas, x + 0.45 * size, middle, inner, size, name, bold)
        case _:
            for part in formula:
                x = draw_formula(canvas, x, middle, part, size, name, bold)
    return end
