"""The card that stands in for a figure while it has nothing to show."""

from PySide6.QtCore import QRectF

from convscope.figures.canvas import Canvas

FIRST_LAUNCH = "On the first launch the engine is compiled for this computer, which takes up to half a minute."


def draw_message(canvas: Canvas, card: QRectF, title: str, text: str) -> None:
    canvas.card(card)
    middle, width = card.center(), min(card.width() - 60, 560)
    canvas.text(middle.x(), middle.y() - 44, title, 20, bold=True, align="centre")
    canvas.paragraph(QRectF(middle.x() - width / 2, middle.y() - 18, width, 200), text, 16, canvas.theme.muted)
