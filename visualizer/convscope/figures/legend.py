"""The colour bar that says which value each colour stands for."""

from PySide6.QtCore import QRectF

from convscope.figures.canvas import Canvas
from convscope.figures.theme import text_width
from convscope_core.explain.colouring import GRAY_PALETTE, Colouring


def draw_legend(canvas: Canvas, rect: QRectF, colouring: Colouring, title: str = "", gray: bool = False) -> None:
    """Draw a labelled colour bar, centred in `rect`. Three channels shown as colour each run through `gray` levels."""
    theme = canvas.theme
    low, high = colouring.labels
    middle = rect.center().y()
    words = text_width(low, 12) + text_width(high, 12) + 16
    title_width = text_width(title, 12) + 12 if title else 0
    if words + title_width + 40 > rect.width():
        title = ""
        title_width = 0
    length = min(max(rect.width() - words - title_width, 24), 170)
    x = rect.center().x() - (words + title_width + length) / 2
    canvas.text(x, middle, title, 12, theme.muted)
    low_width = canvas.text(x + title_width, middle, low, 12, theme.muted)
    x += title_width + low_width + 8
    bar = QRectF(x, middle - 4, length, 8)
    canvas.image(bar, (GRAY_PALETTE if gray else colouring.palette(theme.is_dark))[None])
    canvas.box(bar, None, theme.line)
    canvas.text(bar.right() + 8, middle, high, 12, theme.muted)
