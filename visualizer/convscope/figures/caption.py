"""A lesson step's title and caption. The text is literal, except for formulas between dollar signs."""

import functools
import re
from dataclasses import dataclass

from PySide6.QtCore import QByteArray, QRectF
from PySide6.QtSvg import QSvgRenderer

from convscope.figures.canvas import Canvas
from convscope.figures.theme import text_width
from convscope_core.document import Lesson

# As in Pandoc, so that "$5 or $6" stays text.
_FORMULA = re.compile(r"\$(?!\s)([^$\n]{1,300}?)(?<!\s)\$(?!\d)")
LINE_HEIGHT = 1.42
MARGIN = 20


def place_in(lesson: Lesson, number: int) -> str:
    return f"{lesson.title} · " * bool(lesson.title) + f"{number} of {len(lesson.steps)}"


@dataclass(frozen=True)
class _Formula:
    picture: QSvgRenderer
    width: float
    height: float
    depth: float
    """How far it reaches below the baseline."""


@functools.lru_cache(128)
def _typeset(source: str, size: int, ink: str) -> _Formula | None:
    import ziamath

    ziamath.config.svg2 = False
    try:
        formula = ziamath.Latex(source, size=1.12 * size, color=ink, inline=True, margin=0)
        # Qt outlines the glyphs in a PDF, which would make them bold.
        svg = formula.svg().replace("<svg ", '<svg stroke-width="0.001" ', 1)
        picture = QSvgRenderer(QByteArray(svg.encode()))
    except Exception:  # The parser raises many kinds, and half a formula is just text.
        return None
    box = picture.viewBoxF()
    return _Formula(picture, box.width(), box.height(), box.bottom()) if picture.isValid() else None


def _pieces(text: str, size: int, ink: str) -> list[list[str | _Formula]]:
    """Cut text into the pieces between which a line may break."""
    pieces: list[list[str | _Formula]] = [[]]
    for index, part in enumerate(_FORMULA.split(" ".join(text.split()))):
        if index % 2:
            pieces[-1].append(_typeset(part, size, ink) or f"${part}$")
            continue
        # "3 × 3" stays together.
        for word in re.findall(r"(?:\S| × )*\s?", part.replace(" × ", "\0")):
            pieces[-1].append(word.replace("\0", " × "))
            pieces += [[]] * word.endswith(" ")
    return pieces


def _lines(text: str, size: int, ink: str, width: float) -> list[list[str | _Formula]]:
    lines: list[list[str | _Formula]] = [[]]
    used = 0.0
    for piece in _pieces(text, size, ink):
        length = sum(text_width(each, size) if isinstance(each, str) else each.width for each in piece)
        if used and used + length - size / 4 > width:
            lines.append([])
            used = 0
        used += length
        for each in piece:
            if isinstance(each, str) and lines[-1] and isinstance(last := lines[-1][-1], str):
                lines[-1][-1] = last + each
            else:
                lines[-1].append(each)
    return lines


@dataclass(frozen=True)
class Caption:
    title: str
    text: str
    place: str = ""
    """Which step of which lesson."""
    size: int = 17

    def height(self, width: float, ink: str) -> float:
        """At least two lines' worth, so that the figure stands still from step to step."""
        return 16 + self.size * (1.6 + LINE_HEIGHT * max(len(_lines(self.text, self.size, ink, width - 2 * MARGIN)), 2))

    def draw(self, canvas: Canvas, area: QRectF) -> None:
        theme, size, left, right = canvas.theme, self.size, area.left() + MARGIN, area.right() - MARGIN
        canvas.box(area, theme.card)
        canvas.line(area.bottomLeft(), area.bottomRight(), theme.line, 2)
        middle = area.top() + 8 + 0.75 * size
        taken = canvas.text(
            right, middle, self.place, max(size - 5, 12), theme.muted, align="right", room=area.width() / 3
        )
        canvas.text(left, middle, self.title, size + 3, theme.accent, True, room=right - left - taken - 16)
        middle += 3
        for line in _lines(self.text, size, theme.ink, right - left):
            x, middle = left, middle + LINE_HEIGHT * size
            for each in line:
                if isinstance(each, str):
                    x += canvas.text(x, middle, each, size)
                else:
                    bottom = middle + 0.364 * size + each.depth
                    each.picture.render(canvas.painter, QRectF(x, bottom - each.height, each.width, each.height))
                    x += each.width
