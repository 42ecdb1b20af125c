"""The confusion matrix of the test set."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from convscope.figures.canvas import Canvas
from convscope.figures.rects import fitted
from convscope_core.explain.colouring import Colouring
from convscope_core.ops.geometry import Pair
from convscope_core.training.assessment import Assessment


def confusion_square(card: QRectF) -> QRectF:
    return fitted(card.adjusted(26, 34, -10, -22), 1, 1)


def confusion_cell(card: QRectF, classes: int, point: QPointF) -> Pair | None:
    square = confusion_square(card)
    if not square.contains(point):
        return None
    offset = (point - square.topLeft()) * classes / square.width()
    return min(int(offset.y()), classes - 1), min(int(offset.x()), classes - 1)


def draw_confusion(canvas: Canvas, card: QRectF, assessment: Assessment | None, marked: Sequence[Pair | None]) -> None:
    theme = canvas.theme
    square = confusion_square(card)
    canvas.card(card)
    canvas.text(card.left() + 16, card.top() + 19, "Confusion", 14, bold=True)
    if not assessment:
        return
    counts = assessment.confusion()
    # A square root, or the few mistakes of a good network would not show. Mistakes are red.
    share = np.sqrt(counts / max(counts.sum(axis=1).max(), 1)) * np.where(np.eye(len(counts)), 1, -1)
    canvas.image(square, canvas.colours(Colouring("signed", -1, 1), share[None]))
    canvas.box(square, None, theme.line)
    canvas.text(square.center().x(), square.bottom() + 10, "predicted", 11, theme.muted, align="centre")
    canvas.painter.save()
    canvas.painter.translate(square.left() - 10, square.center().y())
    canvas.painter.rotate(-90)
    canvas.text(0, 0, "true", 11, theme.muted, align="centre")
    canvas.painter.restore()
    side = square.width() / len(counts)
    for cell, tone in zip(marked, (theme.amber, theme.accent), strict=False):
        if cell:
            rect = QRectF(square.left() + cell[1] * side, square.top() + cell[0] * side, side, side)
            canvas.box(rect, None, tone, 1, 2)
