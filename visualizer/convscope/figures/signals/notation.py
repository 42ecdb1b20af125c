"""Lines of mathematics with the signs for convolution and correlation, which the typeface lacks."""

import math
import re

from PySide6.QtCore import QPointF

from convscope.figures.canvas import Canvas
from convscope.figures.sums import Word, words_width


def write_math(canvas: Canvas, x: float, middle: float, words: list[Word], size: int, room: float = math.inf) -> float:
    """Write words in a row, in smaller type if they need it. Return where they end."""
    size = int(min(size, size * room / words_width(words, size)))
    for word in words:
        tone = word.tone or canvas.theme.ink
        for piece in re.split("([∗⋆])", word.text):
            if piece == "∗":
                centre = QPointF(x + 0.3 * size, middle + 0.06 * size)
                for angle in map(math.radians, (30, 90, 150)):
                    arm = QPointF(math.cos(angle), math.sin(angle)) * 0.28 * size
                    canvas.line(centre - arm, centre + arm, tone, size / 11)
                x += 0.6 * size
            elif piece == "⋆":
                x += canvas.text(x, middle, "★", round(0.7 * size), tone)
            elif piece in ("∫", "∑"):
                x += canvas.text(x, middle, piece, round(1.35 * size), tone)
            else:
                x += canvas.text(x, middle, piece, size, tone, word.bold)
    return x


def write_title(canvas: Canvas, x: float, middle: float, title: Word, remark: str, room: float) -> None:
    end = write_math(canvas, x, middle, [title._replace(bold=True)], 17) + 10
    canvas.text(end, middle, remark, 14, canvas.theme.muted, room=x + room - end)
