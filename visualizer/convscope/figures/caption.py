"""A lesson step's title and caption. The text is literal, except for formulas between dollar signs."""

import re
from dataclasses import dataclass

from PySide6.QtCore import QRectF

from convscope.figures.canvas import Canvas
from convscope.figures.formula import Latex, Word, draw_formula, formula_width, parse_latex
from convscope_core.document.document import Lesson

# As in Pandoc, so that "$5 or $6" stays text.
_FORMULA = re.compile(r"\$(?!\s)([^$\n]{1,300}?)(?<!\s)\$(?!\d)")
LINE_HEIGHT = 1.42
MARGIN = 20


def place_in(lesson: Lesson, number: int) -> str:
    """Say which step of which lesson this is."""
    place = f"{number} of {len(lesson.steps)}"
    return f"{lesson.title} · {place}" if lesson.title else place


def _pieces(text: str, size: int) -> list[list[Word | Latex]]:
    """Cut text into the pieces between which a line may break."""
    pieces: list[list[Word | Latex]] = [[]]
    for index, part in enumerate(_FORMULA.split(" ".join(text.split()))):
        if index % 2:
            pieces[-1].append(parse_latex(part, size) or Word(f"${part}$"))
            continue
        # "3 × 3" stays together.
        for word in re.findall(r"(?:\S| × )*\s?", part.replace(" × ", "\0")):
            pieces[-1].append(Word(word.replace("\0", " × ")))
            if word.endswith(" "):
                pieces.append([])
    return pieces


def _lines(text: str, size: int, width: float) -> list[list[Word | Latex]]:
    lines: list[list[Word | Latex]] = [[]]
    used = 0.0
    for piece in _pieces(text, size):
        length = formula_width(piece, size)
        if used and used + length - size / 4 > width:
            lines.append([])
            used = 0
        used += length
        lines[-1] += piece
    return lines


@dataclass(frozen=True)
class Caption:
    """The words of a lesson's step, and how to set them."""

    title: str
    text: str
    place: str = ""
    """Which step of which lesson."""
    size: int = 17

    def height(self, width: float) -> float:
        """Return the height that it needs: two lines' worth at least, so that the figure stands still between steps."""
        lines = _lines(self.text, self.size, width - 2 * MARGIN)
        return 16 + self.size * (1.6 + LINE_HEIGHT * max(len(lines), 2))

    def draw(self, canvas: Canvas, area: QRectF) -> None:
        theme = canvas.theme
        size = self.size
        left = area.left() + MARGIN
        right = area.right() - MARGIN
        canvas.box(area, theme.card)
        canvas.line(area.bottomLeft(), area.bottomRight(), theme.line, 2)
        middle = area.top() + 8 + 0.75 * size
        taken = canvas.text(
            right, middle, self.place, max(size - 5, 12), theme.muted, align="right", room=area.width() / 3
        )
        canvas.text(left, middle, self.title, size + 3, theme.accent, bold=True, room=right - left - taken - 16)
        middle += 3
        for line in _lines(self.text, size, right - left):
            middle += LINE_HEIGHT * size
            draw_formula(canvas, left, middle, line, size)
